// Package doctor finds out why turns fail. Its checks are the table in checks.go.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/settings"
)

// Level says how a check went.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failed  Level = "failed"  // a turn on the default model does not work
	Skipped Level = "skipped" // another finding has the cause
)

// Finding is one message about one cause. Its text may hold a secret, so redact it.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`

	Repairable bool `json:"repairable,omitempty"` // Options.Fix would repair it
	Repaired   bool `json:"repaired,omitempty"`

	// Live marks the result of a check that Options.Live asked for.
	Live bool `json:"-"`

	repair func(context.Context) error
	blocks bool // the checks that need this one cannot run
}

// Options says what to examine, and how far to go.
type Options struct {
	Home settings.Home
	Dir  string // where the user runs Codex, for a project's config

	Fix   bool   // repair what is safe to repair
	Live  bool   // send real requests to a model
	Model string // for Live; empty means Codex's default, or else the first routed model
}

// check is one thing that can be wrong. It runs after the checks that it needs have passed. Those come earlier in the table.
type check struct {
	name  string
	needs []string
	run   func(*exam, context.Context) []Finding
	live  bool // runs only on request, and may take as long as a model does
}

// exam is one run of the checks, and passes what one check learns to later ones. A field's comment names the
// only check that writes it.
type exam struct {
	*install.Installation
	options Options

	codex string // by "codex"

	served  settings.Settings // by "setup", as are the next three; has the port that the adapter really listens on
	catalog *catalog.Catalog
	config  configtoml.State
	unread  error // why config.toml could not be read

	status control.Status // by "adapter"
	live   liveThread     // by "live-tool"
}

const (
	patience     = 2500 * time.Millisecond
	livePatience = 5 * time.Minute // a local server may have to load the model first
)

// Run returns the findings in the order of the checks.
func Run(ctx context.Context, options Options) []Finding {
	var repairs map[string]error
	if options.Fix {
		repairs = repairAll(ctx, options)
	}
	findings := examine(ctx, options)
	for i, f := range findings {
		err, tried := repairs[f.Check]
		findings[i].Repaired, findings[i].Repairable = tried && f.Level == OK, !tried && f.repair != nil
		if err != nil && f.repair != nil {
			findings[i].Fix += fmt.Sprintf(" (the repair failed: %v)", err)
		}
	}
	return findings
}

// repairAll runs the checks again after each repair, because one repair may fix or reveal another fault.
// It tries each check's repair only once.
func repairAll(ctx context.Context, options Options) map[string]error {
	options.Live = false
	tried := map[string]error{}
	for {
		findings := examine(ctx, options)
		i := slices.IndexFunc(findings, func(f Finding) bool {
			_, done := tried[f.Check]
			return f.repair != nil && !done
		})
		if i < 0 {
			return tried
		}
		tried[findings[i].Check] = findings[i].repair(ctx)
	}
}

// examine runs all checks at once against one deadline, so that hangs do not add up.
func examine(ctx context.Context, options Options) (findings []Finding) {
	e, began := &exam{Installation: install.Open(options.Home), options: options}, time.Now()
	wanted := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return c.live && !options.Live })
	results := map[string]func() []Finding{}
	for _, c := range wanted {
		results[c.name] = sync.OnceValue(func() []Finding { return c.await(ctx, e, results, began) })
	}
	for _, result := range results {
		go result()
	}
	for _, c := range wanted {
		for _, f := range results[c.name]() {
			f.Check, f.Live = c.name, c.live
			findings = append(findings, f)
		}
	}
	return findings
}

func (c check) await(ctx context.Context, e *exam, results map[string]func() []Finding, began time.Time) []Finding {
	for _, need := range c.needs {
		if slices.ContainsFunc(results[need](), func(f Finding) bool { return f.blocks }) {
			return one(Finding{Level: Skipped, Message: "needs " + need, blocks: true})
		}
	}
	limit, level := patience, Warning
	if c.live {
		limit, level = livePatience, Failed
	}
	ctx, cancel := context.WithDeadline(ctx, began.Add(limit))
	defer cancel()
	result := make(chan []Finding, 1)
	go func() { result <- c.run(e, ctx) }()
	select {
	case findings := <-result:
		if ctx.Err() == nil {
			return findings
		}
	case <-time.After(time.Until(began.Add(limit)) + 100*time.Millisecond): // a moment for a killed program to exit; a check stuck reading a file is abandoned
	}
	return one(Finding{Level: level, Message: fmt.Sprintf("the check got no answer within %v", limit), Fix: "run it again when the machine is less busy", blocks: true})
}

func one(f Finding) []Finding { return []Finding{f} }

func pass(format string, args ...any) []Finding {
	return one(Finding{Level: OK, Message: fmt.Sprintf(format, args...)})
}

func warn(message, fix string) Finding { return Finding{Level: Warning, Message: message, Fix: fix} }

func fail(message, fix string) Finding {
	return Finding{Level: Failed, Message: message, Fix: fix, blocks: true}
}

// failsIf raises a warning to a failure if the problem stops turns on the default model.
func (f Finding) failsIf(stopsTurns bool) Finding {
	if stopsTurns {
		f.Level = Failed
	}
	return f
}

func (f Finding) repairedBy(repair func(context.Context) error) Finding {
	f.repair = repair
	return f
}

// orPass returns the findings, or a passing finding if there are none.
func orPass(findings []Finding, news string) []Finding {
	if len(findings) == 0 {
		return pass("%s", news)
	}
	return findings
}
