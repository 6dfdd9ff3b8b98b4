package router

import (
	"html"
	"slices"
	"strings"
	"sync"
	"time"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// recentPrompts is what the adapter remembers in order to tell whose title is asked for.
type recentPrompts struct {
	mu      sync.Mutex
	prompts []recentPrompt // oldest first
	added   chan struct{}  // closed when one is added; nil while nobody waits
}

type recentPrompt struct {
	thread      string
	turn        string
	text        string
	routed      string // the id that it was meant for, which may be unknown or unusable; "" for GPT
	reply       string // the start of GPT's last message in that turn
	at          time.Time
	titleThread string // the thread that asked for its title, which may ask again after a fault
}

// quotation is what a title request quotes: the thread's first prompt, or for /rename its last few and their replies.
type quotation struct {
	prompts []string
	reply   string // the last
	isFirst bool
}

func readQuotation(request string) (q quotation) {
	instructions, rest, _ := strings.Cut(request, ":\n")
	if strings.HasSuffix(instructions, codexwords.TitleFirstPrompt) {
		return quotation{prompts: []string{strings.TrimSpace(rest)}, isFirst: true}
	}
	for _, message := range strings.Split(rest, codexwords.TitleMessage)[1:] {
		message, _, _ = strings.Cut(message, codexwords.TitleMessageEnd)
		if role, text, _ := strings.Cut(message, `">`); role == string(turn.RoleUser) {
			q.prompts = append(q.prompts, html.UnescapeString(text))
		} else {
			q.reply = html.UnescapeString(text)
		}
	}
	return q
}

// quotes reports whether quoted is this text, which Codex may have cut short. Codex cuts far more of it for /rename.
func (q quotation) quotes(quoted, text string) bool {
	const shortestFirst, shortestLater = 100, 12
	mayBeCut := len(quoted) >= shortestFirst || !q.isFirst && len(quoted) >= shortestLater
	return text == quoted || mayBeCut && strings.HasPrefix(text, quoted)
}

// match finds the last prompt that was quoted. If there is none yet, it returns a channel that tells when to look again.
func (r *recentPrompts) match(q quotation, titleThread string) (*recentPrompt, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found *recentPrompt
	for i := range r.prompts {
		prompt := &r.prompts[i]
		spent := q.isFirst && (prompt.titleThread != "" && prompt.titleThread != titleThread || time.Since(prompt.at) > titleWindow)
		// The latest match wins, except that GPT never wins over a routed model.
		wins := found == nil || found.routed == "" || prompt.routed != "" || found.thread == prompt.thread
		if !spent && wins && q.quotes(q.prompts[len(q.prompts)-1], prompt.text) && r.holdsAll(prompt, q) {
			found = prompt
		}
	}
	if found != nil {
		found.titleThread = strings.Clone(titleThread)
		return new(*found), nil
	}
	if r.added == nil {
		r.added = make(chan struct{})
	}
	return nil, r.added
}

// holdsAll reports whether every quoted prompt belongs to the same thread as last. The last prompt alone proves
// little, since it may be just "yes". A GPT thread must have the quoted reply too: a routed thread from before a
// restart may have had the same prompts.
func (r *recentPrompts) holdsAll(last *recentPrompt, q quotation) bool {
	holds := func(test func(recentPrompt) bool) bool {
		return slices.ContainsFunc(r.prompts, func(p recentPrompt) bool { return p.thread == last.thread && test(p) })
	}
	for _, quoted := range q.prompts {
		if !holds(func(p recentPrompt) bool { return q.quotes(quoted, p.text) }) {
			return false
		}
	}
	return last.routed != "" || q.reply == "" || holds(func(p recentPrompt) bool { return q.quotes(q.reply, p.reply) })
}

func (r *recentPrompts) setReply(turnID, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.prompts {
		if r.prompts[i].turn == turnID {
			r.prompts[i].reply = text
		}
	}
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

// byThread returns a copy of each thread's prompts, oldest first.
func (r *recentPrompts) byThread() map[string][]recentPrompt {
	r.mu.Lock()
	defer r.mu.Unlock()
	grouped := map[string][]recentPrompt{}
	for _, prompt := range r.prompts {
		grouped[prompt.thread] = append(grouped[prompt.thread], prompt)
	}
	return grouped
}
