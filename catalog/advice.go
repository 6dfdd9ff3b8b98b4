package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// unknown is the fault for an id that belongs to nobody.
func (c *Catalog) unknown(t *table, id string) *turn.Fault {
	id = id[:min(len(id), provider.MaxNameLength)]
	if slices.Contains(t.withoutTools, id) || slices.Contains(t.withoutTools, id+":latest") {
		return turn.Faultf(turn.FaultPermanent, "%s", LacksTools(id)).Because(turn.CauseUnknownModel)
	}
	message := fmt.Sprintf("no model is called %q", id)
	if advice := SetUpAdvice(t.settings, id); advice != "" {
		return turn.Faultf(turn.FaultPermanent, "%s, because %s", message, advice).Because(turn.CauseUnknownModel)
	}
	if near := t.nearest(id); len(near) > 0 {
		message += "; the nearest are " + strings.Join(near, ", ")
	}
	for _, p := range c.Health() {
		if p.Error != "" && (p.Name == provider.RoleModel || strings.HasPrefix(id, p.Name+"/")) {
			message += fmt.Sprintf(". %s: %s", p.Name, p.Error)
		}
	}
	if name, _, _ := strings.Cut(id, "/"); len(t.providers[name].Models) > 0 {
		message += fmt.Sprintf(`. Only chosen models of %s are offered; if it has this one, run "codex-adapter models add %s"`, name, id)
	}
	return turn.Faultf(turn.FaultPermanent, `%s. "codex-adapter models" lists the routed ones, and "codex-adapter models search WORDS" finds more`, message).
		Because(turn.CauseUnknownModel)
}

// LacksTools explains why a model that cannot call tools is not in the picker.
func LacksTools(id string) string {
	providerName, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf(`%s says that %s cannot call tools, which Codex needs. Pick another model, or, if the server is wrong, `+
		`run "codex-adapter provider add %[1]s --model %[2]s"`, providerName, name)
}

// SetUpAdvice names the command to run if id begins with a preset that the user has not set up. Otherwise it returns "".
func SetUpAdvice(s settings.Settings, id string) string {
	preset, found := provider.PresetOfID(id)
	if _, configured := s.Providers[preset.Name]; !found || configured {
		return ""
	}
	return fmt.Sprintf("the provider %s is not set up; run %q", preset.Name, preset.AddCommand())
}

// Instead says what to use in place of a model that its provider no longer has.
func (c *Catalog) Instead(route *Route) string {
	t := c.table.Load()
	var own, others []string
	for _, r := range t.offered {
		switch {
		case r.ID == route.ID || r.Hidden || r.Unlisted || r.fault != nil:
		case r.Provider.Name == route.Provider.Name:
			own = append(own, r.ID)
		default:
			others = append(others, r.ID)
		}
	}
	if own == nil {
		own = others
	}
	if near := Nearest(route.ID, own); len(near) > 0 {
		return fmt.Sprintf(`pick %s with /model, or make it the default with "codex-adapter use %s"`, strings.Join(near, " or "), near[0])
	}
	return `find another model with "codex-adapter models search"`
}

func (t *table) nearest(id string) []string {
	var ids []string
	if !t.settings.LoginFree {
		ids = slices.Clone(t.native)
	}
	for _, route := range t.offered {
		ids = append(ids, route.ID)
	}
	return Nearest(id, ids)
}

// Nearest returns the three candidates that share the most pairs of letters with id, which forgives typos and a lost prefix.
func Nearest(id string, candidates []string) []string {
	id = strings.ToLower(id[:min(len(id), provider.MaxNameLength)])
	likeness := make(map[string]float64, len(candidates))
	for _, candidate := range candidates {
		lower, shared := strings.ToLower(candidate), 0
		for i := range len(id) - 1 {
			if strings.Contains(lower, id[i:i+2]) {
				shared++
			}
		}
		likeness[candidate] = float64(shared) / float64(len(id)+len(candidate)+1)
	}
	sorted := slices.SortedStableFunc(slices.Values(candidates), func(a, b string) int { return cmp.Compare(likeness[b], likeness[a]) })
	return sorted[:min(len(sorted), 3)]
}
