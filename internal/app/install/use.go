package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/settings"
)

// Use makes a model Codex's default, and returns its id as the catalog spells it. typed is an id, or a part of one.
func (v ModelView) Use(ctx context.Context, home settings.Home, typed string, aliasOnly bool) (id string, err error) {
	if id, err = v.complete(typed, aliasOnly); err != nil {
		return "", err
	}
	route, err := v.Catalog.Lookup(ctx, id)
	if err != nil {
		return "", err
	}
	if aliasOnly && (route == nil || !route.Alias) {
		return "", fmt.Errorf(`%s is not a role-model alias; "codex-adapter alias list" shows those, and "codex-adapter use" takes any model`, id)
	}
	if route != nil {
		switch id = route.ID; {
		case slices.Contains(v.Catalog.Routes(), route):
		case route.NoTools:
			return "", errors.New(catalog.LacksTools(id))
		default:
			return "", fmt.Errorf(`%s is not in the picker; if %s still has it, run "codex-adapter models add %[1]s", or else %[3]s`,
				id, route.Provider.Name, v.Catalog.Instead(route))
		}
	}
	_, err = configtoml.SetModel(home, id, v.Catalog.Routed)
	return id, err
}

// complete returns the one id in the picker of which typed is a part, or an error that lists several. If typed is
// a whole id or matches nothing, it is returned as it is.
func (v ModelView) complete(typed string, aliasOnly bool) (string, error) {
	// Text with a slash names its provider, and must never be completed to a gateway's id that holds the same text.
	if v.Catalog.Routed(typed) || v.Catalog.Native(typed) || strings.Contains(typed, "/") {
		return typed, nil
	}
	var ids []string
	for _, m := range v.Models {
		if !m.Hidden && (m.Alias || !aliasOnly) {
			ids = append(ids, m.ID)
		}
	}
	if !aliasOnly {
		ids = slices.Concat(ids, v.Catalog.ShownNativeIDs(), v.WithoutTools)
	}
	words := searchWords(typed)
	if len(words) == 0 {
		return typed, nil
	}
	matches := slices.DeleteFunc(ids, func(id string) bool { return !hasWords(id, words) })
	named := slices.DeleteFunc(slices.Clone(matches), func(id string) bool {
		return !strings.HasSuffix(id, "/"+typed) && !strings.HasSuffix(id, "/"+typed+":latest")
	})
	usable := slices.DeleteFunc(slices.Clone(matches), func(id string) bool { return slices.Contains(v.WithoutTools, id) })
	switch {
	case len(named) > 0: // a model's whole name is a better match than a part of a longer name
		matches = named
	case len(usable) > 0:
		matches = usable
	}
	const mostListed = 10
	switch {
	case len(matches) == 0:
		return typed, nil
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > mostListed:
		matches = append(matches[:mostListed], fmt.Sprintf("and %d more", len(matches)-mostListed))
	}
	return "", fmt.Errorf("%q matches several models, so the default was not changed. Name one of them:\n  %s", typed, strings.Join(matches, "\n  "))
}

// withoutPunctuation lets "opus 4.6" match claude-opus-4-6.
func withoutPunctuation(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-._:", r) {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

func searchWords(typed string) []string { return strings.Fields(withoutPunctuation(typed)) }

// hasWords reports whether id holds all the words, which come from searchWords.
func hasWords(id string, words []string) bool {
	id = withoutPunctuation(id)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(id, word) })
}
