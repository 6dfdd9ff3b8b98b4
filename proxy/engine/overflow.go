package engine

import (
	"fmt"

	"codex-adapter/catalog"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// checkRoom refuses a prompt that cannot fit. It also refuses one that the server would take, to the user's harm: by
// dropping part of it, or by leaving so little room that Codex would compact after every answer, for ever.
func (j *job) checkRoom(prompt *turn.Prompt) error {
	route := j.attempt.route
	if err := j.checkMessageFits(prompt); err != nil {
		return err
	}
	if leavesNoRoom(route, prompt) || route.WouldTruncate(prompt) || j.nearsStatedWindow(prompt) {
		return turn.Faultf(turn.FaultOverflow, "the thread does not fit the window of %d tokens", route.Window).Because(turn.CauseOverflow)
	}
	return nil
}

func leavesNoRoom(route *catalog.Route, prompt *turn.Prompt) bool {
	return route.Window > 0 && prompt.FixedTokens() >= route.Window*3/4
}

// nearsStatedWindow reports whether it is time to compact a thread whose real window Codex may not know, because it reads
// its catalog only once. At this size the summary can still be asked for at the end of the prompt that is cached.
func (j *job) nearsStatedWindow(prompt *turn.Prompt) bool {
	route := j.attempt.route
	return route.WindowWasStated() && prompt.Tokens() > route.Window*5/6 && j.pastSetbacks().overflows == 0 && j.canCompact()
}

// explainOverflow turns an overflow that compaction cannot cure into advice. Any other error is returned as it is.
func (j *job) explainOverflow(prompt *turn.Prompt, err error) error {
	if !exchange.IsFault(err, turn.FaultOverflow) {
		return err
	}
	fault := exchange.AsFault(err)
	route := j.learnWindow(fault.Window, prompt)
	tooSmall := route.WindowTooSmall() && len(prompt.Functions) > 0 // a summary has no tools, and can be trimmed
	switch {
	case fault.Refused.Part == turn.RefusedOutputRoom && !j.attempt.route.WindowTooSmall(): // the prompt fits beside a shorter answer
		return err
	case leavesNoRoom(route, prompt), tooSmall && route.Window < 2*toolbridge.StandingTokens(prompt):
		return route.SmallWindowFault(prompt.FixedTokens())
	case tooSmall: // the thread can go on, although it will be compacted every few steps
		j.output.notify(route.ID + ": " + route.SmallWindowFault(prompt.FixedTokens()).Message + ".")
	}
	if tooLarge := j.checkMessageFits(prompt); tooLarge != nil { // now that the window is known
		return tooLarge
	}
	return j.blameMessage(err)
}

// learnWindow returns the attempt's route with the window that the server has named, if that differs from the known one. It remembers one
// that Codex can work in. A smaller one is not remembered, so that the user's fix counts at once.
func (j *job) learnWindow(window int, prompt *turn.Prompt) *catalog.Route {
	old := j.attempt.route
	if window == 0 || old.Window > 0 && window >= old.Window || old.Provider.LoadsOnDemand() { // the catalog asks such servers for their window
		return old
	}
	route := old.WithWindow(window)
	if route.WindowTooSmall() || leavesNoRoom(route, prompt) {
		return route
	}
	j.engine.Catalog.RememberWindow(route)
	j.attempt.route = route
	if old.Window > 0 {
		j.output.notify(fmt.Sprintf("%s has a window of %d tokens at its server, not %d, so its threads are compacted sooner.", route.ID, window, old.Window))
	}
	return route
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

// negligibleTokens is a size that is too small to cause an overflow.
const negligibleTokens = 1000

// sizes estimates the message of the user's that awaits an answer, if there is one, and the rest of the history.
func (t *thread) sizes() (message, rest int) {
	message = t.newMessageTokens()
	return message, toolbridge.HistoryTokens(t.request.Items) - message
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
