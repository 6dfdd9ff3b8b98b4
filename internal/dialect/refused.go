package dialect

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"codex-adapter/internal/turn"
)

// This file finds the one part of a request that an error blames. All its patterns read clues, which are in lower case.

func blaming(part turn.RefusedPart, limit int, fix string) verdict {
	v := final(turn.CauseRefused, fix)
	v.refused = turn.Refused{Part: part, Limit: limit}
	return v
}

// statedIf marks a refusal that holds for every request to the model.
func (v verdict) statedIf(stated bool) verdict {
	v.refused.Stated = stated
	return v
}

var (
	outputTooHigh = anyOf(`max_?(output_?|completion_?)?tokens.{0,60}(>|less than|too large|at most|range|must be|exceed|larger|greater|above max|范围)`,
		`max tokens (>|must be)`, `(greater than|less than or equal to \d+; at body,) max_\w*tokens`, `range of max_`, `maximum tokens you requested exceeds`)
	outputTooLow = anyOf(`(must|should) be (greater|larger|more|at least|>)`)
	withPrompt   = anyOf(`input (tokens|length)`, `.inputs.`, `prompt`, `messages`, negativeRoom)
	outputBound  = anyOf(`> (\d+)`, `(?:at most|equal to|less than|<=|limit of|maximum (?:of|is)) \D?(\d+)`, `[\[(]\d, ?(\d+)]`, `between \d+ and (\d+)`, `to (\d+) \(exclusive`,
		`(?:greater than|larger than|exceeds?) [^\d.,]{0,50}(\d{4,})`)

	windowSize = anyOf(`context length (?:is|of) (?:only )?(\d+)`, `\d+ \+ \d+ > (\d+)`, `must be <= (\d+)`)
	promptSize = anyOf(`(\d+) (?:input tokens|in the messages|in your prompt|of text input|tokens from the input|.inputs. tokens)`, `(\d+) \+ \d+ >`)
	toolsSize  = anyOf(`(\d+) (?:of tool input|in the functions)`)
	affordable = anyOf(`can only afford (\d+)`)
)

// refusedOutput recognises an output limit that is too high whatever the prompt.
func refusedOutput(clues string) (verdict, bool) {
	if !outputTooHigh().MatchString(clues) || withPrompt().MatchString(clues) || strings.Contains(clues, "budget_tokens") ||
		outputTooLow().MatchString(clues) && !strings.Contains(clues, "less than") && !strings.Contains(clues, "at most") {
		return verdict{}, false
	}
	limit := number(outputBound, clues)
	if strings.Contains(clues, "(exclusive") {
		limit = max(limit-1, 0)
	}
	return blaming(turn.RefusedOutputLimit, limit, `Set a lower one with "codex-adapter models set ID output_limit=N".`).statedIf(limit > 0 && unconditional(clues)), true
}

// withRoom notes the output limit with which the same prompt would have been taken, where the error's figures tell it.
func (v verdict) withRoom(clues string) verdict {
	const smallestUseful = 1024
	room := number(affordable, clues)
	if prompt := number(promptSize, clues); prompt > 0 && v.kind == turn.FaultOverflow {
		room = number(windowSize, clues) - prompt - number(toolsSize, clues)
		if strings.Contains(clues, "at least") { // vLLM stops counting where the prompt no longer fits
			room /= 2
		}
	}
	if room >= smallestUseful {
		v.refused = turn.Refused{Part: turn.RefusedOutputRoom, Limit: room}
	}
	return v
}

// bound comes before a figure that is a limit, and not the size of what was sent.
const bound = `(?:max|limit|exceed|than|most|under|up to|allowed|>)\D{0,60}`

var (
	aboutImage  = anyOf(`image`, `图片`, `\bvision`, `multi-?modal`, `data-uri`, `too much media`, `content must be a string`)
	imageCount  = anyOf(`too (many images|much media)`, `(at most|up to|more than|maximum of|only) (\d+|one) image`, `(number of|max(imum)?) images`, `image count`)
	countBound  = anyOf(`(?:at most|up to|more than|allowed(?: of)?|maximum(?: of| is)?|max|limit(?: of| is)?|>):? (\d+)`, `images \((\d+)\) allowed`)
	imagePixels = anyOf(`(dimensions?|resolution|width|height).{0,40}(exceed|too (large|high)|at most|less than)`, `(at most|exceeds?).{0,30} pixels`)
	pixelBound  = anyOf(bound + `(?:\d+ ?[x×] ?)?(\d+) ?(?:pixels|px)`)
	imageShape  = anyOf(`\bratio\b`)
	imageBytes  = anyOf(`image.{0,40}(too[_ ](large|big)|exceeds)`, `file size`, `max bytes per data-uri`)
	comparison  = anyOf(`> (\d+)`)
	byteBound   = anyOf(`(?:allowed|item |body |limit):? (?:of |is )?(\d{5,})`, `(?:max\w*|limit).{0,20}?(\d{5,}) bytes`)
	megabytes   = anyOf(bound + `(\d+)(?:\.\d+)? ?mi?b\b`)
	imageFormat = anyOf(`(unsupported|invalid|corrupt\w*)[_ ](base64[_ -]?)?image`, `image[_ ](format|type|parse)`, `(media|mime)[_ ]?type`, `image/(png|jpe?g|tiff|svg|hei[cf]|avif|x-)`,
		`(could not|cannot|unable to|failed to) (load|decode|process|identify|read) (the |input )?image`, `base64.encoded image`, `unknown format`,
		`valid image`, `too small`, `\b(webp|gif|bmp)\b`, `图片.{0,6}(格式|解析)`)
	badImage = anyOf(`(image|\bvision|multi-?modal)\w*.{0,30}(not (support|enabled|allowed|available)|only supported|unsupported)`,
		`(not|n't|that) (support|accept).{0,30}(image|vision|multi-?modal)`)

	plainRefusal = anyOf(`support`, `image`, `schema`, `grammar`, `passed back`, `invalid_request`, `pattern must`)

	bodySize = anyOf(`(request|body|payload|entity)[_ ](is )?too[_ ]large`, `(request|body|payload) (size|content length).{0,20}exceed`, `max bytes to request body`,
		`request exceeds the max.{0,30}(size|bytes)`, `message larger than max`, `body: length limit exceeded`)

	missingReasoning = anyOf(`(reasoning_content|reasoning_text|\.thinking).{0,60}(passed back|is missing|is required|must be provided)`,
		`(missing|回传) ?.?reasoning_content`)

	answerSchema = anyOf(`response_format`, `text\.format`, `output_config\.format`, `json_schema`)
	toolSchema   = anyOf(`\$ref`, `\$defs`, `recursi(ve|on).{0,40}(schema|ref)`, `schema.{0,40}(recursi|circular)`, `circular ref`, `schema for (function|tool)`,
		`input_schema`, `function_?declaration`, `function\W{1,3}parameters`, `tools[.\[]\d+]?\.(parameters|custom: for)`, `schema conversion failed`,
		`\b(tool|function)s?\b.{0,60}schema`, `schema.{0,60}\b(tool|function|properties)`, `(invalid|unsupported) (json |tool )?schema`, `struct field \S*tools`,
		`(parse|compile) (\w+ )?grammar`, `grammar error`, `schema (is )?(not supported|too (deep|complex))`, `schema.{0,80}nesting depth`,
		`schema produces a constraint`, `pattern must start`)

	namesToolSchema = anyOf(`schema for (function|tool)`, `input_schema`, `function_?declaration`, `function[._]parameters`)
	badToolSchema   = blaming(turn.RefusedToolSchema, 0, "If the tool is an MCP server's, turn that server off for this model.")
)

// unnamedWordings refuse an optional part of the request in words that refusedField would not trace to it.
var unnamedWordings = []wording{
	{anyOf(`verified to generate reasoning summaries`), without(turn.RefusedField, summaryField)},
	{anyOf(`single tool.calls? at once`), without(turn.RefusedField, "parallel_tool_calls")},
	{anyOf(`\bstore is (not |un)supported`), without(turn.RefusedField, "store")},
	{anyOf(`cache_control may not be specified within .?tool_result`), without(turn.RefusedField, markInResult)},
	{anyOf(`not (allow|support) prompt caching`), without(turn.RefusedField, "cache_control")},
	{anyOf(`encrypted content is not supported`), without(turn.RefusedField, "include")},
	{anyOf(`remove the reasoning_content`), without(turn.RefusedField, "reasoning_content")},
	{anyOf(`(reasoning|thinking) (is mandatory|cannot be (disabled|turned off))`, `only works in thinking mode`, `enable_thinking.{0,30}restricted to true`),
		without(turn.RefusedEffort, "none")},
	{anyOf(`role .user. after role .tool`, `roles must alternate.{0,40}except for tool`), without(turn.RefusedField, userAfterResult)},
	{anyOf(`tool call id.{0,80}length (of )?9\b`), without(turn.RefusedField, longCallID)},
	{anyOf(`messages\W+\d+\W+content\W.{0,40}\b(null|none)\b`), without(turn.RefusedField, nullContent)},
}

func without(part turn.RefusedPart, name string) verdict {
	v := refusal
	v.refused = turn.Refused{Part: part, Name: name, Stated: true}
	return v
}

// refusedPart recognises an error that blames an image, the body's size, missing reasoning, a schema or a field.
func refusedPart(status int, param, clues string) (verdict, bool) {
	if v, ok := firstMatch(unnamedWordings, clues); ok {
		return v, true
	}
	// A server that fails may mention any part in passing. Some do refuse with 500, but then they say so plainly.
	if status == http.StatusUnauthorized || status == http.StatusPaymentRequired ||
		(status >= http.StatusInternalServerError || status == http.StatusOK) && !plainRefusal().MatchString(clues) {
		return verdict{}, false
	}
	if v, ok := refusedImage(clues); ok {
		return v.statedIf((v.refused.Limit > 0 || v.refused.Part == turn.RefusedImages) && unconditional(clues)), true
	}
	switch {
	case status == http.StatusRequestEntityTooLarge || bodySize().MatchString(clues):
		return blaming(turn.RefusedBodySize, sizeBound(clues),
			"This is the provider's limit on the size of a request. Run /compact, or start a thread with fewer images."), true
	case missingReasoning().MatchString(clues):
		return blaming(turn.RefusedMissingReasoning, 0, "").statedIf(true), true
	case toolSchema().MatchString(clues) && !answerSchema().MatchString(clues):
		return badToolSchema, true
	}
	v := refusal
	v.refused = refusedField(strings.ToLower(param), clues)
	return v, v.refused.Part != ""
}

func refusedImage(clues string) (verdict, bool) {
	const leaveOut = "Start a thread without that image, or use another model."
	switch {
	case !aboutImage().MatchString(clues):
	case imageShape().MatchString(clues):
		return blaming(turn.RefusedImage, 0, leaveOut), true
	case imageCount().MatchString(clues) && !strings.Contains(clues, "at most 0"):
		return blaming(turn.RefusedImageCount, number(countBound, clues), "Run /compact, or start a thread with fewer images."), true
	case imagePixels().MatchString(clues):
		side := number(pixelBound, clues)
		if side > 100_000 { // the bound is on the area
			side = int(math.Sqrt(float64(side)))
		}
		return blaming(turn.RefusedImagePixels, side, leaveOut), true
	case imageBytes().MatchString(clues):
		return blaming(turn.RefusedImageBytes, sizeBound(clues), leaveOut), true
	case imageFormat().MatchString(clues):
		return blaming(turn.RefusedImageFormat, 0, leaveOut), true
	case takesNoImages().MatchString(clues) && unconditional(clues):
		return blaming(turn.RefusedImages, 0, `Run "codex-adapter models set ID modalities=text".`), true
	case badImage().MatchString(clues):
		return blaming(turn.RefusedImage, 0, leaveOut), true
	}
	return verdict{}, false
}

func sizeBound(clues string) int {
	return cmp.Or(number(comparison, clues), number(byteBound, clues), number(megabytes, clues)*1_000_000)
}

// The optional fields that stand for more than one spelling.
const (
	effortField  = "reasoning_effort"  // any dialect's effort or thinking switch
	summaryField = "reasoning.summary" // the request for summaries of the reasoning
	formatField  = "response_format"   // any dialect's schema for the answer
)

// The shapes of a chat request that have no field of their own, and that it can do without all the same.
const (
	userAfterResult = "user-after-result" // a user's message straight after a tool's result
	longCallID      = "long-call-id"      // an id other than the nine letters and digits that Mistral's templates want
	markInResult    = "mark-in-result"    // a cache mark on a part of a tool's result, and not on its message
	nullContent     = "null-content"      // null as the content of a message that has only calls
)

// optionalFields maps the names by which errors know the fields that a request can do without to those in Quirks.Refuses.
// An empty value means the same name.
var optionalFields = map[string]string{
	"parallel_tool_calls": "", "disable_parallel_tool_use": "parallel_tool_calls", "tool_choice": "", "tool_stream": "", "strict": "", "return_progress": "",
	"stream_options": "", "include_usage": "stream_options", "store": "", "include": "", "prompt_cache_key": "", "cache_control": "",
	"max_tokens": "", "max_completion_tokens": "", "max_output_tokens": "", "external_web_access": "", "phase": "",
	"defer_loading": "", "tool_reference": "defer_loading", "additional_tools": "defer_loading",
	"reasoning_content": "", "reasoning_details": "", "extra_content": "", "reasoning": "", "thinking": "", "output_config": "",
	KeptThinkingField: "", "clear_thinking": KeptThinkingField, "keep": KeptThinkingField, "eager_input_streaming": "",
	templateField: "", "chat_template": templateField,
	"block_binding": "", "thinking-binding-controls-2026-08-01": "block_binding", "display": "",
	effortField: "", "reasoningeffort": effortField, "effort": effortField, "think": effortField, "enable_thinking": effortField, "summary": summaryField,
	formatField: "", "json_schema": formatField, "format": formatField,
}

var (
	complaint = anyOf(`support`, `unknown`, `unrecogni[sz]ed`, `unexpected`, `extra`, `invalid`, `unavailable`, `不支持`,
		`not (allowed|permitted|available|enabled|implemented|valid|accepted)`, `additional propert`, `should be`, `must be`, `cannot`, `expected one of`)
	noThinking = anyOf(`not support (thinking|reasoning|effort|the effort)`, `(thinking|reasoning) is not (supported|enabled)`, `think value`,
		`reasoning effort`, `thinking level`)
	badEffort = anyOf(`\b(?:support|level|value|variant|input|got|received)'?:? ['"\x60](\w+)['"\x60]`, `(?:effort|level):? (`+strings.Join(turn.Efforts, "|")+`)\b`,
		`['"\x60](\w+). is not supported`)

	// A path such as thinking.adaptive.block_binding, with what stands before and after it.
	fieldPath = anyOf(`(['"\x60\[]|(?:parameters?|fields?|property|supplied|body|this model)[:,]? \[?)?([a-z][\w.\[\]-]*)(:)?`)
)

// refusedField finds the first optional field that an error complains of.
func refusedField(param, clues string) turn.Refused {
	if !complaint().MatchString(clues) {
		return turn.Refused{}
	}
	name := fieldIn(param)
	for _, match := range fieldPath().FindAllStringSubmatch(clues, -1) {
		// A plain word such as "store" names a field only where it is marked as one.
		path := strings.TrimRight(match[2], ".")
		if marked := match[1] != "" || match[3] != "" || strings.ContainsAny(path, "_."); marked && name == "" {
			name = fieldIn(path)
		}
	}
	if name == "" && strings.Contains(clues, "parallel tool call") {
		name = "parallel_tool_calls"
	}
	if name == "" && noThinking().MatchString(clues) {
		name = effortField
	}
	if name == "" || name == effortField {
		if refused, ok := refusedEffort(clues, name != ""); ok {
			return refused
		}
	}
	if name == "" {
		return turn.Refused{}
	}
	return turn.Refused{Part: turn.RefusedField, Name: name, Stated: statesNoField(clues)}
}

// refusedEffort recognises an error about one level of effort, which it may leave unnamed if it names the field.
func refusedEffort(clues string, namesField bool) (turn.Refused, bool) {
	refused := turn.Refused{Part: turn.RefusedEffort, Choices: listedEfforts(clues)}
	for _, match := range badEffort().FindAllStringSubmatch(clues, -1) {
		if effort := cmp.Or(match[1:]...); refused.Name == "" && slices.Contains(turn.Efforts, effort) {
			refused.Name = effort
		}
	}
	refused.Stated = (refused.Choices != "" || strings.Contains(clues, "support")) && unconditional(clues)
	listsSeveral := strings.Contains(refused.Choices, ",")
	return refused, refused.Name != "" || listsSeveral || namesField && (refused.Choices != "" || aboutValue().MatchString(clues))
}

// fieldIn returns the innermost optional field of a path, or "".
func fieldIn(path string) string {
	for _, step := range slices.Backward(strings.Split(path, ".")) {
		step, _, _ = strings.Cut(strings.TrimRight(step, "]"), "[")
		if name, ok := optionalFields[step]; ok {
			return cmp.Or(name, step)
		}
	}
	return ""
}

// number returns the first number that a pattern captures, or zero.
func number(pattern func() *regexp.Regexp, clues string) int {
	match := pattern().FindStringSubmatch(clues)
	if match == nil {
		return 0
	}
	n, err := strconv.ParseInt(cmp.Or(match[1:]...), 10, 32)
	if err != nil {
		return 0
	}
	return int(n)
}
