package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

const (
	// maxUnchosen is the most models that one provider may add without the user choosing. Desktop loads no more.
	maxUnchosen = 100
	maxPages    = 20

	// MaxNameLength is the length, in bytes, of the longest usable model name.
	MaxNameLength = 200
)

// ErrTooMany is what a Listing's error wraps when the provider works, but the user has yet to choose among its models.
var ErrTooMany = errors.New("too many for the picker")

// Listing is the result of one provider's discovery.
type Listing struct {
	Models []Model
	Others []Model  // earlier models that the provider still lists, but that are not on offer
	Gone   []string // the names of earlier models that the provider no longer lists
	Err    error

	// WithoutTools names the models on a local server that are not offered because they cannot call tools.
	WithoutTools []string

	// Partial, from Served, means that the provider has no list of its own, and so may have more models.
	Partial bool
}

// NeedsChoice reports whether a provider with this result of Served offers nothing until the user names models.
func (l Listing) NeedsChoice() bool {
	usable := len(slices.DeleteFunc(slices.Clone(l.Models), func(m Model) bool { return m.NoTools }))
	return usable > maxUnchosen || l.Partial && usable == 0
}

// Health is how a provider's last discovery went.
type Health struct {
	Name   string `json:"name"`
	Models int    `json:"models"`
	Error  string `json:"error,omitempty"`

	// Cause classifies Error, where that is possible.
	Cause turn.Cause `json:"cause,omitempty"`

	// NeedsChoice means that the provider works, and that Error only asks the user to choose among its models.
	NeedsChoice bool `json:"needs_choice,omitempty"`

	// Checked is when that discovery began.
	Checked time.Time `json:"checked,omitzero"`
}

// CauseOf classifies an error of Resolve, Discover or Check. It returns "" for one that has no class.
func CauseOf(err error) turn.Cause {
	fault, refused := errors.AsType[*turn.Fault](err)
	switch {
	case errors.Is(err, ErrNoKey) || errors.Is(err, ErrKeyCommand):
		return turn.CauseBadKey
	case errors.Is(err, errNoAnswer):
		return turn.CauseUnreachable
	case refused:
		return fault.Cause
	}
	return ""
}

// Discover lists the models of all providers at once. previous returns a provider's models from its last discovery,
// by name. They fill in what a server tells only while a model is loaded.
func Discover(ctx context.Context, transport http.RoundTripper, providers []Provider, previous func(providerName string) map[string]Model) []Listing {
	return listEach(providers, func(p Provider) Listing {
		c := NewClient(p, transport)
		c.previous = previous(p.Name)
		return c.discover(ctx)
	})
}

func listEach(providers []Provider, list func(Provider) Listing) []Listing {
	listings := make([]Listing, len(providers))
	errs := inParallel(providers, func(i int, p Provider) error {
		listings[i] = list(p)
		return listings[i].Err
	})
	for i, err := range errs {
		listings[i].Err = err
	}
	return listings
}

// inParallel does work for all items at once, and returns the error of each.
func inParallel[T any](items []T, work func(int, T) error) []error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() {
			defer Survive(func(err error) { errs[i] = err })
			errs[i] = work(i, item)
		})
	}
	group.Wait()
	return errs
}

// Survive turns a panic into an error. Every goroutine of a discovery defers it, because GPT must keep working
// whatever a provider sends.
func Survive(report func(error)) {
	if cause := recover(); cause != nil {
		report(fmt.Errorf("its list of models could not be read: %v", cause))
	}
}

// listed returns the chat models in the server's own list.
func (c Client) listed(ctx context.Context) ([]Model, error) {
	list := kinds[c.Preset.Kind].list
	if c.Preset.NoList {
		return nil, errNoSuchPath
	} else if list == nil {
		list = Client.listOpenAI
	}
	models, err := list(c, ctx)
	return slices.DeleteFunc(models, func(m Model) bool {
		return !UsableName(m.Name) || !c.speaksTo(m) && !c.Names(m.Name)
	}), err
}

// withoutList returns the models of a provider that lists none: those in the table of facts, if it has any there.
func (c Client) withoutList() ([]Model, error) {
	switch models := c.tabled(); {
	case len(models)+len(c.Models)+len(c.Include) > 0:
		return models, nil
	case c.Preset.NoList:
		return nil, errors.New("it does not list what you can call; name each model or deployment with --model")
	}
	return nil, fmt.Errorf("found no list of models at %s; correct the URL, which mostly ends in /v1, or name the models with --model", c.URL)
}

// serves returns the provider's chat models, and whether the provider itself listed them.
func (c Client) serves(ctx context.Context) (models []Model, listed bool, err error) {
	if models, err = c.listed(ctx); errors.Is(err, errNoSuchPath) {
		models, err = c.withoutList()
		return models, false, err
	}
	return models, err == nil, err
}

// Served returns all the chat models of each provider, whether or not they are on offer. It asks all at once.
func Served(ctx context.Context, transport http.RoundTripper, providers []Provider) []Listing {
	return listEach(providers, func(p Provider) Listing {
		p.Models, p.Include = nil, slices.Concat(p.Models, p.Include)
		models, listed, err := NewClient(p, transport).serves(ctx)
		for _, name := range p.Include {
			if err == nil && !listed && !slices.ContainsFunc(models, func(m Model) bool { return m.Name == name }) {
				models = append(models, Model{Name: name})
			}
		}
		return Listing{Models: models, Err: err, Partial: !listed}
	})
}

// discover lists the models to offer: those that the user chose, or else all that can call tools.
func (c Client) discover(ctx context.Context) Listing {
	models, listed, err := c.serves(ctx)
	if err != nil {
		return Listing{Err: err}
	}
	served := make(map[string]bool, len(models))
	for _, m := range models {
		served[m.Name] = true
	}
	others := slices.DeleteFunc(slices.Clone(models), func(m Model) bool { return c.previous[m.Name].Name == "" || c.offers(m) })
	var gone []string
	for name := range c.previous {
		if listed && !served[name] && !served[c.OtherSpelling(name)] {
			gone = append(gone, name)
		}
	}
	for _, name := range slices.Concat(c.Models, c.Include) {
		switch {
		case served[name] || served[c.OtherSpelling(name)] || !UsableName(name):
		case listed && len(served) > 0:
			models = append(models, Model{Name: name, Unlisted: true})
		case !listed && c.Preset.Kind == "ollama":
			models = append(models, Model{Name: name, OnlyChat: true})
		}
	}
	var withoutTools []string
	for _, m := range models {
		if c.Preset.Local && m.NoTools && !c.offers(m) && !slices.Contains(c.Exclude, m.Name) {
			withoutTools = append(withoutTools, m.Name)
		}
	}
	models = slices.DeleteFunc(models, func(m Model) bool { return !c.offers(m) })
	if total := len(models); len(c.Models) == 0 && total > maxUnchosen && !c.Pools() {
		// A list that has grown too long keeps the models that it had.
		models = slices.DeleteFunc(models, func(m Model) bool { return c.previous[m.Name].Name == "" })
		if len(models) == 0 {
			return Listing{Err: fmt.Errorf(`it lists %d models, %w; find some with "codex-adapter models search WORDS", then run "codex-adapter models add ID"`, total, ErrTooMany)}
		}
	}
	return Listing{Models: models, Others: others, Gone: gone, WithoutTools: withoutTools}
}

func (p Provider) offers(m Model) bool {
	return !slices.Contains(p.Exclude, m.Name) && (p.Names(m.Name) || len(p.Models) == 0 && !m.NoTools)
}

// OtherSpelling returns the second name by which the provider knows a model, or else name. Ollama's default tag may be left out.
func (p Provider) OtherSpelling(name string) string {
	short, isDefault := strings.CutSuffix(name, ":latest")
	switch {
	case p.Preset.Kind != "ollama":
		return name
	case isDefault:
		return short
	case !strings.Contains(name, ":"):
		return name + ":latest"
	}
	return name
}

// UsableName reports whether name is fit to be shown, stored and sent.
func UsableName(name string) bool {
	return name != "" && len(name) <= MaxNameLength && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

// pages collects the records of a list. next, if the list has pages, returns the query for the following one, or "".
func (c Client) pages(ctx context.Context, address, field string, next func(page gjson.Result) string) (records []gjson.Result, err error) {
	query := ""
	for range maxPages {
		page, err := c.get(ctx, address+query)
		if err != nil {
			return nil, err
		}
		list := page.Get(field)
		if page.IsArray() {
			list = page
		} else if !list.Exists() {
			return nil, fmt.Errorf("%s did not answer with a list of models; check the URL", address)
		}
		records = append(records, list.Array()...)
		if next != nil {
			query = next(page)
		}
		if query == "" {
			return records, nil
		}
	}
	return nil, fmt.Errorf("the list at %s has more than %d pages", address, maxPages)
}
