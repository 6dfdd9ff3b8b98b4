package engine

import (
	"codex-adapter/catalog"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// checkRoom refuses a prompt that the server would take, to the user's harm: by dropping part of it, or by leaving so
// little room that Codex would compact after every answer, for ever.
func checkRoom(route *catalog.Route, prompt *turn.Prompt) error {
	if leavesNoRoom(route, prompt) || route.WouldTruncate(prompt) {
		return turn.Faultf(turn.FaultOverflow, "the thread does not fit the window of %d tokens", route.Window).Because(turn.CauseOverflow)
	}
	return nil
}

func leavesNoRoom(route *catalog.Route, prompt *turn.Prompt) bool {
	return route.Window > 0 && prompt.FixedTokens() >= route.Window*3/4
}

// explainOverflow turns an overflow that compaction cannot cure into advice. Any other error is returned as it is.
func explainOverflow(route *catalog.Route, prompt *turn.Prompt, err error) error {
	tooSmall := route.WindowTooSmall() && len(prompt.Functions) > 0 // a summary has no tools, and can be trimmed
	if !exchange.IsFault(err, turn.FaultOverflow) || !tooSmall && !leavesNoRoom(route, prompt) {
		return err
	}
	return route.SmallWindowFault(prompt.FixedTokens())
}

// canCompact reports whether Codex would compact the thread and ask again, and whether that could make room. It cannot
// where the thread is little but the user's newest message.
func (j *job) canCompact() bool {
	if j.kind != kindAnswer || j.x.Meta.Kind == codexwords.KindMemory || !j.tracksSetbacks() {
		return false
	}
	message, rest := j.thread.sizes()
	return rest > min(message/10, negligibleTokens)
}

// negligibleTokens is too little to be the cause of an overflow.
const negligibleTokens = 1000

// sizes estimates the message of the user's that awaits an answer, if there is one, and the rest of the history.
func (t *thread) sizes() (message, rest int) {
	items := t.request.Items
	if t.userJustWrote() {
		message = toolbridge.HistoryTokens(items[len(items)-1:])
	}
	return message, toolbridge.HistoryTokens(items) - message
}

// needsCompacting reports whether a fault that is not worded as an overflow is best cured like one.
func (j *job) needsCompacting(fault turn.Fault) bool {
	if fault.Cause == turn.CauseWindowBusy {
		// None of our other requests was at the server. Another program's may have been, unless the thread is nearly full.
		return j.round.queued && j.round.tokens > j.attempt.route.Window*3/4
	}
	return fault.Refused.Part == turn.RefusedBodySize && j.round.tokens > 2*j.round.fixedTokens && j.kind != kindCompaction
}

func tooLarge(j *job, err error) bool {
	fault := j.diagnose(err)
	return fault.Kind == turn.FaultOverflow || fault.Refused.Part == turn.RefusedBodySize
}
