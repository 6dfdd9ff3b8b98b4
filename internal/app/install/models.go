package install

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// ModelView is the state of the models after a refresh.
type ModelView struct {
	Models    []Model           `json:"models"`
	Providers []provider.Health `json:"providers"`
	Warnings  []catalog.Warning `json:"warnings"`

	// WithoutTools has the ids of local models that are left out because they cannot call tools.
	WithoutTools []string `json:"without_tools,omitempty"`

	// CatalogError is why the file that Codex reads is missing or out of date.
	CatalogError string `json:"catalog_error,omitempty"`

	Changed bool             `json:"-"` // the refresh changed that file
	Config  configtoml.State `json:"-"`
	Catalog *catalog.Catalog `json:"-"`
}

// Model is one routed model, as the commands list it.
type Model struct {
	*catalog.Route
	Default bool // it is Codex's default model
}

// MarshalJSON writes the form that "models --json" promises. A zero window or output limit is unknown.
func (m Model) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // as in the rest of --json
	err := encoder.Encode(struct {
		ID          string          `json:"id"`
		Provider    string          `json:"provider"`
		Window      int             `json:"window"`
		OutputLimit int             `json:"output_limit"`
		Images      bool            `json:"images"`
		Efforts     []string        `json:"efforts"`
		Default     bool            `json:"default"`
		Alias       bool            `json:"alias"`
		Recommended bool            `json:"recommended"`
		Hidden      bool            `json:"hidden"`
		Name        string          `json:"name"`
		Price       *provider.Price `json:"price"` // null is unknown
	}{
		m.ID, m.Provider.Name, m.Window, m.OutputLimit, m.TakesImages(), append([]string{}, m.Efforts...), m.Default, m.Alias, m.Recommended, m.Hidden,
		cmp.Or(m.DisplayName, m.ID), m.Price,
	})
	return text.Bytes(), err
}

// RefreshModels asks every provider for its models and rewrites the catalog, through the adapter if that is running.
func RefreshModels(ctx context.Context, home settings.Home, s settings.Settings) (ModelView, error) {
	before := safefile.Stamp(home.Catalog())
	view, err := refreshCatalog(ctx, home, s)
	if err != nil {
		return ModelView{}, err
	}
	view.Models, view.Changed = []Model{}, safefile.Stamp(home.Catalog()) != before
	view.Warnings, view.WithoutTools = view.Catalog.Warnings(), view.Catalog.WithoutTools()
	view.Config, _ = configtoml.Read(home, s) // the models can be shown whatever is wrong with that file
	for _, r := range view.Catalog.Routes() {
		view.Models = append(view.Models, Model{Route: r, Default: r.ID == view.Config.Model || r.SecondID == view.Config.Model})
	}
	return view, nil
}

func refreshCatalog(ctx context.Context, home settings.Home, s settings.Settings) (ModelView, error) {
	if adapter := Open(home).Client(); adapter.Token != "" && adapter.Hello(ctx) == nil {
		status, reloadErr := adapter.Reload(ctx)
		transport, err := outbound.NewTransport(s.Getenv)
		return ModelView{Catalog: catalog.Open(home, s, transport), Providers: status.Providers, CatalogError: status.CatalogError}, cmp.Or(err, reloadErr)
	}
	written, _, err := WriteCatalog(ctx, home, s)
	if written == nil {
		return ModelView{}, err
	}
	view := ModelView{Catalog: written, Providers: written.Health()}
	if err != nil {
		view.CatalogError = err.Error()
	}
	return view, nil
}

// KnownIDs returns the ids that are known without the network.
func KnownIDs(home settings.Home, s settings.Settings, aliasOnly bool) (ids []string) {
	known := catalog.Open(home, s, nil)
	for _, route := range known.Routes() {
		if route.Alias || !aliasOnly {
			ids = append(ids, route.ID)
		}
	}
	if aliasOnly {
		return ids
	}
	return append(ids, known.NativeIDs()...)
}

// Only narrows the view to some of its models, and to the warnings about those.
func (v ModelView) Only(keep func(Model) bool) ModelView {
	v.Models = slices.DeleteFunc(slices.Clone(v.Models), func(m Model) bool { return !keep(m) })
	v.Warnings = slices.DeleteFunc(slices.Clone(v.Warnings), func(w catalog.Warning) bool {
		return !slices.ContainsFunc(v.Models, func(m Model) bool { return slices.Contains(w.Models, m.ID) })
	})
	return v
}

// Recommended returns the model that role-model recommends, or else its first alias.
func (v ModelView) Recommended() (string, error) {
	if route := v.Catalog.DefaultRoute(true); route != nil {
		return route.ID, nil
	}
	return "", errors.New(`role-model offers no alias; start role-model, then run "codex-adapter provider add role-model"`)
}
