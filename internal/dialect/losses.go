package dialect

import (
	"fmt"

	"codex-adapter/internal/turn"
)

// losses says what the user goes without when a field is left out. The other optional fields make no difference to them.
var losses = map[string]string{
	effortField:             "the reasoning effort that you chose",
	"thinking":              "the thinking that you chose",
	"output_config":         "the reasoning effort and the enforced schema that this field carries",
	"reasoning":             "the reasoning effort or the earlier reasoning that this field carries",
	"reasoning_content":     "the model's earlier reasoning",
	"reasoning_details":     "the model's earlier reasoning",
	"extra_content":         "the model's earlier reasoning",
	KeptThinkingField:       "the model's earlier reasoning",
	"include":               "the model's earlier reasoning",
	summaryField:            "summaries of the reasoning",
	"display":               "summaries of the reasoning",
	ReasoningBesideTools:    "reasoning, which the server takes beside tools only on the Responses API",
	"cache_control":         "prompt caching, and may cost several times as much",
	"prompt_cache_key":      "the key that helps the provider's prompt cache",
	"parallel_tool_calls":   "Codex's choice of whether several tools may be called at once",
	"tool_choice":           "Codex's choice of whether a tool must be called",
	"external_web_access":   "Codex's choice between live and cached search results",
	"stream_options":        "exact token counts",
	formatField:             "an enforced schema for the answer",
	"max_tokens":            "its output limit in that field",
	"max_completion_tokens": "an output limit",
	"max_output_tokens":     "an output limit",
}

// Loss says what a prompt goes without because of a refusal, or returns "" if the user would notice nothing.
// The target is the one from before any refusal. Efforts and images are left to the caller.
func (t Target) Loss(refused turn.Refused, prompt *turn.Prompt) string {
	switch refused.Part {
	case turn.RefusedToolSchema:
		return "the finer rules in its tools' schemas"
	case turn.RefusedOutputLimit:
		return fmt.Sprintf("answers longer than %d tokens", refused.Limit)
	case turn.RefusedField:
		if t.needs(refused, prompt) {
			return losses[refused.Name]
		}
	}
	return ""
}

// needs reports whether a prompt has any use for a field.
func (t *Target) needs(field turn.Refused, prompt *turn.Prompt) bool {
	switch field.Name {
	case effortField, "thinking", summaryField, "display":
		return t.Effort(prompt.Effort) != ""
	case "output_config":
		return t.Effort(prompt.Effort) != "" || prompt.Format != nil
	case formatField:
		return prompt.Format != nil
	case "tool_choice":
		return prompt.ToolChoice != "" && prompt.ToolChoice != "auto"
	case "parallel_tool_calls", ReasoningBesideTools:
		return len(prompt.Functions) > 0
	case "external_web_access":
		return prompt.HostedSearch != nil
	case "max_tokens":
		return !field.Stated // a server that says it has no such field takes the limit as max_completion_tokens
	}
	return true
}
