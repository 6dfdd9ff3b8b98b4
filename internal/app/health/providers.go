package health

import (
	"fmt"
	"os"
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

	// Doubtful means that a fallback stands in for it, or that its last turn failed, but long ago or before a change
	// that may have helped.
	Doubtful bool   `json:"doubtful,omitempty"`
	Turn     string `json:"turn,omitempty"` // the id of the failed turn
}

const (
	aWhile     = time.Hour
	untilFixed = 7 * 24 * time.Hour // older turns are not looked at
)

// lasting lists the causes that tell of a provider rather than of one thread, and for how long a failure
// counts against it when no later turn says more.
var lasting = map[turn.Cause]time.Duration{
	turn.CauseBadKey: untilFixed, turn.CauseNoAccess: untilFixed, turn.CauseNoCredit: untilFixed,
	turn.CauseWrongAddress: untilFixed, turn.CauseNoTools: untilFixed, turn.CauseUnreachable: untilFixed,
	turn.CauseNotSignedIn: aWhile, turn.CauseUnknownModel: aWhile, turn.CauseStaleSecret: aWhile, turn.CauseRefused: aWhile,
	turn.CauseRateLimit: aWhile, turn.CauseCutOff: aWhile, turn.CauseSilent: aWhile, turn.CauseServerError: aWhile,
	turn.CauseBadReply: aWhile, turn.CauseBadCall: aWhile, turn.CauseNoAnswer: aWhile, turn.CauseWindowBusy: aWhile, turn.CauseChallenged: aWhile,
	turn.CauseLongLimit: 5 * time.Hour, turn.CauseQuota: 5 * time.Hour, turn.CauseBudget: 24 * time.Hour,
}

func (e *Evidence) providers() []Provider {
	byProvider := e.History.RecentResults(e.Now.Add(-untilFixed), func(cause turn.Cause) bool { return lasting[cause] > 0 })
	var routed []Provider
	for _, listed := range e.Adapter.Providers {
		routed = append(routed, e.routed(listed, byProvider[listed.Name]))
	}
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

// routed judges a provider by its list of models and by its turns. Where they disagree, the later one is right.
func (e *Evidence) routed(listed provider.Health, results journal.ProviderResults) Provider {
	p := Provider{Name: listed.Name, Title: listed.Name, State: display.Many(listed.Models, "model")}
	turnIsLater := results.Ended.After(listed.Checked)
	switch {
	case listed.NeedsChoice && !turnIsLater: // its error says how to choose
		p.Failing, p.State, p.Fix = true, "answers, but has no model in the picker yet", listed.Error
	case listed.Error != "" && !turnIsLater:
		p.Failing, p.State = true, listed.Error
		p.Fix = fmt.Sprintf(`put that right and run "codex-adapter refresh-catalog", or "codex-adapter provider add %s" to correct it, `+
			`or "codex-adapter provider remove %[1]s"`, p.Name)
		if listed.Cause == turn.CauseBadKey {
			p.Fix = explain.Remedy(journal.Attempt{Provider: p.Name, Cause: listed.Cause})
		}
	case results.Failures > 0:
		answersAgain := results.Attempt.Cause == turn.CauseUnreachable && !turnIsLater
		e.noteFailures(&p, results, answersAgain || e.settingsChangedAfter(results.Ended))
		if listed.Error != "" && !p.Failing {
			return e.routed(listed, journal.ProviderResults{})
		}
	case listed.Models == 0 && !turnIsLater:
		p.Failing, p.State = true, "offers no models"
		p.Fix = fmt.Sprintf(`find one with "codex-adapter models search %s" and add it, or run "codex-adapter provider remove %[1]s"`, p.Name)
	}
	return p
}

// noteFailures adds to p that its last turns failed. changed means that something has happened since that may have helped.
func (e *Evidence) noteFailures(p *Provider, s journal.ProviderResults, changed bool) {
	turns, ended := "the last turn", display.Moment(s.Ended, e.Now)
	if s.Failures > 1 {
		turns, ended = "the last "+display.Many(s.Failures, "turn"), "the latest at "+ended
	} else {
		ended = "at " + ended
	}
	failure := fmt.Sprintf("%s failed, %s: %s", turns, ended, explain.Failure(s.Attempt))
	p.Turn = s.Turn
	if changed || e.lapsed(s) {
		p.Doubtful, p.State = true, p.State+"; not tried again since "+failure
	} else {
		p.Failing, p.State, p.Fix = true, failure, explain.Remedy(s.Attempt)
	}
}

func (e *Evidence) lapsed(s journal.ProviderResults) bool {
	if s.Attempt.Cause == turn.CauseBudget {
		return s.Ended.In(e.Now.Location()).YearDay() != e.Now.YearDay()
	}
	return e.Now.Sub(s.Ended) > max(lasting[s.Attempt.Cause], time.Duration(s.Attempt.WaitMS)*time.Millisecond)
}

func (e *Evidence) settingsChangedAfter(t time.Time) bool {
	info, err := os.Stat(e.Home.Settings())
	return err == nil && info.ModTime().After(t) && !info.ModTime().After(e.Now)
}
