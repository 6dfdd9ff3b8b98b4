package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Warning is something about the models that the user should put right.
type Warning struct {
	// Code is "window-too-small", "window-unknown", "model-unlisted", "unknown-fallback" or "unknown-reviewer".
	Code     string   `json:"code"`
	Provider string   `json:"provider"`
	Models   []string `json:"models"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
}

func (w Warning) String() string {
	return fmt.Sprintf("%s: %s; %s", strings.Join(w.Models, ", "), w.Problem, w.Fix)
}

// Warnings returns one warning for each cause, naming all the models that have it.
func (c *Catalog) Warnings() []Warning {
	t, warnings := c.table.Load(), []Warning{}
	for _, r := range t.offered {
		if r.Hidden || r.fault != nil {
			continue
		}
		warn := func(code, problem, fix string) {
			i := slices.IndexFunc(warnings, func(w Warning) bool { return w.Provider == r.Provider.Name && w.Problem == problem })
			if i < 0 {
				i, warnings = len(warnings), append(warnings, Warning{Code: code, Provider: r.Provider.Name, Problem: problem, Fix: fix})
			}
			warnings[i].Models = append(warnings[i].Models, r.ID)
		}
		switch window := r.Target.Window; {
		case window == 0 && loadsOnDemand(r.Provider):
			warn("window-unknown", fmt.Sprintf("the window is known only once a turn loads the model, and Codex needs at least %d tokens", MinWindow),
				"if it proves smaller, "+r.Provider.Preset.WindowFix)
		case window == 0:
			warn("window-unknown", "the window is unknown, so Codex may compact a thread only after it overflows", c.setWindow(r))
		case window < MinWindow:
			problem, fix := c.tooSmall(r)
			warn("window-too-small", problem, fix)
		}
		correct := "correct it in " + c.home.Settings()
		if r.doubtful {
			warn("model-unlisted", r.Provider.Name+" does not list this name, which may be misspelt", correct)
		}
		for _, id := range r.Fallback {
			if fallback := t.routes[id]; fallback == nil || fallback.fault != nil {
				warn("unknown-fallback", fmt.Sprintf("the fallback %q is not a routed model that can be used", id), correct)
			}
		}
		if id := t.settings.Models[r.ID].Reviewer; id != "" && t.reviewer(r) == "" {
			warn("unknown-reviewer", fmt.Sprintf("the reviewer %q is not a model that can be used, so it reviews itself", id), correct)
		}
	}
	return warnings
}

func (c *Catalog) tooSmall(r *Route) (problem, fix string) {
	fix = cmp.Or(r.Provider.Preset.WindowFix, "pick a model with a larger window")
	if r.Target.Window == c.table.Load().settings.Models[r.ID].Window {
		fix = c.setWindow(r)
	}
	return fmt.Sprintf("a window of %d tokens is too small for Codex, which needs at least %d", r.Target.Window, MinWindow), fix
}

func (c *Catalog) setWindow(r *Route) string {
	return fmt.Sprintf("set window under [models.%q] in %s", r.ID, c.home.Settings())
}
