package catalog

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/turn"
)

// MinWindow is the smallest window, in tokens, that Codex can work in. Less leaves no room beside its prompt and tools.
const MinWindow = 16000

// CompactUnknownAt is the size, in tokens, at which Codex compacts a thread whose model's window is unknown.
// With no limit at all it would never do so by itself, not even after an overflow.
const CompactUnknownAt = 250_000

// measurement is the window with which a server had a model loaded for us.
type measurement struct {
	window int
	at     time.Time
}

// trustMeasurement spans the gap between two requests of a turn, and hardly a restart with another window.
const trustMeasurement = 10 * time.Second

// loadTimeout is enough to read a large model from disk, and within the five minutes that Codex waits.
const loadTimeout = 4 * time.Minute

// withServedWindow returns route with the window that its next request will really get.
func (c *Catalog) withServedWindow(ctx context.Context, route *Route) *Route {
	if !loadsOnDemand(route.Provider) {
		return route
	}
	// A window that is too small is read every time, so that the user's fix counts at once.
	if last, ok := c.measured.Load(route.ID); ok {
		if last := last.(measurement); last.window == route.Target.Window && last.window >= MinWindow && time.Since(last.at) < trustMeasurement {
			return route
		}
	}
	loading, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	kinds[route.Provider.Preset.Kind].load(newServer(route.Provider, c.transport), loading, route.Target.Model)
	return c.measure(ctx, route)
}

// Recheck tells the catalog that route's model has just answered, so that its window can be read. It never blocks.
func (c *Catalog) Recheck(route *Route) {
	if loadsOnDemand(route.Provider) {
		select {
		case c.answered <- route:
		default:
		}
	}
}

// measure remembers the window of a loaded model, and returns its route.
func (c *Catalog) measure(ctx context.Context, route *Route) *Route {
	window := kinds[route.Provider.Preset.Kind].loadedWindow(newServer(route.Provider, c.transport), ctx, route.Target.Model)
	if window == 0 {
		return route // the turn itself will show what is wrong with the server
	}
	if window != route.Target.Window {
		c.remember(func(m *memory) {
			known := m.Models[route.ID]
			known.Window = window
			m.Models[route.ID] = known
		})
		if fresh := c.table.Load().routes[route.ID]; fresh.fault == nil {
			route = fresh
		}
	}
	c.measured.Store(route.ID, measurement{route.Target.Window, time.Now()})
	return route
}

// WouldTruncate reports whether route's server would silently drop part of prompt.
//
// Ollama cannot be told to refuse, and its usage does not show that old messages were dropped. But it can render a
// prompt without running the model, and it drops the oldest message first, so one is put in front and looked for.
func (c *Catalog) WouldTruncate(ctx context.Context, route *Route, prompt *turn.Prompt) bool {
	const marker, worstError = "codex-adapter-oldest-message", 4 // at a token for each byte
	window := route.Target.Window
	if !route.Provider.Preset.Truncates || window == 0 || prompt.Tokens()*worstError <= window {
		return false
	}
	_, loadedHere := c.measured.Load(route.ID) // a model in the cloud would charge for the question
	if _, cannot := c.cannotShow.Load(route.ID); cannot || !loadedHere {
		return prompt.Tokens() > window
	}
	marked, target, p := *prompt, route.Target, route.Provider
	oldest := turn.Message{Role: turn.RoleUser, Blocks: []turn.Block{{Text: turn.Text(marker)}}}
	marked.Messages = slices.Concat([]turn.Message{oldest}, prompt.Messages)
	target.Body = []dialect.Field{
		{Name: "_debug_render_only", Value: turn.JSON("true")}, {Name: "stream", Value: turn.JSON("false")}, {Name: "max_tokens", Value: turn.JSON("1")},
	}
	p.API = dialect.ByName["chat"]
	reply, err := newServer(p, c.transport).exchange(ctx, p.URL+p.API.Path(), json.RawMessage(p.API.Encode(nil, &marked, target)))
	if rendered := gjson.GetBytes(reply, "_debug_info.rendered_template"); rendered.Exists() {
		return !strings.Contains(rendered.Str, marker)
	}
	if err == nil {
		c.cannotShow.Store(route.ID, true) // it ran the model instead
	}
	return prompt.Tokens() > window
}
