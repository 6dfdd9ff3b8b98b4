package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"codex-adapter/internal/version"
)

const bundledModels = `{"models":[{"slug":"gpt-test","display_name":"GPT Test","supported_reasoning_levels":[],"shell_type":"unified_exec",
"visibility":"list","supported_in_api":true,"priority":1,"support_verbosity":false,"truncation_policy":{"mode":"tokens","limit":10000},
"experimental_supported_tools":[],"base_instructions":"Test."}]}`

// standInCodex answers the adapter's questions. As a conversation it shows what it was given, and exits with $CODEX_EXIT.
func standInCodex() {
	args := os.Args[1:]
	switch line := strings.Join(args, " "); {
	case line == "--version":
		fmt.Println("codex-cli " + version.NewestCodex)
	case strings.Contains(line, "debug models"):
		fmt.Println(bundledModels)
	case strings.HasSuffix(line, "login status"):
		if os.Getenv("SIGNED_IN") == "" {
			fmt.Fprintln(os.Stderr, "Not logged in")
			os.Exit(1)
		}
	case strings.HasSuffix(line, "await-signal"):
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt)
		parent, _ := os.FindProcess(os.Getppid())
		if err := parent.Signal(os.Interrupt); err != nil {
			log.Fatal(err)
		}
		fmt.Println("got", <-signals)
	default:
		fmt.Println("args:", line)
		if i := slices.Index(args, "--profile"); i >= 0 {
			profile, _ := os.ReadFile(filepath.Join(os.Getenv("CODEX_HOME"), args[i+1]+".config.toml"))
			fmt.Printf("%s", profile)
		}
		if path := regexp.MustCompile(`model_catalog_json="(.*?)"`).FindStringSubmatch(line); path != nil {
			routes, _ := os.ReadFile(filepath.Join(filepath.Dir(path[1]), "routes.json"))
			fmt.Printf("%s", routes)
		}
		_, _ = io.Copy(os.Stdout, os.Stdin)
		status, _ := strconv.Atoi(os.Getenv("CODEX_EXIT"))
		os.Exit(status)
	}
}
