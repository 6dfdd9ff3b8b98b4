package turn

import (
	"bytes"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/display"
)

// Codex's status line shows the newest section of the reasoning item that is open. Codex stores only the summary that
// the finished item has, so sections can say anything and leave nothing in the thread.

// sections is what has been shown of the open reasoning item.
type sections struct {
	count   int
	thought int    // how many bytes of the model's reasoning they have covered
	status  string // the newest section, if it is a status
}

// statusSeal marks an item that was opened only to carry a status. Like every envelope, it keeps the item from OpenAI.
var statusSeal = Envelope{}.Seal()

// IsStatus reports whether an item did nothing but carry a status, or make way for one. It is no part of the conversation.
func (item *Item) IsStatus() bool {
	if item.Type == ItemMessage {
		return item.Role == RoleAssistant && len(item.Parts) == 1 && len(item.Parts[0].Text) == 0
	}
	return item.Type == ItemReasoning && bytes.Equal(item.Sealed, statusSeal)
}

// withoutMarkup keeps a file's name or a query from ending the heading, or from becoming a link, an image or HTML.
// The terminal interface would show a backslash, so nothing is escaped.
var withoutMarkup = strings.NewReplacer("*", "∗", "`", "'", "<", "‹", "](", "] (")

// ShowStatus puts a line into Codex's status line. It does nothing while a message is streaming, because Codex hides
// the status line then. An unchanged line is sent again, because Codex clears it when the user enters a message.
func (r *Reply) ShowStatus(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == ItemMessage {
		return
	}
	if r.open == "" {
		r.openItem(ItemReasoning)
	}
	r.sendStatus(withoutMarkup.Replace(display.Words(line)))
}

func (r *Reply) sendStatus(line string) {
	// Depending on its settings, Codex reads either the first two events or the third.
	text := Escape("**" + line + "**\n\n" + codexwords.StatusEmptyBody)
	r.send(`{"type":"response.reasoning_summary_part.added","item_id":%q,"summary_index":%d}`, r.openID, r.sections.count)
	r.send(`{"type":"response.reasoning_summary_text.delta","item_id":%q,"summary_index":%d,"delta":"%s"}`, r.openID, r.sections.count, []byte(text))
	r.sendSection(text)
	r.sections.status = line
}

func (r *Reply) sendSection(text []byte) {
	r.send(`{"type":"response.reasoning_summary_text.done","item_id":%q,"summary_index":%d,"text":"%s"}`, r.openID, r.sections.count, text)
	r.sections.count++
	r.sections.status = ""
}

// ShowThought shows the reasoning that has streamed since the last call, up to the end of its last sentence if it has
// one. By default Codex ignores the deltas. It reports whether the model is reasoning.
func (r *Reply) ShowThought() (reasoning bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open != ItemReasoning || len(r.text) == 0 {
		return false
	}
	fresh := r.text[r.sections.thought:]
	if whole := wholeSentences(fresh); !whole.IsBlank() {
		fresh = whole
	}
	if !fresh.IsBlank() {
		r.sections.thought += len(fresh)
		r.sendSection(Escape(display.Text(fresh.String())))
	}
	return true
}

func wholeSentences(text Text) Text {
	end := 0
	for _, mark := range []string{`\n`, ". ", "? ", "。"} {
		if i := bytes.LastIndex(text, []byte(mark)); i >= 0 {
			end = max(end, i+len(mark))
		}
	}
	return text[:end]
}

// Codex hides its status line while a message is open, and a message that it has been given whole cannot go on. So the
// status line comes back in one of two ways: the message ends, or it is withdrawn and written again later.

// pausedMessage is the last message, once it has made way for the status line.
type pausedMessage struct {
	text      Text
	withdrawn bool // Codex no longer has the text
}

// EndMessage finishes the message as commentary, because the model has gone on to a call.
func (r *Reply) EndMessage() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paused.withdrawn {
		r.resume()
	}
	if r.open == ItemMessage && len(r.unfinished) == 0 {
		r.paused = pausedMessage{text: bytes.Clone(r.text)}
		r.closeAs(phaseCommentary)
	}
}

// Withdraw takes back the streaming message, which may yet go on, and reports whether it did. It finishes the item with
// no text, and Codex puts that in the place of what it has shown. Whatever comes next begins by writing the message
// again, so the thread holds it once and in one piece.
func (r *Reply) Withdraw() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open != ItemMessage || len(r.unfinished) > 0 {
		return false
	}
	r.paused = pausedMessage{text: bytes.Clone(r.text), withdrawn: true}
	r.text = r.text[:0]
	r.closeAs(phaseCommentary)
	return true
}

// resume ends the pause, and streams a withdrawn message again.
func (r *Reply) resume() {
	paused := r.paused
	r.paused = pausedMessage{}
	if paused.withdrawn {
		r.stream(ItemMessage, paused.text)
	}
}

// closeStatus finishes the open item if it has carried nothing but a status.
func (r *Reply) closeStatus() {
	if r.open == ItemReasoning && len(r.text) == 0 {
		r.closeReasoning(nil)
	}
}
