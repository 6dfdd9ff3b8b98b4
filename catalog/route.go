package catalog

import (
	"cmp"
	"context"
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
	ID       string
	Provider provider.Provider
	provider.Model

	// SecondID is another spelling that reaches the model, or else ID.
	SecondID string

	// Target is Model in the form that a dialect takes, made once so that no request has to.
	Target dialect.Target

	windowSetting string       // advice to change the user's own window setting, if that is the one in force
	stated        statedWindow // the zero value unless Window is from it
	fault         *turn.Fault  // why it cannot serve
	gone          bool         // the provider's last list lacked it
	crowdedOut    bool         // it is hidden because the picker is full
}

// NewRoute returns the route to a model whose facts are already merged.
func NewRoute(id string, p provider.Provider, m provider.Model) *Route {
	if m.Instructions == nil {
		m.Instructions = baseInstructions()
	}
	return &Route{ID: id, Provider: p, Model: m, Target: p.Target(m)}
}

// On returns the route to the same model in another dialect.
func (r *Route) On(api string) *Route {
	moved := *r
	moved.Provider = r.Provider.On(api, r.Model)
	moved.Target = moved.Provider.Target(r.Model)
	return &moved
}

// table is one immutable view of the routing.
type table struct {
	home          settings.Home
	settings      settings.Settings
	providers     map[string]provider.Provider
	misconfigured map[string]error
	routes        map[string]*Route // every id ever routed, in each spelling
	offered       []*Route          // those that belong in the file, in the picker's order
	native        []string
	shownNative   []string // those of native that the picker shows
	withoutTools  []string // the ids of local models that are not offered because they cannot call tools
	owners        map[string]owner
}

func newTable(home settings.Home, m *memory, s settings.Settings) *table {
	t := &table{
		home:          home,
		settings:      s,
		providers:     map[string]provider.Provider{},
		misconfigured: map[string]error{},
		routes:        map[string]*Route{},
		native:        m.Native,
	}
	for _, name := range slices.Sorted(maps.Keys(s.Providers)) {
		m.admit(name, slices.Concat(s.Providers[name].Models, s.Providers[name].Include))
		if p, err := provider.Resolve(name, s); err != nil {
			t.misconfigured[name] = err
		} else {
			t.providers[name] = p
		}
		for _, model := range m.WithoutTools[name] {
			t.withoutTools = append(t.withoutTools, name+"/"+model)
		}
	}
	for id, known := range m.Models {
		route := t.routeFor(id, known)
		m.Windows[id].applyTo(route)
		t.routes[id] = route
		if offers(s.Providers[known.Provider], known) && t.configures(known.Provider) {
			t.offered = append(t.offered, route)
		}
	}
	for id, known := range m.Models {
		// A second spelling may have been an id of its own, for the same model, before the user's choice changed.
		second := t.secondID(id, known)
		earlier, taken := m.Models[second]
		if !taken || known.Listed && !earlier.Listed && t.secondID(second, earlier) == id && !slices.Contains(t.offered, t.routes[second]) {
			t.routes[second] = t.routes[id]
		}
	}
	t.owners = m.owners()
	nativeShown := min(cmp.Or(m.NativeShown, len(m.Native)), len(m.Native))
	if !s.LoginFree {
		t.shownNative = m.Native[:nativeShown]
	}
	t.fitPicker(nativeShown)
	return t
}

func (t *table) configures(providerName string) bool {
	_, found := t.settings.Providers[providerName]
	return found
}

// offers reports whether a provider's settings put a model into the picker's file.
func offers(config settings.Provider, known record) bool {
	named := slices.Contains(config.Models, known.Name) || slices.Contains(config.Include, known.Name)
	return (named || len(config.Models) == 0 && known.Listed) && !slices.Contains(config.Exclude, known.Name)
}

// secondID returns the other spelling of a model's id, or else the id: role-model's may have "role-model/" in front,
// and Ollama's may have or lack ":latest".
func (t *table) secondID(id string, known record) string {
	if known.Provider == provider.RoleModel {
		return provider.RoleModel + "/" + known.Name
	}
	if other := t.providers[known.Provider].OtherSpelling(known.Name); other != known.Name {
		return known.Provider + "/" + other
	}
	return id
}

// routeFor returns a remembered model's route under the current settings. It has a fault if they make it unusable.
func (t *table) routeFor(id string, known record) *Route {
	p, usable := t.providers[known.Provider]
	p.Name = known.Provider
	second := t.secondID(id, known)
	user, found := t.settings.Models[id]
	if !found {
		user = t.settings.Models[second]
	}
	p = p.For(known.Model, user)
	model, err := p.Merge(known.Model, user)
	r := NewRoute(id, p, model)
	r.SecondID, r.gone = second, known.Gone
	if err != nil {
		r.fault = turn.Faultf(turn.FaultPermanent, "%s: %v; correct it in settings.toml", id, err)
	}
	if user.Window > 0 && user.Window == r.Window {
		r.windowSetting = setWindow(id)
	}
	if err := t.misconfigured[p.Name]; err != nil {
		r.fault = turn.Faultf(turn.FaultPermanent, "%s cannot be used: %s", id, t.settings.Redact(err.Error())).Because(provider.CauseOf(err))
	} else if !usable {
		r.fault = turn.Faultf(turn.FaultPermanent,
			`%s belongs to the provider %s, which is no longer configured; run "codex-adapter provider add %[2]s", or pick another model`, id, p.Name).
			Because(turn.CauseUnknownModel)
	}
	return r
}

// swapped reports whether a server of the user's own has stopped listing the model. Such a list is complete, and
// llama.cpp would answer to the old name with its new model. A hosted provider may still serve a name that it does not list.
func (r *Route) swapped() bool {
	return r.gone && r.fault == nil && r.Provider.Preset.Local && !r.Provider.Pools() && !r.Provider.Names(r.Name)
}

func (t *table) isNative(id string) bool {
	return t.routes[id] == nil && (looksNative(id) || slices.Contains(t.native, id))
}

// Native reports whether id goes to OpenAI.
func (c *Catalog) Native(id string) bool { return c.table.Load().isNative(id) }

// Routed reports whether id is, or ever was, a routed model's.
func (c *Catalog) Routed(id string) bool { return c.table.Load().routes[id] != nil }

// Known returns the route of an id that is or was routed, whether or not it can serve, or else nil.
func (c *Catalog) Known(id string) *Route { return c.table.Load().routes[id] }

// Routes returns the models on offer, in the picker's order.
func (c *Catalog) Routes() []*Route { return c.table.Load().offered }

// NativeIDs returns the slugs of OpenAI's list.
func (c *Catalog) NativeIDs() []string { return c.table.Load().native }

// ShownNativeIDs returns the GPT models that the picker shows.
func (c *Catalog) ShownNativeIDs() []string { return c.table.Load().shownNative }

// WithoutTools returns the ids of the local models that are left out of the picker because they cannot call tools.
func (c *Catalog) WithoutTools() []string { return c.table.Load().withoutTools }

// DefaultNative returns the GPT model that Codex uses by default, or "" before there is a catalog.
func (c *Catalog) DefaultNative() string {
	if native := c.NativeIDs(); len(native) > 0 {
		return native[0]
	}
	return ""
}

// DefaultRoute returns the routed model to use when the user names none: the first that the picker shows, which is
// role-model's recommendation if there is one. aliasOnly narrows the choice to role-model's aliases. Nil means none.
func (c *Catalog) DefaultRoute(aliasOnly bool) *Route {
	for _, route := range c.Routes() {
		if !route.Hidden && (route.Alias || !aliasOnly) {
			return route
		}
	}
	return nil
}

// Route returns the route for a request that is about to be sent, or nil if id goes to OpenAI. Errors are *turn.Fault.
// It waits for a server that must load the model before it can tell the window.
func (c *Catalog) Route(ctx context.Context, id string) (*Route, error) {
	route, err := c.Lookup(ctx, id)
	if route == nil {
		return nil, err
	}
	route = c.withServedWindow(ctx, route)
	// This server would cut the prompt silently, and token estimates are too rough to tell whether one fits so small a window.
	if route.truncates() && route.WindowTooSmall() {
		return nil, route.SmallWindowFault(0)
	}
	return route, nil
}

// Lookup is Route for callers that send no request: it never loads a model.
func (c *Catalog) Lookup(ctx context.Context, id string) (*Route, error) {
	t := c.table.Load()
	if t.routes[id] == nil && !t.isNative(id) {
		prefix, _, _ := strings.Cut(id, "/")
		for _, name := range slices.Compact([]string{prefix, provider.RoleModel}) {
			if p, ok := t.providers[name]; ok && !c.Routed(id) {
				c.rediscover(ctx, p)
			}
		}
		t = c.table.Load()
	} else if route := t.routes[id]; route != nil && route.swapped() {
		c.rediscover(ctx, t.providers[route.Provider.Name]) // the user may just have brought it back
		t = c.table.Load()
	}
	switch route := t.routes[id]; {
	case route != nil && route.swapped():
		return nil, turn.Faultf(turn.FaultPermanent, "%s no longer serves %s; %s", route.Provider.Name, route.Name, c.Instead(route)).
			Because(turn.CauseUnknownModel)
	case route != nil && route.fault != nil:
		return nil, route.fault
	case route != nil || t.isNative(id):
		return route, nil
	}
	return nil, c.unknown(t, id)
}

// rediscover discovers p's models, unless the lookup of another unknown id is doing so or has just done so.
func (c *Catalog) rediscover(ctx context.Context, p provider.Provider) {
	entry, started := c.lookups.LoadOrStore(p.Name, make(chan struct{}))
	done := entry.(chan struct{})
	if !started {
		go func() {
			defer func() {
				close(done)
				time.AfterFunc(tick, func() { c.lookups.Delete(p.Name) })
			}()
			defer provider.Survive(func(err error) {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.lastDiscovery[p.Name] = outcome{time.Now(), err}
			})
			c.discover(context.WithoutCancel(ctx), []provider.Provider{p}) // others may be waiting for it
		}()
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}
