package engine

import (
	"errors"
	"fmt"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
)

// A request with an output schema promises a script that the final answer follows it. Codex checks nothing, and prints
// whatever message comes last. So the answer's text is held back, and Codex gets it only once it has passed.

// readPromise returns the schema that the job's final answer must follow, or nil. Codex reads a title and a reviewer's
// verdict leniently and has its own way on without them, so those are passed on as they are.
func (j *job) readPromise() (*schema.Answer, error) {
	format := j.thread.request.Format
	if format == nil || j.kind != kindAnswer || j.x.Meta.Source == codexwords.SourceReviewer {
		return nil, nil
	}
	promise, err := schema.ForAnswer(format.Schema)
	if err != nil {
		return nil, turn.Faultf(turn.FaultPermanent,
			"no answer could be checked against the output schema, so the model was not asked: %v", err).Because(turn.CauseRefused)
	}
	return promise, nil
}

// wrongAnswerError means that a final answer does not follow the output schema.
type wrongAnswerError struct {
	answer  string
	problem error
}

func (e wrongAnswerError) Error() string { return e.Unwrap().Error() }

func (e wrongAnswerError) Unwrap() error {
	return turn.Faultf(turn.FaultPermanent, "the answer does not follow the output schema: %.600s. Simplify the schema, or use another model.",
		e.problem.Error()).Because(turn.CauseWrongAnswer)
}

// ownTag matches tags that are named as Codex's own are. Codex cuts some of those out of any message, with all that
// follows an unclosed one. In JSON a tag can stand only inside a string, where an escape hides it and changes no value.
var ownTag = lazy.Regexp(`<([a-z]+[-_][a-z_-]+>)`)

// keepPromise gives Codex the JSON of the final answer that was held back, if it follows the schema.
func (j *job) keepPromise(said *speech) error {
	answer := said.held.String()
	value, problem := j.promise.Check(answer)
	if problem != nil {
		return wrongAnswerError{answer, problem}
	}
	j.output.show(turn.Event{Type: turn.EventText, Text: turn.Escape(ownTag().ReplaceAllString(value, `\u003c$1`))})
	return nil
}

// returnAnswer gives a wrong answer back to the model. The note quotes it, because the thread does not hold it.
func (j *job) returnAnswer(err error) bool {
	wrong, _ := errors.AsType[wrongAnswerError](err)
	j.output.note(fmt.Sprintf("You gave this final answer:\n\n%s\n\nA program reads it, and has rejected it: %.2000s\n\n"+
		"Give the whole answer again, corrected, as one JSON value that follows the schema. Write nothing before or after it.", wrong.answer, wrong.problem.Error()))
	return true
}
