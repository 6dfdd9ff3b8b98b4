package journeys

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// wantSameStart fails the test unless the messages of one request begin those of a later one.
func wantSameStart(t *testing.T, earlier, later *fake.Request) {
	t.Helper()
	same := func(a, b fake.Message) bool { return fmt.Sprint(a) == fmt.Sprint(b) }
	if n := len(earlier.Messages); n > len(later.Messages) || !slices.EqualFunc(earlier.Messages, later.Messages[:n], same) {
		t.Errorf("the prompt did not just grow:\n%v\n%v", earlier.Messages, later.Messages)
	}
}

func TestModelThatStopsEarlyGoesOnAndGPTReadsTheThread(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		lab.Reply(fake.Text("Let me write it now:"))
		lab.Reply(fake.Call("exec_command", `{"cmd":"echo made > made.txt"}`))
		lab.Reply(fake.Thought("Is that all?"), fake.Text(" "))
		lab.Reply(fake.Text("Written."))
		w.ChatGPT.Reply(fake.Text("I can read it."))
		server := w.AppServer()
		thread := server.Thread(labModel)
		turn := thread.Ask("Make the file.").Want("Written.")
		if w.Read("made.txt") != "made\n" {
			t.Error("the command did not run")
		}
		wantIn(t, "the second request", lab.Turn(1).Last().Text, "called no tool")
		wantSameStart(t, lab.Turn(1), lab.Turn(2))
		wantNotIn(t, "what the user saw", fmt.Sprint(turn.Items), "called no tool")
		wantIn(t, "the journal", w.MustRun("requests", "--json").Stdout, "go-on")

		_, thread.Model = server.Models()
		thread.Ask("And you?").Want("I can read it.")
	})
}

func TestLoopIsToldAndStopped(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Call("exec_command", `{"cmd":"echo same"}`)} })
	w.Up()
	w.Exec("-m", fake.Alias, "Go.").WantFailure("with the same result, for 6 steps")
	wantIn(t, "the fourth request", w.Runtime.Turn(3).Last().Text, "same results")
	wantSameStart(t, w.Runtime.Turn(3), w.Runtime.Turn(4))
	if n := len(w.Runtime.Turns()); n != 6 {
		t.Errorf("the loop took %d requests", n)
	}
}

func TestPromptsInTagsAreNoLoop(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	thread := w.AppServer().Thread(fake.Alias)
	for i := range 8 {
		w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"echo same"}`))
		w.Runtime.Reply(fake.Text("Tested."))
		thread.Ask(fmt.Sprintf("<task>Check fix %d.</task>", i)).Want("Tested.")
	}
	wantNotIn(t, "the journal", w.MustRun("requests", "--json").Stdout, "loop")
}

func TestRefusedPartsHeal(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		override(w, settings.Model{Modalities: []string{"text", "image"}})
		w.Write("photo.png", string(fake.Picture()))
		lab.Otherwise(func(r *fake.Request) []fake.Step {
			if len(r.Images) > 1 {
				return []fake.Step{fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"At most 1 image(s) may be provided in one request."}}`)}
			}
			return []fake.Step{fake.Text("Seen.")}
		})
		thread, notices := w.AppServer().Thread(labModel), 0
		for range 3 {
			thread.Begin("Look.", w.Path("photo.png"))
			notices += strings.Count(shown(thread.Wait().Want("Seen."), "agentMessage"), "oldest are left out")
		}
		if requests := len(lab.Turns()); requests != 4 || notices != 1 {
			t.Errorf("%d requests, and the user was told %d times", requests, notices)
		}
		wantNotIn(t, "the prompt", lab.Turn(3).Text(), "oldest are left out")
	})
}

// withLab adds a chat provider whose settings are given, beside the runtime.
func withLab(t *testing.T, provider settings.Provider, model settings.Model) (*harness.World, fake.Provider) {
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t).Provider
	provider.URL, provider.Dialect, provider.Models = lab.BaseURL(), "chat", []string{fake.Coder}
	w.EditSettings(func(s *settings.Settings) {
		s.Providers, s.Models = map[string]settings.Provider{"lab": provider}, map[string]settings.Model{labModel: model}
	})
	return w, lab
}

func TestUserIsToldOnceThatAModelCannotSee(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{Modalities: []string{"text"}})
	w.Write("photo.png", string(fake.Picture()))
	lab.Reply(fake.Text("One."))
	lab.Reply(fake.Text("Two."))
	w.Up()
	thread := w.AppServer().Thread(labModel)
	thread.Begin("Look.", w.Path("photo.png"))
	wantIn(t, "the first turn", shown(thread.Wait().Want("One."), "agentMessage"), "cannot see images")
	wantNotIn(t, "the second turn", shown(thread.Ask("More.").Want("Two."), "agentMessage"), "cannot see images")
}

func TestVisionModelDescribesAnImageOnce(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{Modalities: []string{"text"}, Vision: fake.Big})
	w.Write("photo.png", string(fake.Picture()))
	w.Runtime.Reply(fake.Text("A black square."))
	lab.Reply(fake.Text("One."))
	lab.Reply(fake.Text("Two."))
	w.Up()
	first := w.Exec("-m", labModel, "A private question.", "-i", "photo.png").Want("One.")
	w.Exec("-m", labModel, "resume", first.Thread, "More.").Want("Two.")

	if len(w.Runtime.Turn(0).Images) != 1 || len(lab.Turn(1).Images) != 0 || w.Runtime.Saw("private question") {
		t.Errorf("the vision model got %s, and the other %s", w.Runtime.Turn(0), lab.Turn(1))
	}
	wantIn(t, "the prompt", lab.Turn(0).Text(), "A black square.")
	wantSameStart(t, lab.Turn(0), lab.Turn(1))
	wantIn(t, "the journal", w.MustRun("requests", "--json").Stdout, `"vision"`, "describe-image")
}

func TestFallbackServesWhenTheFirstKeyIsMissing(t *testing.T) {
	w, _ := withLab(t, settings.Provider{KeyEnv: "UNSET_LAB_KEY"}, settings.Model{Fallback: []string{fake.Big}})
	w.Runtime.Reply(fake.Text("Instead."))
	w.Up()
	w.Exec("-m", labModel, "Hello.").Want("Instead.")
}

func TestLocalServerThatIsDownIsNamedAtOnce(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{})
	w.Up()
	lab.Stop()
	if turn := w.Exec("-m", labModel, "Hello.").WantFailure("cannot reach lab"); len(turn.Notices) > 0 {
		t.Errorf("the user first saw %q", turn.Notices)
	}
}

func TestHostedProviderIsWaitedForDuringAnOutage(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{})
	// The fake is also the proxy through which its public name is reached, so stopping it cuts the network.
	w.EditSettings(func(s *settings.Settings) {
		s.Providers["lab"] = settings.Provider{URL: "http://lab.test/v1", Dialect: "chat", Models: []string{fake.Coder}}
	})
	w.Env["HTTP_PROXY"], w.Env["NO_PROXY"] = lab.URL, "127.0.0.1"
	lab.Reply(fake.Text("Back."))
	w.Up()
	lab.Stop()
	server := w.AppServer()
	thread := server.Thread(labModel)
	thread.Begin("Hello.")
	awaitStatus(server, "Waiting for the network, because lab cannot be reached")
	lab.Start()
	thread.Wait().Want("Back.")

	// "codex exec" has no status line, so it is told by one of Codex's retries.
	lab.Reply(fake.Text("Back again."))
	lab.Stop()
	codex := w.StartExec("-m", labModel, "Hello.")
	codex.Until("the user is told", func() bool { return strings.Contains(codex.Stdout(), "waiting for the network") })
	lab.Start()
	if turn := codex.Turn(); turn.Answer != "Back again." {
		t.Errorf("the turn is %s with the error %q", turn.Status, turn.Error)
	}
}

func TestRefusedKeyIsFetchedAgainAndNeverShown(t *testing.T) {
	w, lab := withLab(t, settings.Provider{KeyCommand: []string{"sh", "-c", `cat "$HOME/key"`}}, settings.Model{})
	refusal := func(r *fake.Request) []fake.Step {
		return []fake.Step{fake.HTTPError(http.StatusUnauthorized, fmt.Sprintf(`{"error":{"message":"%s has expired"}}`, r.Header.Get("Authorization")))}
	}
	lab.Reply(fake.Text("One."))
	lab.ReplyWith(refusal)
	lab.Reply(fake.Text("Two."))
	lab.ReplyWith(refusal)
	w.Write(w.Home+"/key", "first-token")
	w.Up()
	thread := w.AppServer().Thread(labModel)
	thread.Ask("One.").Want("One.")
	w.Write(w.Home+"/key", "second-token")
	thread.Ask("Two.").Want("Two.")
	wantIn(t, "the renewed key", lab.Turn(2).Header.Get("Authorization"), "second-token")
	wantNotIn(t, "the error", thread.Ask("Three.").WantFailure("has expired").Error, "second-token")
}

func TestDailyBudgetStopsAProvider(t *testing.T) {
	w, lab := withLab(t, settings.Provider{DailyBudget: 1}, settings.Model{InputPrice: new(600.0), OutputPrice: new(0.0)})
	for range 2 {
		lab.Reply(fake.Text("Paid."), fake.Usage(1000, 0, 10))
	}
	w.Up()
	thread := w.AppServer().Thread(labModel)
	thread.Ask("One.").Want("Paid.")
	thread.Ask("Two.").Want("Paid.")
	wantIn(t, "the error", thread.Ask("Three.").WantFailure("daily_budget").Error, "$1.20", "$1.00")
}

func TestTwoThreadsShareADefaultLlamaServer(t *testing.T) {
	onLlamaInEachDialect(t, func(t *testing.T, w *harness.World, dialect string) {
		// The model says one piece at a time, so it is still answering one thread while the server reads the other.
		var reply string
		for i := range 12 {
			reply += fmt.Sprintf("piece%d</think>", i)
		}
		// Without -np, four slots share the window. Each prompt takes more than half of it.
		url := startLlama(t, w, fake.FreePort(t), tinyModel(reply+tinyAnswer), "-c", "16384")
		w.MustRun("provider", "add", "llama.cpp", "--url", url, "--dialect", dialect)
		threads := []*harness.Thread{w.AppServer().Thread("llama.cpp/tiny"), w.AppServer().Thread("llama.cpp/tiny")}
		for i, thread := range threads {
			thread.Begin(strings.Repeat(fmt.Sprint(i), 4000))
		}
		for _, thread := range threads {
			if turn := thread.Wait(); !strings.HasSuffix(turn.Answer, tinyAnswer) {
				t.Errorf("a turn is %s with the error %q", turn.Status, turn.Error)
			}
		}
		journal := w.MustRun("requests", "--json").Stdout
		wantNotIn(t, "the journal", journal, "compaction", "overflow")
		if !strings.Contains(journal, "take-turns") && !strings.Contains(journal, "window-busy") {
			t.Skip("the two turns did not meet at the server")
		}
	})
}

func TestLocalServerThatRestartsIsNamedAndRiddenOut(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{})
	lab.Reply(fake.Text("Before."))
	lab.Reply(fake.Text("After."))
	w.Up()
	codex := w.AppServer()
	thread := codex.Thread(labModel)
	thread.Ask("Hello.").Want("Before.")

	lab.Stop()
	thread.Begin("Again.")
	codex.Until("the user is told", func() bool { return strings.Contains(codex.Stdout(), "cannot reach lab") })
	lab.Start()
	if turn := thread.Wait(); turn.Answer != "After." {
		t.Fatalf("the turn is %s with the error %q", turn.Status, turn.Error)
	}

	lab.Stop()
	if turn := thread.Ask("Once more.").WantFailure("cannot reach lab"); len(turn.Notices) > 4 {
		t.Errorf("a server that stays away was tried too often: %q", turn.Notices)
	}
}
