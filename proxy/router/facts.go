package router

import (
	"cmp"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/threads"
)

// gptRequest is a request, or a WebSocket's handshake, that names a GPT model.
type gptRequest struct {
	from  *exchange.Caller
	meta  exchange.Metadata
	model string
	body  []byte // nil for a handshake or a prewarm, which hold no history
}

// findings are the facts about a request, with what is needed to act on the verdict.
type findings struct {
	facts
	ownModel string // the routed model that stands in for GPT, if it is known

	provenGPT  bool // the thread is shown to be GPT's, and not merely without a sign of anything else
	secondhand bool // the thread is private only because the one that it came from is
	tooEarly   bool // the prompt is for the routed model that the user has picked, and GPT's turn is still running
}

// threadMetadata fills in the thread's id from its own header, should the metadata lack it.
func threadMetadata(from *exchange.Caller, meta exchange.Metadata) exchange.Metadata {
	meta.Thread = cmp.Or(meta.Thread, from.Header.Get(codexwords.HeaderThread))
	return meta
}

func workOf(meta exchange.Metadata) work {
	switch {
	case meta.Source == codexwords.SourceReviewer:
		return workReview
	case meta.Kind == codexwords.KindTurn || meta.Kind == "":
		return workTurn
	case meta.Kind == codexwords.KindPrewarm:
		return workPrewarm
	case meta.Kind == codexwords.KindCompaction:
		return workCompaction
	}
	return workOther
}

// watchesParent reports whether a request comes from a helper of Codex's that works on another thread and is of no
// kind that the adapter knows. Such helpers judge that thread's actions and quote it, as a reviewer does.
func watchesParent(meta exchange.Metadata) bool {
	known := []string{codexwords.SourceUser, codexwords.SourceSubagent, codexwords.SourceMemories}
	return meta.Parent != "" && !meta.IsFork() && !slices.Contains(known, meta.Source)
}

// statedNew reports whether Codex says that the thread has been open since it began, and is no fork.
func statedNew(meta exchange.Metadata) bool {
	return (meta.History == codexwords.HistoryNew || meta.History == codexwords.HistoryCleared) && meta.ForkedFrom == ""
}

// gather finds the facts about a request. It changes nothing.
func (r *Router) gather(q gptRequest) findings {
	f := findings{facts: facts{
		work:     workOf(q.meta),
		reserve:  q.model == codexwords.ReserveModel,
		usersOwn: q.meta.Parent == "" && slices.Contains([]string{"", codexwords.SourceUser, codexwords.SourceSide}, q.meta.Source),
	}}
	if f.work == workReview {
		return r.gatherForReview(q, f)
	}
	if watchesParent(q.meta) { // if the parent is GPT's, the helper's own thread may still be routed
		if review := r.gatherForReview(q, findings{facts: facts{work: workReview}}); review.private {
			return review
		}
	}
	if quoted := recapQuotes(q); len(quoted) > 0 {
		privacy := r.privacyOfRecap(quoted)
		f.work, f.private, f.allowed = workRecap, privacy.Routed(), privacy.Allowed
		f.ownModel, f.hasOwnModel = privacy.Model, r.Catalog.Routed(privacy.Model)
		return f
	}
	open := r.openings.current(q.from, q.meta)
	if picked := r.pickedDuringTurn(q, open); picked != "" {
		f.private, f.tooEarly, f.ownModel = true, true, picked
		return f
	}
	if open.gpt != "" && (!f.reserve || open.gpt == q.model && open.routed == "") && !r.gainedRoutedText(q, f.work) {
		return f // the later requests of a GPT thread need no look at the disk or the history
	}

	record, recordedRouted := r.threads.RoutedRecord(q.meta.Thread)
	// A model that sends a thread a message may also set that thread's model, and Codex does not say whether it did.
	if !open.messaged && !holdsDelegation(q.body) {
		f.openSinceStart = statedNew(q.meta) && !record.Inherited && !mentionsPlan(q.body)
		f.seenRouted = open.routed != "" && q.meta.Trigger != codexwords.TriggerExec
	}

	var privacy threads.Privacy
	switch {
	case !f.openSinceStart || !f.usersOwn || f.reserve || f.work != workTurn && f.work != workPrewarm:
		privacy = r.privacyOf(q)
	case recordedRouted: // the turn goes to GPT whatever the session file says, so a new thread need not wait for that
		privacy = threads.Privacy{Owner: threads.Routed, Model: record.Model, Allowed: record.Allowed}
	}
	if f.reserve && !privacy.Routed() {
		// Codex may move a thread to the reserve before its routed model has had a turn. A sub-agent follows its parent.
		parents, parentIsRouted := r.routedNow(q.meta.Parent)
		if own := cmp.Or(open.routed, privacy.Picked, parents); own != "" || parentIsRouted {
			privacy = threads.Privacy{Owner: threads.Routed, Model: own}
		}
	}

	f.private, f.allowed, f.secondhand = privacy.Routed(), privacy.Allowed, privacy.Secondhand
	f.provenGPT = privacy.Owner == threads.GPT || !f.private && q.body != nil
	f.ownModel, f.hasOwnModel = privacy.Model, r.Catalog.Routed(privacy.Model)
	f.saidUseGPT = f.private && endsInUseGPT(q.body, q.meta.Turn)
	return f
}

// pickedDuringTurn returns the routed model for which the user has added text to a running turn of GPT's, or "".
// Codex shows a newly picked model at once, but keeps the old one until the turn has ended.
func (r *Router) pickedDuringTurn(q gptRequest, open opening) string {
	continuesGPTTurn := workOf(q.meta) == workTurn && open.gptTurn != "" && open.gptTurn == q.meta.Turn
	if !continuesGPTTurn || q.model == codexwords.ReserveModel || !endsInUsersText(q.body) {
		return ""
	}
	return r.threads.Picked(q.meta.Thread)
}

// gainedRoutedText reports whether a thread that was last seen as GPT's has since had a review, a command or a goal on
// a routed model. None of these is a request of the thread's, and Codex would have GPT compact them. A turn need not
// ask, because only the user can have set the thread to GPT again.
func (r *Router) gainedRoutedText(q gptRequest, work work) bool {
	if work != workCompaction {
		return false
	}
	privacy := r.threads.Privacy(q.meta.Thread, "")
	return privacy.Routed() && !privacy.Secondhand
}

// privacyOf finds whose history a request holds. The disk decides. Where it knows nothing of the thread itself, the
// history does, so that losing a record does not open the way to OpenAI.
func (r *Router) privacyOf(q gptRequest) threads.Privacy {
	privacy := r.threads.Privacy(q.meta.Thread, q.meta.ForkedFrom)
	if privacy.Owner == threads.GPT && !privacy.Secondhand && mentionsPlan(q.body) {
		// Codex writes a turn to the session file before its prompt, so the file may not show the plan yet.
		if _, recorded := r.threads.Record(q.meta.Thread); !recorded {
			if history := readHistory(q.body); history.last == noAnswerYet && history.planPrompt != "" {
				return r.privacyOfPlan(history.planPrompt)
			}
		}
	}
	if !privacy.Secondhand || q.body == nil {
		return privacy
	}
	switch history := readHistory(q.body); {
	case history.last == answeredByGPT:
		return threads.Privacy{Owner: threads.GPT, Picked: privacy.Picked}
	case privacy.Owner != threads.Unknown:
	case history.last == answeredByRouted:
		privacy.Owner, privacy.Secondhand = threads.Routed, false
	case history.planPrompt != "":
		return r.privacyOfPlan(history.planPrompt)
	case history.last == answerUnclear && q.meta.Thread != "" && !statedNew(q.meta):
		privacy.Owner, privacy.Secondhand = threads.Routed, false
	}
	return privacy
}

func (r *Router) privacyOfPlan(prompt string) threads.Privacy {
	privacy := r.threads.PrivacyOfPlan(prompt)
	privacy.Secondhand = true
	return privacy
}

// gatherForReview finds the facts about an approval review, which quotes the thread that it works for. If that is a
// sub-agent, it quotes the user's thread too. Codex takes the reviewer from the catalog entry of the model that it
// believes the first of these has, which may be the reserve.
func (r *Router) gatherForReview(q gptRequest, f findings) findings {
	for _, thread := range slices.Compact([]string{q.meta.Parent, cmp.Or(q.meta.Root, q.meta.Parent)}) {
		f.ownModel, f.private = r.routedNow(thread)
		if !f.private && r.openings.last(thread).gpt == "" {
			privacy := r.threads.Privacy(thread, "")
			f.ownModel, f.private = privacy.Model, privacy.Routed()
		}
		if f.private {
			break
		}
	}
	for _, route := range r.Catalog.Routes() {
		if route.ID == f.ownModel {
			f.namedReviewer = route.Reviewer != "" && route.Reviewer == q.model
			if r.Catalog.Routed(route.Reviewer) {
				f.ownModel = route.Reviewer
			}
			break
		}
	}
	f.hasOwnModel = r.Catalog.Routed(f.ownModel)
	return f
}

// routedNow reports whether a running thread is on a routed model, and on which. It reads no session file.
func (r *Router) routedNow(thread string) (model string, routed bool) {
	if open := r.openings.last(thread); open.routed != "" {
		return open.routed, true
	}
	if record, routed := r.threads.RoutedRecord(thread); routed {
		return record.Model, true
	}
	return "", false
}

// worksForRoutedThread reports whether a request comes from a routed thread, or from a sub-agent of one.
func (r *Router) worksForRoutedThread(meta exchange.Metadata) bool {
	_, own := r.routedNow(meta.Thread)
	_, parents := r.routedNow(meta.Parent)
	return own || parents
}
