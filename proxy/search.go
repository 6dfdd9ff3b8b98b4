package proxy

import (
	"net/http"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/turn"
	"codex-adapter/websearch"
)

// search runs one round of the model's searches, and shows each to Codex with its evidence sealed inside.
func (t *routedTurn) search(session *websearch.Session, calls []turn.Call, asksAgain bool) {
	t.spoke = true
	t.reply.CloseItem()
	t.out.Flush()
	results := session.Run(t.ctx, calls)
	if t.ctx.Err() != nil {
		return // a search that was cancelled is no evidence
	}
	for i, result := range results {
		result.Evidence.EndsRound = asksAgain && i == len(results)-1
		t.reply.Search(result.Shown, result.Evidence)
	}
	t.out.Flush()
	t.record.Searches += len(results)
}

// answerSearch serves Codex's own search request for a routed model. It holds the thread, so it is not relayed.
func (x *exchange) answerSearch(c *fasthttp.RequestCtx) error {
	answer, err := x.searcher().Answer(x.ctx, x.searchCaller(), x.plain.bytes)
	if err != nil {
		return refusal(http.StatusBadRequest, "%s", x.config.Redact(err.Error()))
	}
	c.SetContentType("application/json")
	c.SetBody(answer)
	return nil
}

func (x *exchange) searcher() *websearch.Searcher {
	chosen := x.config.Search
	if !x.from.maySpend(x.config) {
		chosen.Key = ""
	}
	return websearch.New(chosen, x.Transport())
}

func (x *exchange) searchCaller() websearch.Caller {
	return websearch.Caller{ChatGPTURL: x.config.Native.ChatGPTURL, Header: x.from.header, Model: x.Catalog.DefaultNative()}
}
