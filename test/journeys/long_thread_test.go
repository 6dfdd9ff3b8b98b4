package journeys

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const (
	otherLabModel = "other/" + fake.Coder
	theNotes      = "THE NOTES"
)

// withAndWithoutLogin runs a journey twice, because Codex compacts in a different way without an OpenAI login.
// The journey gets a model with the settings, and starts the adapter by calling up.
func withAndWithoutLogin(t *testing.T, model settings.Model, journey func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process)) {
	t.Parallel()
	for name, flags := range map[string][]string{"login": nil, "no-login": {"--login-free"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			lab := keyedLab(t, w)
			w.EditSettings(func(s *settings.Settings) { s.Models = map[string]settings.Model{labModel: model} })
			journey(t, w, lab, func() *harness.Process { return w.Up(flags...) })
		})
	}
}

// wantsSummary knows the adapter's request for a summary, and the one that Codex makes without a login.
func wantsSummary(r *fake.Request) bool {
	return asksForSummary(r) || strings.Contains(r.Last().Text, "CHECKPOINT COMPACTION")
}

func tokensOf(r *fake.Request) int { return len(r.Body) / 4 }

// serveWindow makes a server count tokens, refuse more than a window of them, and write summaries. Any other request
// gets the answer.
func serveWindow(lab *fake.Chat, window int, answer fake.Script) {
	lab.Otherwise(func(r *fake.Request) []fake.Step {
		switch tokens := tokensOf(r); {
		case tokens > window:
			return []fake.Step{fake.HTTPError(http.StatusBadRequest,
				fmt.Sprintf(`{"error":{"message":"prompt is too long: %d tokens > %d maximum"}}`, tokens, window))}
		case wantsSummary(r):
			return []fake.Step{fake.Text(theNotes), fake.Usage(tokens, 0, 10)}
		default:
			return append(answer(r), fake.Usage(tokens, 0, 10))
		}
	})
}

// readsFiles answers with a number of steps that each read about 2,000 tokens, and then with "Done.".
func readsFiles(w *harness.World, steps int) fake.Script {
	w.Write("file.txt", strings.Repeat("a line of the file, which takes 40 bytes\n", 200))
	var taken atomic.Int64
	return func(*fake.Request) []fake.Step {
		if step := int(taken.Add(1)); step <= steps {
			return []fake.Step{
				fake.Thought(fmt.Sprintf("Thought %d.", step)),
				fake.Call("exec_command", fmt.Sprintf(`{"cmd":"cat file.txt; echo result=$((%d))."}`, step)),
			}
		}
		return []fake.Step{fake.Text("Done.")}
	}
}

func lastTurn(server *fake.Server) *fake.Request {
	turns := server.Turns()
	return turns[len(turns)-1]
}

func countSummaries(lab *fake.Chat) int {
	return len(slices.DeleteFunc(lab.Turns(), func(r *fake.Request) bool { return !wantsSummary(r) }))
}

// wantStablePrefix fails unless each request begins with the one before it, compactions aside.
func wantStablePrefix(t *testing.T, requests []*fake.Request) {
	t.Helper()
	for i := 1; i < len(requests); i++ {
		if earlier, later := requests[i-1], requests[i]; !wantsSummary(earlier) && !wantsSummary(later) && !strings.HasPrefix(later.Text(), earlier.Text()) {
			t.Errorf("request %d does not begin with the one before it", i)
		}
	}
}

func TestCompactionKeepsTheLastSteps(t *testing.T) {
	const limit, steps = 30_000, 26
	withAndWithoutLogin(t, settings.Model{CompactAt: limit}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		other := fake.NewAnthropic(t)
		other.Reply(fake.Text("The other model."))
		w.EditSettings(func(s *settings.Settings) {
			s.Providers["other"] = settings.Provider{URL: other.BaseURL(), Dialect: "anthropic", Key: labKey}
		})
		w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(gptAnswer)} })
		serveWindow(lab, 200_000, readsFiles(w, steps))
		adapter := up()
		server := w.AppServer()
		thread := server.Thread(labModel)
		wantCompleted(t, thread.Ask("Read on."), "Done.")

		requests, step := lab.Turns(), 0
		wantStablePrefix(t, requests)
		for i, r := range requests {
			if wantsSummary(r) {
				continue
			}
			if i > 0 && wantsSummary(requests[i-1]) {
				wantIn(t, "the last message after a compaction", r.Last().Text, fmt.Sprintf("result=%d.", step))
				wantIn(t, "the request after a compaction", string(r.Body), fmt.Sprintf("Thought %d.", step), fmt.Sprintf("result=%d.", step-1))
				if text := r.Text(); strings.Count(text, theNotes) != 1 || strings.Count(text, "Read on.") != 1 || len(r.Calls) != len(r.Results) || tokensOf(r) > limit/2 {
					t.Errorf("after step %d the request has %d calls, %d results and %d tokens:\n%s", step, len(r.Calls), len(r.Results), tokensOf(r), text)
				}
				wantNotIn(t, "the request after a compaction", r.Text(), "result=1.", envelopeMark)
			}
			step++
		}
		if summaries := countSummaries(lab); summaries < 2 || summaries > 4 {
			t.Fatalf("the thread was compacted %d times", summaries)
		}

		// From here on, the last result is nowhere but in the compaction.
		lastResult, lastThought := fmt.Sprintf("result=%d.", steps), fmt.Sprintf("Thought %d.", steps)
		thread.Compact()
		server.Close()
		adapter.Kill()
		w.Start()
		wantCompleted(t, w.Exec("resume", thread.ID, "-m", labModel, "After a restart."), "Done.")
		wantIn(t, "the request after a restart", string(lastTurn(lab.Server).Body), theNotes, lastResult, lastThought)
		wantCompleted(t, w.Exec("resume", thread.ID, "-m", otherLabModel, "And you?"), "The other model.")
		wantIn(t, "the other model's last result", other.Turn(0).Results[len(other.Turn(0).Results)-1].Text, lastResult)
		wantNotIn(t, "the other model's request", string(other.Turn(0).Body), "Thought ")

		if !w.Settings().LoginFree { // Codex moves a thread that has no login to GPT only once it is detached
			w.MustRun("threads", "allow-gpt", thread.ID)
			wantCompleted(t, w.Exec("resume", thread.ID, "-m", codeModeGPT, "And GPT?"), gptAnswer)
			wantIn(t, "GPT's request", lastTurn(w.ChatGPT.Server).Text(), theNotes, lastResult, "cat file.txt")
		}

		w.MustRun("uninstall")
		w.MustRun("threads", "detach", thread.ID)
		wantIn(t, "the detached thread", wantResumesOnGPT(t, w, thread.ID), theNotes, lastResult, "cat file.txt")
		wantUnseen(t, "OpenAI", w.ChatGPT.Server, lastThought, envelopeMark)
	})
}

func TestThreadIsCompactedLongBeforeALargeWindowIsFull(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		setting, config string
		below, above    int
	}{
		"by default":      {below: 195_000, above: 201_000},
		"compact_at":      {setting: "compact_at=400000", below: 395_000, above: 401_000},
		"a lower config":  {config: "model_auto_compact_token_limit = 50000", below: 45_000, above: 51_000},
		"a higher config": {config: "model_auto_compact_token_limit = 600000", below: 595_000, above: 601_000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			lab := keyedLab(t, w)
			w.Configure(test.config)
			w.Up()
			w.MustRun(append([]string{"models", "set", labModel, "window=1000000"}, strings.Fields(test.setting)...)...)
			lab.Reply(fake.Call("exec_command", `{"cmd":"echo one"}`), fake.Usage(test.below, 0, 10))
			lab.Reply(fake.Call("exec_command", `{"cmd":"echo two"}`), fake.Usage(test.above, 0, 10))
			lab.Reply(fake.Text(theNotes))
			lab.Reply(fake.Text("Done."))
			wantCompleted(t, w.Exec("-m", labModel, "Work."), "Done.")
			if wantsSummary(lab.Turn(1)) || !wantsSummary(lab.Turn(2)) {
				t.Errorf("the requests were %v", lab.Turns())
			}
		})
	}
}

func TestCompactionAlwaysLeavesRoom(t *testing.T) {
	const window, messages = 32_768, 26
	withAndWithoutLogin(t, settings.Model{Window: window}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		paste := func(n int) string {
			return fmt.Sprintf("Message %d. %sEnd of %[1]d.", n, strings.Repeat("some pasted text, 24 b.\n", 500))
		}
		w.Write("AGENTS.md", strings.Repeat("A rule of the project.\n", 50)+"The last rule.")
		serveWindow(lab, window, func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Read.")} })
		up()
		thread := w.AppServer().Thread(labModel)
		for n := 1; n <= messages; n++ {
			wantCompleted(t, thread.Ask(paste(n)), "Read.")
			text := lastTurn(lab.Server).Text()
			if strings.Count(text, paste(1)) != 1 || strings.Count(text, paste(n)) != 1 || !strings.Contains(text, "The last rule.") {
				t.Fatalf("at message %d the model lacks the first request, the newest or AGENTS.md, or has one twice", n)
			}
		}
		wantIn(t, "the last request", lastTurn(lab.Server).Text(), "left out to make room")
		wantStablePrefix(t, lab.Turns())
		if summaries := countSummaries(lab); summaries > messages/3 || len(lab.Turns()) != messages+summaries {
			t.Errorf("%d messages took %d requests, %d of them for a summary", messages, len(lab.Turns()), summaries)
		}
	})
}

// Figures and logs take about twice the tokens that their size suggests.
func TestCompactionLeavesRoomInDenseText(t *testing.T) {
	const window = 32_768
	withAndWithoutLogin(t, settings.Model{Window: window}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		lab.Otherwise(func(r *fake.Request) []fake.Step {
			return []fake.Step{fake.Text("Read."), fake.Usage(2*tokensOf(r), 0, 10)}
		})
		up()
		thread := w.AppServer().Thread(labModel)
		for n := range 9 {
			wantCompleted(t, thread.Ask(fmt.Sprint(n, strings.Repeat(" 3.14", 2400))), "Read.")
		}
		requests := lab.Turns()
		for i, r := range requests[1:] {
			if tokens := 2 * tokensOf(r); wantsSummary(requests[i]) && tokens > window*4/5 {
				t.Errorf("request %d follows a compaction, and has %d tokens", i+1, tokens)
			}
		}
		if countSummaries(lab) == 0 {
			t.Error("the thread was never compacted")
		}
	})
}

func TestWindowThatTheServerNamesIsRememberedAndUsed(t *testing.T) {
	const window = 32_768 // the server's list says 200,000
	withAndWithoutLogin(t, settings.Model{}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		serveWindow(lab, window, readsFiles(w, 30))
		adapter := up()
		turn := w.Exec("-m", labModel, "Read on.")
		wantCompleted(t, turn, "Done.")
		refused := slices.DeleteFunc(lab.Turns(), func(r *fake.Request) bool { return tokensOf(r) <= window })
		if summaries := countSummaries(lab); len(refused) != 1 || summaries < 2 || summaries > 4 {
			t.Errorf("the server refused %d requests, and wrote %d summaries", len(refused), summaries)
		}
		wantIn(t, "the turn", fmt.Sprint(turn.Items), "a window of 32768 tokens")
		if spent := turn.Events[len(turn.Events)-1].Get("usage.input_tokens").Int(); spent > int64(len(lab.Turns())*window) {
			t.Errorf("Codex counts %d tokens as spent", spent)
		}

		adapter.Kill()
		w.Start()
		codexsWindow := func() int64 {
			w.MustRun("refresh-catalog")
			return gjson.Get(w.Read(w.CodexHome.Catalog()), `models.#(slug=="`+labModel+`").context_window`).Int()
		}
		if got := codexsWindow(); got != window {
			t.Errorf("after a restart, Codex is told of a window of %d", got)
		}
		w.MustRun("models", "set", labModel, "window=65536")
		if got := codexsWindow(); got != 65536 {
			t.Errorf("after the user set a window, Codex is told of %d", got)
		}
	})
}

func TestMessageThatIsTooLargeFailsAloneAndUnpaid(t *testing.T) {
	const window = 32_768
	withAndWithoutLogin(t, settings.Model{Window: window}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		serveWindow(lab, window, func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Read.")} })
		adapter := up()
		huge := strings.Repeat("a huge paste ", 15_000)
		refuse := func(thread *harness.Thread) {
			t.Helper()
			before := len(lab.Turns())
			if turn := thread.Ask(huge).WantFailure("your message is too large"); len(turn.Notices) > 0 || len(lab.Turns()) != before {
				t.Fatalf("the user saw %q, and the server got %v", turn.Notices, lab.Turns())
			}
		}
		// Codex counts the refused message toward the window, and so begins the next turn with a compaction.
		server := w.AppServer()
		thread := server.Thread(labModel)
		refuse(thread)
		wantCompleted(t, thread.Ask("The first small one."), "Read.")
		if text := lastTurn(lab.Server).Text(); strings.Count(text, "was not delivered") != 1 || strings.Contains(text, "to make room") {
			t.Errorf("the next request is %s", text)
		}
		refuse(thread)
		server.Close()
		adapter.Kill()
		w.Start()
		wantCompleted(t, w.Exec("resume", thread.ID, "-m", labModel, "After a restart."), "Read.")
		wantIn(t, "the last request", lastTurn(lab.Server).Text(), "The first small one.", "After a restart.")
		wantUnseen(t, "the server", lab.Server, huge[:1000])
	})
}

// Codex compacts the thread after each message that is refused.
func TestThreadIsNotSummarisedAgainWhileNothingHappens(t *testing.T) {
	const window = 32_768
	withAndWithoutLogin(t, settings.Model{Window: window}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		serveWindow(lab, window, readsFiles(w, 1))
		up()
		thread := w.AppServer().Thread(labModel)
		thread.Ask("Read on.").Want("Done.")
		thread.Compact()
		for n := range 3 {
			thread.Ask(fmt.Sprint(n, strings.Repeat("a huge paste ", 15_000))).WantFailure("your message is too large")
		}
		wantCompleted(t, thread.Ask("Go on."), "Done.")
		text := lastTurn(lab.Server).Text()
		if countSummaries(lab) != 1 || strings.Count(text, theNotes) != 1 || strings.Count(text, codexwords.SummaryOpening) > 1 {
			t.Errorf("after %d summaries the model reads %s", countSummaries(lab), text)
		}
		wantIn(t, "the last request", text, "Read on.", "result=1.", "Go on.")
	})
}

func TestThreadOutlivesAWindowThatIsTooSmall(t *testing.T) {
	const window = 12_000
	for name, model := range map[string]settings.Model{"known": {Window: window}, "named by the server": {}} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutLogin(t, model, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
				serveWindow(lab, window, func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Read.")} })
				up()
				thread, seen := w.AppServer().Thread(labModel), ""
				for n := range 4 {
					turn := thread.Ask(fmt.Sprint(n, strings.Repeat("a paste ", 1700)))
					wantCompleted(t, turn, "Read.")
					seen += shown(turn, "agentMessage")
				}
				wantIn(t, "what the user saw", seen, "a window of 12000 tokens is too small")
				thread.Ask(strings.Repeat("a huge paste ", 5000)).WantFailure("your message is too large")
				wantCompleted(t, thread.Ask("Go on."), "Read.")
			})
		})
	}
}

func TestLargeMessageInAFullThreadIsAnsweredWhole(t *testing.T) {
	const window = 32_768
	withAndWithoutLogin(t, settings.Model{Window: window}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		serveWindow(lab, window, readsFiles(w, 8))
		up()
		thread := w.AppServer().Thread(labModel)
		thread.Ask("Read on.").Want("Done.")
		large := strings.Repeat("a large paste ", 6000) + "The end."
		wantCompleted(t, thread.Ask(large), "Done.")
		if last := lastTurn(lab.Server); !strings.HasSuffix(last.Last().Text, large) || countSummaries(lab) != 1 {
			t.Errorf("the requests were %v", lab.Turns())
		}
		wantCompleted(t, thread.Ask("Go on."), "Done.")
	})
}

// Codex has the old model compact the thread, which keeps more than the new one has room for.
func TestSwitchToASmallerWindowFailsNoTurn(t *testing.T) {
	const window = 24_000
	withAndWithoutLogin(t, settings.Model{}, func(t *testing.T, w *harness.World, lab *fake.Chat, up func() *harness.Process) {
		small := fake.NewChat(t)
		w.EditSettings(func(s *settings.Settings) {
			s.Providers["other"] = settings.Provider{URL: small.BaseURL(), Dialect: "chat", Key: labKey}
			s.Models[otherLabModel] = settings.Model{Window: window}
		})
		serveWindow(lab, 200_000, readsFiles(w, 45))
		serveWindow(small, window, func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Small.")} })
		up()
		thread := w.AppServer().Thread(labModel)
		thread.Ask("Read on.").Want("Done.")
		thread.Model = otherLabModel
		wantCompleted(t, thread.Ask("And you?"), "Small.")
		wantIn(t, "the small model's request", lastTurn(small.Server).Text(), "Read on.", theNotes, "result=45.", "And you?")
	})
}

func TestCompactionInTheBackgroundRepeatsNoStep(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Write(w.CodexHome.Config(), strings.Replace(w.Read(w.CodexHome.Config()), "[features]\n", "[features]\nasync_compaction = true\n", 1))
	needFeature(t, w, "async_compaction")
	lab := keyedLab(t, w)
	w.EditSettings(func(s *settings.Settings) { s.Models = map[string]settings.Model{labModel: {CompactAt: 30_000}} })
	serveWindow(lab, 200_000, readsFiles(w, 26))
	w.Up()
	wantCompleted(t, w.Exec("-m", labModel, "Read on."), "Done.")
	steps := slices.DeleteFunc(lab.Turns(), wantsSummary)
	wantIn(t, "the last request", steps[len(steps)-1].Text(), theNotes, "result=25.", "result=26.")
	for _, r := range lab.Turns() {
		results := regexp.MustCompile(`result=\d+\.`).FindAllString(r.Text(), -1)
		if len(slices.Compact(slices.Sorted(slices.Values(results)))) != len(results) || strings.Count(r.Text(), "Read on.") != 1 {
			t.Errorf("a request holds the results %q, or the user's message twice", results)
		}
	}
}
