package journeys

import (
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// addToGPTTurn picks a model while GPT is working, and then adds a prompt to that turn. A prompt that begins with
// "!" is a command, as in the terminal.
func addToGPTTurn(w *harness.World, server *harness.AppServer, model, prompt string) (*harness.Thread, harness.Turn) {
	release, asked := make(chan struct{}), len(w.ChatGPT.Turns())
	w.ChatGPT.Reply(fake.Text("Working."), fake.Pause(release))
	thread := server.Thread("")
	thread.Begin("A question for GPT.")
	turn := w.ChatGPT.Turn(asked).Get("client_metadata.turn_id").Str
	server.Request("thread/settings/update", harness.Params{"threadId": thread.ID, "model": model})
	if command, isCommand := strings.CutPrefix(prompt, "!"); isCommand {
		server.Request("thread/shellCommand", harness.Params{"threadId": thread.ID, "command": command})
		server.Until("the command has ended", func() bool { return strings.Contains(server.Stdout(), `"exitCode":0`) })
	} else {
		server.Request("turn/steer", harness.Params{"threadId": thread.ID, "expectedTurnId": turn, "input": []harness.Params{{"type": "text", "text": prompt}}})
	}
	close(release)
	thread.Model = model
	return thread, thread.Wait()
}

// Codex shows the new model at once, but gives a prompt that is added to a running turn to that turn's model.
func TestAPromptForARoutedModelStaysOutOfGPTsRunningTurn(t *testing.T) {
	w := twoSides(t)
	w.Up()
	server := w.AppServer()
	_, turn := addToGPTTurn(w, server, otherGPT, "One more thing.")
	wantCompleted(t, turn, gptAnswer)

	thread, turn := addToGPTTurn(w, server, fake.Alias, privatePrompt)
	turn.WantFailure("You picked " + fake.Alias)
	wantCompleted(t, thread.Ask("Go on."), routedAnswer)

	addToGPTTurn(w, server, fake.Alias, "!echo '"+privatePrompt+"'")
	left, _ := addToGPTTurn(w, server, fake.Alias, privatePrompt)
	server.Close()
	wantKept(t, w.Exec("resume", left.ID, "Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}
