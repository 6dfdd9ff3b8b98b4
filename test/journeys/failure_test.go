package journeys

import (
	"net/http"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestProviderErrorIsShownOnceAndVerbatim(t *testing.T) {
	const message = `The key for "acme" ran out on 1 May.`
	t.Parallel()
	for name, reply := range map[string]fake.Step{
		"bad request": fake.HTTPError(http.StatusBadRequest, `{"error":"The key for \"acme\" ran out on 1 May."}`),
		"bad key": fake.HTTPError(http.StatusUnauthorized,
			`{"error":{"message":"The key for \"acme\" ran out on 1 May.","type":"provider_auth_error","code":"provider_auth_error","retryable":false}}`),
	} {
		t.Run(name, func(t *testing.T) {
			harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
				w.Runtime.Reply(reply)
				w.Runtime.Reply(fake.Text("Better now."))
				w.Up()
				turn := ask(fake.Alias, "Hello.").WantFailure(message)
				if len(turn.Notices) > 0 || strings.Count(turn.Error, message) != 1 {
					t.Errorf("the user saw %q and then %q", turn.Notices, turn.Error)
				}
				wantNotIn(t, "the error", turn.Error, `{"`, w.Settings().Secret)
				if w.ChatGPT.Saw(fake.RefreshToken) {
					t.Error("Codex suspected its own login")
				}
				ask("", "Try again.").Want("Better now.")
			})
		})
	}
}

func TestCutStreamIsNeverASuccess(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.Runtime.Reply(fake.Text("The first ha"), fake.Cut())
		w.Runtime.Reply(fake.Text("The whole answer."))
		w.Up()
		if turn := ask(fake.Alias, "Hello."); turn.Status != "completed" || turn.Answer != "The whole answer." {
			t.Errorf("want a retry that completes; the turn is %s with %q and the error %q", turn.Status, turn.Answer, turn.Error)
		}
	})
}

func TestStreamThatIsAlwaysCutFailsTheTurn(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("The first ha"), fake.Cut()} })
	w.Up()
	withoutWebSockets(t, w) // halves the retries
	w.Exec("-m", fake.Alias, "Hello.").WantFailure(fake.Alias)
}

func TestACallCutByTheOutputLimitIsWrittenInParts(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		override(w, settings.Model{OutputLimit: 2000})
		lab.Reply(fake.Text("I will write it."), fake.Call("exec_command", `{"cmd":"echo early > early.txt"}`),
			fake.Call("apply_patch", `{"input":"*** Begin Patch\n*** Add File: half.txt\n+one\n`), fake.Length())
		lab.Reply(fake.Call("apply_patch", `{"input":"*** Begin Patch\n*** Add File: part.txt\n+one\n*** End Patch"}`))
		lab.Reply(fake.Text("Written."))
		w.Exec("-m", labModel, "Write a long file.").Want("Written.")
		if early, half, part := w.Read("early.txt"), w.Read("half.txt"), w.Read("part.txt"); early+half != "" || part != "one\n" {
			t.Errorf("the files hold %q, %q and %q", early, half, part)
		}
		wantIn(t, "the second prompt", lab.Turn(1).Last().Text, "output limit", "in parts")
	})
}

func TestLengthStopIsNeverASuccess(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.Runtime.Reply(fake.Text("It began when"), fake.Length())
		w.Runtime.Reply(fake.Text("Shorter."))
		w.Up()
		ask(fake.Alias, "Tell a long story.").WantFailure("max_output_tokens")
		ask("", "Go on.").Want("Shorter.")
	})
}
