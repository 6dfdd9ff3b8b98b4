package journeys

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func spentQuota(seconds int) fake.Step {
	return fake.HTTPError(http.StatusTooManyRequests, fmt.Sprintf(`{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_in_seconds":%d}}`, seconds))
}

func fallBackToBig(s *settings.Settings) { s.Native.Fallback = []string{fake.Big} }

// notices counts the times that the user was told of the fallback.
func notices(turns ...harness.Turn) (n int) {
	for _, turn := range turns {
		for _, item := range turn.Items {
			n += strings.Count(item.Get("text").Str, " answers in its place")
		}
	}
	return n
}

func TestFallbackCarriesOnWhenTheQuotaIsSpent(t *testing.T) {
	t.Parallel()
	for transport, upgradeStatus := range map[string]int{"websocket": 0, "http": http.StatusTooManyRequests} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.ChatGPT.RefuseUpgrades(upgradeStatus)
			w.Write("note.txt", "old words\n")
			w.EditSettings(fallBackToBig)
			w.Up()
			thread := w.AppServer().Thread(codeModeGPT)

			w.ChatGPT.Reply(fake.CustomCall("exec", `text("GPT began this")`))
			w.ChatGPT.Reply(spentQuota(9000))
			w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"echo \"it's $((6*7))\""}`))
			w.Runtime.Reply(fake.Call("edit_file", `{"path":"note.txt","old_string":"old","new_string":"new"}`))
			w.Runtime.Reply(fake.Text("Finished."))
			w.Runtime.Reply(fake.Text("Still here."))
			first := thread.Ask("Do the job.")
			wantCompleted(t, first, "Finished.")
			second := thread.Ask("And now?")
			wantCompleted(t, second, "Still here.")

			last := w.Runtime.Turn(3)
			wantIn(t, "the fallback's history", last.Text(), "Do the job.", "GPT began this", "it's 42")
			wantNotIn(t, "the fallback's history", last.Text(), "quota is spent")
			if last.Tool("exec").Name != "" || last.Tool("exec_command").Name == "" || w.Read("note.txt") != "new words\n" {
				t.Errorf("the fallback had the tools %v, and left %q", last.Tools, w.Read("note.txt"))
			}
			if asked, told := len(w.ChatGPT.Turns()), notices(first, second); asked != 2 || told != 1 {
				t.Errorf("OpenAI was asked %d times and the user was told %d times; want 2 and 1", asked, told)
			}
			wantUnseen(t, "the runtime", w.Runtime.Server, fake.AccessToken)
		})
	}
}

func TestGPTReturnsWhenItsQuotaResets(t *testing.T) {
	w := twoSides(t)
	var spent atomic.Bool
	spent.Store(true)
	w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step {
		if spent.Load() {
			return []fake.Step{spentQuota(1)}
		}
		return []fake.Step{fake.Text(gptAnswer)}
	})
	w.Up()
	thread := w.Exec("Without a fallback.").WantFailure("usage limit").Thread
	wantUnseen(t, "the runtime", w.Runtime.Server, "Without a fallback")

	w.MustRun("models", "fallback", fake.Big)
	first := w.Exec("resume", thread, "With one.")
	wantCompleted(t, first, routedAnswer)
	spent.Store(false)
	fake.Eventually(t, "GPT answers again", func() bool { return w.Exec("resume", thread, "Go on.").Answer == gptAnswer })

	spent.Store(true)
	if told := notices(first, w.Exec("resume", thread, "Go on.")); told != 2 {
		t.Errorf("the quota ran out twice, and the user was told %d times", told)
	}
}

func TestFallbackAnswersForTheReserve(t *testing.T) {
	w := twoSides(t)
	w.ChatGPT.AddModel("gpt-reserve")
	w.EditSettings(fallBackToBig)
	w.Up()
	turn := w.Exec("-m", "gpt-reserve", "A question.")
	wantCompleted(t, turn, routedAnswer)
	if notices(turn) != 1 || len(w.ChatGPT.Turns()) > 0 {
		t.Errorf("the user was told %d times, and OpenAI got %d turns", notices(turn), len(w.ChatGPT.Turns()))
	}
	wantCompleted(t, w.Exec("resume", turn.Thread, "Go on."), gptAnswer)
}

// Codex's limits on the web are not in a request for GPT, and must hold all the same.
func TestTheQuotaFallbackSearchesTheWeb(t *testing.T) {
	t.Parallel()
	hit := fake.HitFor("otter habitats")
	for name, c := range map[string]struct {
		config, backend string
		finds           bool
	}{
		"live, when ChatGPT refuses": {`web_search = "live"`, "", true},
		"the user's back end":        {`web_search = "cached"`, "duckduckgo", true},
		"only some domains":          {"[tools.web_search]\nallowed_domains = [\"go.example\"]", "duckduckgo", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Configure(c.config)
			w.EditSettings(func(s *settings.Settings) { s.Native.Fallback, s.Search.Backend = []string{fake.Big}, c.backend })
			w.ChatGPT.Handle("POST /chatgpt/codex/alpha/search", func(reply http.ResponseWriter, _ *http.Request) {
				http.Error(reply, `{"error":{"type":"usage_limit_reached"}}`, http.StatusTooManyRequests)
			})
			w.ChatGPT.Reply(spentQuota(9000))
			w.Runtime.Reply(searchFor("otter habitats"))
			w.Runtime.Reply(fake.Text("Rivers."))
			w.Up()
			turn := w.AppServer().Thread(codeModeGPT).Ask("Where do otters live?")
			wantCompleted(t, turn, "Rivers.")

			wantListed(t, w.Runtime.Turn(0), "web_search")
			second := w.Runtime.Turn(1)
			if result := lastResults(second); strings.Contains(result, hit.Text) != c.finds || len(w.Search.Queries()) != 1 {
				t.Errorf("the engine was asked %q, and the result is %s", w.Search.Queries(), result)
			}
			if call := second.Calls[0]; call.Name != "web_search" || strings.Join(searchesShown(turn), "") != "otter habitats" {
				t.Errorf("the model sees its call as %v, and the user saw the searches %q", call, searchesShown(turn))
			}
			wantSameStart(t, w.Runtime.Turn(0), second)
		})
	}
}

func TestGPTReadsWhatTheFallbackLoadedAndFound(t *testing.T) {
	w := twoSides(t)
	needFeature(t, w, "defer_goal_tools") // an older Codex does not name its MCP servers to GPT
	w.AddMCP("sums")
	w.EditSettings(fallBackToBig)
	w.ChatGPT.Reply(spentQuota(1))
	w.Runtime.Reply(fake.Call("mcp__sums__add_numbers", `{"a":2,"b":3}`), fake.Call("get_picture", `{}`), searchFor("otter habitats"))
	w.Up()
	thread := w.AppServer().Thread(codeModeGPT)
	wantCompleted(t, thread.Ask("Begin."), routedAnswer)
	fake.Eventually(t, "GPT answers again", func() bool { return thread.Ask("Go on.").Answer == gptAnswer })

	back := lastTurn(w.ChatGPT.Server)
	wantIn(t, "GPT's history", back.Text(), "sum=5", fake.HitFor("otter habitats").Text)
	wantNotIn(t, "GPT's request", string(back.Body), envelopeMark)
}

func TestAThreadTooLargeForTheQuotaFallbackIsCompactedInThatTurn(t *testing.T) {
	t.Parallel()
	const window, steps = 32_000, 6
	for name, c := range map[string]struct {
		listedWindow int
		midTurn      bool
	}{
		"at the start of a turn":        {window, false},
		"in the middle of a turn":       {window, true},
		"with a window that is unknown": {0, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			needFeature(t, w, "defer_goal_tools") // an older Codex does not name its MCP servers to GPT
			lab := keyedLab(t, w)
			w.AddMCP("sums")
			w.EditSettings(func(s *settings.Settings) {
				s.Native.Fallback, s.Models = []string{labModel}, map[string]settings.Model{labModel: {Window: c.listedWindow}}
			})
			for step := range steps { // together, half as much again as the fallback's window
				w.ChatGPT.Reply(fake.CustomCall("exec", fmt.Sprintf(`text("a line of what GPT has read, of 40 bytes\n".repeat(800) + "end of step %d")`, step+1)))
			}
			if !c.midTurn {
				w.ChatGPT.Reply(fake.Text("Read."))
			}
			w.ChatGPT.Reply(spentQuota(9000))
			serveWindow(lab, window, func(r *fake.Request) []fake.Step {
				if strings.Contains(r.Text(), "sum=5") {
					return []fake.Step{fake.Text("Done.")}
				}
				return []fake.Step{fake.Call("exec_command", `{"cmd":"echo product=$((6*7))"}`), fake.Call("mcp__sums__add_numbers", `{"a":2,"b":3}`)}
			})
			w.Up()
			thread := w.AppServer().Thread(codeModeGPT)
			turn := thread.Ask("Read it all.")
			if !c.midTurn {
				turn = thread.Ask("Now add.")
			}
			wantCompleted(t, turn, "Done.")

			last := lastTurn(lab.Server)
			wantIn(t, "the fallback's last request", last.Text(), "Read it all.", theNotes, "product=42")
			wantListed(t, last, "read_mcp_resource")
			if summaries := len(slices.DeleteFunc(lab.Turns(), func(r *fake.Request) bool { return !wantsSummary(r) || tokensOf(r) > window })); summaries != 1 {
				t.Errorf("%d summaries were paid for", summaries)
			}
			if notices(turn) == 0 {
				t.Error("the user was not told of the fallback")
			}
		})
	}
}

func TestTheQuotaFallbackEditsAFileOutsideTheWorkspace(t *testing.T) {
	w := twoSides(t)
	w.EditSettings(fallBackToBig)
	w.ChatGPT.Reply(spentQuota(9000))
	w.Up()
	short, long := w.Home+"/short", w.Home+"/long"
	longText := "x\n" + strings.Repeat("filler\n", 20_000) + "x\n" + strings.Repeat("filler\n", 20_000)
	w.Write(short, "\uFEFFa\r\nb\r\n")
	w.Write(long, longText)
	for _, call := range []fake.Step{runCommand("cat " + short), editFile(short, "a", "c"), runCommand("cat " + long), editFile(long, "x", "y")} {
		w.Runtime.Reply(call)
	}
	wantCompleted(t, w.AppServer().Thread(codeModeGPT).Ask("Edit."), routedAnswer)
	wantIn(t, "the refusal of the long file", lastTurn(w.Runtime.Server).Last().Text, "cannot be checked")
	if got := w.Read(short); got != "\uFEFFc\r\nb\r\n" || w.Read(long) != longText {
		t.Errorf("the short file holds %q, and the long one is unchanged: %t", got, w.Read(long) == longText)
	}
}

// Codex prints the turn's last message as its answer, and the notice is a message.
func TestExecDoesNotPrintTheNoticeAsASilentFallbacksAnswer(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.EditSettings(fallBackToBig)
	w.Up()
	w.ChatGPT.Reply(spentQuota(9000))
	w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"true"}`))
	w.Runtime.Reply()
	result := w.RunCodex("exec", "--skip-git-repo-check", "--output-last-message", "last", "Do the job.")
	if result.Code != 0 {
		t.Errorf("exec exited with %d", result.Code)
	}
	wantIn(t, "standard error", result.Stderr, "answers in its place")
	wantNotIn(t, "the answer", result.Stdout+w.Read("last"), "answers in its place")

	// Words that the fallback did say remain the answer.
	w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{spentQuota(9000)} })
	w.Runtime.Reply(fake.Text("It is done."), fake.Call("exec_command", `{"cmd":"true"}`))
	w.Runtime.Reply()
	wantCompleted(t, w.Exec("Do another."), "It is done.")
}
