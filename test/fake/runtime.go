package fake

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// The ids that a new Runtime lists.
const (
	Alias      = "baseline.remote-only" // recommended; reasons, and takes images
	EmptyAlias = "baseline.local-only"  // has no endpoints
	Big        = "acme/big"             // reasons, and takes images
	Small      = "acme/small"           // does neither
)

// Runtime is the latest role-model runtime in front of a chat backend. URL is its ROLE_MODEL_ENDPOINT.
// To have it start late, call Stop and later Start.
type Runtime struct {
	Provider
	served []served // newest first
}

// served is what the inspection routes know about a turn.
type served struct {
	id, clientID, model string
	at                  time.Time
}

const runtimeEndpoint = "acme.personal.global.main"

// NewRuntime starts a runtime.
func NewRuntime(t testing.TB) *Runtime {
	efforts := []string{"low", "high"}
	rt := &Runtime{Provider: Provider{newServer(t, "the runtime",
		Model{ID: Big, Window: 256000, OutputLimit: 32000, Images: true, Efforts: efforts},
		Model{ID: Small, Window: 64000, OutputLimit: 8000},
		Model{ID: EmptyAlias, Window: 64000, OutputLimit: 8000, Alias: true, NoEndpoints: true},
		Model{ID: Alias, Window: 128000, OutputLimit: 16000, Images: true, Efforts: efforts, Alias: true},
	)}}
	get := func(path string, body func(*http.Request) string) {
		rt.routes.HandleFunc("GET "+path, func(w http.ResponseWriter, hr *http.Request) {
			if found := body(hr); found != "" {
				writeJSON(w, http.StatusOK, found)
			} else {
				writeJSON(w, http.StatusNotFound, `{"error":"no such request"}`)
			}
		})
	}
	get("/healthz", func(*http.Request) string { return `{"status":"healthy","ready":true}` })
	get("/api/version", func(*http.Request) string { return `{"version":"1.0","commit":"fake","build_date":"2026-10-01"}` })
	get("/api/role-model/downstream/openai", rt.discovery)
	get("/v1/models", rt.modelList)
	get("/api/role-model/requests", rt.requestList)
	get("/api/role-model/telemetry/requests", rt.telemetry)
	get("/api/role-model/requests/{id}", rt.about(requestDetail))
	get("/api/role-model/router/decisions/{id}", rt.about(decisionDetail))
	rt.serveTurns("POST /v1/responses", dialect{read: rt.read, stream: rt.stream, errorBody: runtimeError})
	return rt
}

func runtimeError(no *refusal) string {
	if no.code == "no_eligible_target" {
		message, excluded, _ := strings.Cut(no.reason, excludedLabel)
		return jsonf(`{"error":{"type":"capability_eligibility_error","code":%s,"message":%s,"excludedTargets":[%s]}}`, no.code, message, literal(excluded))
	}
	return jsonf(`{"error":%s}`, no.reason)
}

func (rt *Runtime) read(r *Request) *refusal {
	var no *refusal
	for _, item := range r.Get("input").Array() {
		no = cmp.Or(no, readRuntimeItem(r, item))
	}
	for _, tool := range r.Get("tools").Array() {
		if kind := tool.Get("type").Str; kind == "function" {
			r.Tools = append(r.Tools, readTool(tool, "parameters"))
		} else if kind != "web_search" {
			no = cmp.Or(no, refuse("a chat backend cannot take a tool of type %q", kind))
		}
	}
	r.Effort = cmp.Or(r.Get("reasoning.effort").Str, r.Get("reasoning_effort").Str)
	reasons := r.Get("reasoning").Exists() || r.Get("reasoning_effort").Exists() || r.Get("thinking").Exists()
	model, known := rt.model(r.Model)
	excluded, eligible := filterPool(model, r, reasons)
	switch {
	case len(r.Raw) > 16<<20:
		return refuse("request_body_too_large").as(http.StatusRequestEntityTooLarge, "")
	case !known, model.NoEndpoints:
		return refuse("no endpoint of %q can serve this request", r.Model).as(http.StatusBadRequest, "no_eligible_target")
	case !eligible:
		return refuse("no endpoint of %q can serve this request%s%s", r.Model, excludedLabel, excluded).as(http.StatusBadRequest, "no_eligible_target")
	case r.Get("instructions").Str != "":
		return refuse("instructions would be ignored")
	case r.Get("previous_response_id").Str != "":
		return refuse("previous_response_id would never be resolved")
	}
	return cmp.Or(no, rt.checkTurn(r))
}

// excludedLabel stands in a refusal's reason before the endpoints that were ruled out.
const excludedLabel = "; excluded: "

// filterPool rules out each endpoint that lacks something which the request needs, and reports whether any is left.
func filterPool(model Model, r *Request, reasons bool) (excluded string, eligible bool) {
	pool := model.Pool
	if pool == nil {
		pool = []Model{model}
	}
	var entries []string
	for _, endpoint := range pool {
		var lacks []string
		if reasons && len(endpoint.Efforts) == 0 {
			lacks = append(lacks, "missing_capability.reasoning.control")
		}
		if len(r.Images) > 0 && !endpoint.Images {
			lacks = append(lacks, "missing_input.image")
		}
		if len(r.Tools) > 0 && endpoint.NoTools {
			lacks = append(lacks, "missing_capability.tools.function_calling")
		}
		if lacks != nil {
			entries = append(entries, jsonf(`{"endpointId":%s,"modelId":%[1]s,"reasons":%[2]s}`, endpoint.ID, lacks))
		}
	}
	return strings.Join(entries, ","), len(entries) < len(pool)
}

func readRuntimeItem(r *Request, item gjson.Result) *refusal {
	kind, role, content := item.Get("type").Str, item.Get("role").Str, item.Get("content")
	switch {
	case item.Type == gjson.String:
		r.add(readContent("user", item))
	case role != "":
		r.add(readContent(role, content))
		if !slices.Contains([]string{"system", "user", "assistant"}, role) {
			return refuse("the role %q would reach a chat backend untranslated", role)
		}
		if role == "system" && content.Type != gjson.String {
			return refuse("system text that is not a plain string would be discarded")
		}
		return checkParts(content, "text", "image_url")
	case kind == "function_call":
		r.add(readCall(item))
		if item.Get("namespace").Str != "" {
			return refuse("the namespace of a call would be lost")
		}
	case kind == "function_call_output":
		r.add(readResult(item.Get("call_id").Str, item.Get("output")))
		if item.Get("output").Type != gjson.String {
			return refuse("an output that is not a string would reach the model as JSON text")
		}
	default:
		return refuse("an input item of type %q is not supported", kind)
	}
	return nil
}

func (rt *Runtime) stream(r *Request, out sink) stream {
	turn := served{id: "req-" + rand.Text(), model: r.Model, at: time.Now(), clientID: cmp.Or(
		r.Header.Get("X-Client-Request-Id"), r.Header.Get("X-Request-Id"), r.Header.Get("X-Role-Model-Request-Id"))}
	rt.locked(func() { rt.served = append([]served{turn}, rt.served...) })
	return &runtimeStream{out: out, served: turn}
}

// runtimeStream never closes its message, and sends the calls after the terminal event.
type runtimeStream struct {
	served
	out   sink
	calls []ToolCall
}

func (s *runtimeStream) begin() {
	s.out.header().Set("X-Role-Model-Endpoint-Id", runtimeEndpoint)
	s.out.header().Set("X-Role-Model-Adapter-Family", "ai-sdk-openai-compatible")
	s.out.header().Set("X-Role-Model-Routing-Decision-Id", "decision-"+s.id)
	s.out.data(jsonf(`{"type":"response.created","response":{"id":%s,"created_at":%s,"model":%s}}`, "resp_"+s.id, s.at.Unix(), s.model))
	s.out.data(jsonf(`{"type":"response.output_item.added","output_index":0,"item":{"type":"message","id":%s}}`, "msg_resp_"+s.id))
}

func (s *runtimeStream) text(delta string) {
	s.out.data(jsonf(`{"type":"response.output_text.delta","item_id":%s,"output_index":0,"delta":%s}`, "msg_resp_"+s.id, delta))
}

func (s *runtimeStream) thought(string) {}

func (s *runtimeStream) call(id, name, arguments string) {
	s.calls = append(s.calls, ToolCall{ID: id, Name: name, Arguments: arguments})
}

func (s *runtimeStream) end(e ending) {
	kind, fields := "response.completed", jsonf(`"id":%s`, "resp_"+s.id)
	if e.usage != nil {
		fields += jsonf(`,"usage":{"input_tokens":%s,"output_tokens":%s}`, e.usage.input, e.usage.output)
	}
	if reason := e.reason("", "tool_calls", "length"); reason != "" {
		kind, fields = "response.incomplete", fields+jsonf(`,"incomplete_details":{"reason":%s}`, reason)
	}
	s.out.data(jsonf(`{"type":%s,"response":{%s}}`, kind, literal(fields)))
	for i, call := range s.calls {
		item := literal(jsonf(`"type":"function_call","id":%s,"call_id":%s,"name":%s`, call.ID, call.ID, call.Name))
		s.out.data(jsonf(`{"type":"response.output_item.added","output_index":%s,"item":{%s,"arguments":""}}`, i+1, item))
		s.out.data(jsonf(`{"type":"response.function_call_arguments.delta","item_id":%s,"output_index":%s,"delta":%s}`, call.ID, i+1, call.Arguments))
		s.out.data(jsonf(`{"type":"response.output_item.done","output_index":%s,"item":{%s,"arguments":%s,"status":"completed"}}`, i+1, item, call.Arguments))
	}
}

// describe returns what both listings say about a model.
func describe(m Model) (kind string, endpoints, inputs, efforts []string) {
	kind, endpoints, inputs = "model", []string{runtimeEndpoint}, []string{"text"}
	if m.Alias {
		kind = "alias"
	}
	if m.NoEndpoints {
		endpoints = []string{}
	}
	if m.Images {
		inputs = []string{"image", "text"}
	}
	return kind, endpoints, inputs, append([]string{}, m.Efforts...)
}

func (rt *Runtime) discovery(*http.Request) string {
	records := list(rt.Models(), func(m Model) string {
		kind, endpoints, inputs, efforts := describe(m)
		return jsonf(`{"id":%s,"object":"model","owned_by":"role-model","type":%s,"endpoint_ids":%[3]s,"routable":{"endpointIds":%[3]s},
			"limits":{"safeContextWindow":%[4]s,"maxContextWindow":%[4]s,"safeMaxOutputTokens":%[5]s,"maxOutputTokens":%[5]s},
			"piMapping":{"contextWindow":%[4]s,"maxTokens":%[5]s},
			"modalities":{"guaranteedInput":%[6]s,"availableInput":%[6]s,"output":["text"]},
			"capabilities":{"tools":{"functionCalling":%[9]s},"reasoning":{"supported":%[7]s,"effortControl":%[7]s,"effortLevels":%[8]s}}}`,
			m.ID, kind, endpoints, m.Window, m.OutputLimit, inputs, len(efforts) > 0, efforts, !m.NoTools)
	})
	return jsonf(`{"contractVersion":"role-model.downstream.openai.v1","kind":"openai-compatible","providerId":"role-model-runtime",
		"displayName":"role-model","baseUrl":%s,"endpoints":{"health":%s,"models":%s,"responses":%s},
		"authentication":{"type":"bearer","headerName":"Authorization","required":false,"placeholderToken":"role-model-local"},
		"setup":{"recommendedModel":%s,"notes":[]},"models":%s}`,
		rt.URL, rt.URL+"/healthz", rt.URL+"/v1/models", rt.URL+"/v1/responses", Alias, records)
}

func (rt *Runtime) modelList(*http.Request) string {
	return jsonf(`{"object":"list","data":%s}`, list(rt.Models(), func(m Model) string {
		kind, endpoints, inputs, efforts := describe(m)
		return jsonf(`{"id":%s,"object":"model","owned_by":"role-model","endpoint_ids":%s,"context_window":%s,"max_tokens":%s,
			"input":%[5]s,"input_modalities":%[5]s,"role_model":{"type":%[6]s,"tools":{"function_calling":%[9]s},
			"reasoning":{"supported":%[7]s,"effort_control":%[7]s,"effort_levels":%[8]s}}}`,
			m.ID, endpoints, m.Window, m.OutputLimit, inputs, kind, len(efforts) > 0, efforts, !m.NoTools)
	}))
}

func (rt *Runtime) history() (turns []served) {
	rt.locked(func() { turns = rt.served })
	return turns
}

func (s served) row() literal {
	return literal(jsonf(`"requestId":%s,"clientRequestId":%s,"routingDecisionId":%s,"endpointId":%s,"createdAtMs":%s`,
		s.id, s.clientID, "decision-"+s.id, runtimeEndpoint, s.at.UnixMilli()))
}

func (rt *Runtime) requestList(*http.Request) string {
	return string(list(rt.history(), func(s served) string { return jsonf(`{%s}`, s.row()) }))
}

func (rt *Runtime) telemetry(hr *http.Request) string {
	turns := rt.history()
	if limit, err := strconv.Atoi(hr.FormValue("limit")); err == nil && limit >= 0 {
		turns = turns[:min(limit, len(turns))]
	}
	return string(list(turns, func(s served) string {
		return jsonf(`{%s,"modelId":%s,"statusCode":200,"finishReason":"stop","inputTokens":100,"outputTokens":10,"latencyMs":120}`, s.row(), s.chosen())
	}))
}

func (rt *Runtime) about(detail func(served) string) func(*http.Request) string {
	return func(hr *http.Request) string {
		for _, s := range rt.history() {
			if s.id == hr.PathValue("id") {
				return detail(s)
			}
		}
		return ""
	}
}

// chosen is the model behind the id. Every alias routes to Big.
func (s served) chosen() string {
	if strings.Contains(s.model, "/") {
		return s.model
	}
	return Big
}

func requestDetail(s served) string {
	return jsonf(`{%s,"status":"active","usageEvent":{"model_id":%s,"tokens_in":100,"tokens_out":10,"latency_ms":120}}`, s.row(), s.chosen())
}

func decisionDetail(s served) string {
	return jsonf(`{%s,"selectedModelId":%s,"selectedEndpointId":%[3]s,"fallbackEndpointIds":[],"strategyLabel":"balanced",
		"decision":{"selection_reasons":["BEST_TOTAL_SCORE"],"eligibility":[{"endpoint_id":%[3]s,"eligible":true,"exclusions":[]}],
		"scored_candidates":[{"endpoint_id":%[3]s,"total_score":0.6}]}}`, s.row(), s.chosen(), runtimeEndpoint)
}
