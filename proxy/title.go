package proxy

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/catalog"
	"codex-adapter/internal/turn"
)

// Codex asks a GPT model for a thread's title whatever model the thread uses. That request quotes the user's
// prompts, names no thread, and may arrive before the first prompt itself. So the adapter remembers recent prompts,
// in memory, and sends a title request to the model of the thread that it quotes. One that fits none goes nowhere.

const (
	keptPrompts    = 512
	keptPromptSize = 1 << 10          // Codex quotes less
	titleWait      = 25 * time.Second // for the turn that a title request overtook, which may wait on a prewarm
	titleWindow    = 30 * time.Second // after a first prompt, in which Codex may still ask for its title

	addedPromptReach = 64 << 10 // from the end of a request, where only the tools follow such a prompt
)

// rememberPrompt notes the prompt that began a turn, or one that the user added while it ran.
func (x *exchange) rememberPrompt(native bool) {
	if x.meta.purpose() != "" || x.meta.turn == "" || x.from.path != responsesPath {
		return
	}
	body := x.plain.bytes
	if x.prompts.has(x.meta.turn) {
		body = body[max(len(body)-addedPromptReach, 0):] // the rest of a long turn is not searched at every step
	}
	prompt := recentPrompt{thread: x.record.Thread, turn: strings.Clone(x.meta.turn), text: typedText(body), at: x.record.Time}
	if !native {
		prompt.routed = x.record.Model
	}
	x.prompts.add(prompt)
}

// rememberReply notes the item that an event of GPT's finishes, if it is a message.
func (x *exchange) rememberReply(event []byte) {
	if gjson.GetBytes(event, "item.type").Str == string(turn.ItemMessage) {
		x.prompts.setReply(x.meta.turn, quotable(gjson.GetBytes(event, "item.content.0.text").Str))
	}
}

// lastUserText finds the last message that the user typed. It searches backwards, because reading the whole
// history would delay a GPT turn. Unescaped quotes cannot be inside a string, so text cannot mislead the search.
func lastUserText(body []byte) turn.Text {
	label := max(bytes.LastIndex(body, []byte(`"user.text"`)), 0)
	start := bytes.LastIndex(body[:label], []byte(`{"type":"message"`))
	if start < 0 {
		return nil
	}
	message, _ := turn.ReadItem(body[start:]) // what cannot be read matches no title, which is safe
	for _, part := range message.Parts {
		isImageTag := bytes.HasPrefix(part.Text, []byte("<image")) || string(part.Text) == "</image>"
		if part.Type == turn.PartText && !isImageTag {
			return part.Text
		}
	}
	return nil
}

// typedText returns the start of the last prompt. Like Codex, it leaves out what an editor put in front.
func typedText(body []byte) string {
	const marker = "## My request for Codex:"
	text := lastUserText(body)
	if i := bytes.LastIndex(text, []byte(marker)); i >= 0 {
		text = text[i+len(marker):]
	}
	return quotable(text.Head(len(`\u0000`) * keptPromptSize).String())
}

// quotable returns as much of a message as Codex could quote.
func quotable(text string) string {
	text = strings.TrimSpace(text)
	return strings.Clone(text[:min(len(text), keptPromptSize)])
}

// routeTitle routes a title request that names a GPT model.
func (x *exchange) routeTitle() (*catalog.Route, error) {
	ctx, cancel := context.WithTimeout(x.ctx, titleWait)
	defer cancel()
	quoted := readQuotation(lastUserText(x.plain.bytes).String())
	for len(quoted.prompts) > 0 && ctx.Err() == nil {
		prompt, added := x.prompts.match(quoted, x.meta.thread)
		if prompt != nil && prompt.routed == "" {
			return nil, nil
		} else if prompt != nil {
			return x.Catalog.Lookup(x.ctx, prompt.routed)
		} else if !quoted.isFirst {
			break
		}
		select {
		case <-added:
		case <-ctx.Done():
		}
	}
	return nil, turn.Faultf(turn.FaultPermanent, "codex-adapter cannot tell which model this thread uses, so it sent its text to none; name the thread with /rename")
}
