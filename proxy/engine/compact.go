package engine

import (
	"cmp"
	"math"
	"strings"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// smallestBudget is the shortest prompt, in tokens, from which a summary is still worth having.
const smallestBudget = 500

var (
	errSummaryTooLong = turn.Faultf(turn.FaultPermanent,
		"its summary of the thread was cut off, so the history is unchanged; raise its output_limit, or switch model and run /compact").Because(turn.CauseNoAnswer)
	errSummaryEmpty = turn.Faultf(turn.FaultPermanent,
		"its summary of the thread was empty, so the history is unchanged; run /compact again, or switch model first").Because(turn.CauseNoAnswer)
)

// summaryForm is the form in which an attempt asks for a summary.
type summaryForm struct {
	transcript bool // the thread is sent as one text, and not as the provider has cached it
	budget     int  // of a transcript, in tokens; zero means any
}

// compact has the model sum up the thread. Codex replaces its history with the result, so a summary that is empty
// or cut off is never delivered.
func (j *job) compact(history *turn.Prompt) (turn.Outcome, error) {
	if !j.thread.request.Compacts() {
		return j.summariseAsText(history)
	}
	form := &j.attempt.summary
	prompt := toolbridge.SummaryInPlace(history, j.attempt.route.Window)
	form.transcript = form.transcript || prompt == nil
	if form.transcript {
		prompt, j.round.images = toolbridge.SummaryPrompt(history, form.budget), nil
		form.budget = min(prompt.Tokens(), cmp.Or(form.budget, math.MaxInt)) // so that any trimming shortens this very prompt
	}

	summary, outcome, err := j.askForSummary(prompt)
	if err == nil {
		j.output.reply.Compaction(summary)
	}
	return outcome, err
}

func (j *job) askForSummary(prompt *turn.Prompt) (summary turn.Text, outcome turn.Outcome, err error) {
	outcome, err = j.send(prompt, func(event turn.Event) {
		if event.Type == turn.EventText {
			summary = append(summary, event.Text...)
		}
	})
	switch {
	case err != nil:
		return nil, outcome, err
	case outcome.Stop != turn.StopFinished:
		return nil, outcome, errSummaryTooLong
	case strings.TrimSpace(summary.String()) == "" || len(outcome.Calls) > 0: // the text before a call is no summary
		return nil, outcome, errSummaryEmpty
	}
	return summary, outcome, nil
}

// trim shortens the prompt for a summary. It also helps one that was cut off, if it was the window that did that.
func (f *summaryForm) trim() bool {
	shorter := f.budget * 2 / 3
	if !f.transcript || shorter < smallestBudget {
		return false
	}
	f.budget = shorter
	return true
}

// transcribe asks for the summary in the form that every provider takes, and that can be trimmed.
func (f *summaryForm) transcribe() bool {
	f.transcript = true
	return true
}

func failedInPlace(j *job, err error) bool {
	return j.thread.request.Compacts() && !j.attempt.summary.transcript && toolsMayBeAtFault(j, err)
}

// toolsMayBeAtFault reports whether a request for a summary might succeed in a shorter form, without tools.
func toolsMayBeAtFault(j *job, err error) bool {
	fault := exchange.AsFault(err)
	return j.attempt.route != nil && (tooLarge(j, err) || fault.Refused.Part != "" ||
		fault.Cause == turn.CauseNoAnswer || fault.Cause == turn.CauseBadCall || fault.Cause == turn.CauseRefused)
}
