package engine

import (
	"errors"

	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// No compaction makes room for a message that is too large by itself. Codex keeps such a message in the thread after the
// error, so a memo follows it, and from then on the model gets a note in its place. Another model still gets the message.

// messageTooLarge is the fault of a message of the user's that does not fit a model's window.
type messageTooLarge struct{ *turn.Fault }

func (e messageTooLarge) Unwrap() error { return e.Fault }

func newMessageTooLarge(format string, args ...any) error {
	const fix = ". The thread goes on without it. Send less at a time, put the text in a file for the model to read, or pick a model with a larger window."
	return messageTooLarge{turn.Faultf(turn.FaultPermanent, "your message is too large: "+format+fix, args...).Because(turn.CauseOverflow)}
}

// checkMessageFits refuses a new message that would fill the window even in an empty thread.
func (j *job) checkMessageFits(prompt *turn.Prompt) error {
	route, message := j.attempt.route, j.thread.newMessageTokens()
	if j.kind != kindAnswer || route.Window == 0 || message < route.Window/8 || leavesNoRoom(route, prompt) {
		return nil
	}
	// Codex too regards the last twentieth of a window as the answer's.
	if room := route.Window*19/20 - toolbridge.StandingTokens(prompt); message > room {
		return newMessageTooLarge("it has about %d tokens, and the window of %d has room for %d beside Codex's instructions and tools",
			message, route.Window, max(room, 0))
	}
	return nil
}

// blameMessage is for an overflow that the estimate did not foresee. It names the new message as the cause if that is
// most of the thread, and no compaction is left to try. Otherwise it returns the overflow.
func (j *job) blameMessage(overflow error) error {
	message, rest := j.thread.sizes()
	if j.kind != kindAnswer || message < max(rest, negligibleTokens) || j.canCompact() && j.pastSetbacks().overflows < mostCompactions {
		return overflow
	}
	return newMessageTooLarge("it does not fit the window (%v)", overflow)
}

// markRefusedMessage stores a memo for each model that could not take the new message.
func (j *job) markRefusedMessage() {
	for _, failed := range j.failures {
		if errors.As(failed.err, new(messageTooLarge)) {
			j.remember(turn.Memo{MessageTooLarge: failed.model})
		}
	}
}

// newMessageTokens estimates the message of the user's that awaits an answer. It is zero if there is none.
func (t *thread) newMessageTokens() int {
	if !t.userJustWrote() {
		return 0
	}
	return toolbridge.HistoryTokens(t.request.Items[len(t.request.Items)-1:])
}

// leaveOutRefusedMessages puts a note in the place of each message that was too large for the model.
func (t *thread) leaveOutRefusedMessages(model string) {
	for _, end := range t.tooLargeBefore[model] {
		toolbridge.RefuseNewestRequest(t.request.Items[:end])
	}
}
