package faults

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestCodexFinishesAcrossAKilledAdapter(t *testing.T) {
	t.Parallel()
	for _, model := range []string{fake.Alias, "gpt-5.5"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			skipIfShort(t)
			w := harness.New(t)
			server := w.ChatGPT.Server
			if model == fake.Alias {
				server = w.Runtime.Server
			}
			server.Reply(fake.Call("exec_command", `{"cmd":"echo ran >> runs; echo $((6*7))x"}`))
			server.Reply(fake.Text("It is fort"), fake.Hang())
			server.Reply(fake.Text("It is 42."))
			adapter := w.Up()
			codex := w.StartExec("-m", model, "Multiply.")
			server.Turn(1)
			adapter.Kill()
			w.Start()

			if turn := codex.Turn(); turn.Status != "completed" || turn.Answer != "It is 42." {
				t.Fatalf("the turn is %s with answer %q and error %q", turn.Status, turn.Answer, turn.Error)
			}
			if retry := server.Turn(2); !strings.Contains(retry.Last().Text, "42x") || w.Read("runs") != "ran\n" {
				t.Errorf("want the command run once and its output kept, got %q and %s", w.Read("runs"), retry)
			}
		})
	}
}

// Every secret holds marker, and every prompt and answer tagMark. The upstream and the judge look for them in each
// request and reply of the whole suite. This test also looks in all that the commands print and the adapter stores.
func TestMarkersStayWhereTheyBelong(t *testing.T) {
	t.Parallel()
	w, r := newWorld(t)
	const routedPrompt, gptPrompt, addedKey = tagMark + "routed", tagMark + "gpt", marker + "-added-key"
	dump := filepath.Join(w.Home, "dump.json")
	w.EditSettings(func(s *settings.Settings) {
		s.Native.ChatGPTURL, s.Debug = w.ChatGPT.BackendURL(), settings.Debug{BridgeLog: true, RequestPath: dump}
	})
	ran := map[string]bool{"completion": true, "help": true} // cobra's own
	look := func(what, text string) {
		t.Helper()
		for _, planted := range []string{marker, tagMark, fake.AccessToken, fake.RefreshToken} {
			if at := strings.Index(text, planted); at >= 0 {
				t.Errorf("%s holds %q", what, text[max(0, at-80):min(len(text), at+80)])
			}
		}
	}
	run := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			args := strings.Fields(line)
			cmd := w.Command(harness.Adapter(t), args...)
			if slices.Contains(args, "--key-stdin") {
				cmd.Stdin = strings.NewReader(addedKey + "\n")
			}
			output := w.Spawn(cmd).Wait().Output()
			if ran[args[0]] = true; args[0] == "dashboard" {
				output = strings.ReplaceAll(output, adminToken, "") // its link is the one place for the token
			}
			if args[0] == "threads" { // it shows first prompts, which it reads from Codex's files
				output = strings.NewReplacer(routedPrompt, "", gptPrompt, "").Replace(output)
			}
			look("the output of "+line, output)
		}
	}
	reports := []string{
		"status", "status --json", "doctor", "doctor --json", "models", "models --json", "provider list", "alias list", "refresh-catalog",
		"requests 500", "requests 500 --json", "explain", "explain --json", "usage", "usage --json", "threads", "threads --json", "logs",
	}

	// Healthy turns of the real Codex, and a provider that echoes its key.
	run("setup --no-service")
	ran["start"] = true
	adapter := w.Start()
	added := fake.NewChat(t)
	added.RequireKey(addedKey)
	run("provider add added --key-stdin --url "+added.BaseURL(), "provider add refusing --key-stdin --url "+w.Search.URL+"/v1", "use added/coder")
	added.Reply(fake.Text(routedPrompt))
	added.Reply(fake.HTTPError(http.StatusUnauthorized, `{"error":{"message":"`+addedKey+` is revoked"}}`))
	w.ChatGPT.Reply(fake.Text(gptPrompt))
	w.Exec(routedPrompt).Want(routedPrompt)
	look("Codex's error", w.Exec(routedPrompt).WantFailure("is revoked").Error)
	w.Exec("-m", "gpt-5.5", gptPrompt).Want(gptPrompt)
	added.Otherwise(func(*fake.Request) []fake.Step {
		return []fake.Step{fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"`+addedKey+` is revoked"}}`)}
	})
	run("doctor --live added/coder", "run -- exec --skip-git-repo-check -m added/coder Hello", "dashboard")

	// Every fault on every path, and errors that echo the key and the prompt.
	w.EditSettings(func(s *settings.Settings) { s.Native.ChatGPTURL = r.URL + "/" + chatGPT })
	run("stop")
	look("the adapter's output", adapter.Wait().Output())
	adapter = w.Start()
	for _, p := range paths {
		c := r.client(p)
		replies := r.oddReplies(p)
		halfway := len(r.healthy(p).body) / 2
		replies["closed"], replies["reset"] = r.healthy(p).cut(halfway, closes), r.healthy(p).cut(halfway, resets)
		if !p.framed() {
			echo := `{"error":{"message":"echo ` + keyOf(p.backend) + ` TAG"}}`
			replies["refusal"] = r.healthy(p).instead(http.StatusUnauthorized, "application/json", echo, "echo")
			replies["error event"] = r.healthy(p).instead(http.StatusOK, "text/event-stream", "data: "+echo+"\n\n", "echo")
			replies["page"] = r.healthy(p).instead(http.StatusForbidden, "text/html", "<title>"+echo+"</title>", "echo")
		}
		for _, reply := range replies {
			must(t, c.check(reply))
		}
		c.close()
	}
	run(reports...)

	// Files that do not parse, at the very lines that hold secrets.
	for _, file := range []string{w.CodexHome.Settings(), w.CodexHome.Config()} {
		good := w.Read(file)
		w.Write(file, strings.Replace(good, urlSecret, urlSecret+`"'`, 1))
		run(append(reports, "setup --no-service", "use added/coder", "doctor --fix")...)
		w.Write(file, good)
	}

	restarted := w.Spawn(w.Command(harness.Adapter(t), "restart"))
	ran["restart"] = true
	look("the adapter's output", adapter.Wait().Output())
	restarted.Until("it serves", func() bool { return strings.Contains(restarted.Stdout(), "Serving") })
	run("provider remove added", "setup --rotate-secret", "stop --direct")
	look("the output of restart", restarted.Wait().Output())
	run(append(reports, "uninstall")...)
	for _, listed := range regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`).FindAllStringSubmatch(w.MustRun("--help").Stdout, -1) {
		if !ran[listed[1]] {
			t.Errorf("the command %s was not run", listed[1])
		}
	}

	for name, server := range map[string]*fake.Server{"the provider": added.Server, "ChatGPT": w.ChatGPT.Server, "the runtime": w.Runtime.Server} {
		own := map[string][]string{"the provider": {addedKey, routedPrompt}, "ChatGPT": {fake.AccessToken, gptPrompt}}[name]
		for _, planted := range []string{urlSecret, adminToken, keyOf("chat"), addedKey, routedPrompt, gptPrompt, fake.AccessToken} {
			if saw := server.Saw(planted); saw != slices.Contains(own, planted) {
				t.Errorf("%s saw %q: %t", name, planted, saw)
			}
		}
	}

	// Codex's own files hold its threads and its login. All others are the adapter's.
	lookedAt := 0
	must(t, filepath.WalkDir(w.Home, func(file string, entry fs.DirEntry, err error) error {
		inCodexHome := strings.HasPrefix(file, string(w.CodexHome))
		ours := !inCodexHome || strings.HasPrefix(file, w.CodexHome.Dir()) || strings.Contains(file, "role-model") || file == w.CodexHome.Config()
		if err != nil || !ours || !entry.Type().IsRegular() {
			return err
		}
		text := w.Read(file)
		switch {
		case entry.Name() == "settings.toml":
			text = strings.ReplaceAll(text, marker, "")
		case filepath.Base(filepath.Dir(file)) == "backups":
			text = strings.ReplaceAll(text, urlSecret, "")
		case file == dump:
			text = strings.ReplaceAll(text, tagMark, "")
		}
		look(file, text)
		lookedAt++
		return nil
	}))
	if w.Read(w.CodexHome.Log()) == "" || w.Read(filepath.Join(w.CodexHome.Journal(), "turns.jsonl")) == "" || !strings.Contains(w.Read(dump), tagMark) {
		t.Error("the log, the journal or the dump was never written")
	}
	t.Logf("%d commands and %d files", len(ran), lookedAt)
}
