package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Warning is something about the models that the user should put right.
type Warning struct {
	// Code is "window-too-small", "window-unknown", "model-unlisted", "no-tools", "picker-full", "price-unknown",
	// "unknown-fallback", "unknown-reviewer", "unknown-vision" or "unknown-model".
	Code     string   `json:"code"`
	Provider string   `json:"provider"`
	Models   []string `json:"models"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
}

func (w Warning) String() string {
	const most = 10
	names := strings.Join(w.Models[:min(most, len(w.Models))], ", ")
	if more := len(w.Models) - most; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s: %s; %s", names, w.Problem, w.Fix)
}

// Warnings returns one warning for each cause, naming all the models that have it.
func (c *Catalog) Warnings() []Warning {
	t, warnings := c.table.Load(), []Warning{}
	about := func(providerName, id string) warner {
		return func(code, problem, fix string) {
			i := slices.IndexFunc(warnings, func(w Warning) bool { return w.Provider == providerName && w.Problem == problem })
			if i < 0 {
				i, warnings = len(warnings), append(warnings, Warning{Code: code, Provider: providerName, Problem: problem, Fix: fix})
			}
			warnings[i].Models = append(warnings[i].Models, id)
		}
	}
	for _, r := range t.offered {
		switch warn := about(r.Provider.Name, r.ID); {
		case r.crowdedOut:
			warn("picker-full", fmt.Sprintf("left out of the picker, of which Codex Desktop reads only %d entries", pickerSize),
				`"codex -m ID" still works; give one a place with "codex-adapter models add ID", or make room with "codex-adapter models remove ID"`)
		case !r.Hidden && r.fault == nil:
			checkFacts(r, warn)
			t.checkSettings(r, warn)
			if r.Unlisted {
				warn("model-unlisted", r.Provider.Name+" does not list this name, which may be misspelt or retired", c.Instead(r))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.settings.Models)) {
		if t.routes[id] == nil {
			fix := fmt.Sprintf(`correct the id in %s, or run "codex-adapter models remove %s"`, t.home.Settings(), id)
			if near := slices.DeleteFunc(t.nearest(id), t.isNative); len(near) > 0 {
				fix = "the nearest is " + near[0] + "; " + fix
			}
			about("", id)("unknown-model", fmt.Sprintf("[models.%q] has no effect, because no routed model has this id", id), fix)
		}
	}
	for _, id := range t.settings.Native.Fallback {
		if !t.serves(id) {
			about("", id)("unknown-fallback", "GPT's fallback is not a routed model that can be used", `choose one with "codex-adapter models fallback ID"`)
		}
	}
	return warnings
}

// warner adds a warning about one model.
type warner func(code, problem, fix string)

func checkFacts(r *Route, warn warner) {
	switch {
	case r.Window == 0 && r.Provider.LoadsOnDemand():
		warn("window-unknown", fmt.Sprintf("the window is known only once a request loads the model, and Codex needs at least %d tokens", MinWindow),
			"if it proves smaller, "+r.Provider.Preset.WindowFix)
	case r.Window == 0:
		warn("window-unknown", "the window is unknown, so Codex may compact a thread only after it overflows", setWindow(r.ID))
	case r.WindowTooSmall():
		problem, fix := r.smallWindow(0)
		warn("window-too-small", problem, fix)
	}
	if r.Ollama.CutsPrompts {
		warn("old-ollama", "this Ollama silently cuts a prompt that is too long, so threads are compacted early, by an estimate", "update Ollama to 0.12.6 or later")
	}
	if r.NoTools {
		warn("no-tools", r.Provider.Name+" says that this model cannot call tools, which Codex needs", "pick another model")
	}
	if r.Price == nil && r.Provider.DailyBudget > 0 {
		warn("price-unknown", "the price is unknown, so the daily budget of "+r.Provider.Name+" refuses this model",
			fmt.Sprintf(`run "codex-adapter models set %s input_price=DOLLARS output_price=DOLLARS"`, r.ID))
	}
}

// checkSettings looks for the other models that r's settings name.
func (t *table) checkSettings(r *Route, warn warner) {
	correct := func(key string) string {
		return fmt.Sprintf(`correct it with "codex-adapter models set %s %s=ID"`, r.ID, key)
	}
	for _, id := range r.Fallback {
		if !t.serves(id) {
			warn("unknown-fallback", fmt.Sprintf("the fallback %q is not a routed model that can be used", id), correct("fallback"))
		}
	}
	if id := r.Reviewer; id != "" && t.reviewer(r) == "" {
		warn("unknown-reviewer", fmt.Sprintf("the reviewer %q is not a model that can be used, so it reviews itself", id), correct("reviewer"))
	}
	if id := r.Vision; id != "" && (!t.serves(id) || !t.routes[id].TakesImages()) {
		warn("unknown-vision", fmt.Sprintf("the vision model %q is not a routed model that takes images", id), correct("vision"))
	}
}
