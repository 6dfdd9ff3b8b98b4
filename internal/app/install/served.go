package install

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
)

// ServedModel is a model that a provider has, whether or not Codex is offered it. Its JSON form is that of "models search --json".
type ServedModel struct {
	ID          string          `json:"id"`
	Provider    string          `json:"provider"`
	Name        string          `json:"-"`            // the provider's own id
	Window      int             `json:"window"`       // zero is unknown
	OutputLimit int             `json:"output_limit"` // zero is unknown
	Price       *provider.Price `json:"price"`        // null is unknown, here and below
	Images      *bool           `json:"images"`
	Tools       *bool           `json:"tools"`
	InPicker    bool            `json:"in_picker"`
}

// Inventory is what some providers serve.
type Inventory struct {
	Models []ServedModel `json:"models"` // sorted by id

	// Failures holds the providers that could not be asked.
	Failures []provider.Health `json:"failures"`

	listings map[string]provider.Listing
}

// Inventory asks the providers that want accepts for all their models.
func (in *Installation) Inventory(ctx context.Context, want func(providerName string) bool) (Inventory, error) {
	s := in.Settings
	transport, err := outbound.NewTransport(s.Getenv)
	if err := cmp.Or(in.Broken, err); err != nil {
		return Inventory{}, err
	}
	found := Inventory{Models: []ServedModel{}, Failures: []provider.Health{}, listings: map[string]provider.Listing{}}
	fail := func(name string, err error) {
		found.Failures = append(found.Failures, provider.Health{Name: name, Error: s.Redact(err.Error()), Cause: provider.CauseOf(err)})
	}
	var providers []provider.Provider
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(s.Providers)), func(name string) bool { return !want(name) }) {
		if p, err := provider.Resolve(name, s); err != nil {
			fail(name, err)
		} else {
			providers = append(providers, p)
		}
	}
	known, shown := catalog.Open(in.Home, s, nil), map[string]bool{}
	for _, route := range known.Routes() {
		shown[route.ID] = !route.Hidden
	}
	for i, listing := range provider.Served(ctx, transport, providers) {
		p := providers[i]
		if listing.Err != nil {
			if !known.Awaits(p.Name) {
				fail(p.Name, listing.Err)
			}
			continue
		}
		found.listings[p.Name] = listing
		idOf := known.IDs(p.Name)
		for _, listed := range listing.Models {
			id := idOf(listed.Name)
			m, _ := p.Merge(listed, s.Models[id]) // an error concerns only the request's body
			found.Models = append(found.Models, ServedModel{id, p.Name, m.Name, m.Window, m.OutputLimit, m.Price, m.Images, p.CallsTools(listed), shown[id]})
		}
	}
	slices.SortFunc(found.Models, func(a, b ServedModel) int { return cmp.Compare(a.ID, b.ID) })
	found.Models = slices.CompactFunc(found.Models, func(a, b ServedModel) bool { return a.ID == b.ID })
	return found, nil
}

// Search returns the models whose ids hold all the words. Case and punctuation do not count, so "opus 4.6" finds claude-opus-4-6.
func (v Inventory) Search(words []string) []ServedModel {
	words = searchWords(strings.Join(words, " "))
	return slices.DeleteFunc(slices.Clone(v.Models), func(m ServedModel) bool { return !hasWords(m.ID, words) })
}

// Nearest returns the ids that are most like text.
func (v Inventory) Nearest(text string) []string {
	ids := make([]string, len(v.Models))
	for i, m := range v.Models {
		ids[i] = m.ID
	}
	return catalog.Nearest(text, ids)
}
