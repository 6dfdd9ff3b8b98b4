package engine

import (
	"cmp"
	"math"
	"strings"

	"codex-adapter/catalog"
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

// compact has the model sum up the thread, and adds what is to be kept word for word. Codex replaces its history with
// the result, so a summary that is empty or cut off is never delivered.
func (j *job) compact(history *turn.Prompt) (turn.Outcome, error) {
	asText := !j.thread.request.Compacts() // as Codex asks without a login
	summary, outcome, err := j.summarise(history, asText)
	if err != nil {
		return outcome, err
	}

	items := j.thread.request.Items
	items = items[:max(len(items)-1, 0)] // the last one asks for the summary
	kept := toolbridge.Keep(items, j.roomAfterCompaction(history)-turn.EstimateTokens(len(summary)))
	if asText {
		j.output.reply.Add(turn.Event{Type: turn.EventText, Text: turn.WithKept(summary, kept)})
	} else {
		j.output.reply.Compaction(summary, kept)
	}
	return outcome, nil
}

// summarise asks the model for a summary. It uses the last one again if that still covers the thread, unless it was
// written for a much larger window.
func (j *job) summarise(history *turn.Prompt, asText bool) (turn.Text, turn.Outcome, error) {
	if len(j.summary) > 0 && turn.EstimateTokens(len(j.summary)) <= j.attempt.route.CompactionLimit()/4 {
		return j.summary, turn.Outcome{Stop: turn.StopFinished}, nil
	}
	form := &j.attempt.summary
	prompt := toolbridge.SummaryInPlace(history, j.attempt.route.Window, asText)
	form.transcript = form.transcript || prompt == nil
	if form.transcript {
		prompt, j.round.images = toolbridge.SummaryPrompt(history, form.budget), nil
		form.budget = min(prompt.Tokens(), cmp.Or(form.budget, math.MaxInt)) // trimming then starts from this prompt's real size
	}
	return j.askForSummary(prompt)
}

// roomAfterCompaction returns how many tokens the thread can grow to, beside its instructions and tools, until it is
// compacted again.
func (j *job) roomAfterCompaction(history *turn.Prompt) int {
	limit, standing := j.attempt.route.CompactionLimit(), toolbridge.StandingTokens(history)
	if counted := j.round.usage.Input; counted > 0 {
		// What is kept is measured by its size, and the provider has just shown how many tokens this thread's text really takes.
		limit = min(limit, limit*j.round.prompt.Tokens()/counted)
	}
	room, reached := limit-standing, history.Tokens()-standing
	switch overflows := j.pastSetbacks().overflows; {
	case overflows > 1:
		return 0 // what the last compaction kept was still too much
	case overflows == 1:
		return min(room, reached)
	case j.x.Meta.UserCompacts:
		return room
	}
	// Codex may go by a lower limit in config.toml, so the size that the thread had reached is the best measure of the room.
	return min(room, max(reached, catalog.MinWindow))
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

// trim shortens the prompt for a summary. That also helps a summary that was cut off because the window was full.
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
	return j.kind == kindCompaction && !j.attempt.summary.transcript && toolsMayBeAtFault(j, err)
}

// toolsMayBeAtFault reports whether a request for a summary might succeed in a shorter form, without tools.
func toolsMayBeAtFault(j *job, err error) bool {
	fault := exchange.AsFault(err)
	return j.attempt.route != nil && (tooLarge(j, err) || fault.Refused.Part != "" ||
		fault.Cause == turn.CauseNoAnswer || fault.Cause == turn.CauseBadCall || fault.Cause == turn.CauseRefused)
}
