package engine

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

func TestCodexsRetriesRenewNoAllowance(t *testing.T) {
	searches := calls("web_search", `{"query":""}`) // an empty query fails without leaving the adapter
	b := &bench{replies: append(slices.Repeat([]string{searches}, mostSearchRounds), isDown, isDown, saysHello, saysHello), tools: `,{"type":"web_search"}`}
	for range 4 {
		b.run(t, message("user", "hi"), "a")
	}
	for i, body := range b.bodies {
		renewed := i == len(b.replies)-1 // by the answer before it
		if offered := strings.Contains(body, `"name":"web_search","description"`); offered != (i < mostSearchRounds || renewed) {
			t.Errorf("request %d offers a search: %v", i, offered)
		}
	}

	b = &bench{replies: []string{saysNothing, isDown, saysNothing, saysHello}}
	b.run(t, message("user", "hi"), "a")
	if _, ending := b.run(t, message("user", "hi"), "a"); len(b.bodies) != 3 || ending.Get("response.error.code").Str != "invalid_prompt" {
		t.Errorf("the model was asked twice to go on: %d requests ended with %s", len(b.bodies), ending.Raw)
	}
}

// budgeted runs requests on a provider with a daily budget of one dollar.
type budgeted struct {
	engine *Engine
	ledger exchange.Ledger
}

func newBudgeted(t *testing.T, price *provider.Price, serve http.HandlerFunc) *budgeted {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	b := &budgeted{ledger: exchange.Ledger{Journal: journal.Open(t.TempDir())}}
	t.Cleanup(func() { b.ledger.Journal.Close() })
	b.engine = New(Options{
		Catalog: &bench{}, Log: zap.NewNop(), BridgeLog: io.Discard,
		Transport: func() *http.Transport { return server.Client().Transport.(*http.Transport) },
		Route: func(_ *exchange.Exchange, id string) (*catalog.Route, error) {
			lab := provider.Provider{Name: "lab", URL: server.URL, API: dialect.ByName["chat"], DailyBudget: 1}
			return catalog.NewRoute(id, lab, provider.Model{Price: price}), nil
		},
	})
	return b
}

// ask sends a prompt of about a thousand tokens.
func (b *budgeted) ask(ctx context.Context) journal.Record {
	x := b.ledger.Open(ctx, &exchange.Caller{Path: codexwords.PathResponses}, &settings.Settings{}, "http")
	defer x.Close()
	x.Arrived()
	x.Begin("lab/a", "lab")
	x.Plain = &exchange.Buffer{Bytes: []byte(`{"input":[` + message("user", strings.Repeat("word", 1000)) + `]}`)}
	request, _ := turn.Read(x.Plain.Bytes)
	b.engine.Run(x, request, []string{"lab/a"}, discard{})
	return x.Record
}

func TestBudgetCountsRequestsInFlight(t *testing.T) {
	const usage = `data: {"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":1000}}` + "\n\n"
	for name, test := range map[string]struct {
		price provider.Price
		sent  int32
	}{
		"a dollar of input each":  {provider.Price{Input: 1000}, 1},
		"a dollar of output each": {provider.Price{Output: 1000}, 1},
		"thirty cents each":       {provider.Price{Input: 300}, 4},
		"cheap, but might not be": {provider.Price{Output: 50}, 12},
	} {
		var sent atomic.Int32
		b := newBudgeted(t, &test.price, func(w http.ResponseWriter, _ *http.Request) {
			sent.Add(1)
			_, _ = io.WriteString(w, usage+saysHello)
		})
		var asking sync.WaitGroup
		for range 12 {
			asking.Go(func() { b.ask(t.Context()) })
		}
		if asking.Wait(); sent.Load() != test.sent {
			t.Errorf("%s: %d requests were sent, want %d", name, sent.Load(), test.sent)
		}
	}
}

func TestBudgetCountsARequestThatWasReadAndCancelled(t *testing.T) {
	ctx, hangUp := context.WithCancelCause(t.Context())
	b := newBudgeted(t, &provider.Price{Input: 1000}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		hangUp(exchange.ErrHungUp)
		<-r.Context().Done()
	})
	if first := b.ask(ctx); first.Outcome != journal.Cancelled || first.Cost == nil || !first.CostEstimated {
		t.Fatalf("recorded %+v", first)
	}
	if second := b.ask(t.Context()); second.Cause != turn.CauseBudget || second.Requests != 0 {
		t.Errorf("recorded %+v", second)
	}
}

func TestBudgetCountsARequestWhoseReplyBrokeOffBeforeAnyToken(t *testing.T) {
	b := newBudgeted(t, &provider.Price{Input: 1000}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, ": processing\n\n")
	})
	if first := b.ask(t.Context()); first.Cause != turn.CauseCutOff || first.Cost == nil || !first.CostEstimated {
		t.Fatalf("recorded %+v", first)
	}
	if second := b.ask(t.Context()); second.Cause != turn.CauseBudget || second.Requests != 0 {
		t.Errorf("recorded %+v", second)
	}
}

func TestBudgetRefusesAModelWithoutAPrice(t *testing.T) {
	b := newBudgeted(t, nil, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	if record := b.ask(t.Context()); record.Cause != turn.CauseNoPrice {
		t.Errorf("recorded %+v", record)
	}
}
