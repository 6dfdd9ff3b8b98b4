package fake

import (
	"cmp"
	"strings"
	"testing"
)

// NewGateway starts a server that passes requests on as they came, as LiteLLM does. It has Chat Completions, and
// Responses too if withResponses is set. On the first it refuses what Anthropic and OpenAI refuse behind it.
func NewGateway(t testing.TB, withResponses bool, models ...Model) Provider {
	c := &Chat{Provider: Provider{newServer(t, "the gateway", models...)}}
	c.routes.HandleFunc("GET /v1/models", c.listModels)
	c.serveChat(func(r *Request) *refusal { return cmp.Or(refusedBehindGateway(r), c.read(r)) })
	if withResponses {
		(&Responses{c.Provider}).serveResponses()
	}
	return c.Provider
}

func refusedBehindGateway(r *Request) *refusal {
	switch marks := strings.Count(string(r.Body), `"cache_control":`); {
	case marks > 4:
		return refuse("A maximum of 4 blocks with cache_control may be provided. Found %d.", marks)
	case strings.HasPrefix(r.Model, "claude") && strings.Contains(r.Get(`messages.#(role=="tool")#.content`).Raw, `"cache_control":`):
		return refuse("cache_control may not be specified within `tool_result.content`. Instead, place it directly on `tool_result`")
	case strings.HasPrefix(r.Model, "gpt-5.6") && r.Get("tools").Exists() && r.Get("reasoning_effort").Str != "none":
		return refuse("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'.", r.Model)
	case strings.HasSuffix(r.Model, "-pro"):
		return refuse("This model is only supported in v1/responses and not in v1/chat/completions.")
	}
	return nil
}
