package dialect

import (
	"strings"
	"testing"

	"codex-adapter/internal/turn"
)

func TestARefusalNamesAnotherAPI(t *testing.T) {
	for words, want := range map[string]string{
		"This model is only supported in v1/responses and not in v1/chat/completions.":                                                  "responses",
		"Function tools with reasoning_effort are not supported for gpt-5.5 in /v1/chat/completions. Please use /v1/responses instead.": "responses",
		"This model is only available through the Responses API":                                                                        "responses",
		`model "m" is not accessible via the /chat/completions endpoint`:                                                                "responses",
		"This backend does not support /v1/chat/completions. Use /v1/messages instead.":                                                 "anthropic",
		"Claude models must be called via /v1/messages":                                                                                 "anthropic",
		"This model is only accessible through the Anthropic Messages API":                                                              "anthropic",
		"model gpt-4.1 is not supported via Responses API.":                                                                             "chat",
		"This is a chat model. Please use the /v1/chat/completions endpoint.":                                                           "chat",
		"This is not a chat model and thus not supported in the v1/chat/completions endpoint. Did you mean to use v1/completions?":      "",
		"Unsupported parameter: 'messages'. In the Responses API, this parameter has moved to 'input'.":                                 "",
		"Invalid 'prompt': use messages instead":                                                                                        "",
	} {
		for _, status := range []int{400, 404} {
			refused := readError(status, nil, []byte(`{"error":{"message":`+turn.Quote(words)+`}}`)).Refused
			if named := refused.Part == turn.RefusedAPI; named != (want != "") || named && refused.Name != want {
				t.Errorf("%d %q was read as %+v, want the API %q", status, words, refused, want)
			}
		}
	}
}

func TestAPlanThatRefusesTheClientGetsAdvice(t *testing.T) {
	for status, words := range map[int]string{
		403: "Kimi For Coding is currently only available for Coding Agents such as Kimi CLI, Claude Code, Roo Code, Kilo Code, etc.",
		405: "Coding Plan is currently only available for Coding Agents",
	} {
		fault := readError(status, nil, []byte(`{"error":{"message":`+turn.Quote(words)+`}}`))
		if fault.Kind != turn.FaultPermanent || !strings.Contains(fault.Message, "pay-as-you-go") {
			t.Errorf("got %+v", fault)
		}
	}
}
