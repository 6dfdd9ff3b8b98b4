package turn

import (
	"bytes"
	"fmt"
	"slices"

	"codex-adapter/internal/codexwords"
)

// Kept is what a compaction keeps beside its summary. It is decided once, when the thread is compacted, so that every
// prompt until the next compaction begins with the same bytes.
type Kept struct {
	// Steps are the newest items of the history, which follow the summary. None of them is a compaction.
	Steps []Item

	// FirstRequest is the thread's first message, which Codex drops from a long thread. It is empty if it did not fit.
	FirstRequest Text

	// RequestTokens is the room for the user's messages that come before the summary.
	RequestTokens int
}

func (k *Kept) appendJSON(dst []byte) []byte {
	dst = fmt.Appendf(dst, `{"request_tokens":%d,"first_request":`, k.RequestTokens)
	dst = append(k.FirstRequest.Append(dst), `,"steps":[`...)
	for i := range k.Steps {
		dst = append(k.Steps[i].appendJSON(dst), ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), "]}"...)
}

func readKept(raw JSON) (*Kept, error) {
	kept, s := &Kept{}, scan(raw)
	for key := range s.members() {
		switch key {
		case "request_tokens":
			kept.RequestTokens = s.Int()
		case "first_request":
			kept.FirstRequest = s.text()
		case "steps":
			kept.Steps = readInput(s)
		default:
			s.skip()
		}
	}
	return kept, s.err()
}

// appendJSON writes the item so that Item.read gives it back. Only the adapter reads this form.
func (item *Item) appendJSON(dst []byte) []byte {
	dst = append(append(dst, `{"type":`...), Quote(string(item.Type))...)
	for _, field := range []struct {
		key  string
		text Text
	}{
		{"role", Escape(string(item.Role))}, {"call_id", Escape(item.CallID)}, {"name", Escape(item.Name)},
		{"namespace", Escape(item.Namespace)}, {"arguments", item.Arguments}, {"encrypted_content", item.Sealed},
	} {
		if len(field.text) > 0 {
			dst = field.text.Append(fmt.Appendf(dst, `,%q:`, field.key))
		}
	}
	if item.Object != nil {
		dst = append(append(dst, `,"action":`...), item.Object...)
	}
	if item.Tools != nil {
		dst = append(append(dst, `,"tools":`...), item.Tools...)
	}
	dst = append(dst, `,"content":[`...)
	for _, part := range item.Parts {
		key := [...]string{PartText: "text", PartImage: "image_url", PartSealed: "encrypted_content", PartOther: "other"}[part.Type]
		dst = append(part.Text.Append(fmt.Appendf(dst, `{%q:`, key)), "},"...)
	}
	dst = append(bytes.TrimSuffix(dst, []byte(",")), ']')
	if slices.ContainsFunc(item.Parts, func(part Part) bool { return part.Label != "" }) {
		dst = fmt.Appendf(dst, `,%q:{%q:[`, codexwords.LabelsHolder, codexwords.LabelsKey)
		for _, part := range item.Parts {
			dst = append(append(dst, Quote(part.Label)...), ',')
		}
		dst = append(dst[:len(dst)-1], "]}"...)
	}
	return append(dst, '}')
}

// Tokens estimates the item. An image counts as a picture, and an envelope as the bytes that it encodes.
func (item *Item) Tokens() int {
	const framing = 16
	tokens := framing + EstimateTokens(len(item.Arguments)+len(item.Object)+len(item.Tools)+len(item.Sealed)*3/4)
	for _, part := range item.Parts {
		if part.Type == PartImage {
			tokens += tokensPerImage
		} else {
			tokens += EstimateTokens(len(part.Text))
		}
	}
	return tokens
}

// Without an OpenAI login Codex takes a summary only as text, and replays it as a message of the user's. The envelope
// is then the last paragraph of that text.
const keptSeparator = `\n\n`

// WithKept returns a summary as the text that Codex takes without a login.
func WithKept(summary Text, kept *Kept) Text {
	return slices.Concat(summary, Text(keptSeparator), Envelope{Kept: kept}.Seal())
}

// CutKept undoes WithKept. It returns any other text whole, with nil.
func CutKept(text Text) (summary Text, kept *Kept) {
	at := bytes.LastIndex(text, []byte(keptSeparator+envelopeMark))
	if at < 0 {
		return text, nil
	}
	envelope, _ := Open(text[at+len(keptSeparator):])
	if envelope.Kept == nil {
		return text, nil
	}
	return text[:at:at], envelope.Kept
}

// Summary returns what a compaction of the adapter's left in the item, with or without a login.
func (item *Item) Summary() (summary Text, kept *Kept, ok bool) {
	switch {
	case item.Type == ItemCompaction:
		envelope, ok := Open(item.Sealed)
		return envelope.Text, envelope.Kept, ok
	case item.Role == RoleUser && len(item.Parts) == 1 && bytes.HasPrefix(item.Parts[0].Text, []byte(codexwords.SummaryOpening)):
		summary, kept = CutKept(item.Parts[0].Text)
		return summary, kept, kept != nil || item.Parts[0].Label != codexwords.LabelUserText // the user may quote one
	}
	return nil, nil, false
}
