package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"codex-adapter/configtoml"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

// newSetUpStory is a story whose config.toml points at an adapter that is not running.
func newSetUpStory(t *testing.T) story {
	s := newStory(t)
	var stored settings.Settings
	err := settings.Edit(s.home, func(file *settings.Settings) error {
		file.Port, file.Secret, file.Token = fake.FreePort(t), rand.Text(), rand.Text()
		stored = *file
		return nil
	})
	if err == nil {
		_, err = configtoml.Apply(s.home, stored, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestUseTakesAPartOfAnID(t *testing.T) {
	s := newSetUpStory(t)
	s.run("provider add lab --url " + s.serve(12, `{"id":"v4-flash"}`, `{"id":"v4-pro"}`, `{"id":"v4-pro-max"}`, `{"id":"deepseek/v3.2"}`))
	s.run("use flash", "now use lab/v4-flash.")
	s.run("use 'V4 MAX'", "now use lab/v4-pro-max.")
	s.run("use v4-pro", "now use lab/v4-pro.")
	s.run("use v4", "error:", "lab/v4-flash lab/v4-pro lab/v4-pro-max", "!filler")
	s.run("use filler", "error:", "and 2 more")
	s.run("use .", "error: no model is called")
	s.run("alias use flash", "error:")
	for _, command := range []string{"use", "models add", "models workers", "models fallback"} {
		s.run(command+" groq/v3.2", "error:", `run "codex-adapter provider add groq"`)
	}
	s.run("use deepseek/v3.2", "error:", "provider add deepseek") // and not the gateway's model of that name
	s.run("use azure/mine", "error:", "provider add azure --url https://")
	s.run("alias current", "lab/v4-pro", "!max")
}

func TestAnOllamaModelWithoutToolsIsNamedWhereItIsMissed(t *testing.T) {
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/api/tags":
			fmt.Fprint(w, `{"models":[{"name":"gemma:latest"},{"name":"gemma-tools:8b"},{"name":"phi:3b"}]}`)
		case r.URL.Path == "/api/show" && strings.Contains(string(body), "-tools"):
			fmt.Fprint(w, `{"capabilities":["completion","tools"]}`)
		case r.URL.Path == "/api/show":
			fmt.Fprint(w, `{"capabilities":["completion"]}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer ollama.Close()
	s := newSetUpStory(t)
	const leftOut = "can call tools: ollama/gemma:latest, ollama/phi:3b."
	s.run("provider add ollama --url "+ollama.URL+"/v1", "ollama/gemma-tools:8b", leftOut)
	s.run("models", leftOut)
	s.run("refresh-catalog", leftOut, "error: the catalog needs GPT's entries") // this story has no Codex
	s.run("models search phi", "cannot call tools is left out", "!models add")
	s.run("models --json", `"without_tools": [ "ollama/gemma:latest",`)
	for _, line := range []string{
		"use ollama/gemma", "use gemma", "use phi", "models add ollama/phi:3b", "models set ollama/phi:3b window=9", "models workers ollama/phi:3b",
		"models fallback ollama/gemma:latest",
	} {
		s.run(line, "error: ollama says that", "cannot call tools")
	}
	s.run("use gem", "now use ollama/gemma-tools:8b")
	s.run("provider add ollama --model phi:3b", "can call tools: ollama/gemma:latest.", "ollama/phi:3b: ollama says")
}

func TestHelpIsGroupedAndExplainsEveryModelKey(t *testing.T) {
	s := newStory(t)
	s.run("--help", "Get started: run ", "Fix a problem: doctor ", "Additional Commands: completion ", "models workers ID", "!serve ")
	s.run("models --help", "Give a model a job beside GPT: fallback", " workers Make")
	s.run("models set --help", "family=NAME", "claude", "dialect=NAME", "compact_at=TOKENS")
	for _, key := range settings.ModelKeys() {
		if !regexp.MustCompile(`\n  ` + key + `[.=]\S+ +\w`).MatchString(modelKeysHelp()) {
			t.Errorf("the help does not explain %s", key)
		}
	}
	for _, cmd := range rootCommand().Commands() {
		if !cmd.Hidden && cmd.GroupID == "" {
			t.Errorf("%s is in no section of the help", cmd.Name())
		}
	}
}
