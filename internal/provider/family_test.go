package provider

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
)

func TestAnIDShowsItsFamily(t *testing.T) {
	for want, ids := range map[string]string{
		"claude":  "claude-opus-5 ~anthropic/claude-sonnet-latest us.anthropic.claude-opus-4-6-v1:0 databricks-claude-sonnet-4 sonnet-4.6 anthropic/opus-5",
		"qwen":    "qwen3.6-plus Qwen/Qwen3-8B qwen3:8b qwen-3-32b qwen.qwen3-coder-next qwen3.5-27b-claude-4.6-opus-distilled databricks-qwen3-next alibaba-qwen3-8b",
		"qwen3.8": "qwen3.8-max qwen-3.8-27b qwen3.8:27b qwen/qwen4-max alibaba-qwen3.8-max",
		"glm":     "glm-5.4 zai-org/GLM-5.3 zai.glm-4.7 zai-glm-4.7 z-ai-glm-5",
		"kimi":    "kimi-k3 moonshotai/Kimi-K2.6 team-kimi-k3",
		"gpt-oss": "gpt-oss:20b openai.gpt-oss-120b",
		"gpt-5.6": "gpt-5.6 openai/gpt-5.6-sol us.openai.gpt-6-sol gpt-6.1-terra",
		"gpt":     "gpt-5 gpt-5.5 gpt-5-2025-08-07 gpt-4.1 o3 o4-mini",
		"gemini":  "models/gemini-4-argon google/gemini-3.5-flash",
		"":        "olmo-3 o200k gemma-4 deepseek-v4-pro gpt-lab/coder opus-mt-en-de deepseek-r1-distill-qwen-32b",
	} {
		for id := range strings.FieldsSeq(ids) {
			if got := (Provider{}).familyOf(id, "").name; got != want {
				t.Errorf("%s is of the family %q, want %q", id, got, want)
			}
		}
	}
	for _, f := range families {
		for pattern := range strings.FieldsSeq(f.ids) {
			if _, err := path.Match(pattern, ""); err != nil {
				t.Errorf("%s: %v", pattern, err)
			}
		}
	}
}

func TestAModelGetsWhatItNeedsInItsHostsWords(t *testing.T) {
	const (
		unknown, mark = "", `{"type":"ephemeral"}`
		onResult      = "messages.2.[content.0.cache_control,cache_control]"
		kept          = "{preserve_thinking,clear_thinking,thinking}"
		efforts       = "{enable_thinking,reasoning_effort}"
	)
	type user = settings.Model
	for _, test := range []struct {
		preset, model string
		user          user
		effort        string
		path, want    string
	}{
		{preset: unknown, model: "claude-opus-5", path: "messages.2.content.0.cache_control", want: mark},
		{preset: unknown, model: "qwen3.6-plus", path: "messages.2.content.0.cache_control", want: mark},
		{preset: "openrouter", model: "anthropic/claude-opus-5", path: "messages.2.content.0.cache_control", want: mark},
		{preset: "openrouter", model: "qwen/qwen3.6-plus", path: "messages.2.content.0.cache_control", want: mark},
		{preset: "opencode-go", model: "qwen3.6-plus", path: "messages.2.content.0.cache_control", want: mark},
		{preset: "qwen", model: "qwen4-max", path: "messages.2.content.0.cache_control", want: mark},
		{preset: "cloudflare", model: "anthropic/claude-opus-5", path: "messages.2.content.0.cache_control", want: mark},
		{preset: "litellm", model: "claude-opus-5", path: "messages.2.[content,cache_control]", want: `["hi",` + mark + `]`},
		{preset: "litellm", model: "qwen3.6-plus", path: "messages.2.content.0.cache_control", want: mark},
		{preset: unknown, model: "smart", user: user{Family: "claude"}, path: "messages.2.content.0.cache_control", want: mark},
		{preset: unknown, model: "claude-opus-5", user: user{Dialect: "responses"}, path: "cache_control", want: mark},
		{preset: unknown, model: "gpt-6-sol", path: "cache_control"},
		{preset: RoleModel, model: "claude-opus-5", path: "cache_control"},
		{preset: "llama.cpp", model: "qwen3.6-27b", user: user{Dialect: "responses"}, path: "cache_control"},
		{preset: unknown, model: "claude-opus-5", user: user{Family: "none"}, path: onResult, want: "[]"},
		{preset: unknown, model: "deepseek-v4-pro", path: onResult, want: "[]"},
		{preset: "groq", model: "qwen/qwen3-32b", path: onResult, want: "[]"},
		{preset: "llama.cpp", model: "qwen3.6-27b", path: onResult, want: "[]"},

		{preset: "anthropic", model: "claude-opus-5", path: "tools.0.eager_input_streaming", want: "true"},
		{preset: unknown, model: "claude-opus-5", user: user{Dialect: "anthropic"}, path: "tools.0.eager_input_streaming", want: "true"},
		{preset: "minimax", model: "MiniMax-M4", path: "tools.0.eager_input_streaming"},

		{preset: "qwen", model: "qwen3.6-plus", path: kept, want: `{"preserve_thinking":true}`},
		{preset: "qwen", model: "glm-5.3", path: kept, want: `{"clear_thinking":false}`},
		{preset: "qwen", model: "kimi-k2.6", path: kept, want: `{"preserve_thinking":true}`},
		{preset: unknown, model: "qwen3.6-plus", path: kept, want: `{"preserve_thinking":true}`},
		{preset: "glm", model: "glm-5.4", path: kept, want: `{"thinking":{"type":"enabled","clear_thinking":false}}`},
		{preset: "glm", model: "glm-4.7", effort: "none", path: kept, want: `{"thinking":{"type":"disabled"}}`},
		{preset: "kimi-coding", model: "k3", path: kept, want: `{"thinking":{"type":"enabled","keep":"all"}}`},
		{preset: unknown, model: "kimi-k3", path: kept, want: `{"thinking":{"type":"enabled","keep":"all"}}`},
		{preset: "together", model: "zai-org/GLM-5.3", path: kept, want: "{}"},
		{preset: "llama.cpp", model: "my.gguf", path: "chat_template_kwargs.[preserve_thinking,clear_thinking]", want: "[true,false]"},
		{
			preset: "vllm", model: "m", user: user{Body: map[string]any{"chat_template_kwargs": map[string]any{"enable_thinking": false, "clear_thinking": true}}},
			path: "chat_template_kwargs.[preserve_thinking,clear_thinking,enable_thinking]", want: "[true,true,false]",
		},

		{preset: "qwen", model: "qwen3.8-max", effort: "low", path: efforts, want: `{"enable_thinking":true,"reasoning_effort":"low"}`},
		{preset: "qwen", model: "qwen3.8-max", effort: "high", path: efforts, want: `{"enable_thinking":true,"reasoning_effort":"xhigh"}`},
		{preset: "qwen", model: "qwen3.8-max", effort: "none", path: efforts, want: `{"enable_thinking":false}`},
		{preset: "qwen", model: "qwen3.6-plus", effort: "low", path: efforts, want: `{"enable_thinking":true}`},
		{preset: "qwen", model: "qwen3.8-max", user: user{Body: map[string]any{"thinking_budget": 99}}, effort: "low", path: efforts, want: `{"enable_thinking":true}`},
		{preset: "ollama-cloud", model: "gpt-oss:120b", effort: "low", path: efforts, want: `{"reasoning_effort":"low"}`},
		{preset: "bedrock", model: "openai.gpt-oss-120b", effort: "medium", path: efforts, want: `{"reasoning_effort":"medium"}`},
		{preset: "huggingface", model: "openai/gpt-oss-20b", effort: "xhigh", path: efforts, want: `{"reasoning_effort":"high"}`},

		{preset: unknown, model: "gemini-4-argon", path: "messages.1.tool_calls.0.extra_content.google.thought_signature", want: `"skip_thought_signature_validator"`},
		{preset: "vertex", model: "google/gemini-4-argon", path: "messages.1.tool_calls.0.extra_content.google.thought_signature", want: `"skip_thought_signature_validator"`},
		{preset: "cloudflare", model: "openai/gpt-6-sol", path: "[model,store]", want: `["gpt-6-sol",false]`},
		{preset: unknown, model: "gpt-6-sol", path: "store", want: "false"},
		{preset: unknown, model: "gpt-6-sol", user: user{Dialect: "chat"}, path: "messages.#", want: "3"},
		{preset: "azure", model: "my-deployment", user: user{Family: "claude"}, path: "messages.2.content.0.type", want: `"tool_result"`},

		{preset: "litellm", model: "claude-next", path: "max_tokens", want: "32000"},
		{preset: "azure", model: "claude-next", path: "max_tokens", want: "32000"},
		{preset: "together", model: "m", path: "max_tokens", want: "16384"},
		{preset: "cerebras", model: "gpt-oss-120b", path: "max_tokens", want: "8192"},
		{preset: "cerebras", model: "gpt-oss-120b", user: user{OutputLimit: 20000}, path: "max_tokens", want: "20000"},
	} {
		s := newSample()
		s.model, s.user, s.prompt.Effort, s.prompt.Format = Model{Name: test.model}, test.user, test.effort, nil
		s.prompt.Messages[2].Blocks = s.prompt.Messages[2].Blocks[:1] // the request ends in a tool's result
		body := s.request(t, configured(t, test.preset)).Body
		if got := gjson.GetBytes(body, test.path).Raw; got != test.want || strings.Count(string(body), `"chat_template_kwargs"`) > 1 {
			t.Errorf("%s at %q: %s is %s, want %s, in %s", test.model, test.preset, test.path, got, test.want, body)
		}
	}
}

func TestAnUnknownFamilyIsAnError(t *testing.T) {
	if _, err := configured(t, "").Merge(Model{Name: "m"}, settings.Model{Family: "claud"}); err == nil || !strings.Contains(err.Error(), "claude") {
		t.Errorf("got %v", err)
	}
}

func TestAModelMovesBetweenAServersAPIs(t *testing.T) {
	p, m := configured(t, "azure"), Model{Name: "claude-opus-5"}
	p.Key = "eyJ0.eyJ1.signature"
	moved := p.For(m, settings.Model{})
	if header := moved.API.EmptyRequest(moved.Server()).Header; header.Get("Authorization") != "Bearer "+p.Key || header.Get("X-Api-Key") != "" {
		t.Errorf("an Entra token went to Claude in %v", header)
	}
	if back := moved.On("chat", m); back.URL != p.URL || back.Usual().Preset.Dialect != "responses" {
		t.Errorf("chat is at %s, and the usual dialect is %s", back.URL, back.Usual().Preset.Dialect)
	}
}

func TestHostsInChinaHaveTheirPresets(t *testing.T) {
	for address, want := range map[string]string{
		"https://open.bigmodel.cn/api/paas/v4": "glm", "https://open.bigmodel.cn/api/coding/paas/v4": "glm-coding",
		"https://api.moonshot.cn/v1": "kimi", "https://coding.dashscope.aliyuncs.com/v1": "qwen-coding",
	} {
		base, _ := url.Parse(address)
		if i := slices.IndexFunc(presets(), func(p Preset) bool { return p.isAt(base) }); i < 0 || presets()[i].Name != want {
			t.Errorf("%s is not taken for %s", address, want)
		}
	}
}
