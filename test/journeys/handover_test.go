package journeys

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const (
	privatePrompt = "A private question."
	routedAnswer  = "Routed answer."
	gptAnswer     = "GPT's answer."
	otherGPT      = "gpt-5.5" // never the default
)

// twoSides is a world in which each side signs its answers.
func twoSides(t *testing.T) *harness.World {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(routedAnswer)} })
	w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(gptAnswer)} })
	return w
}

const keptFromOpenAI = "sent nothing to OpenAI"

// wantKept checks a refusal, and returns the id of its thread.
func wantKept(t *testing.T, turn harness.Turn) string {
	t.Helper()
	wantIn(t, "the refusal", turn.WantFailure(keptFromOpenAI).Error, `"-m `+fake.Alias+`"`, `reply "use GPT"`)
	return turn.Thread
}

// wantRefusedPromptAnswered checks that GPT's last request ends with a refused prompt, "use GPT", and what that means.
func wantRefusedPromptAnswered(t *testing.T, w *harness.World, prompt string) {
	t.Helper()
	turns := slices.DeleteFunc(w.ChatGPT.Turns(), func(r *fake.Request) bool { return r.Get("text.format").Exists() }) // titles
	last := turns[len(turns)-1]
	_, after, _ := strings.Cut(last.Text(), prompt)
	wantIn(t, "what follows the refused prompt", strings.ToLower(after), "use gpt", "carry it out now")
}

func TestResumeOnGPTNeedsConsent(t *testing.T) {
	w := twoSides(t)
	adapter := w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Want(routedAnswer).Thread
	wantKept(t, w.Exec("resume", thread, "Go on."))
	wantCompleted(t, w.Exec("resume", thread, "-m", fake.Alias, "Go on."), routedAnswer)
	adapter.Kill()
	w.Start()
	wantKept(t, w.Exec("resume", thread, "-m", otherGPT, "Go on."))
	// Codex now takes the thread for GPT's, and opens it there in every front end.
	server := w.AppServer()
	wantKept(t, server.Resume(thread, "").Ask("Go on."))
	server.Close()
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, "Go on.", thread)
	list := w.MustRun("threads", "--json").Stdout
	wantIn(t, "the list", list, thread, fake.Alias)
	wantNotIn(t, "the list", list, "gpt-")

	w.MustRun("threads", "allow-gpt", thread)
	wantCompleted(t, w.Exec("resume", thread, "Go on."), gptAnswer)
	wantCompleted(t, w.Exec("resume", thread, "-m", fake.Alias, "Another secret."), routedAnswer)
	wantKept(t, w.Exec("resume", thread, "Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "Another secret")
}

func TestReplyingUseGPTHandsAThreadOver(t *testing.T) {
	const refused = "A refused prompt."
	for name, reply := range map[string]func(t *testing.T, w *harness.World, thread string){
		"exec": func(t *testing.T, w *harness.World, thread string) {
			refusal := w.Exec("fork", thread, refused)
			fork := wantKept(t, refusal)
			wantIn(t, "the refusal", refusal.Error, "codex exec resume "+fork+` "use GPT"`)
			wantCompleted(t, w.Exec("resume", fork, "use GPT"), gptAnswer)
		},
		"app-server": func(t *testing.T, w *harness.World, thread string) {
			fork := w.AppServer().Fork(thread, "")
			wantKept(t, fork.Ask(refused))
			wantCompleted(t, fork.Ask("USE gpt"), gptAnswer)
		},
		"TUI": func(_ *testing.T, w *harness.World, thread string) {
			ui := w.TUI("fork", thread)
			ui.Submit(refused)
			ui.WaitFor(keptFromOpenAI)
			ui.Submit("use GPT")
			ui.WaitFor(gptAnswer)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := twoSides(t)
			w.Up()
			thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
			reply(t, w, thread)
			wantRefusedPromptAnswered(t, w, refused)
			wantKept(t, w.Exec("resume", thread, "Go on.")) // only the fork was handed over
		})
	}
}

func TestForksOfARoutedThreadNeedConsent(t *testing.T) {
	w := twoSides(t)
	w.Up()
	server := w.AppServer()
	thread := server.Thread(fake.Alias)
	thread.Ask(privatePrompt).Want(routedAnswer)
	fork := server.Fork(thread.ID, "")
	wantKept(t, server.Fork(fork.ID, "").Ask("Go on."))
	wantKept(t, fork.Ask("Go on."))
	wantKept(t, server.ForkUnsaved(fork.ID).Ask("Go on."))
	server.Close()
	wantKept(t, w.Exec("resume", fork.ID, "Go on."))
	wantKept(t, w.Exec("fork", thread.ID, "Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, "Go on.", thread.ID)

	w.MustRun("threads", "allow-gpt", thread.ID)
	wantCompleted(t, w.Exec("fork", thread.ID, "Go on."), gptAnswer)
}

func TestSwitchingAnOpenThreadNeedsNothingMore(t *testing.T) {
	w := twoSides(t)
	adapter := w.Up()
	server := w.AppServer()
	switchToGPT := func(thread *harness.Thread) {
		t.Helper()
		_, thread.Model = server.Models()
		wantCompleted(t, thread.Ask("Go on."), gptAnswer)
	}
	resumed := func() *harness.Thread { return server.Resume(w.Exec("-m", fake.Alias, privatePrompt).Thread, "") }

	switchToGPT(resumed())

	failed := resumed() // Codex drops its socket after a failure
	w.Runtime.Reply(fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"Out of order."}}`))
	failed.Ask("Go on.").WantFailure("Out of order")
	switchToGPT(failed)

	begunHere := server.Thread(fake.Alias)
	begunHere.Ask(privatePrompt).Want(routedAnswer)
	adapter.Kill()
	w.Start()
	switchToGPT(begunHere)

	// A fork has none of what its parent did later.
	parent := server.Thread("")
	parent.Ask("A question for GPT.").Want(gptAnswer)
	fork := server.Fork(parent.ID, "")
	parent.Model = fake.Alias
	wantCompleted(t, parent.Ask("Another secret."), routedAnswer)
	server.Close()
	wantCompleted(t, w.Exec("resume", fork.ID, "Go on."), gptAnswer)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "Another secret")
}

// A thread has no record if 0.2.0 made it, if a thousand newer ones have pushed it out, or if the disk is at fault.
func TestSessionFilesStandInForTheRecords(t *testing.T) {
	w := twoSides(t)
	w.ChatGPT.RefuseUpgrades(http.StatusForbidden) // GPT's threads use HTTP
	w.Write(w.CodexHome.File("threads"), "not a folder")
	adapter := w.Up()
	routed, native := w.Exec("-m", fake.Alias, privatePrompt).Want(routedAnswer).Thread, w.Exec("A question for GPT.").Thread
	adapter.Kill()
	w.Start()
	wantKept(t, w.Exec("resume", routed, "Go on."))
	wantKept(t, w.Exec("fork", routed, "Go on."))
	wantCompleted(t, w.Exec("resume", native, "Go on."), gptAnswer)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestRunKeepsARoutedThreadFromGPT(t *testing.T) {
	w := twoSides(t)
	thread := startRun(t, w, "", "-m", fake.Alias, privatePrompt).Turn().Want(routedAnswer).Thread
	wantKept(t, startRun(t, w, "", "resume", thread, "Go on.").Turn())
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, thread)
	w.MustRun("threads", "allow-gpt", thread)
	wantCompleted(t, startRun(t, w, "", "resume", thread, "Go on.").Turn(), gptAnswer)
}

// spendPlan makes ChatGPT tell Codex that the plan's quota is spent and that its reserve is left.
func spendPlan(w *harness.World) {
	w.ChatGPT.AddModel("gpt-reserve")
	w.ChatGPT.Handle("GET /backend-api/wham/usage", func(rw http.ResponseWriter, _ *http.Request) {
		const window = `"primary_window":{"used_percent":%d,"limit_window_seconds":18000,"reset_after_seconds":9000,"reset_at":2000000000}`
		fmt.Fprintf(rw, `{"plan_type":"pro","account_id":%q,"user_id":"user-tests","rate_limit":{"allowed":false,"limit_reached":true,`+window+`},
			"rate_limit_upsell":{"banner_type":"luna_reserve","presentation":"dismissible","title":"Out of quota","description":"The reserve is left.","ctas":[]},
			"additional_rate_limits":[{"limit_name":"gpt-reserve","metered_feature":"base_model_inference","rate_limit":{"allowed":true,"limit_reached":false,`+window+`}}]}`,
			fake.AccountID, 100, 0)
	})
}

// movedToReserve returns a TUI whose routed thread Codex has moved to the reserve. Now and then Codex only reports
// the spent quota and makes no move, so another one is started. It can also lose a key that follows its question closely.
func movedToReserve(t *testing.T, w *harness.World) *harness.TUI {
	const question = "Continue with Luna Reserve"
	ui, started := w.TUI("-m", fake.Alias), time.Now()
	fake.Eventually(t, "Codex moves the thread", func() bool {
		screen := ui.Screen()
		if strings.Contains(screen, "Usage limit reached") && time.Since(started) > 5*time.Second {
			ui, started = w.TUI("-m", fake.Alias), time.Now()
		}
		return strings.Contains(screen, question)
	})
	fake.Eventually(t, "Codex takes the answer", func() bool {
		ui.Press("Enter")
		return !strings.Contains(ui.Screen(), question)
	})
	return ui
}

func TestReserveNeverGetsARoutedThread(t *testing.T) {
	w := twoSides(t)
	gitRepository(t, w)
	spendPlan(w)
	w.Up()
	w.Exec("Let the adapter fetch OpenAI's list.")
	fake.Eventually(t, "the picker's file has the reserve", func() bool { return strings.Contains(w.Read(w.CodexHome.Catalog()), `"slug":"gpt-reserve"`) })
	ui := movedToReserve(t, w)
	ui.Submit(privatePrompt)
	wantIn(t, "the screen", ui.WaitFor(routedAnswer), "Codex moved this thread to gpt-reserve")
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestReserveServesOnlyGPTsThreads(t *testing.T) {
	w := twoSides(t)
	w.ChatGPT.AddModel("gpt-reserve")
	adapter := w.Up()
	routed, native := w.Exec("-m", fake.Alias, privatePrompt).Thread, w.Exec("A question for GPT.").Thread
	adapter.Kill()
	if err := os.RemoveAll(filepath.Join(w.CodexHome.Dir(), "threads")); err != nil {
		t.Fatal(err)
	}
	w.Start()
	wantCompleted(t, w.Exec("resume", routed, "-m", "gpt-reserve", "Go on."), routedAnswer)
	wantKept(t, w.Exec("resume", routed, "Go on."))
	wantCompleted(t, w.Exec("resume", native, "-m", "gpt-reserve", "Go on."), gptAnswer)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, routed)
}

func TestSubAgentOnGPTInheritsNoRoutedHistory(t *testing.T) {
	w := twoSides(t)
	w.Up()
	server := w.AppServer("--enable", "multi_agent_v2", "-c", "suppress_unstable_features_warning=true")
	thread := server.Thread(fake.Alias)
	thread.Ask(privatePrompt)
	delegate := func(name string) (heard string) {
		w.Runtime.Reply(fake.Call("collaboration__spawn_agent", fmt.Sprintf(`{"task_name":%q,"fork_turns":"5","model":%q,"message":"Count."}`, name, codeModeGPT)))
		w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
			if !strings.Contains(r.Text(), "Sender: /root/"+name) {
				return []fake.Step{fake.Call("collaboration__wait_agent", `{}`)}
			}
			return []fake.Step{fake.Text(routedAnswer)}
		})
		thread.Ask("Delegate.")
		turns := w.Runtime.Turns()
		return turns[len(turns)-1].Last().Text
	}
	wantIn(t, "what the parent heard", delegate("first"), "threads allow-gpt "+thread.ID)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
	w.MustRun("threads", "allow-gpt", thread.ID)
	wantIn(t, "what the parent heard", delegate("second"), gptAnswer)
}

func TestReviewerOfAThreadOnTheReserveIsItsOwnModel(t *testing.T) {
	w := twoSides(t)
	w.ChatGPT.AddModel("gpt-reserve")
	w.Up()
	thread := w.AppServer("-c", "approval_policy=on-request", "-c", "sandbox_mode=workspace-write", "-c", "approvals_reviewer=auto_review").Thread(fake.Small)
	thread.Ask(privatePrompt)
	thread.Model = "gpt-reserve"
	w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"touch private.txt","sandbox_permissions":"require_escalated","justification":"Needed."}`))
	w.Runtime.Reply(fake.Text(`{"outcome":"deny","rationale":"Refused by the thread's own model."}`))
	wantCompleted(t, thread.Ask("Go on."), routedAnswer)
	wantIn(t, "the command's result", w.Runtime.Turn(3).Last().Text, "Refused by the thread's own model")
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}
