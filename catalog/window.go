package catalog

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// MinWindow is the smallest window, in tokens, that Codex can work in. Less leaves no room beside its prompt and tools.
const MinWindow = 16000

const (
	// defaultCompactAt is far below the largest windows, because every step of a thread pays for all of its history.
	defaultCompactAt = 200_000

	// A price that rises below lowestTier is no reason to compact: the model would have too little room to work.
	lowestTier = 64_000

	// tierMargin keeps the last step and the request for the summary below a tier too. One tool's output may be 10,000 tokens.
	tierMargin = 20_000
)

// CompactionLimit returns the size, in tokens, at which Codex is to compact a thread on this model. A limit in the
// user's config.toml overrides it.
func (r *Route) CompactionLimit() int {
	limit := r.CompactAt
	if limit == 0 {
		limit = defaultCompactAt
		for price := r.Price; price != nil && price.Long != nil; price = price.Long {
			dearer := price.Long.Input > price.Input || price.Long.CacheRead > price.CacheRead || price.Long.Output > price.Output
			if dearer && price.LongAbove >= lowestTier {
				limit = min(limit, price.LongAbove-tierMargin)
			}
		}
	}
	if r.Window > 0 {
		limit = min(limit, r.Window*9/10) // as Codex does by itself
	}
	return limit
}

// WindowTooSmall reports whether the model's window is known to be below MinWindow.
func (r *Route) WindowTooSmall() bool { return 0 < r.Window && r.Window < MinWindow }

// SmallWindowFault tells the user that the window is too small for Codex, and how to put that right.
// fixedTokens is the size of a request's instructions and tools, or zero if no request is at hand.
func (r *Route) SmallWindowFault(fixedTokens int) *turn.Fault {
	problem, fix := r.smallWindow(fixedTokens)
	return turn.Faultf(turn.FaultPermanent, "%s; %s", problem, fix)
}

func (r *Route) smallWindow(fixedTokens int) (problem, fix string) {
	otherwise := "pick a model with a larger window"
	if fixedTokens > 0 {
		otherwise += ", or turn off some MCP servers"
	}
	problem = fmt.Sprintf("a window of %d tokens is too small for Codex, which needs at least %d", r.Window, max(MinWindow, 2*fixedTokens))
	switch {
	case !r.Provider.ChoosesWindow():
	case r.Window == r.Ollama.MaxWindow:
		return problem, otherwise
	default:
		return problem, fmt.Sprintf(`run "codex-adapter models set %s window=%d"`, r.ID, max(65536, 2*r.Window))
	}
	return problem, cmp.Or(r.windowSetting, r.Provider.Preset.WindowFix, otherwise)
}

func setWindow(id string) string {
	return fmt.Sprintf(`run "codex-adapter models set %s window=TOKENS"`, id)
}

// measurement is the window with which a server had a model loaded for us.
type measurement struct {
	window int
	at     time.Time

	// smallSince is when Ollama's own window was found to be no larger than the one that we ask for.
	smallSince time.Time
}

// trustMeasurement is how long a measurement is reused. It covers the gap between two requests of a turn, but is
// too short for the user to restart the server with another window.
const trustMeasurement = 10 * time.Second

// withServedWindow returns route with the window that its next request will really get.
func (c *Catalog) withServedWindow(ctx context.Context, route *Route) *Route {
	if !route.Provider.LoadsOnDemand() || route.Provider.ChoosesWindow() && route.windowSetting != "" {
		return route
	}
	// A window that is too small is read every time, so that the user's fix counts at once.
	stored, _ := c.measured.Load(route.ID)
	last, _ := stored.(measurement)
	if last.window == route.Window && !route.WindowTooSmall() && time.Since(last.at) < trustMeasurement {
		return route
	}
	if route.Provider.ChoosesWindow() {
		return c.chooseWindow(ctx, route, last.smallSince)
	}
	provider.NewClient(route.Provider, c.transport).Load(ctx, route.Name)
	return c.measure(ctx, route)
}

// trustSmallDefault is how long Ollama's own window is taken to stay small. Finding out again costs a second load.
const trustSmallDefault = time.Hour

func (c *Catalog) chooseWindow(ctx context.Context, route *Route, smallSince time.Time) *Route {
	knownSmall := time.Since(smallSince) < trustSmallDefault
	window := provider.NewClient(route.Provider, c.transport).ChooseWindow(ctx, route.Model, knownSmall)
	if !knownSmall && window == route.Ollama.LeastWindow() {
		smallSince = time.Now()
	}
	return c.note(route, measurement{window: window, smallSince: smallSince})
}

// Recheck tells the catalog that route's model has just served a turn, so that its window can be read. It never blocks.
func (c *Catalog) Recheck(route *Route) {
	if route.Provider.LoadsOnDemand() && !route.Provider.ChoosesWindow() {
		select {
		case c.served <- route:
		default:
		}
	}
}

// measure remembers the window of a loaded model, and returns its route.
func (c *Catalog) measure(ctx context.Context, route *Route) *Route {
	return c.note(route, measurement{window: provider.NewClient(route.Provider, c.transport).LoadedWindow(ctx, route.Name)})
}

func (c *Catalog) note(route *Route, found measurement) *Route {
	if found.window == 0 {
		return route // the turn itself will show what is wrong with the server
	}
	if found.window != route.Window {
		c.remember(func(m *memory) {
			known := m.Models[route.ID]
			known.Window = found.window
			m.Models[route.ID] = known
		})
		if fresh := c.table.Load().routes[route.ID]; fresh.fault == nil {
			route = fresh
		}
	}
	found.window, found.at = route.Window, time.Now()
	c.measured.Store(route.ID, found)
	return route
}

// WouldTruncate reports whether the route's server might silently drop part of prompt. That concerns only an Ollama that
// the user has put on another dialect than its own, or an old one. The size is an estimate, so it errs toward compaction.
func (r *Route) WouldTruncate(prompt *turn.Prompt) bool {
	if !r.truncates() || r.Window == 0 {
		return false
	}
	tokens := prompt.Tokens() * 4 / 3
	for _, message := range prompt.Messages {
		tokens += countDigits(message.Blocks)
	}
	return tokens > r.Window
}

// countDigits counts what an estimate by length misses most: many models take a token for each digit.
func countDigits(blocks []turn.Block) (digits int) {
	for i := range blocks {
		if blocks[i].Type == turn.BlockImage {
			continue
		}
		digits += countDigits(blocks[i].Content)
		for _, c := range blocks[i].Text {
			if '0' <= c && c <= '9' {
				digits++
			}
		}
	}
	return digits
}

func (r *Route) truncates() bool { return r.Provider.Truncates() || r.Ollama.CutsPrompts }
