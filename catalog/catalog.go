// Package catalog knows which model id goes where. It gives ids to the models that package provider finds,
// remembers every id, and merges them with OpenAI's into the file from which Codex fills its picker.
//
// Discovery changes the memory (memory.go). The memory and the settings give the routing table (route.go).
// The table and the native list (native.go) give the file (file.go).
package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Catalog is safe for concurrent use, and shares its files safely with other processes.
type Catalog struct {
	home      settings.Home
	transport http.RoundTripper
	table     atomic.Pointer[table]

	mu            sync.Mutex // guards this group, and is never held across a request
	settings      settings.Settings
	memory        memory
	saved         []byte // the memory's file, as last read or written
	lastDiscovery map[string]outcome
	errs          struct{ memory, native, file error }

	building sync.Mutex // queues this process's builds: one may wait for Codex, which takes longer than the file lock's timeout

	lookups     sync.Map    // provider's name to a channel that closes when its rediscovery has ended
	measured    sync.Map    // routed id to measurement
	served      chan *Route // routes that have just served a request, for Watch to measure
	credentials chan credentials
	nextFetch   atomic.Int64 // when OpenAI's list may next be fetched, in Unix seconds
}

// outcome is how the last discovery of a provider went.
type outcome struct {
	at  time.Time
	err error
}

// Open returns the catalog as it was last seen. It uses no network, writes nothing and cannot fail.
func Open(home settings.Home, s settings.Settings, transport http.RoundTripper) *Catalog {
	c := &Catalog{
		home:          home,
		transport:     transport,
		lastDiscovery: map[string]outcome{},
		served:        make(chan *Route, 16),
		credentials:   make(chan credentials, 1),
	}
	c.memory, c.saved = readMemory(home)
	c.memory.salvage(home)
	c.Configure(s)
	return c
}

// Configure applies new settings at once. Watch then discovers every provider again.
func (c *Catalog) Configure(s settings.Settings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = s
	for name, last := range c.lastDiscovery {
		c.lastDiscovery[name] = outcome{err: last.err}
	}
	c.table.Store(newTable(c.home, &c.memory, s))
}

// Refresh discovers every provider's models and rewrites the file if that changes it.
// A provider that is down is no error here: it keeps its models, and Health reports it.
func (c *Catalog) Refresh(ctx context.Context) (changed bool, err error) {
	before := safefile.Stamp(c.home.Catalog())
	c.updateNative(ctx, nil) // first, since GPT's slugs decide which ids are free
	c.discover(ctx, slices.Collect(maps.Values(c.table.Load().providers)))
	c.writeFile()
	return safefile.Stamp(c.home.Catalog()) != before, c.Err()
}

// Err is why the file is missing or out of date.
func (c *Catalog) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.errs.native, c.errs.file, c.errs.memory)
}

// build runs a step that reads or writes the native list, under a lock that all processes share, and keeps its error in result.
func (c *Catalog) build(result *error, step func(*table) error) {
	c.building.Lock()
	defer c.building.Unlock()
	unlock, err := safefile.Lock(c.home.File(nativeFile))
	if err == nil {
		defer unlock()
		err = step(c.table.Load())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	*result = err
}

// Health returns each configured provider's state, by name. The user never asked for a provider that the catalog only
// Awaits, so its failure is left out if it is simply not running, or if another provider works.
func (c *Catalog) Health() []provider.Health {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.table.Load()
	states := []provider.Health{}
	for _, name := range slices.Sorted(maps.Keys(t.settings.Providers)) {
		state := provider.Health{Name: name, Checked: c.lastDiscovery[name].at}
		for _, route := range t.offered {
			if route.Provider.Name == name {
				state.Models++
			}
		}
		if err := cmp.Or(t.misconfigured[name], c.lastDiscovery[name].err); err != nil {
			state.Error, state.Cause = t.settings.Redact(err.Error()), provider.CauseOf(err)
			state.NeedsChoice = errors.Is(err, provider.ErrTooMany)
		}
		states = append(states, state)
	}
	works := func(p provider.Health) bool { return p.Models > 0 && p.Error == "" || p.NeedsChoice }
	if othersWork := slices.ContainsFunc(states, works); c.awaitsRuntime() {
		states = slices.DeleteFunc(states, func(p provider.Health) bool {
			return p.Name == provider.RoleModel && p.Error != "" && (othersWork || p.Cause == turn.CauseUnreachable)
		})
	}
	return states
}

// Awaits reports whether the provider is a role-model runtime that has never answered, and that the user did not ask for.
// Setup adds one when it finds no other server, in case it starts later.
func (c *Catalog) Awaits(providerName string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return providerName == provider.RoleModel && c.awaitsRuntime()
}

func (c *Catalog) awaitsRuntime() bool {
	return reflect.ValueOf(c.settings.Providers[provider.RoleModel]).IsZero() && len(c.memory.idsOf(provider.RoleModel)) == 0
}

// discover lists the providers' models, all at once, and remembers them.
func (c *Catalog) discover(ctx context.Context, providers []provider.Provider) {
	// When two new models want one id, the first gets it. role-model comes last, since its model can take "role-model/" in front.
	slices.SortFunc(providers, func(a, b provider.Provider) int {
		return cmp.Or(trueFirst(b.Name == provider.RoleModel, a.Name == provider.RoleModel), cmp.Compare(a.Name, b.Name))
	})
	began := time.Now()
	listings := provider.Discover(ctx, c.transport, providers, c.remembered)
	c.remember(func(m *memory) {
		for i, p := range providers {
			if now := c.table.Load().providers[p.Name]; !reflect.DeepEqual(now, p) {
				continue // the settings changed meanwhile
			}
			c.lastDiscovery[p.Name] = outcome{began, listings[i].Err}
			if listings[i].Err == nil {
				m.replaceList(p.Name, listings[i])
			}
		}
	})
}

// trueFirst orders two booleans, true before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
