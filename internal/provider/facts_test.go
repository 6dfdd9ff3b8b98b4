package provider

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// configured returns a provider of that preset, or with "" one that has none.
func configured(t *testing.T, preset string) Provider {
	t.Helper()
	own := settings.Provider{Preset: preset, Key: "key"}
	if found, _ := findPreset("", own); found.URL == "" {
		own.URL = strings.ToLower(found.URLForm)
	}
	if preset == "" {
		own.URL = "https://gateway.test/v1"
	}
	p, err := Resolve("p", settings.Settings{Providers: map[string]settings.Provider{"p": own}})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func describe(m Model) string {
	text := fmt.Sprintf("%d/%d %v", m.Window, m.OutputLimit, m.Efforts)
	if m.TakesImages() {
		text += " images"
	}
	if m.Price != nil {
		text += fmt.Sprintf(" $%g/%g", m.Price.Input, m.Price.Output)
	}
	return text
}

func TestEveryRowIsFoundAndRead(t *testing.T) {
	lines := strings.Split(strings.TrimSuffix(facts, "\n"), "\n")
	if !slices.IsSorted(lines) || len(facts) > 100<<10 {
		t.Fatalf("the table must be sorted and small, and has %d bytes", len(facts))
	}
	sections := map[string]bool{"": true}
	for _, line := range lines[1:] {
		columns := strings.Split(line, "\t")
		sections[columns[0]] = true
		r, found := findRow(columns[0], columns[1])
		if !found || r.Name != columns[1] || r.Window < 1000 || r.OutputLimit >= r.Window || (r.Price != nil) != (len(columns) == 7) {
			t.Errorf("%q reads as %+v", line, r)
		}
	}
	for _, preset := range Presets() {
		if !sections[preset.Facts] {
			t.Errorf("the table has no section for %s", preset.Name)
		}
	}
	for _, id := range []string{"", "!", "zzzz", "\xff"} {
		if _, found := findRow(id, id); found {
			t.Errorf("%q is found", id)
		}
	}
}

func TestTheTableKnows(t *testing.T) {
	const unknown, opus = "0/0 []", "1000000/128000 [low medium high max] images $5/25"
	for _, test := range []struct{ preset, name, want string }{
		{"glm", "glm-5.4", "1000000/131072 [low high max] images $1.4/4.4"},
		{"glm", "glm-5.2", "1000000/131072 [none high max]"},
		{"glm-coding", "glm-5.4", "1000000/131072 [low high max] images"},
		{"xai", "grok-4.7", "500000/0 [low medium high xhigh] images $2/6"},
		{"mistral", "mistral-large-latest", "1048576/262144 [low medium high] images $0.7/2.1"},
		{"mistral", "mistral-small-latest", "262144/32768 [none high] images $0.15/0.6"},
		{"openai", "gpt-5.2-pro-2025-12-11", "272000/128000 [medium high xhigh] images $21/168"},
		{"openai", "gpt-5-chat-latest", "128000/16384 [] images $1.25/10"},
		{"openai", "gpt-5.1-codex-max", "272000/128000 [low medium high xhigh] images $1.25/10"},
		{"openai", "gpt-5.2-something", unknown},
		{"kimi-coding", "k3", "1048576/32768 [low high max] images"},
		{"nvidia", "acme/new", "0/16384 []"},

		{"", "claude-opus-4-6", opus},
		{"", "~anthropic/Claude-Opus-4.6", opus},
		{"", "bedrock/us.anthropic.claude-opus-4-6-v1:0", opus},
		{"vertex", "claude-opus-4-6@20260205", opus},
		{"", "zai-org/GLM-5.4", "1000000/0 [] images"}, // the rest depends on the host
		{"", "my-claude-opus-4-6", "0/32000 []"},       // only the limit of its family
		{"", "claude-opus-4-6-distill", "0/32000 []"},  // only the limit of its family
		{"", "claude-opus", "0/32000 []"},              // only the limit of its family
		{"", "k3", unknown},
		{"", "auto", unknown},

		{"vllm", "zai-org/GLM-5.4", unknown + " $0/0"},
		{RoleModel, "claude-opus-4-6", unknown},
	} {
		if m, _ := configured(t, test.preset).Merge(Model{Name: test.name}, settings.Model{}); describe(m) != test.want {
			t.Errorf("%s at %q: got %s, want %s", test.name, test.preset, describe(m), test.want)
		}
	}
}

func TestAServerOnThisMachineIsNotLikeAHost(t *testing.T) {
	for _, own := range []Provider{{Local: true}, {URL: "http://192.168.1.9:5001/v1"}} {
		for name, open := range map[string]bool{"Qwen/Qwen3-32B": true, "mistralai/Devstral-Small-2507": true, "glm-4.7": true, "claude-opus-4-6": false} {
			if configured(t, "").known(name).Window == 0 || (own.known(name).Window == 0) != open {
				t.Errorf("%s at %q: only a model that nobody else can run is recognised there", name, own.URL)
			}
		}
	}
	if m, _ := configured(t, "ollama").Merge(Model{Name: "m", Ollama: OllamaFacts{InCloud: true}}, settings.Model{}); m.Price != nil {
		t.Error("Ollama's cloud is free")
	}
}

func TestTheUserBeatsTheListWhichBeatsTheTable(t *testing.T) {
	listed := Model{Window: 3, Images: new(false), Efforts: []string{"low"}, Price: &Price{Input: 7, Output: 8}}
	for want, test := range map[string]struct {
		listed Model
		user   settings.Model
	}{
		"1000000/131072 [low high max] images $1.4/4.4": {listed: Model{Reasons: true}},
		"3/131072 [low] $7/8":                           {listed: listed},
		"4/5 [] images $0/8":                            {listed, settings.Model{Window: 4, OutputLimit: 5, Efforts: []string{}, Modalities: []string{"image"}, InputPrice: new(0.0)}},
		"1000000/131072 [low high] images $1.4/4.4":     {user: settings.Model{Efforts: []string{"high", "low"}}},
	} {
		test.listed.Name = "glm-5.4"
		if m, _ := configured(t, "glm").Merge(test.listed, test.user); describe(m) != want {
			t.Errorf("got %s, want %s", describe(m), want)
		}
	}
}

func TestOpenAIsModelsAndAliasesKeepPatches(t *testing.T) {
	patches := func(m Model, edits string) bool {
		m, _ = configured(t, "").Merge(m, settings.Model{Edits: edits})
		return m.PatchOnly
	}
	for name, want := range map[string]bool{
		"gpt-5.4": true, "openai/gpt-oss-120b": true, "gpt-oss:20b": true, "us.openai.gpt-6-sol": true, "o3": true, "o4-mini": true,
		"glm-5.4": false, "olmo-3": false, "o200k": false, "gpt-lab/qwen3": false, "": false,
	} {
		if got := patches(Model{Name: name}, ""); got != want || !patches(Model{Name: name}, "patch") || patches(Model{Name: name}, "replace") {
			t.Errorf("%q: got %t, or the setting does not decide", name, got)
		}
	}
	if !patches(Model{Name: "baseline.hybrid", Alias: true}, "") {
		t.Error("an alias gets the edit tools")
	}
}

func TestCost(t *testing.T) {
	opus := configured(t, "anthropic").known("claude-opus-4-6").Price
	var unknown *Price
	tiered := readPrice(gjson.Parse(`{"input":"0.000002","output":"0.000012","input_cache_read":"0.0000001",
		"input_tiers":[{"cost":"0.000002","min":0},{"cost":"0.000004","min":201}],"output_tiers":[{"cost":"0.000012"},{"cost":"0.000018","min":201}]}`))
	for name, test := range map[string]struct {
		price *Price
		usage turn.Usage
		want  float64 // -1 is unknown
	}{
		"cache apart":       {opus, turn.Usage{Input: 1_000_000, Cached: 600_000, CacheWrite: 300_000, Output: 10_000, Reasoning: 5000}, 0.5 + 0.3 + 1.875 + 0.25},
		"below a tier":      {OpenAIPrice("gpt-5.4"), turn.Usage{Input: 272_000}, 0.68},
		"above a tier":      {OpenAIPrice("gpt-5.4"), turn.Usage{Input: 300_000, Output: 2000}, 1.5 + 0.045},
		"tiers apart":       {tiered, turn.Usage{Input: 1e6, Cached: 5e5, Output: 1e6}, 2 + 0.05 + 18},
		"unknown":           {OpenAIPrice("gpt-unheard-of"), turn.Usage{Input: 1}, -1},
		"half known":        {unknown.with(settings.Model{InputPrice: new(1.0)}), turn.Usage{Input: 1}, -1},
		"the user's":        {unknown.with(settings.Model{InputPrice: new(1.0), OutputPrice: new(2.0)}), turn.Usage{Input: 1e6, Cached: 5e5, Output: 1e6}, 3},
		"the user's, mixed": {opus.with(settings.Model{OutputPrice: new(0.0)}), turn.Usage{Input: 1e6, Output: 1e6}, 5},
	} {
		if got, known := test.price.Cost(test.usage); known != (test.want >= 0) || known && math.Abs(got-test.want) > 1e-9 {
			t.Errorf("%s: got %v, %t, want %v", name, got, known, test.want)
		}
	}
}

func TestListedPrices(t *testing.T) {
	for pricing, want := range map[string]string{
		`{"prompt":"0.00000045","completion":"0.0000032","input_cache_read":"0.0000001"}`: "0.45 3.2 0.1 0.45",
		`{"input":"0.000002","output":"0.00001"}`:                                         "2 10 2 2",
		`{"input":1.4,"output":4.4}`:                                                      "1.4 4.4 1.4 1.4",
		`{"prompt":"0","completion":"0"}`:                                                 "0 0 0 0",
		`{"prompt":"0.000001","completion":"0.000002","overrides":[{"min_prompt_tokens":9,"prompt":"0.000003","completion":"0.000004"}]}`: "1 2 1 1 above 9: 3",
		`{"input":"0.000001","output":"0.000002","input_tiers":[{"cost":"0.000001","min":0},{"cost":"0.000005","min":10}]}`:               "1 2 1 1 above 9: 5",
		`{"input":0,"output":0}`: "", `{"prompt":"-1","completion":"-1"}`: "", `{"prompt":"0.00004"}`: "", `{"prompt":"3","completion":"15"}`: "",
		`{"prompt":"NaN","completion":"1e999"}`: "", `{"prompt":"free","completion":"free"}`: "", `null`: "",
	} {
		got := ""
		if p := readPrice(gjson.Parse(pricing)); p != nil {
			if got = fmt.Sprint(p.Input, p.Output, p.CacheRead, p.CacheWrite); p.Long != nil {
				got += fmt.Sprintf(" above %d: %v", p.LongAbove, p.Long.Input)
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", pricing, got, want)
		}
	}
}

func BenchmarkKnown(b *testing.B) {
	for b.Loop() {
		Provider{}.known("anthropic/claude-opus-4.6")
	}
}
