package engine

import (
	"bytes"
	"slices"

	"codex-adapter/internal/display"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// output is what a job sends to Codex.
type output struct {
	sink     exchange.Sink
	reply    *turn.Reply
	status   *statusLine
	pulse    *pulse
	settings *settings.Settings // which know the secrets that must not be shown

	// resultOnly is set where Codex takes nothing beside the result, such as a summary or a title.
	resultOnly bool

	notices   []turn.Text // that the user has been shown in this thread
	spoke     bool        // Codex has been shown a model's output, so no other model can take over
	unflushed bool
}

func newOutput(x *exchange.Exchange, k kind, sink exchange.Sink, notices []turn.Text) *output {
	reply := turn.NewReply(sink, "resp_"+x.Record.ID)
	return &output{sink: sink, reply: reply, status: newStatusLine(x, k, reply), settings: x.Settings, resultOnly: k != kindAnswer, notices: notices}
}

// show passes a piece of the model's answer on. It leaves with the next flush.
func (o *output) show(event turn.Event) {
	o.spoke, o.unflushed = true, true
	if !event.Text.IsBlank() {
		o.status.shown()
	}
	o.reply.Add(event)
}

func (o *output) flush() {
	o.unflushed = false
	o.sink.Flush()
}

// note says something to the model, in the next round and in every later prompt. The user sees nothing.
func (o *output) note(note string) {
	o.reply.Note(turn.Envelope{Text: turn.Escape("<system_message>\n" + note + "\n</system_message>")})
}

// notify shows the user a message, unless the thread holds it already. The model sees nothing.
func (o *output) notify(message string) {
	if message == "" || o.resultOnly || o.notified(message) {
		return
	}
	text := o.noticeText(message)
	o.notices = append(o.notices, text)
	o.reply.Notice(text)
	o.flush()
}

// notified reports whether the user has been shown a message that begins with opening.
func (o *output) notified(opening string) bool {
	start := o.noticeText(opening).String() // Codex may escape the same text in another way
	return slices.ContainsFunc(o.notices, func(notice turn.Text) bool { return bytes.HasPrefix(notice.Decode(), []byte(start)) })
}

func (o *output) noticeText(message string) turn.Text {
	return turn.Escape(display.Text(o.settings.Redact(message)))
}

// discard is the sink of a job that Codex does not see.
type discard struct{}

func (discard) Send([]byte) {}
func (discard) Flush()      {}
