package router

import (
	"cmp"
	"fmt"

	"github.com/tidwall/sjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
)

// unknownModel stands for the model of a routed thread when nothing tells which it was. No model has this id.
const unknownModel = "MODEL"

// modelForGPTRequest gathers the facts about a request for gpt, decides, and applies the verdict. It returns the model
// that may answer. With a refusal it returns the thread's own model, if that is known.
func (r *Router) modelForGPTRequest(x *exchange.Exchange, gpt string) (string, error) {
	q := gptRequest{from: x.From, meta: threadMetadata(x.From, x.Meta), model: gpt}
	if q.meta.Kind != codexwords.KindPrewarm {
		q.body = x.Plain.Bytes
	}
	found := r.gather(q)
	r.noteEvidence(q, found)
	if found.private {
		r.noteDelegation(x)
	}

	isTurn := found.work == workTurn && x.From.Path == codexwords.PathResponses
	switch decision := decide(found.facts); {
	case decision == refuse:
		return found.ownModel, refusal(q, found)
	case decision == toOwnModel && isTurn:
		r.threads.NoteRouted(q.meta.Thread, found.ownModel)
		r.openings.change(q.from, q.meta, func(open *opening) { open.gpt, open.gptTurn = "", "" })
		if x.Meta.Purpose() == "" {
			x.Notice = fmt.Sprintf("Codex moved this thread to %s because GPT's quota is spent. It was not sent to OpenAI: %s keeps answering.", gpt, found.ownModel)
		}
		return found.ownModel, nil
	case decision == toOwnModel:
		return found.ownModel, nil
	case isTurn:
		return gpt, r.beginGPTTurn(x, q, found, decision)
	}
	return gpt, nil
}

// noteEvidence keeps what a request has shown about its thread, for later requests that show less.
func (r *Router) noteEvidence(q gptRequest, found findings) {
	switch {
	case q.from.Path != codexwords.PathResponses:
	case found.provenGPT:
		r.openings.change(q.from, q.meta, func(open *opening) { open.gpt = cmp.Or(q.model, open.gpt) })
	case found.private && found.secondhand && (q.body != nil || found.work == workPrewarm):
		r.threads.NoteInherited(q.meta.Thread, found.ownModel)
	}
}

// noteDelegation notes whether a model has sent a routed thread a message.
func (r *Router) noteDelegation(x *exchange.Exchange) {
	if holdsDelegation(x.Plain.Bytes) {
		r.openings.change(x.From, threadMetadata(x.From, x.Meta), func(open *opening) { open.messaged = true })
	}
}

// beginGPTTurn notes that a turn goes to GPT. A thread that was always GPT's gets no record.
func (r *Router) beginGPTTurn(x *exchange.Exchange, q gptRequest, found findings, decision verdict) error {
	// The record of a GPT thread still says routed if the user has taken its routed turns back.
	staleRecord := false
	if decision != handOver && r.openings.last(q.meta.Thread).gptTurn == "" {
		_, staleRecord = r.threads.RoutedRecord(q.meta.Thread)
	}
	if decision == handOver || staleRecord {
		r.threads.NoteHandedOver(q.meta.Thread)
	}
	saidUseGPT := found.saidUseGPT
	r.openings.change(q.from, q.meta, func(open *opening) {
		saidUseGPT = saidUseGPT || open.saidUseGPT && open.gptTurn == q.meta.Turn // Codex may send the request again
		open.routed, open.gpt, open.gptTurn, open.saidUseGPT = "", q.model, q.meta.Turn, saidUseGPT
	})
	if saidUseGPT && endsInUseGPT(q.body, q.meta.Turn) {
		return pointToRefusedPrompt(x)
	}
	return nil
}

// pointToRefusedPrompt tells GPT what "use GPT" meant. The refusal is not in the history, so GPT cannot know.
func pointToRefusedPrompt(x *exchange.Exchange) error {
	const note = "The user's last message only moved this thread to you from another model. " +
		"If the request before it has no answer yet, carry it out now."
	body, err := sjson.SetRawBytes(x.Plain.Bytes, "input.-1",
		fmt.Appendf(nil, `{"type":"message","role":"developer","content":[{"type":"input_text","text":%q}]}`, note))
	if err == nil {
		replaceBody(x, body)
	}
	return err
}

// replaceBody makes an edited body the one that is sent on.
func replaceBody(x *exchange.Exchange, body []byte) {
	x.Plain.Bytes = body
	if x.Sent != x.Plain {
		x.Sent.Release()
		x.Sent = x.Plain
		x.From.Header.Del("Content-Encoding")
	}
}

// noteRouted notes a request that names a routed model.
func (r *Router) noteRouted(from *exchange.Caller, meta exchange.Metadata, model string) {
	// Titles and reviews are threads that nobody opens again.
	if from.Path != codexwords.PathResponses || meta.IsTitle() || len(model) > provider.MaxNameLength {
		return
	}
	r.openings.noteRouted(from, meta, model)
	if workOf(meta) == workTurn || workOf(meta) == workOther {
		r.threads.NoteRouted(meta.Thread, model)
	}
}

// noteFallback records that a thread is GPT's although a fallback answers it. In the history those answers look like any
// routed model's, so a thread without a session file would otherwise be refused when it is next opened.
func (r *Router) noteFallback(x *exchange.Exchange) {
	if x.Meta.IsTitle() || workOf(x.Meta) == workReview || workOf(x.Meta) == workPrewarm {
		return
	}
	thread := threadMetadata(x.From, x.Meta).Thread
	if _, exists := r.threads.Record(thread); !exists {
		r.threads.NoteHandedOver(thread)
	}
}

// refusal tells the user how to go on with the thread's own model, and how to hand the thread to GPT.
func refusal(q gptRequest, found findings) error {
	if found.tooEarly {
		return turn.Faultf(turn.FaultPermanent, "You picked %s while GPT was still working, so codex-adapter sent nothing to OpenAI and ended GPT's turn. "+
			"Send your message again to go on with that model.", found.ownModel).Because(turn.CauseKeptPrivate)
	}
	cause := fmt.Sprintf("This thread uses %s, so codex-adapter sent nothing to OpenAI.", found.ownModel)
	stay := fmt.Sprintf(`Pick that model with /model or "-m %s" to go on`, found.ownModel)
	if !found.hasOwnModel {
		stay = `Pick a model from "codex-adapter models" with /model or -m to go on`
		cause = fmt.Sprintf("This thread last used %s, which no provider has now, so codex-adapter sent nothing to OpenAI.", found.ownModel)
	}
	if found.ownModel == "" {
		cause = "This thread may hold a routed model's text, so codex-adapter sent nothing to OpenAI."
	}

	leave := `reply "use GPT"`
	switch {
	case !found.usersOwn && q.meta.IsFork(): // the next try makes a new sub-agent, and this covers them all
		leave = fmt.Sprintf(`run "codex-adapter threads allow-gpt %s"`, printableID(q.meta.ForkedFrom))
	case !found.usersOwn || found.work != workTurn: // no reply of the user's would arrive first
		leave = fmt.Sprintf(`run "codex-adapter threads allow-gpt %s"`, printableID(q.meta.Thread))
	case q.meta.Trigger == codexwords.TriggerExec:
		leave += fmt.Sprintf(` (codex exec resume %s "use GPT")`, printableID(q.meta.Thread))
	}
	return turn.Faultf(turn.FaultPermanent, "%s %s, or %s to hand the whole thread to GPT.", cause, stay, leave).Because(turn.CauseKeptPrivate)
}

// printableID returns a thread's id if that is safe in a command, and else a placeholder.
func printableID(id string) string {
	if threads.ValidID(id) {
		return id
	}
	return "ID"
}
