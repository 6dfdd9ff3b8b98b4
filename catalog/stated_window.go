package catalog

import (
	"maps"
	"time"
)

// statedWindowLasts is how long a window that a server named in a refusal is remembered. Servers get larger windows,
// and to find out costs only one refused request.
const statedWindowLasts = 7 * 24 * time.Hour

// statedWindow is a window that a server named when it refused a prompt, and that is smaller than was thought.
type statedWindow struct {
	Window int       `json:"window"`
	At     time.Time `json:"at"`

	// Claimed is the window that the settings, the server's list or the table of facts gave then, or zero if none did.
	// Once they give another, the server or the user's wishes have changed, and this record no longer holds.
	Claimed int `json:"claimed"`
}

// applyTo lowers the window of a route that is being built.
func (s statedWindow) applyTo(route *Route) {
	if s.Window > 0 && s.Claimed == route.Window {
		route.Window, route.Target.Window, route.stated, route.windowSetting = s.Window, s.Window, s, ""
	}
}

// WindowWasStated reports whether the window is one that the server named in a refusal. A Codex that has been running
// since before then still goes by the old one.
func (r *Route) WindowWasStated() bool { return r.stated.Window > 0 }

// WithWindow returns the route with the smaller window that its server has just named.
func (r *Route) WithWindow(window int) *Route {
	lowered := *r
	if r.WindowWasStated() {
		lowered.Window = r.stated.Claimed
	}
	statedWindow{Window: window, At: time.Now(), Claimed: lowered.Window}.applyTo(&lowered)
	return &lowered
}

// RememberWindow makes the window of a route from WithWindow the model's own, across restarts and in Codex's catalog.
func (c *Catalog) RememberWindow(route *Route) {
	c.remember(func(m *memory) {
		if m.Windows == nil {
			m.Windows = map[string]statedWindow{}
		}
		m.Windows[route.ID] = route.stated
	})
}

func (m *memory) forgetOldWindows() {
	maps.DeleteFunc(m.Windows, func(_ string, s statedWindow) bool { return time.Since(s.At) > statedWindowLasts })
}
