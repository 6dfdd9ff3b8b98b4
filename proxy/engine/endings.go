package engine

import "codex-adapter/internal/turn"

// Some servers never send a finish reason, and others send none beside calls. A gateway whose own provider breaks off
// ends its stream in the same way. Only what the model's earlier answers did tells these apart.

// habit is whether a model's answers of one kind come with a finish reason.
type habit uint8

const (
	habitUnknown habit = iota
	givesReason
	omitsReason
)

// endingHabits has the habit for answers without calls, and that for answers with some.
type endingHabits struct{ text, calls habit }

var errNoFinishReason = turn.Faultf(turn.FaultPassing,
	"the reply ended without the finish reason that this server has been sending, so it was cut short").Because(turn.CauseCutOff)

// observe takes in how an answer ended, and reports whether it was cut short.
func (h *endingHabits) observe(outcome turn.Outcome) (cut bool) {
	own := &h.text
	if len(outcome.Calls) > 0 {
		own = &h.calls
	}
	switch {
	case !outcome.Unconfirmed:
		*own = givesReason
	case *own == habitUnknown:
		// A server that gives reasons for calls is expected to give them for text. If the retry has none either, it does not.
		cut, *own = h.calls == givesReason, omitsReason
	default:
		cut = *own == givesReason
	}
	return cut
}

// confirmEnding fails an answer that lacks a finish reason, if its model is known to give one.
func (j *job) confirmEnding(outcome turn.Outcome) (err error) {
	j.engine.lessons.update(j.attempt.route, func(known *knowledge) {
		if known.endings.observe(outcome) {
			err = errNoFinishReason
		}
	})
	return err
}
