package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/term"

	"codex-adapter/internal/app/install"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/display"
	"codex-adapter/internal/provider"
)

func providerCommand() *cobra.Command {
	return group("provider", "Add, list and remove providers: the servers and APIs that run your models", providerListCommand(), providerAddCommand(), providerRemoveCommand())
}

func presetNames() (names []string) {
	for _, preset := range provider.Presets() {
		names = append(names, preset.Name)
	}
	return names
}

// providerFlags holds the flags of "provider add" that must be parsed before they can become settings.
type providerFlags struct {
	keyFromStdin   bool
	keyCommand     string
	headers, query []string
}

func providerAddCommand() *cobra.Command {
	var given install.ProviderChange
	var raw providerFlags
	cmd := &cobra.Command{
		Use:   "add [NAME]",
		Short: "Check a provider and put its models into Codex's picker as NAME/ID",
		Long: "Check a provider and put its models into Codex's picker as NAME/ID. Run it again to change it or add models.\n" +
			"Without a name, list the presets. Any other name needs --url.",
		Example: `  codex-adapter provider add                              lists the presets
  codex-adapter provider add deepseek                     asks for the key
  codex-adapter provider add openrouter --key-command "pass show openrouter" --daily-budget 5
  codex-adapter provider add lab --url https://llm.example.com/v1 --header "X-Team: blue" --key-stdin < key.txt`,
		Args:              takes(0, 1, "one argument, the provider's name; a key is never an argument"),
		ValidArgsFunction: completeFirst(func(*install.Installation) []string { return presetNames() }),
	}
	flags := cmd.Flags()
	flags.StringVar(&given.URL, "url", "", "the API's base `URL`, such as https://example.com/v1")
	flags.StringVar(&given.Preset, "preset", "", "the preset to use, if NAME is not a preset's name")
	flags.StringVar(&given.Dialect, "dialect", "", "the API that the server speaks: one of "+strings.Join(dialect.Names(), ", ")+" (default: the preset's, or chat)")
	flags.BoolVar(&raw.keyFromStdin, "key-stdin", false, "read the key from standard input")
	flags.StringVar(&given.KeyEnv, "key-env", "", "take the key from the variable `VAR`")
	flags.StringVar(&raw.keyCommand, "key-command", "", "run `COMMAND` (without a shell) to get the key, and again if the key is refused; the key is never stored")
	flags.StringArrayVar(&raw.headers, "header", nil, "send the header `\"NAME: VALUE\"`; repeatable; an empty value removes the header")
	flags.StringArrayVar(&raw.query, "query", nil, "add `NAME=VALUE` to each request's URL; repeatable; an empty value removes it")
	flags.Float64Var(&given.DailyBudget, "daily-budget", 0, "refuse requests to this provider once they have cost `DOLLARS` in a day; 0 is no limit")
	flags.BoolVar(&given.AllowHTTP, "allow-http", false, "let the key travel over plain HTTP to another machine")
	flags.StringArrayVar(&given.Models, "model", nil, "offer the model `ID`, as the provider spells it; a new provider then offers no others; repeatable")
	cmd.MarkFlagsMutuallyExclusive("key-stdin", "key-env", "key-command")
	_ = cmd.RegisterFlagCompletionFunc("dialect", cobra.FixedCompletions(dialect.Names(), cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
	_ = cmd.RegisterFlagCompletionFunc("preset", completeEach(func(*install.Installation, []string) []string { return presetNames() }))
	return command(cmd, func(s session) error {
		switch {
		case len(s.args) == 0 && flags.NFlag() > 0:
			return errors.New(`the provider needs a name, as in "codex-adapter provider add lab --url URL"`)
		case len(s.args) == 0:
			s.printPresets()
			return nil
		case s.Broken != nil:
			return s.Broken
		}
		given.SetsBudget = flags.Changed("daily-budget")
		if term.IsTerminal(int(os.Stdin.Fd())) {
			given.PromptForKey = func() (string, error) { return promptForKey(cmd.ErrOrStderr(), s.args[0]) }
		}
		if err := raw.readInto(&given, cmd.InOrStdin()); err != nil {
			return err
		}
		done := "Added"
		if _, exists := s.Settings.Providers[s.args[0]]; exists {
			done = "Updated"
		}
		copied, err := s.AddProvider(s.ctx, s.args[0], given)
		if err == nil {
			s.say("%s %s.", done, s.args[0])
			s.sayKeysCopied(copied...)
		}
		return s.afterEdit(err, reportAdded)
	})
}

// readInto parses the flags into given. Its errors quote no value, since any value may be a secret.
func (f providerFlags) readInto(given *install.ProviderChange, stdin io.Reader) (err error) {
	if given.Headers, err = pairs(f.headers, ":=", `--header takes "NAME: VALUE"`); err != nil {
		return err
	}
	if given.Query, err = pairs(f.query, "=", "--query takes NAME=VALUE"); err != nil {
		return err
	}
	for name, value := range given.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return errors.New("--header takes a name without spaces, and a value of one line")
		}
	}
	switch {
	case f.keyCommand != "":
		given.KeyCommand, err = splitCommand(f.keyCommand)
	case f.keyFromStdin && given.PromptForKey != nil:
		given.Key, err = given.PromptForKey()
	case f.keyFromStdin:
		line, _ := bufio.NewReader(io.LimitReader(stdin, 64<<10)).ReadString('\n') // a key without a final newline is fine
		given.Key, err = cleanKey(line)
	}
	return err
}

// pairs cuts each flag's value at the first of the separators.
func pairs(values []string, separators, usage string) (map[string]string, error) {
	table := map[string]string{}
	for _, value := range values {
		i := strings.IndexAny(value, separators)
		if i < 1 {
			return nil, errors.New(usage)
		}
		table[strings.TrimSpace(value[:i])] = strings.TrimSpace(value[i+1:])
	}
	return table, nil
}

// splitCommand splits a command line into words. It makes the program's path absolute, since the service has its own PATH.
func splitCommand(line string) ([]string, error) {
	if runtime.GOOS == "windows" {
		line = strings.ReplaceAll(line, `\`, `\\`) // on Windows a backslash is part of a path, not an escape
	}
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return nil, errors.New("--key-command takes a program and its arguments, with every quotation mark closed")
	}
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains([]string{"|", "&&", "||", ";", "<", ">"}, word) }) {
		return nil, errors.New(`--key-command runs no shell; put a pipeline into a script, or write sh -c 'PIPELINE'`)
	}
	program, err := exec.LookPath(words[0])
	if err != nil {
		return nil, errors.New("the program in --key-command was not found; give its full path")
	}
	words[0], err = filepath.Abs(program)
	return words, err
}

func (s session) printPresets() {
	rows := [][]cell{cells(bold, "NAME", "WHAT IT IS", "KEY VARIABLE", "ADDRESS")}
	for _, preset := range provider.Presets() {
		rows = append(rows, cells("", preset.Name, preset.About, cmp.Or(preset.KeyEnv, "-"), cmp.Or(preset.URL, "--url "+preset.URLForm)))
	}
	s.table(rows)
	s.say(`Add one with "codex-adapter provider add NAME". Any other server takes a name of your own, and --url.`)
}

func reportAdded(s session, view install.ModelView) error {
	name := s.args[0]
	view = view.Only(func(m install.Model) bool { return m.Provider.Name == name })
	whenNone := "It has no models that can chat and call tools yet. They appear when it does, or you can name one with --model."
	if i := slices.IndexFunc(view.Providers, func(p provider.Health) bool { return p.Name == name && p.Error != "" }); i >= 0 {
		whenNone = "No model is in the picker yet: " + view.Providers[i].Error + "."
		if len(view.Models) == 0 {
			view.Providers = slices.Delete(view.Providers, i, i+1)
		}
	}
	s.printModels(view, whenNone)
	s.sayWithoutTools(slices.DeleteFunc(slices.Clone(view.WithoutTools), func(id string) bool { return !strings.HasPrefix(id, name+"/") }))
	s.advise(view)
	return nil
}

// promptForKey reads a key from the terminal without echo, and turns echo on again after Ctrl-C too.
func promptForKey(prompt io.Writer, name string) (string, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return "", err
	}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	defer signal.Stop(interrupt)
	fmt.Fprintf(prompt, "API key for %s (not shown): ", display.Line(name))
	defer fmt.Fprintln(prompt)
	typed := make(chan []byte, 1)
	go func() {
		key, _ := term.ReadPassword(stdin) // an error is treated as an empty key
		typed <- key
	}()
	select {
	case key := <-typed:
		return cleanKey(string(key))
	case <-interrupt:
		return "", cmp.Or[error](term.Restore(stdin, state), exitStatus(1))
	}
}

func cleanKey(line string) (string, error) {
	key := strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
	if key == "" {
		return "", errors.New("the key is empty, so nothing was added; give the key on one line")
	}
	return key, nil
}

func providerListCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:     "list",
		Short:   "List the providers, and whether each answers",
		Example: "  codex-adapter provider list",
	}, withModels(func(s session, view install.ModelView) error {
		if len(view.Providers) == 0 {
			s.say(`No providers yet. "codex-adapter provider add" lists the presets.`)
			return nil
		}
		rows := [][]cell{cells(bold, "PROVIDER", "DIALECT", "URL", "MODELS", "STATE")}
		for _, name := range slices.Sorted(maps.Keys(s.Settings.Providers)) {
			p, state := provider.Health{Name: name}, cell{"not running; its models appear if it starts", dim}
			if i := slices.IndexFunc(view.Providers, func(p provider.Health) bool { return p.Name == name }); i >= 0 {
				p, state = view.Providers[i], cell{"ok", green}
			}
			if p.Error != "" {
				state = cell{p.Error, red}
			}
			config := s.Settings.Providers[name]
			resolved, _ := provider.Resolve(name, s.Settings) // p.Error tells what is wrong
			row := cells("", p.Name, cmp.Or(resolved.Preset.Dialect, config.Dialect), cmp.Or(resolved.URL, config.URL), strconv.Itoa(p.Models))
			rows = append(rows, append(row, state))
		}
		s.table(rows)
		return nil
	}))
}

func providerRemoveCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a provider, its key and its models",
		Example:           "  codex-adapter provider remove deepseek",
		Args:              takes(1, 1, `one argument, the provider's name; "codex-adapter provider list" shows them`),
		ValidArgsFunction: completeFirst(func(in *install.Installation) []string { return slices.Sorted(maps.Keys(in.Settings.Providers)) }),
	}, func(s session) error {
		return s.afterEdit(install.RemoveProvider(s.Home, s.args[0]), func(s session, view install.ModelView) error {
			s.say("Removed %s. To continue a thread that used its models, pick another model or add the provider again.", s.args[0])
			s.adviseAfterRemoval(view)
			return nil
		})
	})
}
