package engine

import (
	"net/http"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/websearch"
)

// search runs one round of the model's searches, and shows each to Codex with its evidence sealed inside.
func (j *job) search(calls []turn.Call, goesOn bool) {
	if j.attempt.searches == nil {
		caller := j.engine.searchCaller(j.x)
		caller.Live, caller.Filters = j.round.toolbox.LiveWeb(), j.round.toolbox.SearchFilters()
		j.attempt.searches = j.engine.searcher(j.x).NewSession(caller, j.thread.request.Items)
	}
	j.output.spoke = true
	j.output.reply.CloseItem()
	j.output.flush()
	j.output.status.say(whySearching(calls))
	results := j.attempt.searches.Run(j.x.Ctx, calls)
	if j.x.Ctx.Err() != nil {
		return // a search that was cancelled is no evidence
	}
	for i, result := range results {
		result.Evidence.EndsRound = goesOn && i == len(results)-1
		j.output.reply.Search(result.Shown, result.Evidence)
	}
	j.output.flush()
	j.x.Record.Searches += len(results)
	j.attempt.used.searchRounds++
}

// Search serves Codex's own search request for a routed model. That request holds the thread, so it is not relayed.
func (e *Engine) Search(x *exchange.Exchange) (json []byte, err error) {
	json, err = e.searcher(x).ServeSearch(x.Ctx, e.searchCaller(x), x.Plain.Bytes)
	if err != nil {
		return nil, exchange.Refusal(http.StatusBadRequest, "%s", x.Settings.Redact(err.Error()))
	}
	return json, nil
}

func (e *Engine) searcher(x *exchange.Exchange) *websearch.Searcher {
	chosen := x.Settings.Search
	if !x.From.MaySpend(x.Settings) {
		chosen.Key = ""
	}
	return websearch.New(chosen, e.Transport())
}

func (e *Engine) searchCaller(x *exchange.Exchange) websearch.Caller {
	return websearch.Caller{ChatGPTURL: x.Settings.Native.ChatGPTURL, Header: x.From.Header, Model: e.Catalog.DefaultNative()}
}
