package catalog

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	pickerSize    = 100 // how many entries Codex Desktop reads, by priority
	firstScreen   = 8   // how many entries the terminal's picker shows without scrolling
	leadingNative = 2   // how many of GPT's entries stay ahead of all routed ones
)

// fitPicker orders the offered routes, and hides those for which there is no room beside GPT's shown entries.
func (t *table) fitPicker(nativeShown int) {
	order := func(a, b *Route) int {
		return cmp.Or(trueFirst(b.Hidden, a.Hidden), trueFirst(a.Recommended, b.Recommended), trueFirst(a.Alias, b.Alias),
			cmp.Compare(a.Provider.Name, b.Provider.Name), cmp.Compare(a.ID, b.ID))
	}
	slices.SortFunc(t.offered, order)
	room := max(0, pickerSize-nativeShown)
	if t.settings.LoginFree {
		room = pickerSize
	}
	if len(t.offered) <= room || t.offered[room].Hidden {
		return
	}
	for _, r := range t.byClaim()[room:] {
		r.Hidden, r.crowdedOut = true, true
	}
	slices.SortFunc(t.offered, order)
}

// byClaim orders the shown routes by their claim to a scarce place in the picker. The models that the user named come
// first. After them come every provider's first model, then every provider's second, and so on.
func (t *table) byClaim() []*Route {
	shown := slices.DeleteFunc(slices.Clone(t.offered), func(r *Route) bool { return r.Hidden })
	rank, counted := map[*Route]int{}, map[string]int{}
	for _, r := range shown {
		rank[r] = counted[r.Provider.Name]
		counted[r.Provider.Name]++
	}
	slices.SortStableFunc(shown, func(a, b *Route) int {
		return cmp.Or(trueFirst(a.Provider.Names(a.Name), b.Provider.Names(b.Name)), rank[a]-rank[b])
	})
	return shown
}

// moveToFirstScreen places routed entries right behind GPT's leading ones. Codex keeps the file's order among entries
// of equal priority, so they take the priority of the last leading entry, and no entry of GPT's has to change.
func (t *table) moveToFirstScreen(routed []entry, native []json.RawMessage) {
	shown := slices.DeleteFunc(slices.Clone(native), func(e json.RawMessage) bool { return !isShown(e) })
	if len(shown) == 0 || t.settings.LoginFree {
		return
	}
	slices.SortStableFunc(shown, func(a, b json.RawMessage) int { return cmp.Compare(priorityOf(a), priorityOf(b)) })
	// Codex's default is the first entry that the login can use. With an API key, that may not be the very first.
	defaultWithKey := slices.IndexFunc(shown, func(e json.RawMessage) bool { return gjson.GetBytes(e, "supported_in_api").Bool() })
	lastLeading := shown[max(defaultWithKey, min(leadingNative, len(shown))-1)]
	chosen := t.byClaim()
	chosen = chosen[:min(len(chosen), firstScreen-leadingNative)]
	for i, e := range routed {
		if slices.ContainsFunc(chosen, func(r *Route) bool { return r.ID == e.Slug }) {
			routed[i].Priority = priorityOf(lastLeading)
		}
	}
}
