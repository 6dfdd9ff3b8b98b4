package provider

import (
	"slices"
	"sync"

	"codex-adapter/internal/dialect"
)

// Presets returns the kinds of server that are known by name. docs/providers.md says where each fact comes from.
func Presets() []Preset { return slices.Clone(presets()) }

var presets = sync.OnceValue(func() []Preset { return slices.Concat(localPresets(), makerPresets(), hostPresets(), gatewayPresets()) })

// impliedAtAnyURL lists the presets that a provider gets by its name alone, even with a URL. The list must not grow:
// a settings file may use any other name for a server of its own, and a new preset must not change how that is spoken to.
var impliedAtAnyURL = []string{
	RoleModel, "ollama", "llama.cpp", "lm-studio", "vllm",
	"anthropic", "deepseek", "gemini", "glm", "groq", "kimi", "mistral", "openai", "openrouter", "xai",
}

// runsModels is for a server that runs open models itself. It has neither the cache marks nor the fields for
// keeping thinking that their makers' APIs have.
func runsModels(q dialect.Quirks) dialect.Quirks {
	q.Marks, q.Refuses = dialect.MarksNowhere, append(q.Refuses, dialect.KeptThinkingField)
	return q
}

func localPresets() []Preset {
	templated := runsModels(dialect.Quirks{TemplateVariables: true})
	return []Preset{
		{Name: RoleModel, About: "the role-model runtime", URL: "http://127.0.0.1:3456/v1", Dialect: "role-model", Kind: "role-model", Local: true},
		{
			Name: "ollama", About: "Ollama", URL: "http://127.0.0.1:11434/v1", Dialect: "ollama", Kind: "ollama", Local: true,
			WindowFix: "restart Ollama with OLLAMA_CONTEXT_LENGTH=65536, or raise the context length in its app's settings",
			Quirks:    runsModels(dialect.Quirks{DropsKeywords: true}),
		},
		{
			Name: "llama.cpp", About: "llama-server", URL: "http://127.0.0.1:8080/v1", Dialect: "chat", Kind: "llama.cpp", KeyEnv: "LLAMA_API_KEY", Local: true,
			WindowFix: "restart llama-server with -c 65536 -np 1", Quirks: runsModels(dialect.Quirks{TemplateVariables: true, ReportsProgress: true}),
		},
		{
			Name: "lm-studio", About: "LM Studio", URL: "http://127.0.0.1:1234/v1", Dialect: "chat", Kind: "lm-studio", KeyEnv: "LM_API_TOKEN", Local: true,
			WindowFix: `load the model again with "lms load --context-length 65536"`, Quirks: templated,
		},
		{
			Name: "vllm", About: "vLLM", URL: "http://127.0.0.1:8000/v1", Dialect: "chat", Kind: "vllm", KeyEnv: "VLLM_API_KEY", Local: true,
			WindowFix: "restart vLLM with --max-model-len 65536", Quirks: templated,
		},
		{
			Name: "sglang", About: "SGLang", URL: "http://127.0.0.1:30000/v1", Dialect: "chat", Kind: "sglang", Local: true,
			WindowFix: "restart SGLang with --context-length 65536", Quirks: templated,
		},
		{Name: "mlx", About: "mlx_lm.server", URL: "http://127.0.0.1:8080/v1", Dialect: "chat", Local: true, OutputLimit: 16_384, Quirks: templated},
	}
}

// makerPresets are the APIs and subscriptions of the companies that train models.
func makerPresets() []Preset {
	var (
		kimi = dialect.Quirks{Schemas: dialect.SchemasNever, CacheKey: true, NeedsTypes: true, ThinkingSwitch: true, NeedsReasoning: true}
		glm  = dialect.Quirks{Schemas: dialect.SchemasNever, ThinkingSwitch: true, NeedsReasoning: true, ToolStream: true}
		qwen = dialect.Quirks{Schemas: dialect.SchemasNever, EnableThinking: true}

		glmInChina = []string{"open.bigmodel.cn"}
	)
	return []Preset{
		{
			Name: "anthropic", About: "Claude", URL: "https://api.anthropic.com/v1", Dialect: "anthropic", KeyEnv: "ANTHROPIC_API_KEY", Facts: "anthropic",
			// Past 20 images, Anthropic refuses any as large as Codex sends.
			ImageLimits: ImageLimits{Count: 20, Bytes: 10_000_000, Side: 8000},
			Quirks:      dialect.Quirks{Schemas: dialect.SchemasAlways, DefersTools: true, DropsStaleThinking: true},
		},
		{
			Name: "deepseek", About: "DeepSeek", URL: "https://api.deepseek.com/v1", Dialect: "chat", KeyEnv: "DEEPSEEK_API_KEY", Facts: "deepseek", Hours: deepSeekHours(),
			Quirks: dialect.Quirks{Schemas: dialect.SchemasNever, ThinkingSwitch: true, NeedsReasoning: true},
		},
		{
			Name: "gemini", About: "Google AI Studio", URL: "https://generativelanguage.googleapis.com/v1beta/openai", Dialect: "chat", Kind: "gemini",
			KeyEnv: "GEMINI_API_KEY", Facts: "google", Family: "gemini", Quirks: geminiQuirks(),
		},
		{
			Name: "glm", About: "Z.ai", URL: "https://api.z.ai/api/paas/v4", Dialect: "chat", KeyEnv: "ZAI_API_KEY",
			Hosts: glmInChina, Facts: "zai", Tabled: true, Quirks: glm,
		},
		{
			Name: "glm-coding", About: "the GLM Coding Plan", URL: "https://api.z.ai/api/coding/paas/v4", Dialect: "chat", KeyEnv: "ZAI_API_KEY",
			Hosts: glmInChina, Facts: "zai", Tabled: true, Plan: true, Quirks: glm,
		},
		{
			Name: "kimi", About: "Moonshot AI", URL: "https://api.moonshot.ai/v1", Dialect: "chat", KeyEnv: "MOONSHOT_API_KEY",
			Hosts: []string{"api.moonshot.cn"}, Facts: "moonshotai", Family: "kimi", Quirks: kimi,
		},
		{
			Name: "kimi-coding", About: "the Kimi Code plan", URL: "https://api.kimi.com/coding/v1", Dialect: "chat", KeyEnv: "KIMI_API_KEY",
			Facts: "kimi-coding", Tabled: true, Family: "kimi", Plan: true, Quirks: kimi,
		},
		{
			Name: "minimax", About: "MiniMax", URL: "https://api.minimax.io/anthropic/v1", Hosts: []string{"api.minimaxi.com"},
			Dialect: "anthropic", DialectPaths: []string{"/anthropic/v1"}, KeyEnv: "MINIMAX_API_KEY", Facts: "minimax", Tabled: true,
			Quirks: dialect.Quirks{Schemas: dialect.SchemasNever},
		},
		{
			Name: "mistral", About: "Mistral", URL: "https://api.mistral.ai/v1", Dialect: "chat", KeyEnv: "MISTRAL_API_KEY",
			Facts: "mistral", Efforts: []string{"none", "high"}, OutputLimit: 32_768, ImageLimits: ImageLimits{Count: 8},
			Quirks: dialect.Quirks{Refuses: []string{"stream_options"}, CacheKey: true, ShortCallIDs: true, StrictRoles: true},
		},
		{
			Name: "openai", About: "OpenAI's API, with a key", URL: "https://api.openai.com/v1", Dialect: "responses", KeyEnv: "OPENAI_API_KEY", Facts: "openai",
			Quirks: dialect.Quirks{Refuses: []string{"max_tokens"}, Schemas: dialect.SchemasAlways, CacheKey: true, DefersTools: true},
		},
		{
			Name: "qwen", About: "Alibaba Cloud Model Studio", URL: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", Dialect: "chat",
			Hosts:  []string{"dashscope.aliyuncs.com", "dashscope-us.aliyuncs.com", "cn-hongkong.dashscope.aliyuncs.com", "*.maas.aliyuncs.com"},
			KeyEnv: "DASHSCOPE_API_KEY", Facts: "qwen-token-plan", Quirks: qwen,
		},
		{
			Name: "qwen-coding", About: "Alibaba Cloud's Coding Plan", URL: "https://coding-intl.dashscope.aliyuncs.com/v1", Dialect: "chat",
			Hosts: []string{"coding.dashscope.aliyuncs.com"}, KeyEnv: "ALIBABA_CODING_PLAN_API_KEY", Facts: "qwen-token-plan", Plan: true, Quirks: qwen,
		},
		{
			Name: "xai", About: "Grok", URL: "https://api.x.ai/v1", Dialect: "responses", KeyEnv: "XAI_API_KEY", Facts: "xai",
			Quirks: dialect.Quirks{Refuses: []string{"external_web_access"}, Schemas: dialect.SchemasAlways, CacheKey: true, EncryptsReasoning: true},
		},
	}
}

func geminiQuirks() dialect.Quirks {
	return dialect.Quirks{Refuses: []string{"parallel_tool_calls"}}
}

// hostPresets are the clouds and services that run other companies' models.
func hostPresets() []Preset {
	host := runsModels(dialect.Quirks{})
	return []Preset{
		{
			Name: "azure", About: "Azure OpenAI", URLForm: "https://RESOURCE.openai.azure.com/openai/v1", Dialect: "responses",
			Hosts:  []string{"*.openai.azure.com", "*.cognitiveservices.azure.com", "*.ai.azure.com"},
			KeyEnv: "AZURE_OPENAI_API_KEY", KeyHeader: "Api-Key", NoList: true, DialectPaths: []string{"/openai/v1", "/openai"},
			Endpoints: []Endpoint{{API: "anthropic", Path: "/anthropic/v1", OwnKeyHeader: true}},
			Quirks:    runsModels(dialect.Quirks{Refuses: []string{"max_tokens"}, Schemas: dialect.SchemasAlways, CacheKey: true}),
		},
		{
			Name: "bedrock", About: "Amazon Bedrock", URLForm: "https://bedrock-mantle.REGION.api.aws/v1", Dialect: "chat",
			Hosts: []string{"bedrock-mantle.*.api.aws"}, KeyEnv: "AWS_BEARER_TOKEN_BEDROCK",
			Endpoints: []Endpoint{{API: "anthropic", Path: "/anthropic/v1"}, {API: "responses", Path: "/openai/v1"}}, Quirks: host,
		},
		{
			Name: "cerebras", About: "Cerebras", URL: "https://api.cerebras.ai/v1", Dialect: "chat", KeyEnv: "CEREBRAS_API_KEY",
			Facts: "cerebras", FirstOutputLimit: 8192, Quirks: host,
		},
		{
			Name: "fireworks", About: "Fireworks AI", URL: "https://api.fireworks.ai/inference/v1", Dialect: "chat", KeyEnv: "FIREWORKS_API_KEY",
			Facts: "fireworks", Tabled: true, OutputLimit: 16_384, Quirks: runsModels(dialect.Quirks{SessionHeader: "X-Session-Affinity"}),
		},
		{
			Name: "groq", About: "Groq", URL: "https://api.groq.com/openai/v1", Dialect: "chat", KeyEnv: "GROQ_API_KEY", Facts: "groq",
			ImageLimits: ImageLimits{Count: 3}, Quirks: runsModels(dialect.Quirks{Schemas: dialect.SchemasNever}),
		},
		{
			Name: "nvidia", About: "NVIDIA's hosted models", URL: "https://integrate.api.nvidia.com/v1", Dialect: "chat", KeyEnv: "NVIDIA_API_KEY",
			Facts: "nvidia", OutputLimit: 16_384, Quirks: host,
		},
		{
			Name: "ollama-cloud", About: "Ollama's cloud", URL: "https://ollama.com/v1", Dialect: "chat", KeyEnv: "OLLAMA_API_KEY", Plan: true,
			Quirks: runsModels(dialect.Quirks{DropsKeywords: true}),
		},
		{
			Name: "together", About: "Together AI", URL: "https://api.together.ai/v1", Dialect: "chat", KeyEnv: "TOGETHER_API_KEY",
			Facts: "together", OutputLimit: 16_384, Quirks: host,
		},
		{
			Name: "vertex", About: "Google Vertex AI", URLForm: "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global/endpoints/openapi",
			Hosts: []string{"aiplatform.googleapis.com", "*-aiplatform.googleapis.com"}, Dialect: "chat", NoList: true, Quirks: runsModels(geminiQuirks()),
		},
	}
}

// gatewayPresets pass requests on to many providers.
func gatewayPresets() []Preset {
	var (
		openCode          = dialect.Quirks{SessionHeader: "X-Opencode-Session"}
		openCodeEndpoints = []Endpoint{{API: "anthropic"}, {API: "responses"}, {API: googleAPI}}
	)
	return []Preset{
		{
			Name: "cloudflare", About: "Cloudflare AI Gateway", URLForm: "https://gateway.ai.cloudflare.com/v1/ACCOUNT/GATEWAY/compat", Dialect: "chat",
			Hosts: []string{"gateway.ai.cloudflare.com"}, KeyHeader: "Cf-Aig-Authorization", KeyPrefix: "Bearer ",
			Endpoints: []Endpoint{{API: "responses", Path: "/openai", Owner: "openai/"}},
		},
		{
			// Together is one of the hosts that it forwards to.
			Name: "huggingface", About: "Hugging Face Inference Providers", URL: "https://router.huggingface.co/v1", Dialect: "chat", KeyEnv: "HF_TOKEN",
			OutputLimit: 16_384, Quirks: runsModels(dialect.Quirks{}),
		},
		{Name: "litellm", About: "your LiteLLM proxy", URL: "http://127.0.0.1:4000/v1", Dialect: "chat", Quirks: dialect.Quirks{Marks: dialect.MarksOnToolMessages}},
		{
			Name: "opencode", About: "OpenCode Zen", URL: "https://opencode.ai/zen/v1", Dialect: "chat", KeyEnv: "OPENCODE_API_KEY",
			Facts: "opencode", Endpoints: openCodeEndpoints, Quirks: openCode,
		},
		{
			Name: "opencode-go", About: "the OpenCode Go plan", URL: "https://opencode.ai/zen/go/v1", Dialect: "chat", KeyEnv: "OPENCODE_API_KEY",
			Facts: "opencode-go", Plan: true, Endpoints: openCodeEndpoints, Quirks: openCode,
		},
		{
			Name: "openrouter", About: "OpenRouter", URL: "https://openrouter.ai/api/v1", Dialect: "chat", KeyEnv: "OPENROUTER_API_KEY", KeyPath: "/key",
			Translates: true, Quirks: dialect.Quirks{Refuses: []string{dialect.KeptThinkingField}, CacheKey: true, NestedEffort: true, SignsInDetails: true},
		},
		{
			Name: "vercel", About: "Vercel AI Gateway", URL: "https://ai-gateway.vercel.sh/v1", Dialect: "chat", KeyEnv: "AI_GATEWAY_API_KEY",
			Translates: true, Endpoints: []Endpoint{{API: "anthropic"}},
		},
	}
}
