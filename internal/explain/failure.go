package explain

import (
	"cmp"
	"strings"
	"time"

	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

const tryAnother = "try again, or pick another model with /model"

// fixes say what to do about each cause. {provider} and {model} stand for the attempt's.
var fixes = map[turn.Cause]string{
	turn.CauseBadKey:   `give it a working key with "codex-adapter provider add {provider}"`,
	turn.CauseNoAccess: "enable {model} for your key at {provider}, or pick another model with /model",
	turn.CauseNoCredit: "add credit to your account at {provider}, or pick another model with /model",
	turn.CauseRateLimit: "try again later; if it keeps happening, raise your limit at {provider}, " +
		`or run "codex-adapter models set {model} fallback=ID"`,
	turn.CauseLongLimit:    "wait until {provider} resets the limit, or pick another model with /model",
	turn.CauseUnreachable:  `check that {provider} is running and that the network is up; "codex-adapter doctor" tests the connection`,
	turn.CauseWrongAddress: `correct the address with "codex-adapter provider add {provider} --url URL"`,
	turn.CauseCutOff:       "Codex retries automatically; if it keeps happening, look at the network and at the log or status page of {provider}",
	turn.CauseSilent:       "check whether {provider} is overloaded or stuck, then " + tryAnother,
	turn.CauseServerError:  "the error came from {provider}; " + tryAnother,
	turn.CauseBadReply:     `"codex-adapter doctor --live {model}" shows whether the model can work with Codex`,
	turn.CauseLoading:      "wait until {provider} has loaded the model, and send the message again",
	turn.CauseOutputLimit:  `ask for the work in smaller parts, or run "codex-adapter models set {model} output_limit=N"`,
	turn.CauseWrongAnswer:  "simplify the output schema, or use another model",
	turn.CauseBadCall:      tryAnother,
	turn.CauseNoTools:      "Codex needs tools; turn them on in the server, or pick another model with /model",
	turn.CauseUnknownModel: `pick a model that "codex-adapter models" lists; if this one is new, run "codex-adapter refresh-catalog" first`,
	turn.CauseNotSignedIn:  `run "codex login", or pick a routed model with /model`,
	turn.CauseStaleSecret:  `restart Codex, so that it reads the adapter's address again; if that does not help, run "codex-adapter setup"`,
	turn.CauseQuota: `wait for the reset, or pick a routed model with /model; ` +
		`"codex-adapter models fallback ID" sets one that takes over automatically`,
	turn.CauseNoPrice:        `set the model's price with "codex-adapter models set ID input_price=N output_price=N"`,
	turn.CauseBudget:         `wait until midnight, or raise the budget with "codex-adapter provider add {provider} --daily-budget DOLLARS"`,
	turn.CauseOverflow:       "Codex compacts the thread by itself; if it keeps happening, give the model a larger window",
	turn.CauseWindowBusy:     "{provider} shares one context window among all requests, and others fill it; wait for them, or give the server a larger window",
	turn.CauseStaleReasoning: "run /compact in the thread, or begin a new one",
	turn.CauseModelRefused:   "reword your message, or pick another model with /model",
	turn.CauseFiltered:       "reword your message, or pick a model of another provider with /model",
	turn.CauseRefused:        "Codex showed the reason in the thread; it may quote the prompt, so the journal does not keep it",
	turn.CauseChallenged:     `signing in again does not help; try another network, or run "codex-adapter stop --direct"`,
	turn.CauseStopped:        `run "codex-adapter start", and send the message again`,
	turn.CauseAdapterLimit:   "send less at once, or run /compact in the thread",
	turn.CauseKeptPrivate:    `go on with "codex resume -m" and the thread's own model, or hand it to GPT: reply "use GPT", or run "codex-adapter threads allow-gpt ID"`,
	turn.CauseLoop:           "the model repeated the same calls; tell it what to do instead, or pick another model with /model",
	turn.CauseNoAnswer:       "the model wrote nothing usable; check the server's reasoning and tool parsers, or pick another model with /model",
	turn.CauseAdapterFault:   `"codex-adapter logs" has the details; please report it`,
}

// nativeFixes replace those that would send a GPT user to a provider's settings.
var nativeFixes = map[turn.Cause]string{
	turn.CauseBadKey:       `run "codex login" again`,
	turn.CauseRateLimit:    "wait a moment, and send the message again",
	turn.CauseUnreachable:  `check the network and the proxy; "codex-adapter doctor" tests both`,
	turn.CauseWrongAddress: "check the proxy, and the addresses under [native] in settings.toml",
	turn.CauseBadReply:     tryAnother,
	turn.CauseUnknownModel: "pick another model with /model",
}

// Failure says why an attempt failed: "rate limit, asked to wait 20 s (HTTP 429)".
func Failure(a journal.Attempt) string {
	wait := time.Duration(a.WaitMS * float64(time.Millisecond))
	return cmp.Or(causeName(a.Cause), "no cause is known") +
		when(wait > 0, ", asked to wait %s", display.Duration(wait)) + when(a.Status >= 300, " (HTTP %d)", a.Status)
}

// Fix says what to do about a failed attempt, or nothing if its cause is not known.
func Fix(a journal.Attempt) string {
	fix, provider := fixes[a.Cause], a.Provider
	if provider == "" { // the request failed before it had a route, as when the key is missing
		provider = cmp.Or(a.Model[:max(0, strings.IndexByte(a.Model, '/'))], "NAME")
	}
	if a.Provider == journal.NativeProvider {
		fix, provider = cmp.Or(nativeFixes[a.Cause], fix), "OpenAI"
	}
	return strings.NewReplacer("{provider}", provider, "{model}", a.Model).Replace(fix)
}

// fixAfterFallback is Fix for an attempt that gave way to another model, where advice to set a fallback is of no use.
func fixAfterFallback(a journal.Attempt) string {
	switch a.Cause {
	case turn.CauseQuota:
		return "none is needed, since GPT answers again when its quota resets"
	case turn.CauseRateLimit:
		return "if it keeps happening, raise your limit at " + a.Provider
	}
	return Fix(a)
}
