package router

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
)

// Codex asks a GPT model for a thread's title whatever model the thread uses. That request quotes the user's
// prompts, names no thread, and may arrive before the first prompt itself. So the adapter remembers recent prompts,
// in memory, and sends a title request to the model of the thread that it quotes. A request that matches no prompt is refused.

const (
	keptPrompts    = 512
	keptPromptSize = 1 << 10          // Codex quotes less
	titleWait      = 25 * time.Second // how long a title request waits for the prompt that it quotes
	titleWindow    = 30 * time.Second // how long after a first prompt Codex may still ask for its title

	// addedPromptReach is how far from a request's end a prompt can be that the user added while the turn ran.
	// Only the tools follow it.
	addedPromptReach = 64 << 10
)

// rememberPrompt notes the prompt that began a turn, or one that the user added while it ran.
// routed is the model of its thread, or "" for GPT.
func (r *Router) rememberPrompt(x *exchange.Exchange, routed string) {
	if x.Meta.Purpose() != "" || x.Meta.Turn == "" || x.From.Path != codexwords.PathResponses {
		return
	}
	body := x.Plain.Bytes
	if r.prompts.has(x.Meta.Turn) {
		body = body[max(len(body)-addedPromptReach, 0):] // the rest of a long turn is not searched at every step
	}
	r.prompts.add(recentPrompt{thread: x.Record.Thread, turn: strings.Clone(x.Meta.Turn), text: typedText(body), routed: routed, at: x.Record.Time})
}

// NoteGPTMessage remembers the start of a message of GPT's, which /rename may quote later.
func (r *Router) NoteGPTMessage(x *exchange.Exchange, text string) {
	r.prompts.setReply(x.Meta.Turn, quotable(text))
}

// lastUserText finds the last message that the user typed. It searches backwards, because reading the whole
// history would delay a GPT turn. Unescaped quotes cannot be inside a string, so text cannot mislead the search.
func lastUserText(body []byte) turn.Text {
	label := max(bytes.LastIndex(body, []byte(`"`+codexwords.LabelUserText+`"`)), 0)
	start := bytes.LastIndex(body[:label], []byte(`{"type":"message"`))
	if start < 0 {
		return nil
	}
	message, _ := turn.ReadItem(body[start:]) // what cannot be read matches no title, which is safe
	for _, part := range message.Parts {
		isImageTag := bytes.HasPrefix(part.Text, []byte(codexwords.TagImage)) || string(part.Text) == codexwords.TagImageEnd
		if part.Type == turn.PartText && !isImageTag {
			return part.Text
		}
	}
	return nil
}

// typedText returns the start of the last prompt.
func typedText(body []byte) string {
	text := lastUserText(body)
	if i := bytes.LastIndex(text, []byte(codexwords.EditorRequest)); i >= 0 {
		text = text[i+len(codexwords.EditorRequest):]
	}
	return quotable(text.Head(len(`\u0000`) * keptPromptSize).String())
}

// quotablePrompt is quotable for a prompt as it was typed.
func quotablePrompt(text string) string { return quotable(withoutEditorContext(text)) }

func withoutEditorContext(text string) string {
	if i := strings.LastIndex(text, codexwords.EditorRequest); i >= 0 {
		return text[i+len(codexwords.EditorRequest):]
	}
	return text
}

// quotable returns as much of a message as Codex could quote.
func quotable(text string) string {
	text = strings.TrimSpace(text)
	return strings.Clone(text[:min(len(text), keptPromptSize)])
}

// titleModel returns the model of the thread that a title request quotes. For a GPT thread, that is gpt.
func (r *Router) titleModel(x *exchange.Exchange, gpt string) (string, error) {
	ctx, cancel := context.WithTimeout(x.Ctx, titleWait)
	defer cancel()
	quoted := readQuotation(lastUserText(x.Plain.Bytes).String())
	for len(quoted.prompts) > 0 && ctx.Err() == nil {
		prompt, added := r.prompts.match(quoted, x.Meta.Thread)
		if prompt != nil {
			return cmp.Or(prompt.routed, gpt), nil
		}
		if !quoted.isFirst {
			// /rename quotes old prompts, so there is none to wait for. They may be from before a fork or a restart.
			if prompt := r.matchOnDisk(quoted); prompt != nil {
				return cmp.Or(prompt.routed, gpt), nil
			}
			break
		}
		select {
		case <-added:
		case <-ctx.Done():
		}
	}
	return "", turn.Faultf(turn.FaultPermanent, "codex-adapter cannot tell which model this thread uses, so it sent its text to none; name the thread with /rename")
}

// matchOnDisk looks for the quoted prompts in the threads that Codex used last. An open thread is among them, since
// Codex writes to a thread's file when it resumes or forks it.
func (r *Router) matchOnDisk(quoted quotation) *recentPrompt {
	const searchedThreads, searchedPrompts = 8, 64
	var stored recentPrompts
	for _, file := range threads.Recent(r.Home, searchedThreads) {
		var prompts []recentPrompt
		err := r.threads.EachMessage(file, func(message threads.Message) {
			if message.ByUser {
				prompts = append(prompts[max(len(prompts)-searchedPrompts, 0):], recentPrompt{thread: file.Thread, text: quotablePrompt(message.Text)})
			} else if len(prompts) > 0 {
				prompts[len(prompts)-1].reply = quotable(message.Text)
			}
		})
		if err != nil {
			continue
		}
		if privacy := r.threads.Privacy(file.Thread, ""); privacy.Routed() {
			for i := range prompts {
				prompts[i].routed = cmp.Or(privacy.Model, unknownModel)
			}
		}
		stored.prompts = append(stored.prompts, prompts...)
	}
	found, _ := stored.match(quoted, "")
	return found
}

// QuotedPrompt returns the earliest of the user's prompts that a title request quotes, or "".
func QuotedPrompt(x *exchange.Exchange) string {
	if quoted := readQuotation(lastUserText(x.Plain.Bytes).String()); len(quoted.prompts) > 0 {
		return quoted.prompts[0]
	}
	return ""
}
