package turn

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
)

// Note stores in the thread something that the adapter says to the model. With a Tool it is a call of the model's
// that Codex never gets, and Text is its result. Without one, Text is a note in the user's place.
//
// It travels as a reasoning item with no summary. Codex shows nothing for that and replays it in place, so later
// prompts begin with the same bytes. Like all our reasoning, it is removed on the way to OpenAI.
func (r *Reply) Note(note Envelope) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeItem()
	r.finish(`{"type":"reasoning","id":%q,"summary":[]%s}`, rand.Text(), r.sealed(note))
}

// IsNote reports whether a reasoning item's envelope was written by Note. A thought keeps its text in the summary.
func (v Envelope) IsNote() bool { return len(v.Text) > 0 }

const noticeMark = "[codex-adapter] "

// Notice shows the user a message of the adapter's own.
func (r *Reply) Notice(text Text) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeItem()
	r.stream(ItemMessage, append(Text(noticeMark), text...))
	r.closeAs("partial_answer") // Codex folds commentary away when the turn ends, and stops its timer at a final answer
}

// EmptyAnswer begins a final answer that has no text.
func (r *Reply) EmptyAnswer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.openItem(ItemMessage)
}

// Notice returns the text of a message that Reply.Notice wrote, and nil for any other item.
func (item *Item) Notice() Text {
	if item.Role != RoleAssistant || len(item.Parts) != 1 || !bytes.HasPrefix(item.Parts[0].Text, []byte(noticeMark)) {
		return nil
	}
	return item.Parts[0].Text[len(noticeMark):]
}

// The causes of a turn that ends although the model was told what was wrong.
const (
	CauseLoop     Cause = "loop"      // it repeats the same calls with the same results
	CauseNoAnswer Cause = "no-answer" // it gave nothing, only reasoning, or no usable summary
)

// Memo is a fact about a thread that the engine keeps in it. No model reads it as it is.
type Memo struct {
	// Image is the SHA-256 of an image's URL, and Description is what a model that can see made of it.
	Image       string `json:"image,omitempty"`
	Description string `json:"description,omitempty"`

	// StaleReasoning is the id of a model whose provider refuses the reasoning that precedes this memo.
	StaleReasoning string `json:"stale_reasoning,omitempty"`

	// MessageTooLarge is the id of a model whose window has no room for the user's message that precedes this memo.
	MessageTooLarge string `json:"message_too_large,omitempty"`

	// Lessons are the guesses that got this thread's requests past the server of the model whose id is Model.
	Model   string   `json:"model,omitempty"`
	Lessons []Lesson `json:"lessons,omitempty"`
}

// memoStart is how the envelope of a memo begins. It is the base64 of `{"maker":"",`, which no model's has.
const memoStart = envelopePrefix + "eyJtYWtlciI6IiIs"

// Memo stores a memo in the thread, in the same kind of item as Note.
func (r *Reply) Memo(memo Memo) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeItem()
	state, _ := json.Marshal(memo) // plain values
	r.finish(`{"type":"reasoning","id":%q,"summary":[],"encrypted_content":%s}`, rand.Text(), Envelope{State: state}.Seal().Append(nil))
}

// Memo returns the memo that an item holds, if it holds one.
func (item *Item) Memo() (Memo, bool) {
	if !bytes.HasPrefix(item.Sealed, []byte(memoStart)) {
		return Memo{}, false
	}
	var memo Memo
	envelope, _ := Open(item.Sealed)
	err := json.Unmarshal(envelope.State, &memo)
	return memo, err == nil
}
