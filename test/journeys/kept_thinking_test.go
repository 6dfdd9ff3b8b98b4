package journeys

import (
	"strings"
	"testing"
)

// forgetfulJinja is the tiny model's template with Qwen's rule: unless preserve_thinking is set, the reasoning
// before the user's last message is dropped.
func forgetfulJinja() string {
	const findUser = `{% set last = namespace(user=0) %}{% for message in messages %}` +
		`{% if message.role == "user" %}{% set last.user = loop.index0 %}{% endif %}{% endfor %}`
	return findUser + strings.Replace(tinyJinja, "if message.reasoning_content",
		"if message.reasoning_content and (loop.index0 > last.user or preserve_thinking is defined and preserve_thinking)", 1)
}

func TestReadingOfTheNextMessageAfterThinking(t *testing.T) {
	model := tinyModel("<think>Count first.</think>"+tinyCall("exec_command", `{"cmd": "seq 2000"}`), tinyAnswer)
	onEachReader(t, model, map[string]func(*testing.T, string) reader{
		"llama.cpp,tools-first": llamaReader("-np", "1", "--chat-template", forgetfulJinja()),
	}, func(t *testing.T, r reader) {
		codex, turns := r.AppServer(), 0
		nextMessageReads := func() int {
			thread := codex.Thread(r.model)
			thread.Ask("Count.").Want(tinyAnswer)
			r.finished("", turns+2)
			before := r.tokens()
			thread.Ask("Thank you.").Want(tinyAnswer)
			turns += 3
			r.finished("", turns)
			return r.tokens() - before
		}
		kept := nextMessageReads()
		r.MustRun("models", "set", r.model, "body.chat_template_kwargs.preserve_thinking=false")
		dropped := nextMessageReads()
		figure(t, "thinking-kept", kept)
		figure(t, "thinking-dropped", dropped)
		if kept >= 200 || dropped < 5000 {
			t.Errorf("the next message took %d tokens to read, and %d with the thinking dropped; want under 200, and over 5,000", kept, dropped)
		}
	})
}
