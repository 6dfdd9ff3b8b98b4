package engine

import (
	"cmp"
	"errors"
	"slices"

	"codex-adapter/internal/display"
	"codex-adapter/internal/turn"
)

// keptSetbacks is the number of threads whose last failures are remembered.
const keptSetbacks = 64

// mostCompactions is how often in a row a thread is compacted for an overflow. The second keeps next to nothing.
const mostCompactions = 2

// setbacks is how a thread's requests have failed since its last answer. Each of Codex's retries is a new request,
// so this is all that one knows of the ones before it.
type setbacks struct {
	cause turn.Cause // of the last failure that was paid for
	paid  int        // how many such failures in a row had that cause

	crashes   int // internal errors in a row, of a server that was sent images
	overflows int // for which Codex has been made to compact the thread
}

// retryFacts is all that decides what Codex is to do after a request has failed.
type retryFacts struct {
	failures []failure // one for each model, in the order tried
	before   setbacks

	paid       bool // the last model had begun to answer
	badCall    bool // the last model's calls could not be run, although it was told why
	crashed    bool // the last model's server had an internal error, and was sent images
	waitedOut  bool // rate limits have been waited for as long as the adapter does
	canCompact bool // Codex can compact the thread and ask again, and there is something to compact
}

// errWindowFull ends a request as completed, with so many tokens that Codex compacts the thread and asks again.
var errWindowFull = errors.New("the window is full")

// giveUp returns the error with which the job ends, when no remedy is left.
func (j *job) giveUp(err error) error {
	last := j.noteFailure(err)
	j.markRefusedMessage()
	after, ending := decideRetry(retryFacts{
		failures:   j.failures,
		before:     j.pastSetbacks(),
		paid:       j.round.progressed && last.Cause != turn.CauseWindowBusy && j.x.Ctx.Err() == nil,
		badCall:    last.Cause == turn.CauseBadCall && !j.plain(),
		crashed:    j.crashedOnImages(err),
		waitedOut:  j.rateLimits.exhausted(),
		canCompact: j.canCompact(),
	})
	if j.tracksSetbacks() {
		j.engine.setbacks.Set(j.x.Record.Thread, after)
	}
	return ending
}

// decideRetry is the one place that decides whether Codex tries again. Codex retries a passing fault a dozen times,
// so whatever would fail in the same way is made final. The fault is that of the model which Codex named, followed by
// the words of each fallback's.
func decideRetry(f retryFacts) (after setbacks, ending error) {
	fault := f.failures[slices.IndexFunc(f.failures, func(failed failure) bool { return failed.named })].Fault
	for _, failed := range f.failures {
		if !failed.named {
			fault.Message += "\nThe fallback failed too. " + failed.Message
		}
	}
	fault.Kind, fault.RetryAfter = turn.FaultPermanent, 0
	for _, failed := range f.failures {
		if failed.Kind == turn.FaultOverflow && fault.Kind == turn.FaultPermanent {
			if f.canCompact && f.before.overflows < mostCompactions {
				return setbacks{overflows: f.before.overflows + 1}, errWindowFull
			}
			fault.Kind = turn.FaultOverflow
			return setbacks{}, &fault
		}
		if failed.mayPass() {
			fault.Kind, fault.RetryAfter = cmp.Or(fault.Kind, failed.Kind, turn.FaultPassing), cmp.Or(fault.RetryAfter, failed.RetryAfter)
		}
	}

	if f.waitedOut && slices.ContainsFunc(f.failures, func(failed failure) bool { return failed.Kind == turn.FaultRateLimit }) {
		fault.Kind = turn.FaultPermanent // each of Codex's retries would wait as long again
		fault.Message += "\nThe adapter waited " + display.Duration(rateLimitPatience) + ` or more. Try again later, or set a fallback with "codex-adapter models set ID fallback=OTHER".`
	}

	after = f.before.counting(f)
	mostPaid := 4 // beyond this it is no longer chance, as with a gateway that cuts every long answer
	if f.badCall {
		mostPaid = 2 // each try is several requests, and the second has seen what the model was told in the first
	}
	// Codex's next try would begin with the first model again, so one costly failure is enough to rule it out.
	if fault.Kind == turn.FaultPermanent || after.paid >= mostPaid || slices.ContainsFunc(f.failures, failure.costsAgain) {
		fault.Kind, after.paid = turn.FaultPermanent, 0
	}
	return after, &fault
}

// counting returns the setbacks with one more failure.
func (s setbacks) counting(f retryFacts) setbacks {
	if s.crashes++; !f.crashed {
		s.crashes = 0
	}
	if cause := f.failures[len(f.failures)-1].Cause; f.paid || f.badCall {
		if s.paid++; cause != s.cause {
			s.cause, s.paid = cause, 1
		}
	}
	return s
}

// mayPass reports whether the same request could succeed a moment later.
func (f failure) mayPass() bool {
	return f.Kind == turn.FaultRateLimit || f.Kind == turn.FaultPassing && f.Refused.Part == "" ||
		f.isOutage() || errors.As(f.err, new(restartError))
}

// costsAgain reports whether another try would cost time or money, only to end the same way.
func (f failure) costsAgain() bool {
	costly := []turn.Cause{turn.CauseSilent, turn.CauseModelRefused, turn.CauseFiltered, turn.CauseNoAnswer, turn.CauseLongLimit,
		turn.CauseLoading, turn.CauseOutputLimit, turn.CauseWrongAnswer}
	return f.sent && slices.Contains(costly, f.Cause)
}

// tracksSetbacks leaves out the requests that Codex does not retry, and those of no thread.
func (j *job) tracksSetbacks() bool {
	return j.x.Record.Thread != "" && j.kind != kindDescription && j.kind != kindWarmUp
}

func (j *job) pastSetbacks() setbacks {
	if j.tracksSetbacks() {
		return j.engine.setbacks.Get(j.x.Record.Thread)
	}
	return setbacks{}
}

// forgetSetbacks follows a success. Whether a compaction has cured an overflow shows only in the request after it.
func (j *job) forgetSetbacks() {
	switch overflows := j.pastSetbacks().overflows; {
	case j.kind == kindCompaction && overflows > 0:
		j.engine.setbacks.Set(j.x.Record.Thread, setbacks{overflows: overflows})
	case j.tracksSetbacks():
		j.engine.setbacks.Delete(j.x.Record.Thread)
	}
}
