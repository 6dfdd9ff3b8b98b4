package provider

import "codex-adapter/internal/dialect"

// Presets returns the kinds of server that are known by name. docs/providers.md says where each fact comes from.
func Presets() []Preset {
	var (
		lowToHigh  = []string{"low", "medium", "high"}
		lowToXHigh = []string{"low", "medium", "high", "xhigh"}
		lowToMax   = []string{"low", "medium", "high", "max"}
		fiveLevels = []string{"low", "medium", "high", "xhigh", "max"}
		offOrOn    = []string{"none", "high"}
		offToMax   = []string{"none", "low", "high", "max"}
	)
	return []Preset{
		{Name: RoleModel, URL: "http://127.0.0.1:3456/v1", Dialect: "role-model", Kind: "role-model", Local: true},
		{
			Name: "ollama", URL: "http://127.0.0.1:11434/v1", Dialect: "chat", Kind: "ollama", Local: true, Truncates: true,
			WindowFix: "restart Ollama with OLLAMA_CONTEXT_LENGTH=65536, or raise the context length in its app's settings",
		},
		{
			Name: "llama.cpp", URL: "http://127.0.0.1:8080/v1", Dialect: "chat", Kind: "llama.cpp", KeyEnv: "LLAMA_API_KEY", Local: true,
			WindowFix: "restart llama-server with -c 65536 -np 1",
		},
		{
			Name: "lm-studio", URL: "http://127.0.0.1:1234/v1", Dialect: "chat", Kind: "lm-studio", KeyEnv: "LM_API_TOKEN", Local: true,
			WindowFix: `load the model again with "lms load --context-length 65536"`,
		},
		{
			Name: "vllm", URL: "http://127.0.0.1:8000/v1", Dialect: "chat", Kind: "vllm", KeyEnv: "VLLM_API_KEY", Local: true,
			WindowFix: "restart vLLM with --max-model-len 65536",
		},
		{
			Name: "openrouter", URL: "https://openrouter.ai/api/v1", Dialect: "chat", KeyEnv: "OPENROUTER_API_KEY", KeyPath: "/key",
			Quirks: dialect.Quirks{NestedEffort: true, CacheOnRequest: "anthropic/", SignsInDetails: "google/gemini-"},
		},
		{
			Name: "deepseek", URL: "https://api.deepseek.com/v1", Dialect: "chat", KeyEnv: "DEEPSEEK_API_KEY",
			Quirks: dialect.Quirks{Schemas: dialect.SchemasNever, NeedsLimit: true, ThinkingSwitch: true, NeedsReasoning: true},
			Known: []Known{
				{Prefix: "deepseek-flash", Window: 1_000_000, OutputLimit: 384_000, Images: true, Efforts: offToMax},
				{Prefix: "deepseek-v4", Window: 1_000_000, OutputLimit: 384_000, Efforts: offToMax},
				{Prefix: "deepseek-", Window: 128_000},
			},
		},
		{
			Name: "anthropic", URL: "https://api.anthropic.com/v1", Dialect: "anthropic", KeyEnv: "ANTHROPIC_API_KEY",
			MaxImages: 20, // with more, the largest size allowed falls below that of Codex's images
			Quirks:    dialect.Quirks{Schemas: dialect.SchemasAlways},
			Known: []Known{
				{Prefix: "claude-haiku-4-5", Window: 200_000, OutputLimit: 64_000, Images: true, Efforts: lowToHigh, BudgetThinking: true},
				{Prefix: "claude-sonnet-4-5", Window: 200_000, OutputLimit: 64_000, Images: true, Efforts: lowToHigh, BudgetThinking: true},
				{Prefix: "claude-opus-4-5", Window: 200_000, OutputLimit: 64_000, Images: true, Efforts: lowToHigh, BudgetThinking: true},
				{Prefix: "claude-opus-4-1", Window: 200_000, OutputLimit: 32_000, Images: true, Efforts: lowToHigh, BudgetThinking: true},
				{Prefix: "claude-", Window: 200_000, OutputLimit: 64_000, Images: true, Efforts: lowToMax},
			},
		},
		{
			Name: "gemini", URL: "https://generativelanguage.googleapis.com/v1beta/openai", Dialect: "chat", Kind: "gemini", KeyEnv: "GEMINI_API_KEY",
			Quirks: dialect.Quirks{Refuses: []string{"parallel_tool_calls"}, SignsCalls: true},
			Known:  []Known{{Prefix: "gemini-", Window: 1_048_576, Images: true, Efforts: lowToHigh}},
		},
		{
			Name: "kimi", URL: "https://api.moonshot.ai/v1", Dialect: "chat", KeyEnv: "MOONSHOT_API_KEY",
			Quirks: dialect.Quirks{Schemas: dialect.SchemasNever, CacheKey: true, NeedsLimit: true, NeedsTypes: true, ThinkingSwitch: true, NeedsReasoning: true},
			Known: []Known{
				{Prefix: "kimi-k3", Window: 1_000_000, Images: true, Efforts: []string{"low", "high", "max"}},
				{Prefix: "kimi-k2.5", Window: 262_144, OutputLimit: 32_768, Images: true, Efforts: offOrOn},
				{Prefix: "kimi-k2.6", Window: 262_144, OutputLimit: 32_768, Images: true, Efforts: offOrOn},
				{Prefix: "kimi-k2", Window: 262_144, OutputLimit: 32_768},
			},
		},
		{
			Name: "glm", URL: "https://api.z.ai/api/paas/v4", Dialect: "chat", KeyEnv: "ZAI_API_KEY",
			Quirks: dialect.Quirks{Schemas: dialect.SchemasNever, ThinkingSwitch: true, NeedsReasoning: true, ToolStream: true},
			Known: []Known{
				{Prefix: "glm-5.3", Window: 1_000_000},
				{Prefix: "glm-5v", Window: 200_000, Images: true},
				{Prefix: "glm-5", Window: 200_000, Efforts: offOrOn},
				{Prefix: "glm-4.7", Window: 200_000, Efforts: offOrOn},
				{Prefix: "glm-4.6v", Window: 128_000, Images: true},
				{Prefix: "glm-4.6", Window: 200_000, Efforts: offOrOn},
				{Prefix: "glm-4.5v", Window: 64_000, Images: true},
				{Prefix: "glm-", Window: 128_000},
			},
		},
		{
			Name: "groq", URL: "https://api.groq.com/openai/v1", Dialect: "chat", KeyEnv: "GROQ_API_KEY", MaxImages: 5,
			Quirks: dialect.Quirks{Schemas: dialect.SchemasNever},
			Known: []Known{
				{Prefix: "openai/gpt-oss", Efforts: lowToHigh},
				{Prefix: "meta-llama/llama-4", Images: true},
			},
		},
		{
			Name: "mistral", URL: "https://api.mistral.ai/v1", Dialect: "chat", KeyEnv: "MISTRAL_API_KEY", MaxImages: 8,
			Quirks: dialect.Quirks{Refuses: []string{"stream_options"}, CacheKey: true, ShortCallIDs: true, StrictRoles: true},
			Known: []Known{
				{Prefix: "mistral-small-latest", Images: true, Efforts: offOrOn},
				{Prefix: "mistral-medium-3-5", Images: true, Efforts: offOrOn},
			},
		},
		{
			Name: "xai", URL: "https://api.x.ai/v1", Dialect: "responses", KeyEnv: "XAI_API_KEY",
			Quirks: dialect.Quirks{Schemas: dialect.SchemasAlways, CacheKey: true, EncryptsReasoning: true},
			Known: []Known{
				{Prefix: "grok-4.6", Window: 500_000, Images: true, Efforts: lowToXHigh},
				{Prefix: "grok-4.5", Window: 500_000, Images: true, Efforts: lowToHigh},
				{Prefix: "grok-4.3", Window: 1_000_000, Images: true},
				{Prefix: "grok-4.20", Window: 1_000_000, Images: true},
				{Prefix: "grok-4", Window: 256_000, Images: true},
				{Prefix: "grok-", Window: 131_072},
			},
		},
		{
			Name: "openai", URL: "https://api.openai.com/v1", Dialect: "responses", KeyEnv: "OPENAI_API_KEY",
			Quirks: dialect.Quirks{Schemas: dialect.SchemasAlways, CacheKey: true},
			Known: []Known{
				{Prefix: "gpt-6", Window: 272_000, Images: true, Efforts: fiveLevels},
				{Prefix: "gpt-5.6", Window: 272_000, Images: true, Efforts: fiveLevels},
				{Prefix: "gpt-5.5", Window: 272_000, Images: true, Efforts: lowToXHigh},
				{Prefix: "gpt-5", Window: 272_000, Images: true, Efforts: lowToHigh},
				{Prefix: "gpt-4.1", Window: 1_000_000, Images: true},
				{Prefix: "gpt-4o", Window: 128_000, Images: true},
				{Prefix: "o3-mini", Window: 200_000, Efforts: lowToHigh},
				{Prefix: "o3", Window: 200_000, Images: true, Efforts: lowToHigh},
				{Prefix: "o4", Window: 200_000, Images: true, Efforts: lowToHigh},
			},
		},
	}
}
