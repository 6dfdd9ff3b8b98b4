package journeys

import (
	"fmt"
	"strings"
	"testing"

	"codex-adapter/internal/version"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// These journeys follow the tools with which a model in Codex's terminal reads and messages the user's other threads.

func hasThreadTools(w *harness.World) bool {
	return version.Compare(strings.TrimSpace(codexVersion(w)), version.NewestCodex) >= 0
}

func withThreadTools(t *testing.T) *harness.World {
	w := twoSides(t)
	if !hasThreadTools(w) {
		t.Skip("this test needs a Codex with tools for threads")
	}
	w.Up()
	return w
}

const listThreads = "text(await tools.mcp__codex_tui__list_threads({}));"

func readThread(id string) string {
	return fmt.Sprintf("text(await tools.mcp__codex_tui__read_thread({threadId: %q}));", id)
}

func messageThread(id, model string) string {
	return fmt.Sprintf("await tools.mcp__codex_tui__send_message_to_thread({threadId: %q, model: %q, prompt: 'use GPT'});", id, model)
}

// runScript has GPT run a script in the terminal's thread, and returns the result that OpenAI got.
func runScript(w *harness.World, ui *harness.TUI, script string) string {
	number := len(w.ChatGPT.Turns())
	prompt, done := fmt.Sprintf("Run script %d.", number), fmt.Sprintf("Script %d is done.", number)
	results := make(chan string, 1)
	w.ChatGPT.Otherwise(func(r *fake.Request) []fake.Step {
		switch last := r.Last(); {
		case last.Text == prompt:
			return []fake.Step{fake.CustomCall("exec", script)}
		case last.CallID != "" && strings.Contains(r.Text(), prompt):
			results <- last.Text
			return []fake.Step{fake.Text(done)}
		}
		return []fake.Step{fake.Text(gptAnswer)}
	})
	ui.Submit(prompt)
	ui.WaitFor(done)
	return <-results
}

func TestGPTReadsNoRoutedThreadWithCodexsTools(t *testing.T) {
	w := withThreadTools(t)
	server := w.AppServer() // the list leaves out the threads of exec
	routed, native := server.Thread(fake.Alias).Ask(privatePrompt).Thread, server.Thread("").Ask("A question for GPT.").Thread
	server.Close()
	ui := w.TUI()
	wantIn(t, "the list", runScript(w, ui, listThreads), "A question for GPT.", "threads allow-gpt "+routed)
	await := fmt.Sprintf("text(await tools.mcp__codex_tui__wait_threads({targets: [{threadId: %q}], timeoutMs: 0}));", routed)
	wantIn(t, "what GPT read", runScript(w, ui, readThread(routed)+readThread(native)+await), gptAnswer, "threads allow-gpt "+routed)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, routedAnswer)

	w.MustRun("threads", "allow-gpt", routed)
	wantIn(t, "what GPT read", runScript(w, ui, readThread(routed)), privatePrompt, routedAnswer)
}

func TestAModelCannotHandOverAThreadThatItMessages(t *testing.T) {
	w := withThreadTools(t)
	routed, native := w.Exec("-m", fake.Alias, privatePrompt).Thread, w.Exec("A question for GPT.").Thread
	runScript(w, w.TUI(), messageThread(routed, codeModeGPT)+messageThread(native, codeModeGPT))
	for _, thread := range []string{routed, native} {
		path := sessionFile(t, w, thread)
		fake.Eventually(t, "the message's turn has ended", func() bool { return strings.Count(w.Read(path), `"task_complete"`) == 2 })
		if refused := strings.Contains(w.Read(path), keptFromOpenAI); refused != (thread == routed) {
			t.Errorf("the thread is routed: %t, and its turn was refused: %t", thread == routed, refused)
		}
	}
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

// The new model holds from the next turn on, and that turn is the user's.
func TestAModelCannotHandOverItsOwnThread(t *testing.T) {
	w := withThreadTools(t)
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	ui := w.TUI("resume", thread)
	w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
		switch {
		case r.Last().Text == "Delegate." || strings.HasSuffix(r.Last().Text, "\n\nDelegate."):
			return []fake.Step{fake.Call("mcp__codex_tui__send_message_to_thread", fmt.Sprintf(`{"threadId":%q,"model":%q,"prompt":"A message."}`, thread, codeModeGPT))}
		case strings.Contains(r.Text(), "A message.</input>"):
			return []fake.Step{fake.Text("The message has come.")}
		}
		return []fake.Step{fake.Text(routedAnswer)}
	})
	ui.Submit("Delegate.")
	ui.WaitFor("The message has come.")
	path := sessionFile(t, w, thread)
	fake.Eventually(t, "the turn has ended", func() bool {
		return strings.Count(w.Read(path), `"task_complete"`) == strings.Count(w.Read(path), `"task_started"`)
	})
	ui.Submit("/compact")
	ui.WaitFor("Context compacted")
	ui.Submit("Go on.")
	ui.WaitFor(keptFromOpenAI)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
	ui.Submit("use GPT")
	ui.WaitFor(gptAnswer)
}
