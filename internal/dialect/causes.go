package dialect

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func final(cause turn.Cause, fix string) verdict {
	return verdict{kind: turn.FaultPermanent, cause: cause, fix: fix}
}

const (
	checkAddress = "Check the model's id, and the provider's URL and dialect."
	rephrase     = "Asking again would end the same way. Rephrase the request, or use another model."
)

var (
	badKey      = final(turn.CauseBadKey, `Give the provider's key again with "codex-adapter provider add NAME". This is not about Codex's login.`)
	noAccess    = final(turn.CauseNoAccess, "Check that the provider's key may use this model.")
	noCredit    = final(turn.CauseNoCredit, "Add credit or raise the quota with the provider, or use another model.")
	longLimit   = final(turn.CauseLongLimit, "Wait for the limit to reset, or use another model.")
	noTools     = final(turn.CauseNoTools, "Codex needs a model, a chat template and a server that can call tools.")
	refusal     = final(turn.CauseRefused, "")
	rateLimit   = verdict{kind: turn.FaultRateLimit, cause: turn.CauseRateLimit}
	serverError = verdict{kind: turn.FaultPassing, cause: turn.CauseServerError}
	overflow    = verdict{kind: turn.FaultOverflow, cause: turn.CauseOverflow}
)

// signedOut is for a model in Ollama's cloud. The local server signs the request itself, so no key of the adapter's helps.
var signedOut = final(turn.CauseRefused, `Ollama is not signed in to its cloud, where this model runs. Run "ollama signin" on the machine that runs Ollama.`)

// wording is how providers word one kind of error, in lower case.
type wording struct {
	pattern func() *regexp.Regexp
	verdict verdict
}

// limitWordings tell apart the limits on an account, which share statuses and even codes. They are tried in order.
var limitWordings = []wording{
	{anyOf(`request too large.*tokens per min`), verdict{
		kind: turn.FaultPermanent, cause: turn.CauseNoCredit, refused: turn.Refused{Part: turn.RefusedOutputRoom}, // the output limit counts too
		fix: "One request is more than the account may send in a minute, so waiting will not help. Raise the account's limit, or use another model.",
	}},
	{anyOf(`limit: 0\b`, `free allocated quota`, `spend(ing)?[_ ](limit|cap)`, `api usage limits`), noCredit},

	// Gemini names a delay of seconds even when the day's quota is spent, so this verdict is not longLimit.
	{anyOf(`perday`), final(turn.CauseLongLimit, "Wait until the daily quota resets, raise it with the provider, or use another model.")},
	{anyOf(`^13(04|08|10|1[6-9]|2[01]) `, `usage[_ ]limit`, `limit will reset`, `使用上限`, `per[- ]day`, `\((tpd|rpd)\)`,
		`(hour|dai|week|month)(ly)? (\w+ ){0,2}(limit|quota|cap\b)`, `daily free allocation`, `per (hour|week|month) (limit|quota)`,
		`quota will reset`, `(again|resets?) in \d+ days?`), longLimit},

	// These pass within a minute, although their status or code is the one for an empty account.
	{anyOf(`in[_-]flight`, `#token-limit`, `allocated quota exceeded`, `throttling\.`), rateLimit},
	{anyOf(`insufficient[_ ](\w+ )?(quota|balance|credit|funds)`, `quota_exhausted`, `exceeded_current_quota`, `credit[_ ](balance|limit)`,
		`billing_(error|hard|not)`, `requires more credits`, `(any|available|out of) credits`, `arrearage`, `key limit exceeded`,
		`budget (has been )?exceeded`, `balance is (insufficient|too low)`, `(余额|额度)不足`, `^1(113|309) `), noCredit},
	{anyOf(`rate[_ -]?limit`, `too many requests`, `resource_exhausted`, `too many tokens, please wait`, `tokens per minute`), rateLimit},
}

// negativeRoom is vLLM's error when it works out the output limit itself, from a prompt that fills the window.
const negativeRoom = `max_tokens must be at least 1, got (-|0)`

// requestWordings are the errors that concern the request as a whole. They are tried in order.
var requestWordings = []wording{
	{anyOf(`unavailable_error.{0,5} loading model`), verdict{kind: turn.FaultPassing, cause: turn.CauseLoading}}, // llama.cpp, as it starts
	{anyOf(`only available for coding agents`), final(turn.CauseNoAccess,
		"This plan serves only clients that it knows, and the adapter poses as no other. Ask the provider to allow it, or use the provider's pay-as-you-go API.")},
	// llama.cpp says this when the requests in its slots do not fit together. It has other words for one that is too long.
	{anyOf(`context size has been exceeded`, `failed to find (free space|a memory slot)`), verdict{
		kind: turn.FaultPassing, cause: turn.CauseWindowBusy,
		fix: "The server shares one window among its requests. Run fewer threads at once, or restart llama-server with -np 1.",
	}},
	{anyOf(`context[_ ](length|window|size|limit|overflow)`, `(prompt|input|conversation) (is )?too (long|large)`, `(prompt|input)_too_long`,
		`max(imum)? (allowed )?(prompt|model|input|sequence) length`, `max_(model|seq)_len`, `exceeds? max length`, `(input|prompt) token count.*exceeds`,
		`exceeded model token limit`, `token limit exceeded`, `reduce the length of the (messages|input|prompt)`, `range of input length`,
		`input (length|tokens).{0,30}exceed`, `too many (input |total text )?(tokens|bytes: \d+ >)`, `.inputs. (tokens \+|must have less than)`,
		`exceeds? (the )?(max message tokens|context)`, `total message size.{0,20}exceeds`, `tokens_limit_reached`, `超长`, `^1261 `,
		`(number of tokens|prompt_tokens|(prompt|sequence) length).{0,30}(exceed|greater than|longer than)`, `prompt exceeds`, `exceeds the (\w+ )?token limit`, `input length (is )?too long`,
		`(messages|input)\[\d+]\S*: string too long`, `(输入|上下文).{0,12}(过长|长度超)`, `messages? (is |are )?too long`,
		`(prompt|input|request)\b.{0,20}\d tokens.{0,30}(exceed|too long|only supports)`, `(prompt|input|request) exceed\w* the max\w* (number of )?tokens`,
		`input characters limit`, `token count.{0,30}exceeds? the max`, negativeRoom), overflow},
	{anyOf(`missing a .?thought_signature`), blaming(turn.RefusedUnsignedCall, 0, "The provider refuses calls from earlier in this thread. Start a new thread.").statedIf(true)},
	{anyOf(`(invalid|corrupted).{0,20}signature.{0,20}thinking`, `thinking\.signature`, `redacted_thinking`, `bound to a different conversation`,
		`thought[_ ]signature`, `invalid_encrypted_content`, `(decrypt|verif).{0,30}encrypted[_ ]content`, `encrypted[_ ]content.*(decrypt|verif)`,
		`\bitem (with id )?.rs_`, `thinking block must contain`), verdict{
		kind: turn.FaultStaleReasoning, cause: turn.CauseStaleReasoning, fix: "The provider refuses reasoning from earlier in this thread. Start a new thread.",
	}},
	{anyOf(`content[_ ]?(filter|policy|management)`, `responsibleaipolicy`, `data_?inspection_?failed`, `inappropriate content`, `(was|been) flagged`,
		`moderation_blocked`, `safety (system|reasons)`, `violat.{0,30}(usage|guidelines)`, `unsafe or sensitive`, `considered high risk`,
		`content exists risk`, `new_sensitive`, `prohibited_content`, `(cyber|bio)_policy`, `敏感内容`, `^1301 `), final(turn.CauseFiltered, rephrase)},
	{anyOf(`tool_use_failed`, `output_parse_failed`, `(error parsing|failed to parse) tool call`, `failed to parse input at pos`,
		`malformed_function_call`, `output that does not match the expected`, `xml syntax error`, `failed to call a function`,
		`tool call validation failed`, `generated (a |an invalid )tool call`, `invalid sequence as part of tooluse`, `tokens remaining in message header`,
		`now finding less tool calls`), verdict{kind: turn.FaultPassing, cause: turn.CauseBadCall}},
	{anyOf(`requires more (system|gpu) memory`, `memory layout cannot be allocated`),
		final(turn.CauseRefused, `Set a smaller window with "codex-adapter models set ID window=N", or use a smaller model.`)},
	{anyOf(`provider_auth_error`), final(turn.CauseBadKey, "Correct that provider's key in role-model. This is not about Codex's login.")},
	{anyOf(`(invalid|incorrect|missing|wrong|pass a valid)[_ ](x-)?api[_ -]?key`, `api[_ -]key (is )?(not valid|invalid|expired)`, `check the api-key`,
		`authentication_error`), badKey},
	{anyOf(`model_not_(found|available)`, `deploymentnotfound`, `decommissioned`), final(turn.CauseUnknownModel, checkAddress)},
	{anyOf(`no_eligible_target`, `vendor_not_configured`, `no registry endpoints`),
		final(turn.CauseRefused, "Set up an endpoint in role-model that can serve this request, or use another model.")},
	{anyOf(`not support (tools|tool (use|call)|function call)`, `that support tool use`, `enable-auto-tool-choice`, `requires --jinja`,
		`(tools|tool (use|calling)|function call(ing)?).? (is |are )?not (support|enabled)`), verdict{
		kind: noTools.kind, cause: noTools.cause, fix: noTools.fix, refused: turn.Refused{Part: turn.RefusedTools},
	}},
}

// lastWordings are tried when no part of the request is to blame.
var lastWordings = []wording{
	{anyOf(`jinja`), noTools},
	{anyOf(`(invalid|unknown|not supported)[_ ]model\b`, `not a valid model`, `supported api model names`,
		`model.{0,80}(not found|not exist)`, `not_found_error model:`), final(turn.CauseUnknownModel, checkAddress)},
	{anyOf(`unexpected endpoint`), final(turn.CauseWrongAddress, checkAddress)},
	{anyOf(`permission_(error|denied)`), noAccess},
}

var (
	invalidRequest = anyOf(`invalid_(request|prompt|argument)`)
	namesModel     = anyOf(`model`, `no endpoints found for`)

	// namesFeature marks a 403 or 404 that is about what was asked for, so that advice on keys or ids would mislead.
	namesFeature = anyOf(`no endpoints found (that|matching)`, `not (support|enabled)`, `only supported`, `unsupported`, `with id`)
)

// judge goes by wording first: providers disagree about statuses far more than about words.
func (r *report) judge(status int) verdict {
	if r.isPage && status < 500 && !slices.Contains([]int{401, 408, 413, 429}, status) {
		return final(turn.CauseWrongAddress, "Check the provider's URL, and any proxy, firewall or sign-in page on the way to it.")
	}
	if r.fields.Get("signin_url").Str != "" {
		return signedOut
	}
	if r.effortEmptiesPool() {
		return poolWithoutEffort
	}
	clues := r.clues()
	// Such an error quotes the names in the schema, which may be anything: "image", "rate_limit", "context_window".
	if (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity) && namesToolSchema().MatchString(clues) {
		return badToolSchema
	}
	if v, ok := firstMatch(limitWordings, clues); ok {
		return v.withRoom(clues)
	}
	if status == http.StatusTooManyRequests {
		return rateLimit
	}
	if v, ok := firstMatch(apiWordings, clues); ok {
		return v
	}
	if v, ok := refusedOutput(clues); ok {
		return v
	}
	if v, ok := firstMatch(requestWordings, clues); ok {
		return v.withRoom(clues)
	}
	if v, ok := refusedPart(status, r.fields.Get("param").Str, clues); ok {
		return v
	}
	if v, ok := firstMatch(lastWordings, clues); ok {
		return v
	}
	return r.judgeByStatus(status, clues)
}

func firstMatch(wordings []wording, clues string) (verdict, bool) {
	for _, w := range wordings {
		if w.pattern().MatchString(clues) {
			return w.verdict, true
		}
	}
	return verdict{}, false
}

func (r *report) judgeByStatus(status int, clues string) verdict {
	switch status {
	case http.StatusUnauthorized:
		return badKey
	case http.StatusPaymentRequired:
		return noCredit
	case http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed:
		switch {
		case namesFeature().MatchString(clues):
			return refusal
		case status == http.StatusForbidden:
			return noAccess
		case namesModel().MatchString(clues):
			return final(turn.CauseUnknownModel, checkAddress)
		}
		return final(turn.CauseWrongAddress, checkAddress)
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, 498: // the last is Groq's for a full tier
		return serverError
	}
	switch retryable := r.fields.Get("retryable"); {
	case retryable.Type == gjson.True:
	case retryable.Type == gjson.False, status >= 400 && status < 500, status == http.StatusNotImplemented,
		status == http.StatusOK && invalidRequest().MatchString(clues):
		return refusal
	}
	return serverError
}
