package engine

import (
	"codex-adapter/catalog"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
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

// tokensThatForceCompaction returns a token count high enough to make Codex compact. Codex may have begun the thread
// before the real window was known, or may go by the window of the GPT in whose place this model answers.
func (j *job) tokensThatForceCompaction() int {
	const largestGPT = 2_000_000
	if j.thread.request.Model != j.first.route.ID {
		return max(j.first.route.Window, largestGPT)
	}
	return max(j.first.route.Window, catalog.CompactUnknownAt)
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
