package provider

import (
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// sample is a turn that touches every quirk: it has a schema, a tool, another model's call, and text after its result.
type sample struct {
	model  Model
	user   settings.Model
	prompt turn.Prompt
}

func newSample() sample {
	text := turn.Block{Text: turn.Text("hi")}
	call := turn.Block{Type: turn.BlockCall, CallID: "call_from_gpt", Name: "f", Object: turn.JSON("{}"), Text: turn.Text("{}")}
	result := turn.Block{Type: turn.BlockResult, CallID: call.CallID, Name: call.Name, Content: []turn.Block{text}}
	schema := turn.JSON(`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`)
	return sample{
		model: Model{Name: "m", OutputLimit: 7777, Efforts: []string{"none", "high"}},
		prompt: turn.Prompt{
			Messages: []turn.Message{
				{Role: turn.RoleUser, Blocks: []turn.Block{text}},
				{Role: turn.RoleAssistant, Blocks: []turn.Block{call}},
				{Role: turn.RoleUser, Blocks: []turn.Block{result, text}},
			},
			Functions: []turn.Function{{Name: "f", Parameters: turn.JSON(`{"type":"object","properties":{"untyped":{"enum":["x"]}}}`)}},
			Controls:  turn.Controls{ToolChoice: "auto", Effort: "high", CacheKey: "thread", Format: &turn.Format{Name: "out", Schema: schema, Strict: true}},
		},
	}
}

// request returns what a user of the provider would send.
func (s sample) request(t *testing.T, p Provider) dialect.Request {
	t.Helper()
	p = p.For(s.model, s.user)
	model, err := p.Merge(s.model, s.user)
	if err != nil {
		t.Fatal(err)
	}
	return p.API.Request(nil, p.Server(), &s.prompt, p.Target(model))
}

func TestEachPresetsRequestGoesWhereItsDocsSay(t *testing.T) {
	const bearer, anthropic = "Authorization: Bearer key", "X-Api-Key: key"
	untested := map[string]bool{}
	for _, preset := range Presets() {
		untested[preset.Name] = true
	}
	for _, test := range []struct{ preset, model, url, header string }{
		{RoleModel, "m", "http://127.0.0.1:3456/v1/responses", bearer},
		{"ollama", "m", "http://127.0.0.1:11434/api/chat", bearer},
		{"llama.cpp", "m", "http://127.0.0.1:8080/v1/chat/completions", bearer},
		{"lm-studio", "m", "http://127.0.0.1:1234/v1/chat/completions", bearer},
		{"vllm", "m", "http://127.0.0.1:8000/v1/chat/completions", bearer},
		{"sglang", "m", "http://127.0.0.1:30000/v1/chat/completions", bearer},
		{"mlx", "m", "http://127.0.0.1:8080/v1/chat/completions", bearer},
		{"anthropic", "m", "https://api.anthropic.com/v1/messages", anthropic},
		{"deepseek", "m", "https://api.deepseek.com/v1/chat/completions", bearer},
		{"gemini", "m", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions", bearer},
		{"glm", "m", "https://api.z.ai/api/paas/v4/chat/completions", bearer},
		{"glm-coding", "m", "https://api.z.ai/api/coding/paas/v4/chat/completions", bearer},
		{"kimi", "m", "https://api.moonshot.ai/v1/chat/completions", bearer},
		{"kimi-coding", "k3", "https://api.kimi.com/coding/v1/chat/completions", bearer},
		{"minimax", "m", "https://api.minimax.io/anthropic/v1/messages", anthropic},
		{"mistral", "m", "https://api.mistral.ai/v1/chat/completions", bearer},
		{"openai", "m", "https://api.openai.com/v1/responses", bearer},
		{"qwen", "m", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1/chat/completions", bearer},
		{"qwen-coding", "m", "https://coding-intl.dashscope.aliyuncs.com/v1/chat/completions", bearer},
		{"xai", "m", "https://api.x.ai/v1/responses", bearer},
		{"azure", "m", "https://resource.openai.azure.com/openai/v1/responses", "Api-Key: key"},
		{"azure", "claude-opus-5", "https://resource.openai.azure.com/anthropic/v1/messages", anthropic},
		{"cloudflare", "openai/gpt-5.6-sol", "https://gateway.ai.cloudflare.com/v1/account/gateway/openai/responses", "Cf-Aig-Authorization: Bearer key"},
		{"fireworks", "m", "https://api.fireworks.ai/inference/v1/chat/completions", "X-Session-Affinity: thread"},
		{"litellm", "gpt-6-sol", "http://127.0.0.1:4000/v1/responses", bearer},
		{"litellm", "gpt-4.1", "http://127.0.0.1:4000/v1/chat/completions", bearer},
		{"openrouter", "openai/gpt-6-sol", "https://openrouter.ai/api/v1/chat/completions", bearer},
		{"bedrock", "qwen.qwen3-coder-next", "https://bedrock-mantle.region.api.aws/v1/chat/completions", bearer},
		{"bedrock", "openai.gpt-oss-120b", "https://bedrock-mantle.region.api.aws/v1/chat/completions", bearer},
		{"bedrock", "openai.gpt-5.5", "https://bedrock-mantle.region.api.aws/openai/v1/responses", bearer},
		{"bedrock", "anthropic.claude-opus-4-8", "https://bedrock-mantle.region.api.aws/anthropic/v1/messages", anthropic},
		{"cerebras", "m", "https://api.cerebras.ai/v1/chat/completions", bearer},
		{"fireworks", "accounts/fireworks/models/ember-1", "https://api.fireworks.ai/inference/v1/chat/completions", bearer},
		{"groq", "m", "https://api.groq.com/openai/v1/chat/completions", bearer},
		{"nvidia", "m", "https://integrate.api.nvidia.com/v1/chat/completions", bearer},
		{"ollama-cloud", "m", "https://ollama.com/v1/chat/completions", bearer},
		{"together", "m", "https://api.together.ai/v1/chat/completions", bearer},
		{"vertex", "m", "https://aiplatform.googleapis.com/v1/projects/project/locations/global/endpoints/openapi/chat/completions", bearer},
		{"cloudflare", "m", "https://gateway.ai.cloudflare.com/v1/account/gateway/compat/chat/completions", "Cf-Aig-Authorization: Bearer key"},
		{"huggingface", "m", "https://router.huggingface.co/v1/chat/completions", bearer},
		{"litellm", "m", "http://127.0.0.1:4000/v1/chat/completions", bearer},
		{"opencode", "glm-5.2", "https://opencode.ai/zen/v1/chat/completions", "X-Opencode-Session: thread"},
		{"opencode", "qwen3.6-plus", "https://opencode.ai/zen/v1/messages", anthropic},
		{"opencode", "claude-next", "https://opencode.ai/zen/v1/messages", "X-Opencode-Session: thread"},
		{"opencode", "gpt-5.5", "https://opencode.ai/zen/v1/responses", bearer},
		{"opencode-go", "m", "https://opencode.ai/zen/go/v1/chat/completions", "X-Opencode-Session: thread"},
		{"openrouter", "m", "https://openrouter.ai/api/v1/chat/completions", bearer},
		{"vercel", "zai/glm-5.4", "https://ai-gateway.vercel.sh/v1/chat/completions", bearer},
		{"vercel", "anthropic/claude-opus-5", "https://ai-gateway.vercel.sh/v1/messages", anthropic},
	} {
		delete(untested, test.preset)
		s := newSample()
		s.model.Name = test.model
		request := s.request(t, configured(t, test.preset))
		name, value, _ := strings.Cut(test.header, ": ")
		if request.URL != test.url || request.Header.Get(name) != value {
			t.Errorf("%+v: got %s with %v", test, request.URL, request.Header)
		}
	}
	if len(untested) > 0 {
		t.Errorf("these presets have no row: %v", untested)
	}
}

func TestOpenAIsModelsGetNoMaxTokensOverChat(t *testing.T) {
	for _, preset := range []string{"openai", "azure"} {
		own := settings.Provider{Preset: preset, URL: configured(t, preset).URL, Dialect: "chat", Key: "key"}
		p, err := Resolve("p", settings.Settings{Providers: map[string]settings.Provider{"p": own}})
		if err != nil {
			t.Fatal(err)
		}
		if body := string(newSample().request(t, p).Body); !strings.Contains(body, `"max_completion_tokens":7777`) || strings.Contains(body, `"max_tokens"`) {
			t.Errorf("%s got %s", preset, body)
		}
	}
}

func TestAzureGetsAnEntraTokenAsABearer(t *testing.T) {
	p := configured(t, "azure")
	p.Key = "eyJ0.eyJ1.signature"
	if header := newSample().request(t, p).Header; header.Get("Authorization") != "Bearer "+p.Key || header.Get("Api-Key") != "" {
		t.Errorf("got %v", header)
	}
}

func TestOnlyNewerGPTsLoadToolsInMidThread(t *testing.T) {
	for _, test := range []struct {
		preset, model string
		want          bool
	}{{"openai", "gpt-6-sol", true}, {"openai", "gpt-4.1", false}, {"anthropic", "claude-next", true}, {"minimax", "MiniMax-M4", false}} {
		p := configured(t, test.preset)
		if m, _ := p.Merge(Model{Name: test.model}, settings.Model{}); p.Target(m).Quirks.DefersTools != test.want {
			t.Errorf("%+v does not hold", test)
		}
	}
}

// quirks lists what each quirk does to a request, and for which presets. For all other presets it must not happen.
var quirks = map[string]struct {
	presets    string
	dialect    string // narrows the other presets to one dialect
	vary       func(*sample)
	has, lacks string // one of these is the sign of the quirk
}{
	"no parallel_tool_calls":  {presets: "gemini vertex", dialect: "chat", lacks: `"parallel_tool_calls"`},
	"no stream_options":       {presets: "mistral", dialect: "chat", lacks: `"stream_options"`},
	"a schema beside tools":   {presets: "anthropic xai openai azure", has: `"json_schema"`},
	"never a schema":          {presets: "role-model deepseek kimi kimi-coding glm glm-coding groq minimax qwen qwen-coding", lacks: `format":`, vary: func(s *sample) { s.prompt.Functions = nil }},
	"a cache key":             {presets: "role-model kimi kimi-coding mistral xai openai azure openrouter", has: `"prompt_cache_key":"thread"`},
	"a limit of its own":      {presets: "mlx kimi kimi-coding mistral fireworks nvidia together huggingface cerebras", dialect: "chat", has: `"max_tokens"`, vary: func(s *sample) { s.model.OutputLimit = 0 }},
	"enable_thinking":         {presets: "qwen qwen-coding", has: `"enable_thinking":true`},
	"a type on each property": {presets: "kimi kimi-coding", lacks: `"untyped":{"enum":["x"]}`},
	"encrypted reasoning":     {presets: "xai", has: "reasoning.encrypted_content", vary: func(s *sample) { s.model.Efforts = nil }},
	"a nested effort":         {presets: "openrouter", dialect: "chat", has: `"reasoning":{"effort":"high"}`},
	"a thinking switch":       {presets: "deepseek kimi kimi-coding glm glm-coding", dialect: "chat", has: `"thinking":{"type":"disabled"}`, vary: func(s *sample) { s.prompt.Effort = "none" }},
	"reasoning on each turn":  {presets: "deepseek kimi kimi-coding glm glm-coding", has: `"reasoning_content"`},
	"a signed call":           {presets: "gemini", has: `"thought_signature"`},
	"short call ids":          {presets: "mistral", lacks: "call_from_gpt"},
	"no user after a tool":    {presets: "mistral", dialect: "chat", lacks: `"hi"},{"role":"user"`},
	"tool_stream":             {presets: "glm glm-coding", has: `"tool_stream":true`},
	"stale thinking dropped":  {presets: "anthropic", has: `"block_binding"`},
	"a plain hosted search": {presets: "xai", has: `{"type":"web_search"}`, vary: func(s *sample) {
		s.prompt.HostedSearch = turn.JSON(`{"type":"web_search","external_web_access":true}`)
	}},

	"template variables":       {presets: "llama.cpp lm-studio vllm sglang mlx", has: `"chat_template_kwargs":{"preserve_thinking":true`},
	"no caching for others":    {dialect: "chat", has: `"cache_control"`},
	"signed details of Gemini": {presets: "openrouter", has: `"reasoning_details"`, vary: func(s *sample) { s.model.Name = "google/gemini-3" }},
	"no details for others":    {has: `"reasoning_details"`},
}

func TestQuirksChangeTheRequest(t *testing.T) {
	for name, quirk := range quirks {
		t.Run(name, func(t *testing.T) {
			s := newSample()
			if quirk.vary != nil {
				quirk.vary(&s)
			}
			var got []string
			for _, preset := range Presets() {
				if quirk.dialect != "" && quirk.dialect != preset.Dialect {
					continue
				}
				if body := string(s.request(t, configured(t, preset.Name)).Body); strings.Contains(body, quirk.has+quirk.lacks) == (quirk.has != "") {
					got = append(got, preset.Name)
				}
			}
			if want := strings.Fields(quirk.presets); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("it shows in the requests of %v, want %v", got, want)
			}
		})
	}
}
