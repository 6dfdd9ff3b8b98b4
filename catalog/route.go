package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Route is where one routed id goes, and what the model there can do. It is shared: do not change it.
type Route struct {
	ID           string
	Provider     provider.Provider
	Target       dialect.Target
	Images       bool
	Instructions turn.Text
	Headers      map[string]string
	Fallback     []string

	// Alias and Recommended are role-model's. Hidden keeps an endpoint or an empty alias out of the picker.
	Alias, Recommended, Hidden bool

	doubtful bool
	fault    *turn.Fault // why it cannot serve
}

// table is one immutable view of the routing.
type table struct {
	settings      settings.Settings
	providers     map[string]provider.Provider
	misconfigured map[string]error
	routes        map[string]*Route // every id ever routed, in each spelling
	offered       []*Route          // those that belong in the file, in the picker's order
	native        []string
}

func newTable(m *memory, s settings.Settings) *table {
	t := &table{
		settings:      s,
		providers:     map[string]provider.Provider{},
		misconfigured: map[string]error{},
		routes:        map[string]*Route{},
		native:        m.Native,
	}
	for _, name := range slices.Sorted(maps.Keys(s.Providers)) {
		m.admit(name, s.Providers[name].Models)
		if p, err := provider.Resolve(name, s); err != nil {
			t.misconfigured[name] = err
		} else {
			t.providers[name] = p
		}
	}
	for id, known := range m.Models {
		route := t.newRoute(id, known)
		t.routes[id] = route
		if long := provider.RoleModel + "/" + known.Name; known.Provider == provider.RoleModel && t.routes[long] == nil {
			t.routes[long] = route
		}
		config, configured := s.Providers[known.Provider]
		if configured && (slices.Contains(config.Models, known.Name) || len(config.Models) == 0 && known.Listed) {
			t.offered = append(t.offered, route)
		}
	}
	slices.SortFunc(t.offered, func(a, b *Route) int {
		return cmp.Or(trueFirst(b.Hidden, a.Hidden), trueFirst(a.Recommended, b.Recommended), trueFirst(a.Alias, b.Alias),
			cmp.Compare(a.Provider.Name, b.Provider.Name), cmp.Compare(a.ID, b.ID))
	})
	return t
}

// newRoute takes each fact from the user's overrides, else from the provider's list, else from its preset.
func (t *table) newRoute(id string, m model) *Route {
	p, usable := t.providers[m.Provider]
	p.Name = m.Provider
	var preset provider.Known
	if i := slices.IndexFunc(p.Preset.Known, func(k provider.Known) bool { return strings.HasPrefix(m.Name, k.Prefix) }); i >= 0 {
		preset = p.Preset.Known[i]
	}
	user := t.settings.Models[id]
	r := &Route{
		ID:       id,
		Provider: p,
		Target: dialect.Target{
			Model:          m.Name,
			Window:         cmp.Or(user.Window, m.Window, preset.Window),
			OutputLimit:    cmp.Or(user.OutputLimit, m.OutputLimit, preset.OutputLimit),
			LimitChosen:    user.OutputLimit > 0,
			Efforts:        preset.Efforts,
			BudgetThinking: preset.BudgetThinking,
			Quirks:         p.Preset.Quirks,
		},
		Images:       *cmp.Or(m.Images, &preset.Images),
		Instructions: baseInstructions(),
		Headers:      user.Headers,
		Fallback:     user.Fallback,
		Alias:        m.Alias,
		Recommended:  m.Recommended,
		Hidden:       m.Hidden,
		doubtful:     m.Doubtful,
	}
	if p.Preset.Truncates && m.Window > 0 {
		r.Target.Window = min(r.Target.Window, m.Window) // no setting of ours makes the server's window larger
	}
	if m.Efforts != nil {
		r.Target.Efforts, r.Target.BudgetThinking = m.Efforts, m.BudgetThinking
	}
	if user.Efforts != nil {
		r.Target.Efforts = weakestFirst(user.Efforts)
	}
	if len(user.Modalities) > 0 {
		r.Images = slices.Contains(user.Modalities, "image")
	}
	if user.Instructions != "" {
		r.Instructions = turn.Escape(user.Instructions)
	}
	for _, name := range slices.Sorted(maps.Keys(user.Body)) {
		value, err := json.Marshal(user.Body[name])
		if err != nil {
			r.fault = turn.Faultf(turn.FaultPermanent, "%s: the body field %q cannot be sent: %v; correct it in settings.toml", id, name, err)
		}
		r.Target.Body = append(r.Target.Body, dialect.Field{Name: name, Value: value})
	}
	if err := t.misconfigured[p.Name]; err != nil {
		r.fault = turn.Faultf(turn.FaultPermanent, "%s cannot be used: %s", id, t.settings.Redact(err.Error()))
	} else if !usable {
		r.fault = turn.Faultf(turn.FaultPermanent,
			`%s belongs to the provider %s, which is no longer configured; run "codex-adapter provider add %[2]s", or pick another model`, id, p.Name)
	}
	return r
}

// weakestFirst orders efforts, with those that Codex has no name for at the end.
func weakestFirst(efforts []string) []string {
	order := slices.Concat(turn.Efforts, efforts)
	sorted := slices.DeleteFunc(slices.Clone(efforts), func(e string) bool { return !usableName(e) })
	slices.SortFunc(sorted, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	return slices.Compact(sorted)
}

func (t *table) isNative(id string) bool {
	return t.routes[id] == nil && (looksNative(id) || slices.Contains(t.native, id))
}

// Native reports whether id goes to OpenAI.
func (c *Catalog) Native(id string) bool { return c.table.Load().isNative(id) }

// Routed reports whether id is, or ever was, a routed model's.
func (c *Catalog) Routed(id string) bool { return c.table.Load().routes[id] != nil }

// Routes returns the models on offer, in the picker's order.
func (c *Catalog) Routes() []*Route { return c.table.Load().offered }

// NativeIDs returns the slugs of OpenAI's list.
func (c *Catalog) NativeIDs() []string { return c.table.Load().native }

// DefaultNative returns the GPT model that Codex uses by default, or "" before there is a catalog.
func (c *Catalog) DefaultNative() string {
	if native := c.NativeIDs(); len(native) > 0 {
		return native[0]
	}
	return ""
}

// Route returns the route for a turn that is about to be sent, or nil if id goes to OpenAI. Errors are *turn.Fault.
// It waits for a server that must load the model before it can tell the window.
func (c *Catalog) Route(ctx context.Context, id string) (*Route, error) {
	route, err := c.Lookup(ctx, id)
	if route == nil {
		return nil, err
	}
	route = c.withServedWindow(ctx, route)
	// No estimate of tokens is good enough to tell whether a prompt fits so small a window.
	if window := route.Target.Window; route.Provider.Preset.Truncates && 0 < window && window < MinWindow {
		problem, fix := c.tooSmall(route)
		return nil, turn.Faultf(turn.FaultPermanent, "%s; %s", problem, fix)
	}
	return route, nil
}

// Lookup is Route for callers that send no turn: it never loads a model.
func (c *Catalog) Lookup(ctx context.Context, id string) (*Route, error) {
	t := c.table.Load()
	if t.routes[id] == nil && !t.isNative(id) {
		prefix, _, _ := strings.Cut(id, "/")
		for _, name := range slices.Compact([]string{prefix, provider.RoleModel}) {
			if p, ok := t.providers[name]; ok && !c.Routed(id) {
				c.askAgain(ctx, p)
			}
		}
		t = c.table.Load()
	}
	switch route := t.routes[id]; {
	case route != nil && route.fault != nil:
		return nil, route.fault
	case route != nil || t.isNative(id):
		return route, nil
	}
	return nil, c.unknown(t, id)
}

// askAgain discovers p's models, unless another unknown id is doing so or has just done so.
func (c *Catalog) askAgain(ctx context.Context, p provider.Provider) {
	entry, asked := c.lookups.LoadOrStore(p.Name, make(chan struct{}))
	done := entry.(chan struct{})
	if !asked {
		go func() {
			defer func() {
				close(done)
				time.AfterFunc(tick, func() { c.lookups.Delete(p.Name) })
			}()
			defer survive(func(err error) {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.lastAsked[p.Name] = outcome{time.Now(), err}
			})
			c.discover(context.WithoutCancel(ctx), []provider.Provider{p}) // others may be waiting for it
		}()
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (c *Catalog) unknown(t *table, id string) *turn.Fault {
	id = id[:min(len(id), maxNameLength)]
	message := fmt.Sprintf("no model is called %q", id)
	if near := t.nearest(id); len(near) > 0 {
		message += "; the nearest are " + strings.Join(near, ", ")
	}
	for _, p := range c.Providers() {
		if p.Error != "" && (p.Name == provider.RoleModel || strings.HasPrefix(id, p.Name+"/")) {
			message += fmt.Sprintf(". %s could not be asked: %s", p.Name, p.Error)
		}
	}
	return turn.Faultf(turn.FaultPermanent, `%s. "codex-adapter models" lists the routed ones`, message)
}

// nearest returns the three ids that share the most pairs of letters with id, which forgives typos and a lost prefix.
func (t *table) nearest(id string) []string {
	ids := slices.Clone(t.native)
	for _, route := range t.offered {
		ids = append(ids, route.ID)
	}
	id = strings.ToLower(id)
	likeness := map[string]float64{}
	for _, candidate := range ids {
		lower := strings.ToLower(candidate)
		for i := range len(id) - 1 {
			if strings.Contains(lower, id[i:i+2]) {
				likeness[candidate] += 1 / float64(len(id)+len(candidate))
			}
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(likeness[b], likeness[a]) })
	return ids[:min(len(ids), 3)]
}
