package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// story runs commands in an empty home, without Codex.
type story struct {
	*testing.T
	home settings.Home
}

func newStory(t *testing.T) story {
	s := story{t, settings.Home(t.TempDir())}
	t.Setenv("CODEX_HOME", string(s.home))
	t.Setenv("PATH", "")
	t.Setenv("ROLE_MODEL_ENDPOINT", "")
	return s
}

// run checks that a command prints each of wants, except those with "!" in front, which it must not print.
func (s story) run(line string, wants ...string) {
	s.Helper()
	args, _ := shellquote.Split(line)
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader("marker-key\n"))
	root.SetOut(&out)
	root.SetErr(&out)
	if err := root.Execute(); err != nil {
		fmt.Fprint(&out, "error: ", err)
	}
	s.holds(line, strings.Join(strings.Fields(out.String()), " "), append(wants, "!marker"))
}

func (s story) stored(wants ...string) {
	s.Helper()
	data, _ := os.ReadFile(s.home.Settings())
	s.holds("settings.toml", string(data), wants)
}

func (s story) holds(what, text string, wants []string) {
	s.Helper()
	for _, want := range wants {
		if part, absent := strings.CutPrefix(want, "!"); strings.Contains(text, part) == absent {
			s.Fatalf("%s: want %q in %.2000q", what, want, text)
		}
	}
}

// serve starts a provider that lists the records, and n more.
func (s story) serve(n int, records ...string) string {
	for i := range n {
		records = append(records, fmt.Sprintf(`{"id":"acme/filler-%d"}`, i))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/models" {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(records, ","))
	}))
	s.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestChoosingFromALongList(t *testing.T) {
	s := newStory(t)
	url := s.serve(2000, `{"id":"anthropic/claude-opus-4.6"}`, `{"id":"qwen/mute","supported_parameters":["seed"]}`,
		`{"id":"qwen/coder","context_length":64000,"input_modalities":["text"],"supported_parameters":["tools"],"pricing":{"prompt":"0.0000002","completion":"0.000001"}}`)
	s.run("provider add", "azure", "--url https://RESOURCE", "OPENROUTER_API_KEY")
	s.run("provider add big --url "+url, "Added big", "2002 models", "models search")
	s.run("models search QWEN", "big/qwen/coder 64000 $0.20/$1.00 no yes", "big/qwen/mute unknown unknown unknown no", "!filler")
	s.run("models search opus 4-6", "big/anthropic/claude-opus-4.6 1000000 $5.00/$25.00 yes yes")
	s.run("models search --json filler-1999", `"id": "big/acme/filler-1999"`, `"price": null`)
	s.run("models search qwen codr", "nearest are big/qwen/coder")
	s.run("models add big/qwen/codr", "error:", "nearest are big/qwen/coder")
	s.run("models add big/qwen/coder big/qwen/mute", "error:", "cannot call tools")
	s.stored("!qwen")
	s.run("__complete models add big/qwen", "big/qwen/coder :4")
	s.run("models add qwen/coder big/acme/filler-7", "big/qwen/coder 64000")
	s.run("models search coder", "in the picker")
	s.run("use big/acme/filler-9", "error:", "models add big/acme/filler-9")
	s.run("provider add big --model acme/filler-8", "big/qwen/coder", "filler-7", "filler-8")
	s.run("models remove big/acme/filler-7 big/acme/filler-8 big/qwen/coder", "Removed")
	s.run("models", "No routed models")
	s.run("models add big/qwen/coder")
	s.run("models", "big/qwen/coder", "!filler")
}

func TestAProviderKeepsItsOtherModels(t *testing.T) {
	s := newStory(t)
	s.run("provider add lab --url "+s.serve(0, `{"id":"a"}`, `{"id":"b"}`), "lab/a", "lab/b")
	s.run("provider add lab --model a --model extra", "lab/a", "lab/b", "lab/extra")
	s.run("models remove lab/bb", "error:", "nearest are lab/b")
	s.run("models remove lab/b lab/extra")
	s.run("models", "lab/a", "!lab/b", "!lab/extra")
	s.run("models add lab/b")
	s.run("models list", "lab/a", "lab/b")
}

func TestSettingAModel(t *testing.T) {
	s := newStory(t)
	s.run("provider add lab --url " + s.serve(0, `{"id":"a.1"}`, `{"id":"eyes","input_modalities":["image"]}`))
	data, _ := os.ReadFile(s.home.Settings())
	const byHand = "\n# mine\n[models.\"lab/a.1\"]\n# measured\nwindow = 1 # in May\n\n[models.\"lab/a1\"]\nwindow = 5\n"
	if err := os.WriteFile(s.home.Settings(), append(data, byHand...), 0o600); err != nil {
		t.Fatal(err)
	}
	s.run("models", "no routed model has this id; the nearest is lab/a.1")
	s.run("models remove lab/a1")
	s.run(`models set lab/a.1 'name=Lab "one"' window=128_000 efforts=High,LOW input_price=1 'output_price=$2.5' vision=lab/eyes edits=patch`,
		`lab/a.1 (Lab "one") 128000 $1.00/$2.50 text low, high`)
	s.run(`models set lab/a.1 'body.thinking={"type":"on","budget":1024}' body.tier=flex body.top_p=0.9 headers.X-Team=blue reviewer=gpt-9`, "!error")
	s.stored("# mine", "# measured", "window = 128000 # in May", "budget = 1024,", "tier = 'flex'", "top_p = 0.9", "X-Team = 'blue'", "!lab/a1")
	s.run("models set lab/a.1 name= headers.x-team= body= efforts=[]", "!Lab", "text -")
	s.stored("!X-Team", "!flex")
	for assignment, want := range map[string]string{
		"windw=1": "use one of: name, window", "window=lots": "whole number", "window=-1": "negative", "window=1\nport=1": "whole number", "marker": "KEY=VALUE",
		"efforts=low,marker": "medium, high", "edits=both": "patch, replace", "input_price=nan": "dollars", "fallback=lab/eys": "nearest are lab/eyes", "fallback=gpt-9": "only a routed",
		"family=claud": "one of: claude, gemini", "dialect=grpc": "one of: anthropic, chat",
		"fallback=lab/a.1": "its own fallback", "body.a..b=1": "body.TABLE.NAME",
		"vision=lab/a.1": "not known to take images", "body.x={marker": "TOML or JSON", `body.x={"a":null}`: "without null", "name=a\x1bb": "one line",
	} {
		s.run("models set lab/a.1 window=7 "+shellquote.Join(assignment), "error:", want)
	}
	s.stored("window = 128000")
	s.run("models set lab/eyes family=gpt-oss dialect=responses", "low, medium, high")
	s.stored("family = 'gpt-oss'", "dialect = 'responses'")
	s.run("models set lab/eyes input_price=1", "error:", "both input_price and output_price")
	s.run("models set lab/b.1 window=1", "error:", "nearest are lab/a.1")
	s.run("__complete models set lab/a", "lab/a.1 :4")
	s.run("__complete requests 5 --model lab/e", "lab/eyes :4")
	s.run("__complete models set lab/a.1 win", "window= :6")
	s.run("__complete models set lab/a.1 vision=lab/e", "vision=lab/eyes :4")

	s.run("models fallback lab/eys", "error:", "nearest are lab/eyes")
	s.run("models fallback lab/eyes lab/a.1", "go on with lab/eyes, then lab/a.1")
	s.run("provider remove lab", "lab/eyes, lab/a.1: GPT's fallback is not a routed model")
	s.run("models fallback --off", "no fallback")
}

func TestCommandsKeepTheCommentsInsideListsAndTables(t *testing.T) {
	s := newStory(t)
	url := s.serve(0, `{"id":"a"}`, `{"id":"b"}`, `{"id":"c"}`)
	const byHand = `version = 1
[native]
fallback = [
    # the cheap one
    "lab/a",
]

[providers.lab]
url = %q
models = [
    "a", # fast
    # for reviews
    "b",
]

[providers.lab.headers] # for billing
# ask accounts
X-Team = "blue" # since May

[models."lab/a".body]
# measured
temperature = 0.60 # not higher
`
	if err := safefile.Write(s.home.Settings(), fmt.Appendf(nil, byHand, url), 0o600); err != nil {
		t.Fatal(err)
	}
	s.run("models add lab/c", "!error")
	s.stored("models = [\n    \"a\", # fast\n    # for reviews\n    \"b\",\n    'c',\n]")
	s.run("models remove lab/c", "!error")
	s.run("models fallback lab/a lab/b", "!error")
	s.run("models fallback lab/a", "!error")
	s.run("provider add lab --header X-Site:north", "!error")
	s.stored("X-Team = \"blue\" # since May\nX-Site = 'north'\n")
	s.run("provider add lab --header X-Site:", "!error")
	s.run("models set lab/a body.template.thinking=false body.template.style=plain", "!error")
	s.stored("# not higher\ntemplate = {style = 'plain', thinking = false}\n")
	s.run("models set lab/a body.template.thinking= body.template.style= body.temperature.x=", "!error")
	s.stored(fmt.Sprintf(byHand, url), "!template")

	s.run("models fallback --off", "!error")
	s.stored("[native]\n# the cheap one\n", "!fallback")
}

func TestOnlyANewServerGetsThePresetOfItsName(t *testing.T) {
	s := newStory(t)
	url := s.serve(0, `{"id":"a"}`)
	s.run("provider add qwen --url "+s.serve(0, `{"id":"a","owned_by":"vllm"}`), "qwen/a")
	s.run("provider add litellm --url "+url, "litellm/a")
	s.stored("preset = 'vllm'", "preset = 'litellm'")

	byHand := fmt.Sprintf("[providers.azure]\nurl = %q\n[models.\"azure/a\"]\nwindow = 64000\nheaders = {X-Key = 'marker-key'}\n", url)
	if err := os.WriteFile(s.home.Settings(), []byte(byHand), 0o600); err != nil {
		t.Fatal(err)
	}
	s.run("provider add azure --daily-budget 5 --url "+url, "azure/a")
	s.stored("!preset", "marker-key")
	s.run("provider add azure --model a --url "+s.serve(0), "azure/a")
	s.stored("preset = 'azure'", "window = 64000", "!marker-key")
}

func TestGatewayFlags(t *testing.T) {
	printf, err := exec.LookPath("printf")
	if err != nil {
		t.Skip("the key command needs printf")
	}
	s := newStory(t)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Api-Key") != "marker-key" || r.Header.Get("X-Team") != "marker-team: a=b" || r.URL.Query().Get("tenant") != "marker-2025" {
			http.Error(w, fmt.Sprint("refused: ", r.Header.Get("Api-Key"), " ", r.Header.Get("X-Team"), " ", r.URL.RawQuery), http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer gateway.Close()
	add := "provider add azure --url " + gateway.URL + "/openai/v1 --header 'X-Team: marker-team: a=b' --query tenant=marker-2025"
	s.run(add+" --key-stdin", "error:", "deployment with --model")
	s.run(add+` --model gpt-5.4 --key-command "`+printf+` '%s-%s' marker wrong"`, "error:", "401")
	s.run(add+` --model gpt-5.4 --key-command "`+printf+` a | cat"`, "error:", "runs no shell")
	s.run(add+` --model gpt-5.4 --daily-budget 5 --key-command "`+printf+` '%s-%s' marker key"`, "azure/gpt-5.4 272000 $2.50/$15.00", "!Copied the key")
	s.stored("key_command", "daily_budget = 5", "!marker-key")
	s.run("models add azure/mine", "azure/mine", "the daily budget of azure refuses this model")
	s.run("provider add azure --key-stdin --daily-budget 0", "Copied the key", "azure/gpt-5.4", "azure/mine")
	s.stored("marker-key", "marker-team", "!key_command", "!daily_budget")

	t.Setenv("LAB_KEY", "marker-key")
	s.run("provider add azure --key-env LAB_KEY", "Updated azure", "!Copied") // no service needs a copy
	s.stored("LAB_KEY", "!marker-key")
}
