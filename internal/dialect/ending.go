package dialect

import (
	"cmp"
	"strings"

	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

// outcome says how the answer ended, given the error with which the reading of the reply did.
func (a *answer) outcome(err error) (turn.Outcome, error) {
	outcome := turn.Outcome{Usage: a.usage.settled(), Unconfirmed: a.unconfirmed}
	if err != nil {
		return outcome, err
	}
	if !a.ended {
		return outcome, sse.ErrCutOff
	}
	a.flush(len(a.calls) > 0)

	// Only a reason that is known to mean success may pass for it. Gemini adds a cause after a colon.
	switch reason, _, _ := strings.Cut(strings.ToLower(a.reason), ":"); reason {
	case "", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed", "tool_calls", "tool_call", "tool_use", "function_call":
		if a.ranOut && a.endsInHalfCall() {
			outcome.Stop, outcome.CutCall = turn.StopLength, true
		} else {
			outcome.Calls, err = a.finishedCalls()
		}
	case "length", "max_tokens", "max_output_tokens", "continuation": // the last is Gemini's, at its limit for one request
		outcome.Stop, outcome.CutCall = turn.StopLength, len(a.calls) > 0
	case "refusal":
		err = a.stopped(turn.CauseModelRefused, "the model refused to answer")
	case "content_filter", "content_filtered", "sensitive", "safety", "recitation", "prohibited_content", "blocklist", "spii", "guardrail_intervened":
		err = a.stopped(turn.CauseFiltered, "the provider's content filter stopped the answer")
	case "schema_enforcement_failed":
		err = a.stopped(turn.CauseRefused, "the provider could not hold the answer to its schema")
	case "malformed_function_call", "function_call_filter", "unexpected_tool_call":
		err = badCall("the provider could not read the model's tool call: " + excerpt(a.reason))
	case "model_length", "model_context_window_exceeded":
		err = turn.Faultf(turn.FaultOverflow, "the answer ran past the end of the model's context window").Because(turn.CauseOverflow)
	default:
		err = turn.Faultf(turn.FaultPassing, "the provider gave up on the answer: %s", excerpt(a.reason)).Because(turn.CauseServerError)
	}
	return outcome, err
}

// stopped words an ending that the same request would meet again, with whatever the provider said about it.
func (a *answer) stopped(cause turn.Cause, what string) error {
	what += " (" + excerpt(cmp.Or(a.category, a.reason)) + ")"
	if words := excerpt(a.explanation.String()); words != "" {
		what += ": " + strings.TrimSuffix(words, ".")
	}
	return turn.Faultf(turn.FaultPermanent, "%s. %s", what, rephrase).Because(cause)
}

// explain keeps the start of the provider's words on why the answer ends.
func (a *answer) explain(words turn.Text) {
	if len(a.explanation) < 2*maxMessageSize {
		a.explanation = append(a.explanation, words...)
	}
}

func badCall(message string) error {
	return turn.Faultf(turn.FaultPassing, "%s", message).Because(turn.CauseBadCall)
}

// finishedCalls passes on arguments that break off if the provider gave a reason for the end: then the model wrote
// them so, and must be told. Without a reason, it may be the reply that broke off.
func (a *answer) finishedCalls() ([]turn.Call, error) {
	if len(a.calls) == 0 && (a.reason == "tool_calls" || a.reason == "tool_use") {
		return nil, badCall("the reply announced a tool call but ended without one")
	}
	var calls []turn.Call
	for _, c := range a.calls {
		arguments := c.finalArguments()
		switch {
		case c.open || a.reason == "" && (c.name == "" || isHalfObject(arguments)):
			return nil, turn.Faultf(turn.FaultPassing, "the reply broke off inside a tool call").Because(turn.CauseCutOff)
		case c.name == "":
			return nil, badCall("the model's tool call has no name")
		}
		calls = append(calls, turn.Call{Name: c.name, Arguments: arguments, State: c.state})
	}
	return calls, nil
}

func (a *answer) endsInHalfCall() bool {
	return len(a.calls) > 0 && isHalfObject(a.calls[len(a.calls)-1].finalArguments())
}

// isHalfObject reports whether arguments break off inside an object. Other text may be a tool's raw input, which a
// dialect cannot judge.
func isHalfObject(arguments string) bool {
	return strings.HasPrefix(strings.TrimSpace(arguments), "{") && turn.IsCutOff(arguments)
}
