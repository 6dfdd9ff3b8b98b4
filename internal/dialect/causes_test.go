package dialect

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func errorWith(code, message string) []byte {
	return fmt.Appendf(nil, `{"error":{"code":%q,"message":%s}}`, code, turn.Quote(message))
}

func TestEachErrorHasItsCause(t *testing.T) {
	for _, c := range []struct {
		status              int
		code, message, want string
	}{
		{429, "1308", "已达到 5 小时的使用上限。您的限额将在 2027-01-03 07:41:44 重置。", "permanent long-limit"},
		{429, "1310", "Exhausted", "permanent long-limit"},
		{429, "", "you have reached your session usage limit", "permanent long-limit"},
		{429, "", "Rate limit exceeded: free-models-per-day", "permanent long-limit"},
		{429, "throttling", "hour allocated quota exceeded.", "permanent long-limit"},
		{429, "", "Rate limit reached on tokens per day (TPD). Please try again in 1h7m12.5s.", "permanent long-limit"},
		{429, "", "Rate limit exceeded. Please wait 40000 seconds before retrying.", "permanent long-limit"},
		{429, "", "Rate limit reached on tokens per day (TPD). Please try again in 20s.", "rate rate-limit"},
		{429, "1302", "High concurrency", "rate rate-limit"},
		{429, "insufficient_quota", "Allocated quota exceeded, please increase your quota limit.", "rate rate-limit"},
		{429, "insufficient_quota", "You exceeded your current quota. See https://example.com/error-code#token-limit", "rate rate-limit"},
		{402, "in_flight_budget_exhausted", "This would exceed your available credits", "rate rate-limit"},
		{429, "insufficient_quota", "You exceeded your current quota.", "permanent no-credit"},
		{429, "1113", "Insufficient balance or no resource package.", "permanent no-credit"},
		{403, "", "Your team doesn't have any credits yet.", "permanent no-credit"},

		{500, "", "Context size has been exceeded.", "passing window-busy"},
		{400, "", "request (2009 tokens) exceeds the available context size (512 tokens)", "overflow overflow"},
		{400, "", "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 98304]", "overflow overflow"},
		{400, "", "prompt token count of 12000 exceeds the limit of 8000", "overflow overflow"},
		{400, "", "Input length 9 exceeds the maximum allowed input length of 8 tokens", "overflow overflow"},
		{400, "", "The decoder prompt (length 9) is longer than the maximum model length of 8", "overflow overflow"},
		{422, "", "`inputs` must have less than 4096 tokens. Given: 5000", "overflow overflow"},
		{400, "", "max_tokens must be at least 1, got -1234.", "overflow overflow"},
		{400, "", "The number of tokens in the prompt exceeds the limit", "overflow overflow"},
		{400, "", "Your message exceeds the token limit for this model", "overflow overflow"},
		{400, "", "Prompt exceeds maximum length of 8192", "overflow overflow"},
		{400, "", "Sequence length 9000 exceeds the maximum of 8192", "overflow overflow"},
		{400, "", "input length too long", "overflow overflow"},
		{400, "", "Invalid 'messages[3].content': string too long. Expected a string with maximum length 1048576", "overflow overflow"},
		{400, "", "输入长度超过模型最大长度", "overflow overflow"},
		{400, "1261", "Prompt 超长", "overflow overflow"},

		{200, "content_filter", "The response was filtered", "permanent filtered"},
		{400, "data_inspection_failed", "Input data may contain inappropriate content.", "permanent filtered"},
		{403, "", `a/b requires moderation. Your input was flagged for "x"`, "permanent filtered"},
		{500, "", "output new_sensitive (1027)", "permanent filtered"},
		{400, "tool_use_failed", "parameters did not match schema", "passing bad-call"},
		{500, "", "error parsing tool call: raw='{'", "passing bad-call"},

		{401, "", "no", "permanent bad-key"},
		{403, "", "no", "permanent no-access"},
		{404, "", "model 'x' not found", "permanent unknown-model"},
		{404, "", "Not Found", "permanent wrong-address"},
		{404, "", "No endpoints found matching your data policy", "permanent refused"},
		{401, "", "Invalid token format: use Bearer", "permanent bad-key"},
		{500, "", "Unexpected failure in reasoning: worker died", "passing server-error"},
		{400, "", "llava-vision has been decommissioned and is not supported", "permanent unknown-model"},
		{400, "", "Provisioned throughput is not enabled", "permanent refused"},
		{500, "", "Unsupported param: stream_options", "permanent refused field stream_options"},
		{529, "", "Overloaded", "passing server-error"},
		{400, "", "invalid audio format, only mp3 is supported", "permanent refused"},
		{400, "", "We cannot store that, or include it", "permanent refused"},

		{404, "", "tools is not supported in this model.", "permanent no-tool-support tools"},
		{400, "", "x does not support parameters: ['parallel_tool_calls', 'store'], for model=y", "permanent refused field parallel_tool_calls"},
		{400, "", "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", "permanent refused field max_tokens"},
		{400, "", "Unrecognized request argument supplied: store", "permanent refused field store"},
		{400, "", `Invalid JSON payload received. Unknown name "prompt_cache_key": Cannot find field.`, "permanent refused field prompt_cache_key"},
		{400, "", "'messages.2' : property 'reasoning_content' is unsupported", "permanent refused field reasoning_content"},
		{400, "", "thinking.adaptive.block_binding: Extra inputs are not permitted", "permanent refused field block_binding"},
		{400, "", "Argument not supported: external_web_access", "permanent refused field external_web_access"},
		{400, "", "Model x does not support parameter reasoningEffort.", "permanent refused field reasoning_effort"},
		{400, "", `"llama3" does not support thinking`, "permanent refused field reasoning_effort"},
		{400, "", "Your organization must be verified to generate reasoning summaries.", "permanent refused field reasoning.summary"},
		{400, "", "Invalid schema for response_format 'answer'", "permanent refused field response_format"},
		{400, "", "This model does not support effort level 'xhigh'. Supported levels: high, low.", "permanent refused effort xhigh"},
		{400, "", "The `reasoning_content` in the thinking mode must be passed back to the API.", "permanent refused missing-reasoning"},
		{400, "", "Argument not supported on this model: reasoningEffort", "permanent refused field reasoning_effort"},
		{400, "", "Parallel tool calls are not supported", "permanent refused field parallel_tool_calls"},
		{400, "", `Grammar error: Unimplemented keys: ["propertyNames"]`, "permanent refused tool-schema"},
		{400, "", "JSON Schema not supported: could not understand the instance", "permanent refused tool-schema"},
		{400, "", "Function call is missing a thought_signature in functionCall parts.", "permanent refused unsigned-call"},
		{400, "", "Recursive JSON schemas are not currently supported", "permanent refused tool-schema"},
		{400, "", `Unknown name "$ref" at 'tools[0].function_declarations[3].parameters'`, "permanent refused tool-schema"},

		{400, "", "max_tokens: 128000 > 64000, which is the maximum allowed", "permanent refused output-limit 64000"},
		{400, "", "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`", "permanent refused output-limit 8192"},
		{400, "", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", "permanent refused output-limit 8192"},
		{400, "", "max_tokens is too large: 32000. This model supports at most 16384 completion tokens", "permanent refused output-limit 16384"},
		{400, "", "input length and `max_tokens` exceed context limit: 188000 + 21000 > 200000", "overflow overflow output-room 12000"},
		{400, "", "'max_tokens' is too large: 9000. This model's maximum context length is 10000 tokens and your request has 4000 input tokens", "overflow overflow output-room 6000"},
		{400, "", "maximum context length is 8000 tokens. However, you requested 9000 tokens (7900 in the messages, 1100 in the completion)", "overflow overflow"},
		{402, "", "This requires more credits, or fewer max_tokens. You requested up to 64000 tokens, but can only afford 3000", "permanent no-credit output-room 3000"},

		{403, "", "Multimodal is not enabled for your organization and model", "permanent refused images"},
		{404, "", "No endpoints found that support image input", "permanent refused images"},
		{400, "", "unknown variant `image_url`, expected `text`", "permanent refused images"},
		{400, "", "At most 0 image(s) may be provided in one request.", "permanent refused images"},
		{400, "", "'url' field must be a base64 encoded image.", "permanent refused image-format"},
		{400, "", "Failed to load image or audio file", "permanent refused image-format"},
		{400, "", "image exceeds 5 MB maximum: 5316852 bytes > 5242880 bytes", "permanent refused image-bytes 5242880"},
		{400, "", "image dimensions exceed max allowed size for many-image requests: 2000 pixels", "permanent refused image-pixels 2000"},
		{400, "", "Image too large - images can contain at most 33177600 pixels", "permanent refused image-pixels 5760"},
		{400, "", "Too many images provided. This model supports up to 3 images", "permanent refused image-count 3"},
		{400, "", "Total number of images exceeds the maximum allowed of 8.", "permanent refused image-count 8"},
		{400, "", "Exceeded maximum number of images (50) allowed in the request.", "permanent refused image-count 50"},
		{400, "", "Exceeded limit on max bytes to request body : 6291456", "permanent refused body-size 6291456"},
		{413, "", "", "permanent refused body-size"},
		{400, "", "Request exceeds the maximum allowed number of bytes", "permanent refused body-size"},
		{400, "", "This model does not support GIF images", "permanent refused image-format"},

		{400, "", `{'loc': ('body', 'reasoning_effort'), 'msg': "Input should be 'low' or 'high'", 'input': 'xhigh'}`, "permanent refused effort xhigh"},
		{400, "", `level "max" not supported, valid levels: low, high`, "permanent refused effort max"},
		{500, "", "Unexpected reasoning effort high. Supported types are xhigh and low.", "permanent refused effort high"},
		{400, "", "Expected one of ('low', 'high') at 'reasoning.effort', got 'none'", "permanent refused effort none"},
		{400, "", "Reasoning is mandatory for this endpoint and cannot be disabled.", "permanent refused effort none"},
		{400, "", "Reasoning effort is not supported for this model", "permanent refused field reasoning_effort"},
		{400, "", "#: extraneous key [store] is not permitted", "permanent refused field store"},
		{400, "", "This model only supports single tool-calls at once!", "permanent refused field parallel_tool_calls"},
		{400, "", "Unexpected role 'user' after role 'tool'", "permanent refused field user-after-result"},
		{400, "", "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.", "permanent refused field long-call-id"},
		{400, "", "messages[2].content: invalid type: null, expected a string", "permanent refused field null-content"},
		{400, "", "reasoning_content must be provided beside tool calls", "permanent refused missing-reasoning"},
		{404, "", "Item with id 'rs_1' not found", "stale stale-reasoning"},

		{400, "", "Invalid 'max_output_tokens': integer above maximum value. Expected a value <= 16384, but got 64000 instead.", "permanent refused output-limit 16384"},
		{422, "", "Input should be less than or equal to 8192; at body, max_tokens", "permanent refused output-limit 8192"},
		{400, "", "too many tokens: max tokens must be less than or equal to 8192", "permanent refused output-limit 8192"},
		{400, "", "max_tokens (131072) exceeds model's maximum output tokens (65536)", "permanent refused output-limit 65536"},
		{400, "", "max_tokens参数非法：限制数值范围[1,98304]", "permanent refused output-limit 98304"},
		{400, "", "Input prompt (9000 tokens) is too long and exceeds limit of 8192", "overflow overflow"},
		{400, "", "Prompt length 9000 is greater than the maximum allowed 8192", "overflow overflow"},

		{400, "", "Invalid schema for function 'make_image': 'format' is not supported", "permanent refused tool-schema"},
		{400, "", "Invalid schema for function 'set_rate_limit': array schema missing items", "permanent refused tool-schema"},
		{400, "", "required fields ['model'] are not defined in the schema properties", "permanent refused tool-schema"},
		{500, "", "The database's schema is being migrated", "passing server-error"},
		{200, "", "Tool call validation failed: attempted to call tool 'bash'", "passing bad-call"},
		{429, "", "Too many requests. Try again in 2 days.", "permanent long-limit"},
	} {
		f := readError(c.status, http.Header{}, errorWith(c.code, c.message))
		got := strings.Fields(fmt.Sprintln(kindNames[f.Kind], f.Cause, f.Refused.Part, f.Refused.Name, f.Refused.Limit))
		if got := strings.TrimSuffix(strings.Join(got, " "), " 0"); got != c.want || !strings.Contains(f.Message, strings.TrimSuffix(c.message, ".")) {
			t.Errorf("%d %s:\n got %s, %q\nwant %s", c.status, c.message, got, f.Message, c.want)
		}
	}
}

func TestWithoutMendsTheRequestOnce(t *testing.T) {
	field := func(name string) turn.Refused { return turn.Refused{Part: turn.RefusedField, Name: name} }
	missing := turn.Refused{Part: turn.RefusedMissingReasoning}
	prompt := answered(blocks{thought("Hm", fieldReasoning), called("call_1", "")})
	prompt.Effort, prompt.HostedSearch = "xhigh", turn.JSON(`{"type":"web_search","external_web_access":true}`)
	prompt.Functions = []turn.Function{{Name: "run", Parameters: turn.JSON(
		`{"type":"object","properties":{"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"object","properties":{"n":{"$ref":"#/$defs/n"}}}}}`)}}
	for _, c := range []struct {
		dialect    string
		refused    turn.Refused
		path, want string
	}{
		{"chat", field("parallel_tool_calls"), "parallel_tool_calls", ""},
		{"chat", field("max_tokens"), "{max_tokens,max_completion_tokens}", `{"max_completion_tokens":9000}`},
		{"chat", field("reasoning"), "messages.1.reasoning", ""},
		{"chat", field(nullContent), "messages.1.content", `""`},
		{"chat", field(longCallID), "messages.1.tool_calls.0.id", `"9gD2Dimct"`},
		{"chat", missing, "messages.1.reasoning_content", `"Hm"`},
		{"chat", turn.Refused{Part: turn.RefusedOutputRoom, Limit: 2000}, "max_tokens", "2000"},
		{"chat", turn.Refused{Part: turn.RefusedToolSchema}, "tools.0.function.parameters",
			strings.Repeat(`{"type":"object","properties":{"n":`, 4) + `{"type":"object"}` + strings.Repeat("}}", 4)},
		{"chat", turn.Refused{Part: turn.RefusedUnsignedCall}, "messages.1.tool_calls.0.extra_content.google.thought_signature", foreignSignature},
		{"responses", field(summaryField), "reasoning", `{"effort":"xhigh"}`},
		{"responses", field("external_web_access"), "tools.0", `{"type":"web_search"}`},
		{"responses", missing, "input.1.content.0.text", `"Hm"`},
		{"anthropic", field(effortField), "{thinking,output_config}", "{}"},
		{"anthropic", field("cache_control"), "tools.0.cache_control", ""},
		{"anthropic", missing, "messages.1.content.0.thinking", `"Hm"`},
	} {
		target := Target{OutputLimit: 9000, Efforts: []string{"high", "xhigh"}}
		mended, changed := target.Without(c.refused)
		_, again := mended.Without(c.refused)
		before, after := gjson.Get(encode(t, c.dialect, prompt, target), c.path).Raw, gjson.Get(encode(t, c.dialect, prompt, mended), c.path).Raw
		if !changed || again || after != c.want || before == after {
			t.Errorf("%s without %v: %v, %v; %s was %s and is %s", c.dialect, c.refused, changed, again, c.path, before, after)
		}
	}
}
