package fake

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// Model is a model that a provider lists and serves.
type Model struct {
	ID          string
	Window      int
	OutputLimit int
	Images      bool
	Efforts     []string // empty for a model that does not reason

	// Alias and NoEndpoints are the runtime's. An alias without endpoints is listed but cannot serve.
	Alias       bool
	NoEndpoints bool

	// NoTools and Pool are the runtime's too. Pool lists the endpoints; without it there is one, like the model itself.
	NoTools bool
	Pool    []Model
}

// Coder is the id of the one model that Chat, Anthropic and Responses start with.
const Coder = "coder"

func coder() Model {
	return Model{ID: Coder, Window: 200000, OutputLimit: 32000, Images: true, Efforts: []string{"low", "medium", "high"}}
}

// Provider is a server of routed models.
type Provider struct{ *Server }

// BaseURL is the address that ends in /v1.
func (p Provider) BaseURL() string { return p.URL + "/v1" }

// Models returns what the provider serves.
func (p Provider) Models() (models []Model) {
	p.locked(func() { models = slices.Clone(p.models) })
	return models
}

// SetModels replaces what the provider serves.
func (p Provider) SetModels(models ...Model) { p.locked(func() { p.models = models }) }

// RequireKey makes the provider refuse a request without this key. The runtime has no keys.
func (p Provider) RequireKey(key string) { p.locked(func() { p.key = key }) }

func (p Provider) checkKey(r *Request, header, prefix string) (no *refusal) {
	p.locked(func() {
		if p.key != "" && r.Header.Get(header) != prefix+p.key {
			no = refuse("incorrect API key").as(http.StatusUnauthorized, "authentication_error")
		}
	})
	return no
}

func (p Provider) model(id string) (Model, bool) {
	models := p.Models()
	if i := slices.IndexFunc(models, func(m Model) bool { return m.ID == id }); i >= 0 {
		return models[i], true
	}
	return Model{}, false
}

// listModels answers GET /v1/models in OpenAI's shape.
func (p Provider) listModels(w http.ResponseWriter, hr *http.Request) {
	if no := p.checkKey(recorded(hr), "Authorization", "Bearer "); no != nil {
		p.turnDown(w, no)
		return
	}
	writeJSON(w, http.StatusOK, jsonf(`{"object":"list","data":%s}`, list(p.Models(), func(m Model) string {
		return jsonf(`{"id":%s,"object":"model","owned_by":"fake","context_length":%s}`, m.ID, m.Window)
	})))
}

// checkTurn applies the rules that all providers share to a request whose content has been read.
func (p Provider) checkTurn(r *Request) *refusal {
	model, known := p.model(r.Model)
	switch {
	case r.Header.Get("Content-Encoding") != "":
		return refuse("the body is compressed")
	case !known:
		return refuse("the model %q does not exist", r.Model).as(http.StatusNotFound, "model_not_found")
	case len(r.Images) > 0 && !model.Images:
		return refuse("%s takes no images", r.Model)
	case r.Effort != "" && !slices.Contains(model.Efforts, r.Effort):
		return refuse("%s does not take the effort %q", r.Model, r.Effort)
	case len(r.Messages) == 0:
		return refuse("there are no messages")
	case len(r.Tools) == 0 && (r.Get("tools").Exists() || r.Get("tool_choice").Exists() || r.Get("parallel_tool_calls").Exists()):
		return refuse("tools, tool_choice and parallel_tool_calls need at least one tool")
	}
	return cmp.Or(checkTools(r.Tools), checkPairs(r.Messages))
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func checkTools(tools []Tool) *refusal {
	if len(tools) > 128 {
		return refuse("%d tools are more than 128", len(tools))
	}
	seen := map[string]bool{}
	for _, tool := range tools {
		switch schema := tool.Schema; {
		case !toolName.MatchString(tool.Name):
			return refuse("the tool name %q does not match %s", tool.Name, toolName)
		case seen[tool.Name]:
			return refuse("the tool name %q is used twice", tool.Name)
		case schema.Get("type").Str != "object" || schema.Get("oneOf").Exists() || schema.Get("anyOf").Exists() || schema.Get("allOf").Exists():
			return refuse("the schema of %s must have a plain object at its root", tool.Name)
		case hasRefSiblings(schema):
			return refuse("the schema of %s has keywords beside a $ref", tool.Name)
		}
		seen[tool.Name] = true
	}
	return nil
}

func hasRefSiblings(schema gjson.Result) (found bool) {
	if schema.Type != gjson.JSON {
		return false
	}
	if members := schema.Map(); members["$ref"].Type == gjson.String && len(members) > 1 {
		return true
	}
	schema.ForEach(func(_, member gjson.Result) bool {
		found = hasRefSiblings(member)
		return !found
	})
	return found
}

// checkPairs wants each call answered, once, before anything else is said.
func checkPairs(messages []Message) *refusal {
	var waiting []string
	seen := map[string]bool{}
	for _, m := range messages {
		if m.Role == "tool" {
			i := slices.Index(waiting, m.CallID)
			if i < 0 {
				return refuse("the result for %q follows no such call", m.CallID)
			}
			waiting = slices.Delete(waiting, i, i+1)
			continue
		}
		if len(waiting) > 0 {
			break
		}
		for _, call := range m.Calls {
			switch {
			case call.ID == "" || seen[call.ID]:
				return refuse("the call id %q is empty or used twice", call.ID)
			case !toolName.MatchString(call.Name):
				return refuse("the called name %q does not match %s", call.Name, toolName)
			case !json.Valid([]byte(call.Arguments)):
				return refuse("the arguments of call %s are not JSON", call.ID)
			}
			seen[call.ID] = true
			waiting = append(waiting, call.ID)
		}
	}
	if len(waiting) > 0 {
		return refuse("the call %q is not followed by its result", waiting[0])
	}
	return nil
}

// checkParts wants content to be a string, or parts of the given types.
func checkParts(content gjson.Result, types ...string) *refusal {
	if content.Type == gjson.String || content.Type == gjson.Null {
		return nil
	}
	for _, part := range content.Array() {
		if kind := part.Get("type").Str; !slices.Contains(types, kind) {
			return refuse("a content part of type %q is not allowed here", kind)
		}
	}
	return nil
}
