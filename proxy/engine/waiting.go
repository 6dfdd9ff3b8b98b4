package engine

import (
	"slices"
	"time"

	"codex-adapter/internal/display"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// The remedies here cure a fault by letting time pass. Each tells the user what it waits for.

// rateLimitPauses add up to rateLimitPatience. Their sums lie just past the usual windows of 15 s and a minute.
var rateLimitPauses = [...]time.Duration{2 * time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second, 25 * time.Second, 28 * time.Second}

const (
	rateLimitPatience = 90 * time.Second

	loadingPause    = time.Second
	loadingPatience = 4 * time.Minute
)

// rateLimitWait is how long a job has waited for rate limits, whichever of its models met them.
type rateLimitWait struct {
	pauses int
	total  time.Duration
}

func (w rateLimitWait) exhausted() bool { return w.total >= rateLimitPatience }

// next returns the next pause. The wait that a provider names is believed once. After that it is only the least.
func (w rateLimitWait) next(named time.Duration) time.Duration {
	if w.pauses == 0 && named > 0 {
		return named
	}
	return max(named, rateLimitPauses[min(w.pauses, len(rateLimitPauses)-1)])
}

// mayWait reports whether Codex would wait for this request. It gives up on a title, and other callers retry as they see fit.
func (j *job) mayWait() bool {
	return j.x.Meta.Turn != "" && (j.kind == kindAnswer || j.kind == kindCompaction)
}

// pause waits, and reports false if the request was cancelled meanwhile.
func (j *job) pause(length time.Duration) bool {
	wait(j.x.Ctx, nil, length)
	return j.x.Ctx.Err() == nil
}

// stillInPlay returns the failures of the models that could take the request up again, the current model's last.
func (j *job) stillInPlay(err error) []failure {
	current := j.newFailure(err)
	if j.output.spoke {
		return []failure{current}
	}
	return append(slices.DeleteFunc(slices.Clone(j.failures), func(f failure) bool { return f.model == current.model }), current)
}

// tryAgain goes on with each model whose failure may have passed, in order.
func (j *job) tryAgain(err error, mayHavePassed func(failure) bool) {
	var models []string
	for _, failed := range j.stillInPlay(err) {
		if mayHavePassed(failed) {
			models = append(models, failed.model)
		}
	}
	if !slices.Equal(models, j.models[:1]) {
		j.switchTo(models, j.noteFailure(err))
	}
}

// rateLimited reports whether any model that was tried has only asked for time.
func rateLimited(j *job, err error) bool {
	return j.mayWait() && !j.rateLimits.exhausted() && slices.ContainsFunc(j.stillInPlay(err), j.waitsForLimit)
}

// waitsForLimit leaves a wait that the provider named to Codex where the adapter has no status line, since Codex reports its own waits.
func (j *job) waitsForLimit(f failure) bool {
	return f.Kind == turn.FaultRateLimit && (f.RetryAfter == 0 || j.output.status.visible)
}

// awaitRateLimit pauses for the first model that is rate-limited.
func (j *job) awaitRateLimit(err error) bool {
	failures := j.stillInPlay(err)
	limited := failures[slices.IndexFunc(failures, j.waitsForLimit)]
	length := j.rateLimits.next(limited.RetryAfter)
	until, what := time.Now().Add(length), limited.provider+"'s rate limit"
	if limited.Cause != turn.CauseRateLimit {
		what = limited.provider + " to recover"
	}
	j.output.status.keepSaying(func() string {
		return "Waiting " + display.Duration(max(time.Until(until), time.Second)) + " for " + what
	})
	if !j.pause(length) {
		return false
	}
	j.rateLimits = rateLimitWait{j.rateLimits.pauses + 1, j.rateLimits.total + length}
	j.tryAgain(err, func(f failure) bool { return f.isOutage() || j.waitsForLimit(f) })
	return true
}

// offline reports whether any model that was tried could have answered, had the network been there.
func offline(j *job, err error) bool {
	return slices.ContainsFunc(j.stillInPlay(err), failure.isOutage)
}

// awaitNetwork pauses, and then tries again each model that could not be reached.
func (j *job) awaitNetwork(err error) bool {
	failures := j.stillInPlay(err)
	j.output.status.say("Waiting for the network, because " + failures[slices.IndexFunc(failures, failure.isOutage)].provider + " cannot be reached")
	var again bool
	if j.output.status.visible {
		again = j.pause(exchange.OutagePause)
	} else {
		again = j.x.AwaitNetwork()
	}
	if again {
		j.tryAgain(err, failure.isOutage)
	}
	return again
}

// awaitLoading is for a server that takes requests while it is still loading its model, and refuses them.
func (j *job) awaitLoading(error) bool {
	j.output.status.say(loadingModel)
	return j.mayWait() && j.pause(loadingPause)
}
