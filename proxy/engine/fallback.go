package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// failure is why one model gave up.
type failure struct {
	turn.Fault
	provider string
	named    bool  // it is the model that Codex named, and no fallback
	err      error // as it was reported, so that its type can be asked for
	model    string
	sent     bool // a request reached its provider
}

func (f failure) isOutage() bool { return errors.As(f.err, new(outageError)) }

// diagnose returns the fault that an error amounts to, in the light of the request that met it.
func (j *job) diagnose(err error) turn.Fault {
	if j.x.Ctx.Err() != nil {
		err = context.Cause(j.x.Ctx) // the reason for cancelling is the real cause
	}
	fault := exchange.AsFault(err)
	if j.needsCompacting(fault) {
		fault.Kind, fault.Cause = turn.FaultOverflow, turn.CauseOverflow
	}
	return fault
}

// newFailure returns the current model's fault, with the model's name in front.
func (j *job) newFailure(err error) failure {
	failed := failure{Fault: j.diagnose(err), err: err, model: j.models[0], provider: j.x.Record.Provider, sent: j.x.Record.LastAttempt().Requests > 0}
	failed.named = len(j.failures) == 0 || slices.ContainsFunc(j.failures, func(f failure) bool { return f.named && f.model == failed.model })
	failed.Message = headedBy(failed.model, failed.Message)
	return failed
}

// noteFailure files the current model's fault. It replaces an earlier one of that model's.
func (j *job) noteFailure(err error) failure {
	failed := j.newFailure(err)
	j.keepAllowance()
	j.failures = append(slices.DeleteFunc(j.failures, func(f failure) bool { return f.model == failed.model }), failed)
	return failed
}

// headedBy puts a model's id in front of a message, unless it stands there already.
func headedBy(model, message string) string {
	if strings.HasPrefix(message, model+" ") || strings.HasPrefix(message, model+": ") {
		return message
	}
	return model + ": " + message
}

// canFallBack leaves an overflow of the thread's own model to Codex, which mends it by compacting.
// A loop is in the thread, so it would stop any other model too.
func canFallBack(j *job, err error) bool {
	fault := j.diagnose(err)
	ownOverflow := len(j.failures) == 0 && fault.Kind == turn.FaultOverflow
	return len(j.models) > 1 && !j.output.spoke && !ownOverflow && fault.Cause != turn.CauseLoop
}

func (j *job) fallBack(err error) bool {
	j.switchTo(j.models[1:], j.noteFailure(err))
	return true
}

// switchTo ends the current model's attempt, and goes on with the first of models.
func (j *job) switchTo(models []string, failed failure) {
	name, _, _ := strings.Cut(models[0], "/")
	if _, known := j.x.Settings.Providers[name]; !known {
		name = provider.RoleModel // whose ids take no prefix
	}
	record := &j.x.Record
	j.x.FallBack(failed.Cause, failed.RetryAfter, models[0], name)
	// While the network is away the same models are tried every second, and are listed once.
	earlier := record.Attempts[:len(record.Attempts)-1]
	if slices.ContainsFunc(earlier, func(a journal.Attempt) bool { return a.Model == failed.model }) && !failed.sent {
		record.Attempts = earlier
	}
	if record.Fallback == record.Model {
		record.Fallback = ""
	}
	j.attempt.close()
	j.models = models
}
