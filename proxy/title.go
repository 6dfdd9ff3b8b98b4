package proxy

import (
	"bytes"
	"context"
	"html"
	"slices"
	"strings"
	"sync"
	"time"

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

type recentPrompts struct {
	mu      sync.Mutex
	prompts []recentPrompt // oldest first
	added   chan struct{}  // closed when one is added; nil while nobody waits
}

type recentPrompt struct {
	thread string
	turn   string
	text   string
	routed string // the id that it was meant for, which may be unknown or unusable; "" for GPT
	at     time.Time
	titler string // the thread that asked for its title, which may ask again after a fault
}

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
	typed := strings.TrimSpace(text.Head(len(`\u0000`) * keptPromptSize).String())
	return strings.Clone(typed[:min(len(typed), keptPromptSize)])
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

// quotation is the user's words in a title request: the thread's first prompt, or for /rename its last few.
type quotation struct {
	prompts []string
	isFirst bool
}

func readQuotation(request string) (q quotation) {
	instructions, rest, _ := strings.Cut(request, ":\n")
	if strings.HasSuffix(instructions, "User prompt") {
		return quotation{prompts: []string{strings.TrimSpace(rest)}, isFirst: true}
	}
	for _, message := range strings.Split(rest, `<message role="user">`)[1:] {
		text, _, _ := strings.Cut(message, "</message>")
		q.prompts = append(q.prompts, html.UnescapeString(text))
	}
	return q
}

// quotes reports whether quoted is this prompt, which Codex may have cut short. It cuts far more for /rename.
func (q quotation) quotes(quoted string, prompt recentPrompt) bool {
	const shortestFirst, shortestLater = 100, 12
	mayBeCut := len(quoted) >= shortestFirst || !q.isFirst && len(quoted) >= shortestLater
	return prompt.text == quoted || mayBeCut && strings.HasPrefix(prompt.text, quoted)
}

// match finds the last prompt that was quoted. If there is none yet, it returns a channel that tells when to look again.
func (r *recentPrompts) match(q quotation, titler string) (*recentPrompt, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found *recentPrompt
	for i := range r.prompts {
		prompt := &r.prompts[i]
		spent := q.isFirst && (prompt.titler != "" && prompt.titler != titler || time.Since(prompt.at) > titleWindow)
		// The latest match wins, except that GPT never wins over a routed model.
		wins := found == nil || found.routed == "" || prompt.routed != "" || found.thread == prompt.thread
		if !spent && wins && q.quotes(q.prompts[len(q.prompts)-1], *prompt) && r.holdsAll(prompt.thread, q) {
			found = prompt
		}
	}
	if found != nil {
		found.titler = strings.Clone(titler)
		return new(*found), nil
	}
	if r.added == nil {
		r.added = make(chan struct{})
	}
	return nil, r.added
}

// holdsAll reports whether every quoted prompt is one of the thread's. The last alone may be a "yes" that fits any.
func (r *recentPrompts) holdsAll(thread string, q quotation) bool {
	return !slices.ContainsFunc(q.prompts, func(quoted string) bool {
		return !slices.ContainsFunc(r.prompts, func(prompt recentPrompt) bool { return prompt.thread == thread && q.quotes(quoted, prompt) })
	})
}

func (r *recentPrompts) has(turnID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.prompts, func(prompt recentPrompt) bool { return prompt.turn == turnID })
}

func (r *recentPrompts) add(prompt recentPrompt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if prompt.text == "" || slices.ContainsFunc(r.prompts, func(old recentPrompt) bool { return old.turn == prompt.turn && old.text == prompt.text }) {
		return
	}
	if len(r.prompts) == keptPrompts {
		r.prompts = slices.Delete(r.prompts, 0, 1)
	}
	r.prompts = append(r.prompts, prompt)
	if r.added != nil {
		close(r.added)
		r.added = nil
	}
}
