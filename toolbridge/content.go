package toolbridge

import (
	"bytes"
	"fmt"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// content returns the block for one part of a message or a result. What the model cannot take becomes a note that
// says so. Blank text, which some providers refuse, gives no block.
func (h *history) content(part turn.Part, role turn.Role) (turn.Block, bool) {
	text := part.Text
	switch {
	case part.Type == turn.PartImage:
		return h.image(part.Text, role), true
	case part.Type == turn.PartOther:
		text = turn.Text("[An attachment was left out: codex-adapter cannot pass on its kind.]")
	case isCiphertext(part):
		text = turn.Text("[This message was encrypted by OpenAI, and you cannot read it. Say so if it matters.]")
	}
	return textBlock(text), !text.IsBlank()
}

func (h *history) image(url turn.Text, role turn.Role) turn.Block {
	h.imagesToDrop--
	switch {
	case !h.options.Images:
		return textBlock(turn.Text("[An image was left out: this model takes only text.]"))
	case h.imagesToDrop >= 0:
		return textBlock(fmt.Appendf(nil, "[An older image was left out: codex-adapter sends this model at most %d.]", h.options.MaxImages))
	case len(url) == 0 || role != turn.RoleUser:
		return textBlock(turn.Text("[An image was left out: it cannot be sent in this place or form.]"))
	}
	return turn.Block{Type: turn.BlockImage, Text: url}
}

// surplusImages says how many of the oldest images to drop. They go a quarter of the limit at a time, because
// every change to an old message costs the provider's cache.
func surplusImages(count, limit int) int {
	if limit <= 0 || count <= limit {
		return 0
	}
	step := max(limit/4, 1)
	return (count - limit + step - 1) / step * step
}

// isCiphertext reports whether OpenAI encrypted the text. Other models' agents leave plain prose in the same field.
func isCiphertext(part turn.Part) bool {
	return part.Type == turn.PartSealed && !slices.ContainsFunc(part.Text, func(c byte) bool {
		return !isSafeByte(c) && c != '+' && c != '/' && c != '='
	})
}

// awaitsEncryptedTask reports whether the model would have to start on a task that it cannot read. An encrypted task
// is no obstacle once a model has worked on it, or the user has written since.
func awaitsEncryptedTask(items []turn.Item) bool {
	for i := len(items) - 1; i >= 0; i-- {
		item := &items[i]
		var opening turn.Text
		if len(item.Parts) > 0 {
			opening = item.Parts[0].Text
		}
		switch {
		case item.Type == turn.ItemAgentMessage && startsWith(opening, codexwords.NewTask):
			return slices.ContainsFunc(item.Parts, isCiphertext)
		case item.Role == turn.RoleAssistant || item.CallID != "" || item.Type == turn.ItemCompaction:
			return false
		case item.Role == turn.RoleUser && !startsWith(opening, "<"): // Codex's own notes in this role are tagged
			return false
		}
	}
	return false
}

func textBlock(text turn.Text) turn.Block { return turn.Block{Type: turn.BlockText, Text: text} }

func startsWith(text turn.Text, prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) }
