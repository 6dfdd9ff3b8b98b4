package health

import (
	"fmt"
	"slices"
	"time"

	"codex-adapter/internal/display"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// Provider is the judgement of one provider, or of GPT.
type Provider struct {
	Name    string `json:"name"`
	Title   string `json:"title"` // the name, or "GPT"
	Failing bool   `json:"failing"`
	State   string `json:"state"`
	Fix     string `json:"fix,omitempty"`

	// Doubtful means that the provider may not work. Either a fallback answers in its place, or its last request failed long
	// ago or before a change that may have helped.
	Doubtful bool   `json:"doubtful,omitempty"`
	Request  string `json:"turn,omitempty"` // the id of the failed request

	Budget   *Budget   `json:"budget,omitempty"` // nil if it has no daily budget
	Warnings []Warning `json:"warnings,omitempty"`
}

const (
	aWhile     = time.Hour
	untilFixed = 7 * 24 * time.Hour // older requests are not looked at
)

// lasting lists the causes that concern a whole provider rather than one thread. The duration is how long such a
// failure counts if no later request is made. Budgets are judged from the day's spending instead.
var lasting = map[turn.Cause]time.Duration{
	turn.CauseBadKey: untilFixed, turn.CauseNoAccess: untilFixed, turn.CauseNoCredit: untilFixed,
	turn.CauseWrongAddress: untilFixed, turn.CauseNoTools: untilFixed, turn.CauseUnreachable: untilFixed,
	turn.CauseNotSignedIn: aWhile, turn.CauseUnknownModel: aWhile, turn.CauseStaleSecret: aWhile, turn.CauseRefused: aWhile,
	turn.CauseRateLimit: aWhile, turn.CauseCutOff: aWhile, turn.CauseSilent: aWhile, turn.CauseServerError: aWhile,
	turn.CauseBadReply: aWhile, turn.CauseBadCall: aWhile, turn.CauseNoAnswer: aWhile, turn.CauseWindowBusy: aWhile, turn.CauseChallenged: aWhile,
	turn.CauseLongLimit: 5 * time.Hour, turn.CauseQuota: 5 * time.Hour,
}

func (e *Evidence) providers() []Provider {
	byProvider := e.History.RecentResults(e.Now.Add(-untilFixed), func(cause turn.Cause) bool { return lasting[cause] > 0 })
	var routed []Provider
	for _, listed := range e.Adapter.Providers {
		routed = append(routed, e.routed(listed, byProvider[listed.Name]))
	}
	e.noteBudgets(routed)
	e.noteUncached(routed)
	var failing, others []Provider
	for _, p := range slices.Insert(slices.Clone(routed), 0, e.gpt(byProvider[journal.NativeProvider], routed)) {
		if p.Failing {
			failing = append(failing, p)
		} else {
			others = append(others, p)
		}
	}
	return append(failing, others...)
}

// routed judges a provider by its list of models and by its requests. If the two disagree, the more recent one decides.
func (e *Evidence) routed(listed provider.Health, results journal.ProviderResults) Provider {
	p := Provider{Name: listed.Name, Title: listed.Name, State: display.Many(listed.Models, "model")}
	requestIsLater := results.Ended.After(listed.Checked)
	switch {
	case listed.NeedsChoice && !requestIsLater: // its error says how to choose
		p.Failing, p.State, p.Fix = true, "answers, but has no model in the picker yet", listed.Error
	case listed.Error != "" && !requestIsLater:
		p.Failing, p.State = true, listed.Error
		p.Fix = fmt.Sprintf(`fix that and run "codex-adapter refresh-catalog". To correct its address or key, run "codex-adapter provider add %s". `+
			`To drop it, run "codex-adapter provider remove %[1]s"`, p.Name)
		if listed.Cause == turn.CauseBadKey {
			p.Fix = explain.Fix(journal.Attempt{Provider: p.Name, Cause: listed.Cause})
		}
	case results.Failures > 0:
		answersAgain := results.Attempt.Cause == turn.CauseUnreachable && !requestIsLater
		e.noteFailures(&p, results, answersAgain || e.reconfigured(results.Attempt))
		if listed.Error != "" && !p.Failing {
			return e.routed(listed, journal.ProviderResults{})
		}
	case listed.Models == 0 && !requestIsLater:
		p.Failing, p.State = true, "offers no models"
		p.Fix = fmt.Sprintf(`find one with "codex-adapter models search %s" and add it, or run "codex-adapter provider remove %[1]s"`, p.Name)
	}
	return p
}

// noteFailures adds to p that its last requests failed. changed means that something has happened since that may have helped.
func (e *Evidence) noteFailures(p *Provider, s journal.ProviderResults, changed bool) {
	requests, ended := "the last request", display.Moment(s.Ended, e.Now)
	if s.Failures > 1 {
		requests, ended = "the last "+display.Many(s.Failures, "request"), "the latest at "+ended
	} else {
		ended = "at " + ended
	}
	failure := fmt.Sprintf("%s failed, %s: %s", requests, ended, explain.Failure(s.Attempt))
	p.Request = s.Request
	if changed || e.lapsed(s) {
		p.Doubtful, p.State = true, p.State+"; not tried again since "+failure
	} else {
		p.Failing, p.State, p.Fix = true, failure, explain.Fix(s.Attempt)
	}
}

// lapsed reports whether a failure is too old to say anything about the present.
func (e *Evidence) lapsed(s journal.ProviderResults) bool {
	return e.Now.Sub(s.Ended) > max(lasting[s.Attempt.Cause], time.Duration(s.Attempt.WaitMS)*time.Millisecond)
}

// reconfigured reports whether a setting that could cure this failure has changed since.
func (e *Evidence) reconfigured(a journal.Attempt) bool {
	return a.Fingerprint != "" && a.Fingerprint != provider.Fingerprint(e.Settings, a.Provider, a.Model, a.Cause)
}
