package engine

import (
	"context"
	"errors"

	"codex-adapter/catalog"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// job is the work on one request of Codex's.
type job struct {
	engine  *Engine
	x       *exchange.Exchange
	kind    kind
	thread  *thread
	output  *output
	promise *schema.Answer // nil unless the final answer is checked against an output schema
	warmUp  *warmUp        // nil unless that is the kind
	summary turn.Text      // nil unless Codex compacts a thread whose last summary still covers it

	models     []string  // those that may still answer; the first is being tried
	failures   []failure // of the models that have given up
	first      firstTry
	rateLimits rateLimitWait

	attempt attempt // begins anew with each model
	round   round   // begins anew with each request to a provider
}

// firstTry is the first model that was usable, and the first prompt that was sent.
type firstTry struct {
	route  *catalog.Route
	prompt *turn.Prompt
}

func (e *Engine) newJob(x *exchange.Exchange, k kind, request *turn.Request, models []string, sink exchange.Sink) *job {
	var summary turn.Text
	if k == kindCompaction && !x.Meta.UserCompacts {
		summary = toolbridge.CurrentSummary(request.Items)
	}
	thread, notices := readThread(request)
	output := newOutput(x, k, sink, notices)
	output.status.planning, output.reply.LoginFree = thread.planning, x.Settings.LoginFree
	return &job{engine: e, x: x, kind: k, thread: thread, output: output, models: models, summary: summary}
}

// run is the main path. Each time round the loop is one request to a provider.
func (j *job) run() (turn.Outcome, error) {
	if j.kind == kindTitle && !j.awaitSlotForTitle() {
		return j.titleFromPrompt(turn.Outcome{}), nil
	}
	var err error
	if j.promise, err = j.readPromise(); err != nil {
		return turn.Outcome{}, j.giveUp(err)
	}
	j.output.pulse = startPulse(j.output.sink, j.output.status)
	defer j.output.pulse.stop()
	defer func() { j.attempt.close() }()
	j.chooseTools()
	j.output.notify(j.x.Notice)
	j.recoverContext()

	for {
		var outcome turn.Outcome
		var finished bool
		prompt, err := j.nextPrompt()
		if err == nil {
			outcome, finished, err = j.ask(prompt)
		}
		switch {
		case err == nil && finished:
			return outcome, nil
		case err == nil: // the results of the model's searches are in the thread now, so the model is asked again
		case !j.remedy(err):
			return outcome, j.giveUp(err)
		}
	}
}

// nextPrompt begins a round: it makes the prompt for the thread as it now stands, fitted to the model that is next.
func (j *job) nextPrompt() (*turn.Prompt, error) {
	j.round = round{}
	if err := j.beginAttempt(); err != nil {
		return nil, err
	}
	if err := j.checkEffort(); err != nil {
		return nil, err
	}
	if j.attempt.cut == nil { // a cut answer enters the history together with its sequel
		if err := j.thread.extend(j.output.reply.Items()); err != nil {
			return nil, err
		}
	}
	prompt, toolbox, err := toolbridge.Flatten(j.thread.request, j.attempt.flattening())
	if err != nil {
		return nil, err
	}
	j.round.toolbox = toolbox
	if toolbox.UnknownItems() > 0 {
		addOnce(&j.x.Record.Repairs, unknownItem)
	}
	return prompt, j.prepareImages(prompt)
}

// unknownItem is the journal's word for history of a type that the adapter could only mention to the model.
const unknownItem = "unknown-item"

// ask sends the prompt, and uses the answer as the job's kind requires. The job is finished unless the model is
// waiting for results that the adapter has just added to the thread.
func (j *job) ask(prompt *turn.Prompt) (outcome turn.Outcome, finished bool, err error) {
	switch j.kind {
	case kindCompaction:
		outcome, err = j.compact(prompt)
	case kindTitle:
		outcome, err = j.writeTitle(prompt)
	case kindWarmUp:
		outcome, err = j.readAhead(prompt)
	case kindDescription, kindAnswer:
		if outcome, err = j.streamAnswer(prompt); err == nil {
			finished, err = j.handleCalls(outcome)
			return outcome, finished, err
		}
	}
	return outcome, true, err
}

// plain reports whether the user has turned the edit tools and the recoveries off, to measure what they are worth.
func (j *job) plain() bool { return j.x.Settings.Debug.Plain }

// end sends Codex the request's one ending, and notes it in the record.
func (j *job) end(outcome turn.Outcome, err error) {
	defer j.output.flush()
	reply, record := j.output.reply, &j.x.Record
	switch {
	case errors.Is(context.Cause(j.x.Ctx), exchange.ErrInterrupted):
		record.Outcome = journal.Cancelled
		reply.Interrupt()
		return
	case err == nil:
		record.Outcome = journal.Completed
		if outcome.Stop != turn.StopFinished {
			record.Outcome = journal.Incomplete
		}
		reply.End(outcome.Stop, outcome.Usage)
		j.forgetSetbacks()
		j.engine.allowances.Delete(j.x.Meta.Turn)
		return
	case errors.Is(err, errWindowFull):
		reply.EndFull()
	default:
		j.x.Report(reply, err)
	}
	j.x.Fail(&j.failures[len(j.failures)-1].Fault) // Codex is told of every model's fault, but the record's cause is the last one's
}
