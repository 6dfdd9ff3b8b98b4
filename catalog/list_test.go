package catalog

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

const roleModelDiscovery = "/api/role-model/downstream/openai"

// servers is keyed by the name of the preset.
var servers = map[string]struct {
	replies replies
	want    string
}{
	"": {replies{"/v1/models": `{"data":[{"id":"text-embedding-3"},{"id":"whisper-1"},{"id":"bad\u001b[2J"},{"id":7},null,
		{"id":"a","context_length":9,"top_provider":{"context_length":64000,"max_completion_tokens":8000},
			"architecture":{"input_modalities":["text","image"]},"supported_parameters":["tools","reasoning"]},
		{"id":"d","supported_parameters":["tools","reasoning"],"reasoning":{"supported_efforts":["xhigh",null,"high"]}},
		{"id":"b","context_window":-1},{"id":"c","capabilities":{"completion_chat":false}}]}`},
		"p/a 64000/8000 [low medium high] images; p/b 0/0 []; p/d 0/0 [high xhigh]"},
	"groq": {replies{"/v1/models": `{"data":[{"id":"a","supported_features":["tools"]},{"id":"b","supported_features":["json_mode"]},
		{"id":"c","output_modalities":["speech"]},{"id":"d","capabilities":{"function_calling":false}},{"id":"e","supported_parameters":["seed"]},
		{"id":"f","supported_features":["function_calling"]},{"id":"g","supported_parameters":[]},{"id":"h","supported_parameters":["seed"],"supported_features":["tool_use"]}]}`},
		"p/a 0/0 []; p/f 0/0 []; p/g 0/0 []; p/h 0/0 []"},
	"mistral": {replies{"/v1/models": `{"data":[{"id":"m","capabilities":{"reasoning":true}}]}`}, "p/m 0/32768 [none high]"},
	"huggingface": {replies{"/v1/models": `{"data":[{"id":"no","providers":[{"status":"live","supports_tools":false}]},{"id":"m","providers":[
		{"status":"live","context_length":64000,"supports_tools":true},{"status":"live","context_length":32000},{"status":"error","context_length":9}]}]}`}, "p/m 32000/16384 []"},
	"litellm":  {replies{"/v1/models": `{"data":[{"id":"bedrock/*"},{"id":"*"},{"id":"claude-haiku-4-5"}]}`}, "p/claude-haiku-4-5 200000/64000 [low medium high] images budget"},
	"opencode": {replies{"/v1/models": `{"data":[{"id":"gemini-next"},{"id":"m"}]}`}, "p/m 0/0 []"},
	"vercel": {replies{"/v1/models": `{"data":[{"id":"v","type":"video"},
		{"id":"m","type":"language","context_window":40960,"max_tokens":16384,"modalities":{"input":["image"]}}]}`}, "p/m 40960/16384 [] images"},
	"sglang": {replies{"/v1/models": `{"data":[{"id":"m","owned_by":"sglang","max_model_len":32768}]}`}, "p/m 32768/0 []"},
	"vllm":   {replies{"/v1/models": `{"data":[{"id":"org/m","owned_by":"vllm","max_model_len":32768}]}`}, "p/org/m 32768/0 []"},
	"llama.cpp": {replies{
		"/v1/models": `{"data":[{"id":"m","meta":{"n_ctx_train":131072}}]}`,
		"/api/tags":  `{"models":[]}`,
		"/props":     `{"default_generation_settings":{"n_ctx":20224},"modalities":{"vision":true}}`}, "p/m 20224/0 [] images"},
	"lm-studio": {replies{"/api/v1/models": `{"models":[
		{"type":"llm","key":"cold","max_context_length":131072,"loaded_instances":[]},{"type":"embedding","key":"e"},
		{"type":"llm","key":"warm","max_context_length":131072,"loaded_instances":[{"config":{"context_length":8192}}],"capabilities":{"vision":true}}]}`},
		"p/cold 0/0 []; p/warm 8192/0 [] images"},
	"ollama": {replies{
		"/api/version":               `{"version":"0.24.0"}`,
		"/api/tags":                  `{"models":[{"name":"cold"},{"name":"warm"},{"name":"sized"},{"name":"e"},{"name":"cloud","remote_host":"h"}]}`,
		"/api/ps":                    `{"models":[{"name":"warm","context_length":4096}]}`,
		"/api/show":                  `{"capabilities":["completion","tools"],"model_info":{"general.architecture":"x","x.context_length":131072}}`,
		`/api/show{"model":"e"}`:     `{"capabilities":["embedding"]}`,
		`/api/show{"model":"sized"}`: `{"capabilities":["completion","tools","vision","thinking"],"parameters":"top_k 1\nnum_ctx  900000","model_info":{"general.architecture":"x","x.context_length":40000}}`},
		"p/cloud 131072/0 []; p/cold 32768/0 []; p/sized 40000/0 [none high] images; p/warm 32768/0 []"},
	"anthropic": {replies{
		"/v1/models": `{"has_more":true,"last_id":"new","data":[{"id":"new","max_input_tokens":1000000,"max_tokens":64000,"capabilities":{"image_input":{"supported":true},
			"thinking":{"types":{"adaptive":{"supported":true}}},"effort":{"low":{"supported":true},"xhigh":null,"max":{"supported":true}}}}]}`,
		"/v1/models?limit=1000&after_id=new": `{"data":[{"id":"old","max_input_tokens":200000,"max_tokens":8000,"capabilities":{"image_input":{"supported":false},
			"thinking":{"types":{"enabled":{"supported":true}}}}}]}`},
		"p/new 1000000/64000 [low max] images; p/old 200000/8000 [low medium high] budget"},
	"gemini": {replies{
		"/v1/models":                           `{"nextPageToken":"t","models":[{"name":"models/e","supportedGenerationMethods":["embedContent"]}]}`,
		"/v1/models?pageSize=1000&pageToken=t": `{"models":[{"name":"models/g","inputTokenLimit":1048576,"outputTokenLimit":65536,"supportedGenerationMethods":["generateContent"]}]}`},
		"p/g 1048576/65536 [] images"},
	provider.RoleModel: {replies{
		"/api/version": `{"version":"1.0"}`,
		roleModelDiscovery: `{"providerId":"role-model-runtime","setup":{"recommendedModel":"z"},"models":[
		{"id":"e","type":"endpoint"},{"id":"empty","type":"alias","endpoint_ids":[]},{"id":"acme/m","type":"model"},
		{"id":"z","type":"alias","endpoint_ids":["e"],"piMapping":{"contextWindow":64000,"maxTokens":8000},"limits":{"maxContextWindow":256000},
			"modalities":{"availableInput":["image","text"]},"capabilities":{"reasoning":{"effortLevels":["odd","high","low"]}}}]}`},
		"p/z 64000/8000 [low high odd] images alias recommended; p/acme/m 0/0 []; p/empty 0/0 [] alias hidden; p/e 0/0 [] hidden"},
}

func TestListings(t *testing.T) {
	for name, server := range servers {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			config := settings.Provider{Preset: name, URL: f.serve(server.replies).URL + "/v1", Key: "test-key"}
			if name == "gemini" {
				config.URL += "/openai"
			}
			f.settings.Providers["p"] = config
			c := f.refreshed()
			f.want(c.Health()[0].Error, "")
			f.want(describe(c.Routes()...), server.want)
			f.want(describe(f.open().Routes()...), server.want)
		})
	}
}

func TestDetectKnowsEachServerByItsOwnEndpoint(t *testing.T) {
	for name, server := range servers {
		f := newFixture(t)
		url, candidates := f.serve(server.replies).URL+"/v1", provider.Presets()
		var want []string
		for i, preset := range candidates {
			candidates[i].URL = url
			if preset.Local && preset.Name == name {
				want = append(want, preset.Name)
			}
		}
		f.want(provider.Detect(t.Context(), http.DefaultTransport, candidates, ""), want)
	}
}

func TestCheck(t *testing.T) {
	var many []string
	for i := range 300 {
		many = append(many, fmt.Sprint("m", i))
	}
	for name, test := range map[string]struct {
		replies replies
		chosen  []string
		want    string
	}{
		"redirect":         {replies{"/v1/models": "302", "/elsewhere": listOf("m")}, nil, "redirects"},
		"web page":         {replies{"/v1/models": "<html>"}, nil, "not answer in JSON"},
		"other JSON":       {replies{"/v1/models": "{}"}, nil, "not answer with a list"},
		"huge":             {replies{"/v1/models": strings.Repeat("x", 16<<20+1)}, nil, "larger than"},
		"endless":          {replies{"/v1/models": `{"data":[],"has_more":true,"last_id":"x"}`}, nil, "pages"},
		"hundreds":         {replies{"/v1/models": listOf(many...)}, nil, "<nil>"},
		"hundreds, chosen": {replies{"/v1/models": listOf(many...)}, []string{"m7"}, "<nil>"},
		"no list":          {replies{}, nil, "--model"},
		"no list, chosen":  {replies{"/v1/chat/completions": "400"}, []string{"m"}, "<nil>"},
		"wrong URL":        {replies{}, []string{"m"}, "404"},
		"wrong key":        {replies{"/v1/chat/completions": "401"}, []string{"m"}, "401"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.provider("p", test.replies, test.chosen...)
			p, _ := provider.Resolve("p", f.settings)
			f.wantText(provider.NewClient(p, http.DefaultTransport).Check(t.Context()), test.want)
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestCheckLooksBeyondAPublicList(t *testing.T) {
	for _, test := range []struct{ name, url, probe string }{
		{"lab", "https://lab.test/v1", "POST /v1/chat/completions"},
		{"lab", "http://127.0.0.1:1/v1", "GET /v1/chat/completions"},
		{"openrouter", "https://lab.test/v1", "GET /v1/key"},
	} {
		p, _ := provider.Resolve(test.name, settings.Settings{Providers: map[string]settings.Provider{test.name: {URL: test.url, Key: "key"}}})
		for _, status := range []int{200, 400, 401, 403, 404, 500} {
			err := provider.NewClient(p, roundTripper(func(r *http.Request) (*http.Response, error) {
				response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(listOf("m")))}
				if r.Method+" "+r.URL.Path == test.probe {
					response.StatusCode = status
				}
				return response, nil
			})).Check(t.Context())
			if wrongKey := status == http.StatusUnauthorized; (err != nil) != wrongKey || errors.Is(err, provider.ErrKeyRefused) != wrongKey {
				t.Errorf("%v with status %d: %v", test, status, err)
			}
		}
	}
}

func TestRouteLearnsTheServedWindowBeforeTheFirstTurn(t *testing.T) {
	for name, server := range map[string]replies{
		"lm-studio": {
			"/api/v1/models":             `{"models":[{"key":"m","loaded_instances":[]}]}`,
			"after /v1/chat/completions": `/api/v1/models {"models":[{"key":"m","loaded_instances":[{"config":{"context_length":4096}}]}]}`},
	} {
		f := newFixture(t)
		s := f.provider(name, server, "m")
		c := f.refreshed()
		route, _ := c.Route(t.Context(), name+"/m")
		f.want(route.Window, 4096)

		s.set("/api/v1/models", `{"models":[{"key":"m","loaded_instances":[]}]}`)
		warning := f.refreshed().Warnings()[0] // unloading does not make it unknown again
		f.want(warning.Code+warning.Fix, "window-too-small"+route.Provider.Preset.WindowFix)
	}
}

func TestAModelThatLeftThePickerKeepsItsFacts(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": `{"data":[{"id":"a"},{"id":"b","context_length":64000,"pricing":{"input":3,"output":15}}]}`})
	f.refreshed()
	config := f.settings.Providers["p"]
	config.Exclude = []string{"b"}
	f.settings.Providers["p"] = config
	c := f.refreshed()
	f.want(describe(c.Routes()...), "p/a 0/0 []")
	f.want(describe(c.Known("p/b")), "p/b 64000/0 []")
	f.wantText(c.Known("p/b").Price, "3 15")
}

func TestANameAloneTakesNoModelAway(t *testing.T) {
	f := newFixture(t)
	f.write(f.home.File(memoryFile), `{"version":1,"models":{"vllm/flux-coder":{"provider":"vllm","name":"flux-coder","listed":true}}}`)
	f.provider("vllm", replies{"/v1/models": listOf("flux-coder", "flux-1-dev")})
	f.want(describe(f.refreshed().Routes()...), "vllm/flux-coder 0/0 []")
}

func TestOllamaBehindAProxyForV1GetsChat(t *testing.T) {
	f := newFixture(t)
	s := f.provider("ollama", replies{"/v1/models": listOf("m")}, "m")
	f.want(f.refreshed().Known("ollama/m").Provider.Preset.Dialect, "chat")
	s.set("/api/tags", `{"models":[{"name":"m"}]}`)
	f.want(f.refreshed().Known("ollama/m").Provider.Preset.Dialect, "ollama")
}
