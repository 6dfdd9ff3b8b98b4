package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Model is what is known about one model. The table of facts, a server's list and the user's settings each tell a part, and
// Provider.Merge joins them. Zero and nil fields are unknown. The JSON form is stored in routes.json.
type Model struct {
	Name string `json:"name"` // the provider's own id for it

	// Unlisted marks a name that the user chose, and that the provider's list lacks.
	Unlisted bool `json:"doubtful,omitempty"`

	Window      int   `json:"window,omitempty"`       // in tokens
	OutputLimit int   `json:"output_limit,omitempty"` // in tokens
	Images      *bool `json:"images,omitempty"`

	// Efforts lists its reasoning efforts, weakest first. An empty list, unlike nil, says that it takes none.
	Efforts []string `json:"efforts,omitzero"`

	// Reasons marks a model whose list says that it takes an effort, but not which.
	Reasons bool `json:"reasons,omitempty"`

	// BudgetThinking marks an Anthropic model that takes a thinking budget instead of an effort.
	BudgetThinking bool `json:"budget_thinking,omitempty"`

	// NoTools marks a model that is known not to call tools. It is offered only if the user names it.
	NoTools    bool `json:"no_tools,omitempty"`
	callsTools bool // the list says that it does

	// Price is nil if it is unknown.
	Price *Price `json:"price,omitempty"`

	// Alias, Recommended and Hidden come from role-model. Hidden keeps an endpoint or an empty alias out of the picker.
	Alias       bool `json:"alias,omitempty"`
	Recommended bool `json:"recommended,omitempty"`
	Hidden      bool `json:"hidden,omitempty"`

	Ollama OllamaFacts `json:"ollama,omitzero"`

	// OnlyChat marks a model of Ollama's behind a proxy that passes on /v1, but not Ollama's own API.
	OnlyChat bool `json:"only_chat,omitempty"`

	// Digest comes from Ollama. While it stays the same, discovery does not fetch the model's details again.
	Digest string `json:"digest,omitempty"`

	// ImageLimits and PatchOnly are set by Merge. PatchOnly marks a model that edits files with apply_patch alone.
	// Any other is offered the tools that replace a string, too.
	ImageLimits ImageLimits `json:"-"`
	PatchOnly   bool        `json:"-"`

	// LargerOutputLimit is set by Merge, for a second request after an answer was cut. It is zero where the limit is
	// the user's or the model's own, so that no larger one may be asked for.
	LargerOutputLimit int `json:"-"`

	loadsTools bool // the Responses API takes a tool for it in mid-thread
	family     family

	// The rest come only from the user's settings, which describe them. They are not stored: a header may hold a key.

	Instructions turn.Text         `json:"-"`
	Headers      map[string]string `json:"-"`
	Body         []dialect.Field   `json:"-"`
	Fallback     []string          `json:"-"`
	Reviewer     string            `json:"-"`
	Vision       string            `json:"-"`
	DisplayName  string            `json:"-"`
	Dialect      string            `json:"-"`
	CompactAt    int               `json:"-"`
}

// ImageLimits is what a model takes of images. A zero field means no known limit.
type ImageLimits struct {
	Count int // in one request
	Bytes int // of one image, in base64
	Side  int // in pixels

	// Formats lists media types, such as "image/png".
	Formats []string
}

// TakesImages reports whether the model is known to take images.
func (m *Model) TakesImages() bool { return m.Images != nil && *m.Images }

// CallsTools reports whether a model that Served has just listed calls tools. Nil means that nobody says.
func (p Provider) CallsTools(m Model) *bool {
	if m.NoTools || m.callsTools || p.known(m.Name).Name != "" { // the table has no other models
		return new(!m.NoTools)
	}
	return nil
}

// Merge takes each fact from the user's settings, else from the server's list, else from the table of facts,
// else from the model's family.
// An error names a setting that cannot be sent. The model's other facts are still right then.
func (p Provider) Merge(listed Model, user settings.Model) (m Model, err error) {
	tabled := p.known(listed.Name)
	m = listed
	m.Window = p.servedWindow(cmp.Or(user.Window, listed.Window, tabled.Window), listed)
	m.family, m.loadsTools = p.familyOf(listed.Name, user.Family), tabled.loadsTools
	m.OutputLimit, m.LargerOutputLimit = p.outputLimits(cmp.Or(listed.OutputLimit, tabled.OutputLimit), m.family, user)
	m.Images = cmp.Or(listed.Images, tabled.Images)
	if len(user.Modalities) > 0 {
		m.Images = new(slices.Contains(user.Modalities, "image"))
	}
	if listed.Efforts == nil && !p.Pools() {
		m.Efforts, m.BudgetThinking = m.family.effortsOver(tabled.Efforts), tabled.BudgetThinking
	}
	if len(m.Efforts) == 0 && listed.Reasons {
		m.Efforts = usualEfforts()
		if p.Preset.Efforts != nil {
			m.Efforts = p.Preset.Efforts
		}
	}
	efforts, badEffort := ReadEfforts(user.Efforts, m.Efforts)
	if efforts != nil {
		m.Efforts = weakestFirst(efforts)
	}
	if user.Instructions != "" {
		m.Instructions = turn.Escape(user.Instructions)
	}
	m.Headers, m.Fallback, m.Reviewer, m.Dialect = user.Headers, user.Fallback, user.Reviewer, user.Dialect
	m.Vision, m.DisplayName, m.ImageLimits = user.Vision, user.Name, p.Preset.ImageLimits
	m.PatchOnly = user.Edits == "patch" || user.Edits == "" && (m.Alias || m.family.patchOnly)
	m.CompactAt = user.CompactAt
	m.Price = p.price(listed, cmp.Or(listed.Price, tabled.Price)).with(user)
	for _, name := range slices.Sorted(maps.Keys(user.Body)) {
		value, err := json.Marshal(user.Body[name])
		if err != nil {
			return m, fmt.Errorf("the body field %q cannot be sent: %w", name, err)
		}
		m.Body = append(m.Body, dialect.Field{Name: name, Value: value})
	}
	return m, cmp.Or(badEffort, CheckFamily(user.Family))
}

// outputLimits returns a model's OutputLimit and LargerOutputLimit, given its own limit if that is known.
func (p Provider) outputLimits(known int, f family, user settings.Model) (first, larger int) {
	const leastLarger = 32_768 // hosts cut at a few thousand tokens, and nearly every current model takes this
	guess := p.Preset.OutputLimit
	if !p.Preset.Local { // such a server has no limit but its window, unless its preset says so
		guess = cmp.Or(f.outputLimit, guess)
	}
	first, larger = cmp.Or(known, guess), cmp.Or(known, max(2*guess, leastLarger))
	if most := p.Preset.FirstOutputLimit; most > 0 {
		first = min(cmp.Or(first, most), most)
	}
	inBody := slices.ContainsFunc(dialect.OutputLimitFields, func(name string) bool { return user.Body[name] != nil })
	if user.OutputLimit > 0 || inBody || larger == first {
		return cmp.Or(user.OutputLimit, first), 0
	}
	return first, larger
}

// Target returns the facts that a dialect needs to build a request for m.
func (p Provider) Target(m Model) dialect.Target {
	quirks := p.Preset.Quirks
	quirks.DefersTools = quirks.DefersTools && (p.Preset.Dialect != "responses" || m.loadsTools)
	if quirks.Marks == dialect.MarksOnToolMessages && m.family.api != "anthropic" {
		quirks.Marks = dialect.MarksOnParts // the gateway passes this model's messages on as they are
	}
	if p.mayRunModels() && m.family.needs.KeptThinking != 0 {
		quirks.TemplateVariables = true
	}
	return dialect.Target{
		Model: strings.TrimPrefix(m.Name, p.owner), Window: m.Window, Needs: m.family.needs,
		OutputLimit: m.OutputLimit, LargerOutputLimit: m.LargerOutputLimit,
		Efforts: m.Efforts, BudgetThinking: m.BudgetThinking, ThinksOnOrOff: m.Ollama.OnOrOff, Body: m.Body, Quirks: quirks,
	}
}

// weakestFirst orders efforts, with those that Codex has no name for at the end.
func weakestFirst(efforts []string) []string {
	order := slices.Concat(turn.Efforts, efforts)
	sorted := slices.DeleteFunc(slices.Clone(efforts), func(e string) bool { return !UsableName(e) })
	slices.SortFunc(sorted, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	return slices.Compact(sorted)
}
