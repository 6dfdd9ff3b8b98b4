package dialect

import (
	"fmt"

	"codex-adapter/internal/turn"
)

// ReasoningBesideTools stands in Quirks.Refuses for a chat server that takes tools only with the effort "none".
const ReasoningBesideTools = "reasoning-beside-tools"

// sendsTo begins the wording of a refusal that names the API to use. The API's name follows it.
const sendsTo = `(\buse|(only (supported|available|accessible)|must be (called|used)) (in|on|via|through|with)) (the )?\W?(/?v1)?/?`

// apiWordings say that the model is served on another API than the one that it was asked on. They are tried in order.
var apiWordings = []wording{
	{anyOf(`tools with reasoning_effort are not supported.*/responses`), servedOn("responses").orWithout(ReasoningBesideTools)},
	{anyOf(sendsTo+`responses\b`, `not accessible via the /chat/completions`), servedOn("responses")},
	{anyOf(sendsTo + `(\b/messages|(anthropic )?messages api)`), servedOn("anthropic")},
	{anyOf(sendsTo+`chat[/ ]completions`, `not support(ed)? (via |the ){0,2}responses api`), servedOn("chat")},
}

func servedOn(api string) verdict {
	v := final(turn.CauseRefused, fmt.Sprintf(`If the server has that API, run "codex-adapter models set ID dialect=%s".`, api))
	v.refused = turn.Refused{Part: turn.RefusedAPI, Name: api, Stated: true}
	return v
}

// orWithout names the field without which the server would take the request on the same API.
func (v verdict) orWithout(field string) verdict {
	v.refused.Choices = field
	return v
}
