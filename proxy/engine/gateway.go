package engine

import (
	"net/http"
	"slices"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// These are the remedies for a server whose APIs, or whose taste in fields, no preset describes.

// moveTo has the attempt ask its model in another dialect. It reports false if that is the present one, or if the
// user chose the model's dialect.
func (a *attempt) moveTo(api string) bool {
	if api == a.route.Provider.Preset.Dialect || a.route.Dialect != "" || dialect.ByName[api] == nil {
		return false
	}
	a.route = a.route.On(api)
	a.target.Model, a.target.Quirks.DefersTools = a.route.Target.Model, a.route.Target.Quirks.DefersTools
	return true
}

// changeAPI moves the model to the API that the server named, unless the server has proved to lack that one.
func (j *job) changeAPI(err error) bool {
	a, refused := &j.attempt, exchange.AsFault(err).Refused
	before := a.route
	if slices.Contains(a.lackingAPIs, refused.Name) {
		return false
	}
	if j.try(refused); a.route == before {
		return false
	}
	if refused.Choices == "" {
		a.lackingAPIs = append(a.lackingAPIs, before.Provider.Preset.Dialect)
	}
	return true
}

// failedOnGuessedAPI reports whether a request may have failed because the server lacks the API to which the model
// was moved. Servers say so in many ways.
func failedOnGuessedAPI(j *job, err error) bool {
	if j.attempt.route == nil || !j.attempt.route.Provider.GuessesAPI() || j.round.prompt == nil || j.round.progressed {
		return false
	}
	status := j.x.Record.Status
	return status == http.StatusInternalServerError ||
		status != 0 && causedBy(turn.CauseWrongAddress, turn.CauseUnknownModel, turn.CauseNoAccess, turn.CauseRefused)(j, err)
}

// returnToUsualAPI asks the model on the API that its provider was set up with.
func (j *job) returnToUsualAPI(err error) bool {
	a, before := &j.attempt, j.attempt.route
	lacking := exchange.AsFault(err).Cause == turn.CauseWrongAddress
	j.try(turn.Refused{Part: turn.RefusedAPI, Name: before.Provider.Usual().Preset.Dialect, Stated: lacking})
	if lacking && a.route != before {
		a.lackingAPIs = append(a.lackingAPIs, before.Provider.Preset.Dialect)
	}
	return a.route != before
}

// stayOnAPI takes the other way that a refusal offered, where the model cannot be moved.
func (j *job) stayOnAPI(err error) bool {
	field := exchange.AsFault(err).Refused.Choices
	return field != "" && j.mend(refusalOf(field, true))
}

// unknownServerRefused reports whether a server without a preset refused a request. It may not have taken
// what the model's family added, and its words need not say so.
func unknownServerRefused(j *job, err error) bool {
	fault := exchange.AsFault(err)
	if j.round.prompt == nil || j.x.Record.Status == 0 || fault.Cause != turn.CauseRefused || fault.Refused.Part == turn.RefusedAPI {
		return false
	}
	return j.attempt.route.Provider.Preset.Name == ""
}

// leaveOutNeed leaves out the next of the fields that the request has for its model's family.
func (j *job) leaveOutNeed(error) bool {
	return slices.ContainsFunc(dialect.NeedFields, func(field string) bool { return j.mend(refusalOf(field, false)) })
}

func refusalOf(field string, stated bool) error {
	return &turn.Fault{Refused: turn.Refused{Part: turn.RefusedField, Name: field, Stated: stated}}
}
