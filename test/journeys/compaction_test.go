package journeys

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// wantCompleted is for a turn that compacts, since Codex may then warn that long threads lose accuracy.
func wantCompleted(t *testing.T, turn harness.Turn, answer string) {
	t.Helper()
	if turn.Status != "completed" || turn.Answer != answer {
		t.Fatalf("the turn is %s with answer %q and error %q; want %q", turn.Status, turn.Answer, turn.Error, answer)
	}
}

func asksForSummary(r *fake.Request) bool {
	return strings.Contains(r.Last().Text, "Answer with the notes alone.")
}

func TestFullWindowIsSummarisedForAnyNextModel(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"echo product=$((6*7))"}`), fake.Usage(63000, 0, 10))
		w.Runtime.Reply(fake.Text("Notes on «the sum»."))
		w.Runtime.Reply(fake.Text("Carried on."))
		w.ChatGPT.Reply(fake.Text("GPT too."))
		w.Up()
		wantCompleted(t, ask(fake.Small, "A private sum."), "Carried on.")
		wantUnseen(t, "OpenAI", w.ChatGPT.Server, "A private sum", "Notes on")
		wantCompleted(t, ask(codeModeGPT, "use GPT"), "GPT too.")

		summarising := w.Runtime.Turn(1)
		wantIn(t, "the request for a summary", summarising.Text(), "A private sum.", "product=42")
		for _, next := range []*fake.Request{w.Runtime.Turn(2), w.ChatGPT.Turn(0)} {
			wantIn(t, next.Model+"'s history", next.Text(), "Notes on «the sum».", "product=42")
		}
	})
}

func TestBadSummaryIsNeverInstalled(t *testing.T) {
	t.Parallel()
	for cause, steps := range map[string][]fake.Step{"empty": {fake.Text(" \n")}, "cut off": {fake.Text("Half a summ"), fake.Length()}} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
				if asksForSummary(r) {
					return steps
				}
				return []fake.Step{fake.Text("A valuable answer.")}
			})
			w.Up()
			thread := w.AppServer().Thread(fake.Alias)
			thread.Ask("Begin.").Want("A valuable answer.")
			thread.Compact().WantFailure(cause)
			thread.Ask("Go on.").Want("A valuable answer.")

			turns := w.Runtime.Turns()
			history := turns[len(turns)-1].Text()
			wantIn(t, "the history", history, "A valuable answer.")
			wantNotIn(t, "the history", history, "Half a summ")
		})
	}
}

func TestOverflowedThreadRecovers(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.Write("old.txt", strings.Repeat("old line\n", 3000)+"END OF OLD")
		w.Write("new.txt", strings.Repeat("new line\n", 300)+"END OF NEW")
		w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"ls"}`), fake.Usage(30_000, 0, 10))
		w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"cat old.txt"}`), fake.Call("exec_command", `{"cmd":"cat new.txt"}`), fake.Usage(30_000, 0, 10))
		w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
			switch { // a server whose window is far smaller than it claims
			case strings.Count(r.Text(), "old line") > 1000:
				return []fake.Step{fake.HTTPError(http.StatusBadRequest, `{"error":{"code":"context_length_exceeded","message":"too long"}}`)}
			case asksForSummary(r):
				return []fake.Step{fake.Text("Notes on both files.")}
			}
			return []fake.Step{fake.Text("Recovered.")}
		})
		w.Up()
		wantCompleted(t, ask(fake.Alias, "Read both files."), "Recovered.")

		turns := w.Runtime.Turns()
		trimmed, after := turns[len(turns)-2].Text(), turns[len(turns)-1].Text()
		wantIn(t, "the trimmed transcript", trimmed, "Read both files.", "END OF NEW")
		wantNotIn(t, "the trimmed transcript", trimmed, "END OF OLD")
		wantIn(t, "the history", after, "Notes on both files.")
	})
}

// compactedByGPT returns a thread whose only memory of GPT's answer is inside OpenAI's compaction item.
func compactedByGPT(t *testing.T, w *harness.World) (*harness.AppServer, *harness.Thread) {
	w.ChatGPT.Reply(fake.Text("The code is 1234."))
	w.ChatGPT.Reply(fake.Text("Sealed notes."))
	server := w.AppServer()
	thread := server.Thread(codeModeGPT)
	thread.Ask("Think of a code.").Want("The code is 1234.")
	wantCompleted(t, thread.Compact(), "")
	thread.Model = fake.Alias
	return server, thread
}

func TestHandoffIsAskedForOnce(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	adapter := w.Up()
	server, thread := compactedByGPT(t, w)
	w.ChatGPT.Reply(fake.Text("Handoff: the code is 1234."))
	w.Runtime.Reply(fake.Text("First."))
	w.Runtime.Reply(fake.Text("Second."))
	thread.Ask("A private question.").Want("First.")
	server.Close()
	adapter.Kill()
	w.Start()
	w.Exec("resume", thread.ID, "-m", fake.Alias, "Again.").Want("Second.")

	for _, routed := range w.Runtime.Turns() {
		wantIn(t, "the routed model's history", routed.Text(), "Handoff: the code is 1234.")
	}
	asked := w.ChatGPT.Turn(2)
	if m := asked.Messages; len(m) != 2 || m[0].Role != "compaction" || m[0].Text != "Sealed notes." || asked.System != "" || len(asked.Tools) > 0 {
		t.Errorf("the handoff request holds more than OpenAI's item and one instruction: %s", asked.Body)
	}
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "A private question")
	wantUnnamed(t, w, fake.Alias)
	cached, _ := filepath.Glob(w.CodexHome.File("handoffs/*"))
	if len(cached) != 1 {
		t.Fatalf("the cache holds %q", cached)
	}
	if info, err := os.Stat(cached[0]); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the cached summary is not its owner's alone: %v, %v", info, err)
	}
}

func TestFailedHandoffIsToldToBothAndTriedAgain(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	_, thread := compactedByGPT(t, w)
	w.ChatGPT.Reply(fake.HTTPError(http.StatusTooManyRequests, `{"error":{"type":"usage_limit_reached"}}`))
	w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"true"}`))
	w.Runtime.Reply(fake.Text("I cannot tell."))
	var shown strings.Builder
	for _, item := range thread.Ask("What was the code?").Want("I cannot tell.").Items {
		shown.WriteString(item.Get("text").Str)
	}
	if text := shown.String(); strings.Count(text, "missing the earlier context") != 1 || !strings.Contains(text, "429") {
		t.Errorf("the user was shown %q", text)
	}
	wantIn(t, "the model's history", w.Runtime.Turn(0).Text(), "Earlier context is missing")

	w.ChatGPT.Reply(fake.Text("Handoff: the code is 1234."))
	w.Runtime.Reply(fake.Text("1234."))
	thread.Ask("And now?").Want("1234.")
	wantIn(t, "the model's history", w.Runtime.Turn(2).Text(), "Handoff: the code is 1234.")
}
