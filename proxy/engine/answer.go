package engine

import (
	"cmp"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge/markup"
)

// speech passes one answer on to Codex, and notes what it held.
type speech struct {
	output              *output
	round               *round
	hasText, hasThought bool
	space               turn.Text // held until some text follows it, so that a blank answer shows nothing

	holds bool      // the text may be a final answer that has to be checked before Codex gets it
	held  turn.Text // the message so far, if so
}

func (s *speech) add(event turn.Event) {
	if s.holds && event.Type == turn.EventText {
		s.held = append(s.held, event.Text...)
		s.output.status.writing(subject{answer: true}, s.held)
		return
	}
	if event.Type == turn.EventTextEnd || event.Type == turn.EventSearched {
		s.release()
	}
	s.pass(event)
}

// release shows the message that was held, which has proved not to be the final answer.
func (s *speech) release() {
	if !s.held.IsBlank() {
		s.pass(turn.Event{Type: turn.EventText, Text: s.held})
	}
	s.held = nil
}

func (s *speech) pass(event turn.Event) {
	switch {
	case event.Type == turn.EventThought:
		s.hasThought = s.hasThought || !event.Text.IsBlank()
	case event.Type == turn.EventThoughtEnd && !s.round.streamed:
		s.output.reply.Add(event) // it holds only state, which the user does not see
		return
	case event.Type != turn.EventText || s.hasText:
	case event.Text.IsBlank():
		s.space = append(s.space, event.Text...)
		return
	default:
		s.hasText = true
		if len(s.space) > 0 {
			event.Text = append(s.space, event.Text...)
		}
	}
	s.round.streamed = true
	s.output.show(event)
}

// streamAnswer sends the prompt to the model, and streams its text and reasoning to Codex.
func (j *job) streamAnswer(prompt *turn.Prompt) (turn.Outcome, error) {
	if !j.plain() {
		if err := cmp.Or(checkProgress(prompt), checkGoal(j.thread.request.Items)); err != nil {
			return turn.Outcome{}, err
		}
	}
	j.trace("transform.request")
	cut := j.attempt.cut
	said := speech{output: j.output, round: &j.round, holds: j.promise != nil, hasText: cut.inMessage()}
	sequel := sequelTo(cut, prompt, said.add)
	filter := markup.NewFilter(j.callsToFind(prompt), sequel.add)
	outcome, err := j.send(cut.continuing(prompt), func(event turn.Event) {
		filter.Add(event)
		if call := filter.Calling(); call != nil {
			j.output.status.writing(subject{}, call)
		}
	})
	j.trace("transform.response")
	outcome.CutCall = outcome.CutCall || outcome.Stop == turn.StopLength && filter.Calling() != nil
	if err == nil && outcome.CutCall && j.kind == kindAnswer {
		j.attempt.cut = nil
		return outcome, cmp.Or(j.lowLimit(), error(errCutCall))
	}
	// A server that failed to parse a call may have left it in the text.
	if err == nil || exchange.AsFault(err).Cause == turn.CauseBadCall {
		var found bool
		if outcome, found = filter.End(outcome); found {
			err = nil
			addOnce(&j.x.Record.Recoveries, "call-as-text")
		}
		sequel.depart()
		j.attempt.cut = nil
	}
	switch {
	case err == nil && outcome.Stop == turn.StopLength:
		return outcome, j.lowLimit()
	case err != nil || outcome.Stop != turn.StopFinished:
		return outcome, err
	case len(outcome.Calls) > 0:
		said.release()
		return outcome, nil
	case j.promise != nil:
		return outcome, j.keepPromise(&said)
	}
	return outcome, j.checkEnding(prompt, &said)
}

// callsToFind returns the functions whose calls are looked for in the answer's text and reasoning.
func (j *job) callsToFind(prompt *turn.Prompt) []turn.Function {
	if j.plain() || prompt.ToolChoice == "none" {
		return nil
	}
	return prompt.Functions
}

// badCall reports whether the server could not parse a call. The adapter's own verdict on a call is a slipsError.
func badCall(j *job, err error) bool {
	return exchange.AsFault(err).Cause == turn.CauseBadCall && !isA[slipsError](j, err) && j.kind != kindCompaction
}

// reportBadCall is for a call that the server could not parse, and so did not pass on.
func (j *job) reportBadCall(err error) bool {
	j.thread.answered = false
	j.output.note("Your tool call could not be read, and nothing was run. Make it again, with the name of a tool that you were given, " +
		"and its arguments as one valid JSON object. The server said: " + exchange.AsFault(err).Message)
	return true
}
