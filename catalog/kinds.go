package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/provider"
)

// kind is what a server can do beyond listing its models in OpenAI's shape. The zero value is nothing.
type kind struct {
	list func(server, context.Context) ([]model, error)

	// pools says that its ids stand for pools of endpoints, among which it chooses.
	pools bool

	// recognise knows a local server by an endpoint of its own, since any program may hold its port.
	recognise func(field probe) bool

	// These are for a server that settles a model's window only when a request makes it load the model.
	// load does so just as a turn would, and leaves a failure for that turn to report. Unloaded, the window is zero.
	load         func(s server, ctx context.Context, name string)
	loadedWindow func(s server, ctx context.Context, name string) int
}

// kinds is by Preset.Kind.
var kinds = map[string]kind{
	"role-model": {
		list: server.listRoleModel, pools: true,
		recognise: func(field probe) bool {
			return field(roleModelDiscovery, "providerId").Str == roleModelRuntime || field("/v1/models", "data.0.owned_by").Str == "role-model"
		},
	},
	"ollama": {
		list: server.listOllama, load: server.loadOllama, loadedWindow: server.loadedOllamaWindow,
		recognise: func(field probe) bool {
			return field("/api/version", "version").Exists() && field("/api/tags", "models").IsArray()
		},
	},
	"lm-studio": {
		list: server.listLMStudio, load: server.loadLMStudio, loadedWindow: server.loadedLMStudioWindow,
		recognise: func(field probe) bool {
			return field("/api/v1/models", "models.0.loaded_instances").IsArray() || field("/api/v0/models", "data.0.compatibility_type").Exists()
		},
	},
	"llama.cpp": {
		list:      server.listLlamaCpp,
		recognise: func(field probe) bool { return field("/props", "default_generation_settings").IsObject() },
	},
	"vllm": {
		recognise: func(field probe) bool { return field("/v1/models", "data.0.owned_by").Str == "vllm" },
	},
	"gemini": {list: server.listGemini},
}

// probe returns one field of what a server has at path, which is empty after any error.
type probe func(path, name string) gjson.Result

func loadsOnDemand(p provider.Provider) bool { return kinds[p.Preset.Kind].load != nil }

const (
	roleModelDiscovery = "/api/role-model/downstream/openai"
	roleModelRuntime   = "role-model-runtime"
)

// listRoleModel reads the runtime's discovery document, or else the compact form of it at /v1/models.
func (s server) listRoleModel(ctx context.Context) (models []model, err error) {
	reply, err := s.get(ctx, s.Root()+roleModelDiscovery)
	records := reply.Get("models").Array()
	switch {
	case errors.Is(err, errNoSuchPath):
		records, err = s.pages(ctx, s.URL+"/models", "data", nil)
		records = slices.DeleteFunc(records, func(r gjson.Result) bool { return r.Get("owned_by").Str != "role-model" })
	case err != nil:
	case reply.Get("providerId").Str != roleModelRuntime:
		err = fmt.Errorf("the server at %s is not a role-model runtime; check the URL or ROLE_MODEL_ENDPOINT", s.Root())
	case reply.Get("authentication.required").Bool() && s.Key == "":
		err = fmt.Errorf(`the runtime wants a key; give it with "codex-adapter provider add %s --key-stdin"`, s.Name)
	}
	for _, r := range records {
		kind := cmp.Or(r.Get("type").Str, r.Get("role_model.type").Str, "alias")
		models = append(models, model{
			Name:        text(r.Get("id")),
			Window:      count(r, "piMapping.contextWindow", "limits.safeContextWindow", "context_window"),
			OutputLimit: count(r, "piMapping.maxTokens", "limits.safeMaxOutputTokens", "max_tokens"),
			// One member that takes images is enough, since an image narrows the pool to it.
			Images:      takesImages(r, "modalities.availableInput", "input_modalities", "input"),
			Efforts:     effortsIn(slices.Concat(r.Get("capabilities.reasoning.effortLevels").Array(), r.Get("role_model.reasoning.effort_levels").Array())),
			Alias:       kind == "alias",
			Recommended: r.Get("id").Str == reply.Get("setup.recommendedModel").Str,
			Hidden:      kind == "endpoint" || r.Get("endpoint_ids").IsArray() && r.Get("endpoint_ids.#").Int() == 0,
		})
	}
	return models, err
}

// listOllama gives each model the window that it is loaded with, else the last one seen, else its own num_ctx.
// Beyond that the window is unknown until the first turn: Ollama does not tell its default, and the trained size
// is rarely what it serves.
func (s server) listOllama(ctx context.Context) (models []model, err error) {
	records, err := s.pages(ctx, s.Root()+"/api/tags", "models", nil)
	if err != nil {
		return nil, err
	}
	loaded, _ := s.get(ctx, s.Root()+"/api/ps") // Ollama's cloud has no such list
	for _, r := range records {
		name := text(r.Get("name"))
		if short := strings.TrimSuffix(name, ":latest"); slices.Contains(s.Models, short) {
			name = short
		} else if len(s.Models) > 0 && !slices.Contains(s.Models, name) {
			models = append(models, model{Name: name}) // not chosen, so not worth a call
			continue
		}
		m := s.before[name]
		if digest := text(r.Get("digest")); digest == "" || digest != m.Digest {
			details, err := s.ask(ctx, s.Root()+"/api/show", modelRequest{Model: name})
			if can := details.Get("capabilities"); can.Exists() && !has(can, "completion") || !can.Exists() && namesOtherWork(name) {
				continue
			}
			m = model{Name: name}
			if err == nil { // else the next discovery asks again
				m.Digest = digest
				m.readOllama(details, r.Get("remote_host").Exists())
			}
		}
		m.Window = cmp.Or(ollamaWindow(loaded, name), m.Window)
		models = append(models, m)
	}
	return models, nil
}

func (m *model) readOllama(details gjson.Result, inCloud bool) {
	m.Images = new(has(details.Get("capabilities"), "vision"))
	m.Efforts = []string{}
	if has(details.Get("capabilities"), "thinking") {
		m.Efforts = usualEfforts()
	}
	info := details.Get("model_info").Map()
	trained := count(info[info["general.architecture"].Str+".context_length"], "@this")
	words := strings.Fields(details.Get("parameters").Str)
	if i := slices.Index(words, "num_ctx"); inCloud {
		m.Window = trained
	} else if i >= 0 && i+1 < len(words) {
		asked, _ := strconv.Atoi(words[i+1])
		m.Window = max(0, min(asked, cmp.Or(trained, asked)))
	}
}

func ollamaWindow(loaded gjson.Result, name string) int {
	for _, r := range loaded.Get("models").Array() {
		if got := r.Get("name").Str; got == name || got == name+":latest" {
			return count(r, "context_length")
		}
	}
	return 0
}

func (s server) loadedOllamaWindow(ctx context.Context, name string) int {
	loaded, _ := s.get(ctx, s.Root()+"/api/ps")
	return ollamaWindow(loaded, name)
}

// loadOllama asks even for a loaded model: Ollama reloads one that another program asked for with another window.
func (s server) loadOllama(ctx context.Context, name string) {
	_, _ = s.exchange(ctx, s.Root()+"/api/generate", modelRequest{Model: name})
}

func (s server) listLMStudio(ctx context.Context) (models []model, err error) {
	reply, err := s.get(ctx, s.Root()+"/api/v1/models")
	if !reply.Get("models").IsArray() && (err == nil || errors.Is(err, errNoSuchPath)) {
		return s.listOpenAI(ctx) // before version 0.4
	}
	for _, r := range reply.Get("models").Array() {
		if r.Get("type").Str == "embedding" {
			continue
		}
		name := text(r.Get("key"))
		models = append(models, model{
			Name:   name,
			Window: cmp.Or(count(r, "loaded_instances.0.config.context_length"), s.before[name].Window),
			Images: takesImages(r, "capabilities.vision"),
			Efforts: slices.DeleteFunc(usualEfforts(), func(effort string) bool {
				return !has(r.Get("capabilities.reasoning.allowed_options"), effort)
			}),
		})
	}
	return models, err
}

func (s server) lmStudioRecord(ctx context.Context, name string) gjson.Result {
	reply, _ := s.get(ctx, s.Root()+"/api/v1/models")
	for _, r := range reply.Get("models").Array() {
		if r.Get("key").Str == name {
			return r
		}
	}
	return gjson.Result{}
}

func (s server) loadedLMStudioWindow(ctx context.Context, name string) int {
	return count(s.lmStudioRecord(ctx, name), "loaded_instances.0.config.context_length")
}

// loadLMStudio asks for one token, since LM Studio's own call to load a model would keep it in memory for good.
func (s server) loadLMStudio(ctx context.Context, name string) {
	if r := s.lmStudioRecord(ctx, name); r.Exists() && r.Get("loaded_instances.#").Int() == 0 {
		_, _ = s.exchange(ctx, s.URL+"/chat/completions", modelRequest{Model: name, Messages: []message{{"user", "Hi"}}, MaxTokens: 1})
	}
}

// listLlamaCpp reads the window of one slot. In router mode only a loaded model has one, and asking must not load it.
func (s server) listLlamaCpp(ctx context.Context) ([]model, error) {
	models, err := s.listOpenAI(ctx)
	if len(models) == 1 && len(s.Models) == 1 {
		models[0].Name = s.Models[0] // a server of one model answers to any name
	}
	for i, m := range models {
		reply, _ := s.get(ctx, s.Root()+"/props?autoload=false&model="+url.QueryEscape(m.Name))
		models[i].Window = cmp.Or(count(reply, "default_generation_settings.n_ctx"), m.Window, s.before[m.Name].Window)
		models[i].Images = cmp.Or(takesImages(reply, "modalities.vision"), m.Images, s.before[m.Name].Images)
	}
	return models, err
}

// listGemini reads Gemini's own API, which alone tells the windows, if that is beside the configured one.
func (s server) listGemini(ctx context.Context) (models []model, err error) {
	base, beside := strings.CutSuffix(s.URL, "/openai")
	if !beside {
		return s.listOpenAI(ctx)
	}
	s.header = http.Header{"X-Goog-Api-Key": {s.Key}}
	records, err := s.pages(ctx, base+"/models?pageSize=1000", "models", func(page gjson.Result) string {
		if token := page.Get("nextPageToken").Str; token != "" {
			return "&pageToken=" + url.QueryEscape(token)
		}
		return ""
	})
	for _, r := range records {
		name := strings.TrimPrefix(text(r.Get("name")), "models/")
		if has(r.Get("supportedGenerationMethods"), "generateContent") && !namesOtherWork(name) || slices.Contains(s.Models, name) {
			models = append(models, model{Name: name, Window: count(r, "inputTokenLimit"), OutputLimit: count(r, "outputTokenLimit")})
		}
	}
	return models, err
}

type modelRequest struct {
	Model     string    `json:"model"`
	Messages  []message `json:"messages,omitempty"`
	MaxTokens int       `json:"max_tokens,omitempty"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}
