// Package health judges whether the adapter and each provider work. Status, doctor and the dashboard all show its report.
package health

import (
	"cmp"
	"slices"
	"time"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
)

// Evidence is what a running adapter is judged by.
type Evidence struct {
	Home     settings.Home
	Settings settings.Settings
	Adapter  control.Status

	Config    configtoml.State
	ConfigErr error // why config.toml could not be read

	History *journal.History // nil means that Judge reads the journal
	Now     time.Time        // zero means the present
}

// Report is the judgement. Its text may hold a secret, so redact it.
type Report struct {
	Healthy   bool       `json:"healthy"`
	Problems  []string   `json:"problems"`  // the problems that do not concern a provider, each with its fix
	Providers []Provider `json:"providers"` // the failing ones first; GPT is among them
}

// Verdict is the report in a word or two.
func (r Report) Verdict() string {
	if r.Healthy {
		return "Healthy"
	}
	return "Needs attention"
}

// ConfigState says whether config.toml points at the adapter. It returns current, outdated, direct, absent or invalid.
func ConfigState(config configtoml.State, unread error) string {
	switch {
	case unread != nil:
		return "invalid"
	case config.Current:
		return "current"
	case config.Present:
		return "outdated"
	case config.Paused:
		return "direct"
	}
	return "absent"
}

// ConfigWords say what each ConfigState means. Their subject is config.toml.
var ConfigWords = map[string]string{
	"current":  "points at the adapter",
	"outdated": `has lines that are out of date or overridden; run "codex-adapter setup"`,
	"direct":   `goes straight to OpenAI; run "codex-adapter start" to use the adapter again`,
	"absent":   `does not point at the adapter; run "codex-adapter setup"`,
	"invalid":  "cannot be read",
}

// Judge works out the health of the adapter and of each provider.
func Judge(e Evidence) Report {
	if e.Now.IsZero() {
		e.Now = time.Now()
	}
	if e.History == nil {
		read := journal.ReadRecent
		for _, p := range e.Settings.Providers {
			if p.DailyBudget > 0 { // budgets need the whole day, and the journal's end may hold only part of it
				read = journal.Read
			}
		}
		var err error
		if e.History, err = read(e.Home.Journal()); err != nil {
			e.Adapter.JournalError = cmp.Or(e.Adapter.JournalError, err.Error())
		}
	}
	problems := []string{e.configProblem(), e.Adapter.SettingsError, e.Adapter.CatalogError, e.Adapter.JournalError}
	report := Report{Problems: slices.DeleteFunc(problems, func(p string) bool { return p == "" }), Providers: e.providers()}
	report.Healthy = len(report.Problems) == 0 && !report.Providers[0].Failing
	return report
}

func (e *Evidence) configProblem() string {
	switch {
	case e.ConfigErr != nil:
		return e.ConfigErr.Error()
	case e.Config.Current:
		return ""
	}
	return "config.toml " + ConfigWords[ConfigState(e.Config, nil)]
}
