package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// AddModels offers Codex more of the providers' models, and returns them. It adds all or none.
func (in *Installation) AddModels(ctx context.Context, ids []string) (added []ServedModel, err error) {
	inventory, err := in.Inventory(ctx, func(name string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return cmp.Or(in.prefixOf(id), name) == name })
	})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		m, err := in.findServed(inventory, id)
		if err != nil {
			return nil, err
		}
		added = append(added, m)
	}
	known := catalog.Open(in.Home, in.Settings, nil)
	return added, settings.Edit(in.Home, func(file *settings.Settings) error {
		for _, m := range added {
			if !m.InPicker {
				file.Providers[m.Provider] = offering(file.Providers[m.Provider], m.Name, offersAll(known, m.Provider, inventory.listings[m.Provider]))
			}
		}
		return nil
	})
}

// prefixOf returns the name of the provider with which id begins, or "" if there is none.
func (in *Installation) prefixOf(id string) string {
	prefix, _, _ := strings.Cut(id, "/")
	if _, configured := in.Settings.Providers[prefix]; !configured {
		return ""
	}
	return prefix
}

// findServed takes a routed id, or a provider's own id if only one provider has it.
func (in *Installation) findServed(inventory Inventory, id string) (ServedModel, error) {
	prefix := in.prefixOf(id)
	name := strings.TrimPrefix(id, prefix+"/")
	matches := slices.DeleteFunc(slices.Clone(inventory.Models), func(m ServedModel) bool {
		return m.ID != id && (m.Name != name && m.Name != name+":latest" || prefix != "" && m.Provider != prefix)
	})
	if i := slices.IndexFunc(matches, func(m ServedModel) bool { return m.ID == id }); i >= 0 {
		matches = matches[i : i+1]
	}
	switch {
	case len(matches) == 1 && matches[0].Tools != nil && !*matches[0].Tools:
		return ServedModel{}, errors.New(catalog.LacksTools(matches[0].Provider + "/" + matches[0].Name))
	case len(matches) == 1:
		return matches[0], nil
	case inventory.listings[prefix].Partial && name != id && provider.UsableName(name):
		return ServedModel{ID: id, Provider: prefix, Name: name}, nil // the provider has no list of its own, so the id cannot be checked
	}
	message := fmt.Sprintf("no provider serves %.200q", id)
	if advice := catalog.SetUpAdvice(in.Settings, id); advice != "" && len(matches) == 0 {
		return ServedModel{}, fmt.Errorf("%s, because %s", message, advice)
	}
	if len(matches) > 1 {
		message, inventory.Models = fmt.Sprintf("several providers serve %q", id), matches
	}
	if near := inventory.Nearest(id); len(near) > 0 {
		message += "; the nearest are " + strings.Join(near, ", ")
	}
	for _, failure := range inventory.Failures {
		message += fmt.Sprintf(". %s could not be asked: %s", failure.Name, failure.Error)
	}
	return ServedModel{}, fmt.Errorf(`%s. "codex-adapter models search WORDS" finds models, and "codex-adapter provider add" lists the providers`, message)
}

// offersAll reports whether a provider that has no chosen models offers those that it lists. One with too long a list,
// or with none, offers nothing until the user chooses.
func offersAll(known *catalog.Catalog, providerName string, served provider.Listing) bool {
	return !served.NeedsChoice() || slices.ContainsFunc(known.Routes(), func(r *catalog.Route) bool { return r.Provider.Name == providerName })
}

// offering returns config with one more model on offer, and all those that it had.
func offering(config settings.Provider, name string, offersAll bool) settings.Provider {
	config.Exclude = without(config.Exclude, name)
	switch {
	case slices.Contains(config.Models, name) || slices.Contains(config.Include, name):
	case len(config.Models) == 0 && offersAll:
		config.Include = append(slices.Clone(config.Include), name)
	default:
		config.Models = append(slices.Clone(config.Models), name)
	}
	return config
}

// withdrawing returns config with one model taken off offer. An empty Models would offer every model, so the last entry
// stays in that list and is excluded instead.
func withdrawing(config settings.Provider, name string) settings.Provider {
	config.Include = without(config.Include, name)
	if rest := without(config.Models, name); len(rest) > 0 {
		config.Models = rest
	} else {
		config.Exclude = append(without(config.Exclude, name), name)
	}
	return config
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// RemoveModels takes models out of the picker. Their threads go on working, and their settings stay.
// For an id that only settings.toml has, it removes the settings.
func (in *Installation) RemoveModels(ctx context.Context, ids []string) error {
	return in.editModels(ctx, func(file *settings.Settings, find routeFinder) error {
		for _, id := range ids {
			route, err := find(id)
			if _, stray := file.Models[id]; err != nil && stray {
				delete(file.Models, id)
			} else if err != nil {
				return err
			} else if config, stored := file.Providers[route.Provider.Name]; stored || in.prefixOf(route.Provider.Name) != "" {
				file.Providers[route.Provider.Name] = withdrawing(config, route.Name)
			}
		}
		return nil
	})
}

// SetModel applies assignments of the form KEY=VALUE to one model's settings, and returns the model's id.
func (in *Installation) SetModel(ctx context.Context, id string, assignments []string) (string, error) {
	err := in.editModels(ctx, func(file *settings.Settings, find routeFinder) error {
		route, err := find(id)
		if err != nil {
			return err
		}
		id = route.ID
		key := route.ID
		if _, stored := file.Models[key]; !stored && !reflect.ValueOf(file.Models[route.SecondID]).IsZero() {
			key = route.SecondID
		}
		before := file.Models[key]
		m := before
		for _, assignment := range assignments {
			if err := m.Assign(assignment); err != nil {
				return err
			}
		}
		if !slices.Equal(m.Efforts, before.Efforts) {
			if m.Efforts, err = provider.ReadEfforts(m.Efforts, route.Efforts); err != nil {
				return err
			}
		}
		if file.Models[key] = m; reflect.ValueOf(m).IsZero() {
			delete(file.Models, key)
		}
		return cmp.Or(provider.CheckFamily(m.Family), checkPrices(before, m, route.Price), checkReferences(route, before, m, find))
	})
	return id, err
}

// checkPrices refuses an input price without an output price, or the reverse, if no other price of the model is known. Such
// a setting would have no effect.
func checkPrices(before, m settings.Model, current *provider.Price) error {
	prices := func(m settings.Model) []*float64 {
		return []*float64{m.InputPrice, m.OutputPrice, m.CacheReadPrice, m.CacheWritePrice}
	}
	half := cmp.Or(prices(m)...) != nil && (m.InputPrice == nil || m.OutputPrice == nil)
	if half && !slices.Equal(prices(m), prices(before)) && (current == nil || *current == provider.Price{}) {
		return errors.New("this model has no price yet, so give both input_price and output_price")
	}
	return nil
}

// checkReferences checks the other models that m names, such as its fallbacks. m is the new settings of the model own. It
// skips the models that the earlier settings already named.
func checkReferences(own *catalog.Route, before, m settings.Model, find routeFinder) error {
	for _, id := range m.Fallback {
		switch route, err := find(id); {
		case slices.Contains(before.Fallback, id):
		case err != nil:
			return fmt.Errorf("fallback: %w", err)
		case route.ID == own.ID:
			return fmt.Errorf("fallback: %s cannot be its own fallback; name another model", own.ID)
		}
	}
	if m.Vision != "" && m.Vision != before.Vision {
		if route, err := find(m.Vision); err != nil {
			return fmt.Errorf("vision: %w", err)
		} else if !route.TakesImages() {
			return fmt.Errorf(`vision: %s is not known to take images; if it does, run "codex-adapter models set %[1]s modalities=text,image"`, route.ID)
		}
	}
	if m.Reviewer != "" && m.Reviewer != before.Reviewer {
		if _, err := find(m.Reviewer); err != nil && !errors.Is(err, errIsGPT) {
			return fmt.Errorf("reviewer: %w", err)
		}
	}
	return nil
}

// SetGPTFallback names the routed models that continue a GPT thread when GPT's quota is spent. An empty list removes the
// fallback.
func (in *Installation) SetGPTFallback(ctx context.Context, ids []string) error {
	return in.editModels(ctx, func(file *settings.Settings, find routeFinder) error {
		file.Native.Fallback = nil
		for _, id := range ids {
			route, err := find(id)
			if err != nil {
				return err
			}
			file.Native.Fallback = append(without(file.Native.Fallback, route.ID), route.ID)
		}
		return nil
	})
}

var errIsGPT = errors.New("one of OpenAI's models, and only a routed model can be used here")

// routeFinder returns the route of an id, even while its provider cannot be used. Its error names the nearest ids.
type routeFinder func(id string) (*catalog.Route, error)

// editModels is settings.Edit for a change that refers to models.
func (in *Installation) editModels(ctx context.Context, change func(*settings.Settings, routeFinder) error) error {
	transport, err := outbound.NewTransport(in.Settings.Getenv)
	if err := cmp.Or(in.Broken, err); err != nil {
		return err
	}
	known := catalog.Open(in.Home, in.Settings, transport)
	find := func(id string) (*catalog.Route, error) {
		_, err := known.Lookup(ctx, id) // asks the provider about an id that is new
		if route := known.Known(id); route != nil {
			return route, nil
		}
		return nil, cmp.Or(err, fmt.Errorf(`%.200s is %w; "codex-adapter models" lists those`, id, errIsGPT))
	}
	// Run the change once on a copy of the settings, so that any requests to providers are made before the file is locked.
	scratch, err := settings.Load(in.Home)
	if err != nil {
		return err
	}
	if err := change(&scratch, find); err != nil {
		return err
	}
	return settings.Edit(in.Home, func(file *settings.Settings) error { return change(file, find) })
}
