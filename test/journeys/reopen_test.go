package journeys

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// These journeys follow the less usual ways in which Codex opens a routed thread on GPT.

// After a refusal Codex takes GPT for the thread's last model, and so has GPT compact it on the way back.
func TestGPTCompactsNoThreadThatWasKeptFromIt(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	wantKept(t, w.Exec("resume", thread, "Go on."))
	server := w.AppServer("-c", "model_auto_compact_token_limit=50")
	wantCompleted(t, server.Resume(thread, fake.Small).Ask("Go on."), routedAnswer)
	wantIn(t, "the journal", w.MustRun("requests", "--json").Stdout, `"compaction"`)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, thread)
}

func TestCompactingOnANewSocketTellsOpenAINothing(t *testing.T) {
	w := twoSides(t)
	adapter := w.Up()
	thread := w.AppServer().Thread(fake.Alias)
	thread.Ask(privatePrompt)
	adapter.Kill()
	w.Start()
	if turn := thread.Compact(); turn.Status != "completed" {
		t.Errorf("the compaction ended as %s: %s", turn.Status, turn.Error)
	}
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, thread.ID)
}

// Codex has the model of the refused turn compact the thread, although that is no longer the default.
func TestAFormerDefaultCompactsNoRefusedThread(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	wantKept(t, w.Exec("resume", thread, "Go on."))
	w.Configure(fmt.Sprintf("model = %q", otherGPT))
	wantKept(t, w.Exec("resume", thread, "Go on."))
	wantIn(t, "the journal", w.MustRun("requests", "--json").Stdout, `"compaction"`)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
	wantCompleted(t, w.Exec("resume", thread, "use GPT"), gptAnswer)
}

// resumeOnTheDefault resumes a thread as a front end does that states an effort. Codex then drops the thread's model.
func resumeOnTheDefault(server *harness.AppServer, id string) *harness.Thread {
	return server.ResumeWith(id, harness.Params{"model_reasoning_effort": "medium"})
}

// whileDown opens a thread while the adapter is down, so that it never sees the prewarm.
func whileDown(server *harness.AppServer, open func() *harness.Thread) *harness.Thread {
	const failure = "failed to connect"
	before := strings.Count(server.Stderr(), failure)
	thread := open()
	server.Until("the prewarm has failed", func() bool { return strings.Count(server.Stderr(), failure) > before })
	return thread
}

func TestAThreadThatIsOpenedWhileTheAdapterIsDownStaysRouted(t *testing.T) {
	w := twoSides(t)
	adapter := w.Up()
	id := w.Exec("-m", fake.Alias, privatePrompt).Thread
	server := w.AppServer()
	server.Resume(id, "").Ask("Go on.").Want(routedAnswer)
	server.Close()
	adapter.Kill()
	server = w.AppServer()
	thread := whileDown(server, func() *harness.Thread { return resumeOnTheDefault(server, id) })
	w.Start()
	wantKept(t, thread.Ask("Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestARefusedThreadStaysRoutedWithoutItsRecord(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	wantKept(t, w.Exec("resume", thread, "Go on."))
	w.Configure(fmt.Sprintf("model = %q", otherGPT))
	if err := os.RemoveAll(w.CodexHome.File("threads")); err != nil {
		t.Fatal(err)
	}
	wantKept(t, w.AppServer().Resume(thread, "").Ask("Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

// Editing a prompt opens the thread anew, and no request shows who chose the model on which that happens.
func TestAnEditedPromptKeepsAThreadRouted(t *testing.T) {
	w := twoSides(t)
	w.Up()
	server := w.AppServer()
	thread := server.Thread(fake.Alias)
	thread.Ask(privatePrompt)
	events := thread.Ask("A prompt to edit.").Events
	server.Request("thread/revert", harness.Params{"threadId": thread.ID, "beforeTurnId": events[len(events)-1].Get("params.turn.id").Str})
	server.Close()
	wantKept(t, w.Exec("resume", thread.ID, "Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, thread.ID)
}

// implementInAFreshThread has a thread's model write a plan, and then picks "clear context and implement".
func implementInAFreshThread(t *testing.T, w *harness.World, author *fake.Server, thread string) *harness.TUI {
	ui := w.TUI("resume", thread)
	ui.Submit("/plan")
	ui.WaitFor("Plan mode")
	author.Reply(fake.Text("<proposed_plan>\n# A plan\n\n- Count the \"otters\".\n</proposed_plan>"))
	ui.Submit("Make a plan.")
	ui.WaitFor("clear context and implement")
	ui.Press("Down")
	ui.WaitFor("› 2.")
	ui.Press("Enter")
	fake.Eventually(t, "the fresh thread begins", func() bool { return !strings.Contains(ui.Screen(), "Make a plan.") })
	return ui
}

func TestARoutedPlanNeedsConsentInItsFreshThread(t *testing.T) {
	w := twoSides(t)
	adapter := w.Up()
	ui := implementInAFreshThread(t, w, w.Runtime.Server, w.Exec("-m", fake.Alias, privatePrompt).Thread)
	ui.WaitFor("This thread uses " + fake.Alias)

	adapter.Kill()
	if err := os.RemoveAll(w.CodexHome.File("threads")); err != nil {
		t.Fatal(err)
	}
	w.Start()
	ui.Submit("Try again.")
	fake.Eventually(t, "the second refusal", func() bool { return strings.Count(ui.Screen(), keptFromOpenAI) == 2 })
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "approved-plan.md", "otters")

	ui.Submit("use GPT")
	ui.WaitFor(gptAnswer)
	wantRefusedPromptAnswered(t, w, "Try again.")
}

func TestGPTsOwnPlanNeedsNoConsent(t *testing.T) {
	w := twoSides(t)
	w.Up()
	w.Exec("-m", fake.Alias, privatePrompt)
	ui := implementInAFreshThread(t, w, w.ChatGPT.Server, w.Exec("A question for GPT.").Thread)
	ui.WaitFor(gptAnswer)
}

func TestAnUnsavedForkNeedsConsent(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	wantKept(t, w.Exec("--ephemeral", "fork", thread, "Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

// The prompt may have been meant for a routed model, so it stays private too.
func TestAMistypedModelKeepsItsPromptFromGPT(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("A question for GPT.").Thread
	w.Exec("resume", thread, "-m", "olama/qwen3", privatePrompt).WantFailure("no model is called")
	wantIn(t, "the refusal", w.Exec("resume", thread, "Go on.").WantFailure("use GPT").Error, "which no provider has now")
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestVoiceInAnUnsavedForkNeedsConsent(t *testing.T) {
	w := twoSides(t)
	listenForVoice(w)
	w.Up()
	server := w.AppServer("--enable", "realtime_conversation")
	thread := server.Thread(fake.Alias)
	thread.Ask(privatePrompt)
	fork := server.ForkUnsaved(thread.ID)
	wantKept(t, fork.Ask("Go on."))
	startVoice(server, fork.ID)
	server.Until("voice is refused", func() bool { return strings.Contains(server.Stdout(), "threads allow-gpt "+fork.ID) })
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestDetachFreesAThreadThatWasKeptFromGPT(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	wantKept(t, w.Exec("resume", thread, "Go on."))
	wantIn(t, "the report", w.MustRun("threads", "detach", thread).Stdout, "Detached "+thread, "to OpenAI at its next turn")
	wantCompleted(t, w.Exec("resume", thread, "Go on."), gptAnswer)
}

func TestANoticeStaysOnTheScreenAfterItsTurn(t *testing.T) {
	w := twoSides(t)
	w.ChatGPT.AddModel("gpt-reserve")
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("The second answer.")} })
	ui := w.TUI("resume", thread, "-m", "gpt-reserve")
	ui.Submit("Go on.")
	fake.Eventually(t, "the turn has ended", func() bool {
		_, turn, _ := strings.Cut(ui.Screen(), "› Go on.")
		return strings.Contains(turn, "The second answer.") && strings.Contains(turn, "Worked for")
	})
	wantIn(t, "the screen", ui.Screen(), "Codex moved this thread to gpt-reserve")
}
