package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// Routing is role-model's account of how it chose an endpoint.
type Routing struct {
	Model      string      `json:"model"`
	Strategy   string      `json:"strategy,omitempty"`
	Reasons    []string    `json:"reasons,omitempty"`
	Candidates []Candidate `json:"candidates,omitempty"`
}

// Candidate is an endpoint that role-model either scored or excluded.
type Candidate struct {
	Endpoint   string   `json:"endpoint"`
	Score      float64  `json:"score,omitempty"`
	Excluded   bool     `json:"excluded,omitempty"`
	Exclusions []string `json:"exclusions,omitempty"`
}

const routingTimeout = 2 * time.Second

// Request puts a request into words. If role-model routed it, the runtime is asked why.
func Request(ctx context.Context, record journal.Record, s settings.Settings) Explanation {
	e := describe(record)
	if record.Decision == "" {
		return e
	}
	reply, err := fetchDecision(ctx, record, s)
	if err != nil {
		e.add("Routing", s.Redact(fmt.Sprintf("%s is not available: %v", record.Decision, err)))
		return e
	}
	e.Routing = readDecision(reply)
	e.add("Routing", "chose "+e.Routing.Model, when(e.Routing.Strategy != "", "by the %s strategy", e.Routing.Strategy))
	e.add("Reasons", inWords(e.Routing.Reasons))
	for _, c := range e.Routing.Candidates {
		if c.Excluded {
			e.add("Excluded", c.Endpoint, inWords(c.Exclusions))
		} else {
			e.add("Candidate", c.Endpoint, fmt.Sprintf("scored %.2f", c.Score))
		}
	}
	return e
}

// inWords turns codes such as BEST_TOTAL_SCORE into a list for people.
func inWords(codes []string) string {
	return strings.ToLower(strings.ReplaceAll(strings.Join(codes, ", "), "_", " "))
}

func fetchDecision(ctx context.Context, record journal.Record, s settings.Settings) (decision gjson.Result, err error) {
	if _, ok := s.Providers[record.Provider]; !ok {
		return decision, fmt.Errorf("%s is not among the providers", record.Provider)
	}
	runtime, err := provider.Resolve(record.Provider, s)
	if err != nil {
		return decision, err
	}
	transport, err := outbound.NewTransport(s.Getenv)
	if err != nil {
		return decision, err
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, routingTimeout)
	defer cancel()

	// The runtime files a decision under its own request id, which is the rest of the decision's.
	id := url.PathEscape(strings.TrimPrefix(record.Decision, "decision-"))
	request := outbound.Request{URL: runtime.Root() + "/api/role-model/router/decisions/" + id, Header: http.Header{}, Limit: 8 << 20}
	runtime.API.SetHeaders(request.Header, runtime.Key)
	reply, err := outbound.Fetch(ctx, outbound.NoRedirects(transport), request)
	switch decision = gjson.ParseBytes(reply.Content); {
	case err != nil:
		err = fmt.Errorf("the runtime does not answer (%w)", err)
	case reply.StatusCode != http.StatusOK:
		err = fmt.Errorf("the runtime answered %s", reply.Status)
	case !decision.Get("selectedEndpointId").Exists():
		err = errors.New("the runtime's reply holds no decision")
	}
	return decision, err
}

// readDecision takes only names and scores. The reply may also quote the request, which is not ours to show.
func readDecision(reply gjson.Result) *Routing {
	routing := &Routing{
		Model:    cmp.Or(reply.Get("selectedModelId").Str, reply.Get("selectedEndpointId").Str),
		Strategy: cmp.Or(reply.Get("strategyLabel").Str, reply.Get("decision.policy_snapshot.strategy").Str),
		Reasons:  codes(reply.Get("decision.selection_reasons")),
	}
	for _, c := range reply.Get("decision.scored_candidates").Array() {
		routing.Candidates = append(routing.Candidates, Candidate{Endpoint: c.Get("endpoint_id").Str, Score: c.Get("total_score").Num})
	}
	for _, c := range reply.Get("decision.eligibility.#(eligible==false)#").Array() {
		routing.Candidates = append(routing.Candidates,
			Candidate{Endpoint: c.Get("endpoint_id").Str, Excluded: true, Exclusions: codes(c.Get("exclusions"))})
	}
	return routing
}

// codes reads a list of codes, each either bare or in an object.
func codes(list gjson.Result) (found []string) {
	for _, entry := range list.Array() {
		if code := cmp.Or(entry.Str, entry.Get("code").Str); code != "" {
			found = append(found, code)
		}
	}
	return found
}
