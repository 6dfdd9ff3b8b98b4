package provider

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"codex-adapter/internal/dialect"
)

// family is what a line of models needs, wherever it is served. A preset says which of that its server accepts.
type family struct {
	name string

	// ids holds patterns, as for path.Match, for the CommonID of its models. Spaces separate them.
	ids string

	// api is its maker's API. The model is asked on it at a server that is known to have that API.
	api string

	// chatLacksTools says that the model cannot call tools on Chat Completions. It is then asked on api at every
	// server that would only pass such a request on.
	chatLacksTools bool

	// efforts and outputLimit apply where the user, the server and the table of facts do not know better.
	efforts     []string
	outputLimit int

	// patchOnly marks models that were trained on apply_patch, and are offered no other way to edit.
	patchOnly bool

	needs dialect.Needs
}

// googleAPI is Gemini's own API, which the adapter does not speak.
const googleAPI = "google"

var qwenNeeds = dialect.Needs{CacheMarks: true, KeptThinking: dialect.PreserveThinking}

// families is searched in order, so a newer generation stands before the rest of its line.
// docs/providers.md says where each fact comes from.
var families = []family{
	{name: "qwen3.8", ids: "qwen3-[89] qwen3-[89]-* qwen-3-[89]-* qwen[4-9]* *-qwen3-[89] *-qwen3-[89]-* *-qwen[4-9]*", efforts: []string{"low", "medium", "xhigh"}, needs: qwenNeeds},
	{name: "qwen", ids: "qwen* *-qwen3*", needs: qwenNeeds},
	{name: "glm", ids: "glm* *-glm-*", needs: dialect.Needs{KeptThinking: dialect.DoNotClearThinking}},
	{name: "kimi", ids: "kimi* *-kimi-*", outputLimit: 32_768, needs: dialect.Needs{KeptThinking: dialect.KeepAllThinking}},
	{name: "gpt-oss", ids: "gpt-oss*", efforts: []string{"low", "medium", "high"}, patchOnly: true},
	{name: "gpt-5.6", ids: "gpt-5-[6-9] gpt-5-[6-9]-* gpt-[6-9]*", api: "responses", chatLacksTools: true, patchOnly: true},
	{name: "gpt", ids: "gpt-* chatgpt-* chat-latest* codex-* ft-gpt-* o[1-9] o[1-9]-*", api: "responses", patchOnly: true},
	{name: "grok", ids: "grok*", api: "responses"},
	{name: "gemini", ids: "gemini*", api: googleAPI, needs: dialect.Needs{SignedCalls: true}},
	{name: "claude", ids: "claude* *-claude-* opus-[3-9]* sonnet-[3-9]* haiku-[3-9]*", api: "anthropic", outputLimit: 32_000,
		needs: dialect.Needs{CacheMarks: true, EagerArguments: true}},
	{name: "none"},
}

// FamilyNames lists the values that a model's family setting takes.
func FamilyNames() (names []string) {
	for _, f := range families {
		names = append(names, f.name)
	}
	slices.Sort(names)
	return names
}

// CheckFamily returns an error unless name is empty or that of a family.
func CheckFamily(name string) error {
	if name != "" && familyNamed(name).name == "" {
		return fmt.Errorf("family must be one of: %s", strings.Join(FamilyNames(), ", "))
	}
	return nil
}

func familyNamed(name string) family {
	if i := slices.IndexFunc(families, func(f family) bool { return f.name == name }); i >= 0 {
		return families[i]
	}
	return family{}
}

// familyOf returns the family that the user chose, else the one that the model's id shows, else the one that
// the provider makes. The zero family needs nothing.
func (p Provider) familyOf(model, chosen string) family {
	if chosen != "" {
		return familyNamed(chosen)
	}
	id := CommonID(model)
	for _, f := range families {
		for pattern := range strings.FieldsSeq(f.ids) {
			if matches, _ := path.Match(pattern, id); matches { // a test tries every pattern
				return f
			}
		}
	}
	return familyNamed(p.Preset.Family)
}

// effortsOver returns the model's efforts, given those of the table of facts. For some hosts the table knows only
// that thinking is on or off, and "on" then gives way to the family's levels.
func (f family) effortsOver(tabled []string) []string {
	switch {
	case f.efforts != nil && slices.Equal(tabled, []string{"none", "high"}):
		return append([]string{"none"}, f.efforts...)
	case tabled == nil:
		return f.efforts
	}
	return tabled
}
