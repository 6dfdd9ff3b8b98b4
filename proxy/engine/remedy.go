package engine

import (
	"errors"
	"math"
	"slices"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// remedy is one way to go on after a fault.
type remedy struct {
	name  string // as the journal shows it
	times int    // the most uses for one model in one step of a turn
	cures func(j *job, err error) bool

	// apply changes the next request. If it finds nothing to change it leaves everything as it was and reports false,
	// and the next row is tried.
	apply func(j *job, err error) bool

	midAnswer bool // it also serves when Codex has been shown part of this round's answer
	plumbing  bool // it corrects no slip of the model's, so the "plain" debug setting leaves it on
}

// unlimited is for a remedy that runs out by itself.
const unlimited = math.MaxInt

// remedies is the whole policy of trying again. The first row that cures a fault, and is not used up, applies.
func remedies() []remedy {
	mend := (*job).mend
	return []remedy{
		// The model is served on another API, or the server's output limit is lower than it need be.
		{name: "other-api", times: 2, cures: refused(turn.RefusedAPI), apply: (*job).changeAPI, plumbing: true},
		{name: "tools-without-effort", times: 1, cures: refused(turn.RefusedAPI), apply: (*job).stayOnAPI},
		{name: "larger-limit", times: unlimited, cures: cutByLowLimit, apply: (*job).raiseLimit, midAnswer: true, plumbing: true},

		// A summary that cannot be had with the thread's tools is asked for as Codex did.
		{name: "summary-without-tools", times: 1, cures: failedWithLentTools, apply: (*job).takeToolsBack, plumbing: true},

		// The model slipped, and is told so.
		{name: "go-on", times: 1, cures: isA[*earlyStop], apply: (*job).urge, midAnswer: true},
		{name: "slip", times: 3, cures: isA[slipsError], apply: alreadyTold, midAnswer: true},
		{name: "bad-call", times: 1, cures: badCall, apply: (*job).reportBadCall, midAnswer: true},
		{name: "write-in-parts", times: 2, cures: is(errCutCall), apply: (*job).askForParts, midAnswer: true},
		{name: "wrong-answer", times: 2, cures: isA[wrongAnswerError], apply: (*job).returnAnswer, midAnswer: true, plumbing: true},
		{name: "loop", times: 1, cures: is(errRepeats), apply: (*job).reportLoop},

		// The server refused one part of the request.
		{name: "drop-reasoning", times: 1, cures: ofKind(turn.FaultStaleReasoning), apply: (*job).dropReasoning},
		{name: "mend-field", times: 6, cures: refused(turn.RefusedField), apply: mend},
		{name: "mend-effort", times: 4, cures: refused(turn.RefusedEffort), apply: mend},
		{name: "mend-tool-schema", times: 1, cures: refused(turn.RefusedToolSchema), apply: mend},
		{name: "mend-missing-reasoning", times: 2, cures: refused(turn.RefusedMissingReasoning, turn.RefusedUnsignedCall), apply: mend},
		{name: "mend-output-limit", times: 2, cures: refused(turn.RefusedOutputLimit, turn.RefusedOutputRoom), apply: mend},

		// Codex has no other way out of a full window, so the history is trimmed until its summary can be had.
		{name: "summary-from-transcript", times: 1, cures: failedInPlace, apply: onSummary((*summaryForm).transcribe), plumbing: true},
		{name: "trim-for-summary", times: unlimited, cures: tooLarge, apply: onSummary((*summaryForm).trim), plumbing: true},
		{name: "room-for-summary", times: 1, cures: is(errSummaryTooLong), apply: onSummary((*summaryForm).trim), plumbing: true},

		// The server refused an image, or their number or size.
		{name: "text-only", times: 1, cures: refused(turn.RefusedImages), apply: onImages(stopSendingImages)},
		{name: "convert-images", times: 2, cures: refused(turn.RefusedImageFormat), apply: onImages(convertImages)},
		{name: "shrink-images", times: 4, cures: refused(turn.RefusedImageBytes, turn.RefusedImagePixels), apply: onImages(shrinkImages)},
		{name: "fewer-images", times: 8, cures: refused(turn.RefusedImageCount, turn.RefusedBodySize), apply: onImages(sendFewerImages)},
		{name: "leave-out-images", times: 2, cures: mayBeAnImage, apply: (*job).leaveOutImages},
		{name: "leave-out-images", times: 1, cures: imagesKeepCrashing, apply: (*job).leaveOutImages},

		// The server does not say what it refuses, so what the adapter only supposed it to take is given up.
		{name: "usual-api", times: 1, cures: failedOnGuessedAPI, apply: (*job).returnToUsualAPI, plumbing: true},
		{name: "without-extras", times: unlimited, cures: unknownServerRefused, apply: (*job).leaveOutNeed, plumbing: true},

		// The request was good, and could not be served.
		{name: "renew-key", times: 1, cures: causedBy(turn.CauseBadKey, turn.CauseNoAccess), apply: (*job).renewKey, plumbing: true},
		{name: "take-turns", times: 1, cures: causedBy(turn.CauseWindowBusy), apply: (*job).joinQueue, plumbing: true},
		{name: "fallback", times: unlimited, cures: canFallBack, apply: (*job).fallBack, plumbing: true},
		{name: "wait-for-loading", times: int(loadingPatience / loadingPause), cures: causedBy(turn.CauseLoading), apply: (*job).awaitLoading, plumbing: true},
		{name: "wait-for-rate-limit", times: unlimited, cures: rateLimited, apply: (*job).awaitRateLimit, plumbing: true},
		{name: "wait-for-network", times: unlimited, cures: offline, apply: (*job).awaitNetwork, plumbing: true},
	}
}

// remedy prepares another request after a fault, and reports whether there is to be one.
func (j *job) remedy(err error) bool {
	if j.kind == kindWarmUp {
		return false // the turn that follows meets the same fault, and can tell the user
	}
	for _, r := range remedies() {
		allowed := j.x.Ctx.Err() == nil && j.attempt.remedied[r.name] < r.times && (r.midAnswer || !j.round.streamed) && (r.plumbing || !j.plain())
		if !allowed || !r.cures(j, err) || !r.apply(j, err) {
			continue
		}
		j.attempt.countRemedy(r.name, j.round.progressed)
		addOnce(&j.x.Record.Recoveries, r.name)
		return true
	}
	return false
}

// onSummary adapts a remedy that needs only the form in which a summary is asked for.
func onSummary(apply func(*summaryForm) bool) func(*job, error) bool {
	return func(j *job, _ error) bool { return apply(&j.attempt.summary) }
}

func is(target error) func(*job, error) bool {
	return func(_ *job, err error) bool { return errors.Is(err, target) }
}

func isA[E error](_ *job, err error) bool { return errors.As(err, new(E)) }

func ofKind(kind turn.FaultKind) func(*job, error) bool {
	return func(_ *job, err error) bool { return exchange.IsFault(err, kind) }
}

func causedBy(causes ...turn.Cause) func(*job, error) bool {
	return func(_ *job, err error) bool { return slices.Contains(causes, exchange.AsFault(err).Cause) }
}

func refused(parts ...turn.RefusedPart) func(*job, error) bool {
	return func(_ *job, err error) bool { return slices.Contains(parts, exchange.AsFault(err).Refused.Part) }
}
