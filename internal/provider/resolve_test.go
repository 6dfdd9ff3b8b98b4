package provider

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
)

func TestResolve(t *testing.T) {
	for _, preset := range Presets() {
		if preset.KeyEnv != "" {
			t.Setenv(preset.KeyEnv, "")
		}
	}
	env := map[string]string{"DEEPSEEK_API_KEY": "usual", "VLLM_API_KEY": "local", "MY_TEST_KEY": " mine\n"}
	type own = settings.Provider
	for _, c := range []struct {
		name string
		own  own
		want string // URL, dialect and key, or a part of the error
	}{
		{"deepseek", own{}, "https://api.deepseek.com/v1 chat usual"},
		{"deepseek", own{KeyEnv: "MY_TEST_KEY"}, "https://api.deepseek.com/v1 chat mine"},
		{"deepseek", own{Key: "stored", KeyEnv: "MY_TEST_KEY"}, "https://api.deepseek.com/v1 chat stored"},
		{"work", own{Preset: "deepseek", URL: "https://API.deepseek.com/anthropic/v1/", Dialect: "anthropic"}, "https://API.deepseek.com/anthropic/v1 anthropic usual"},
		{"deepseek", own{URL: "https://api.deepseek.com.example/v1"}, "https://api.deepseek.com.example/v1 chat "},
		{"deepseek", own{URL: "http://127.0.0.1:9/v1"}, "http://127.0.0.1:9/v1 chat "},
		{"deepseek", own{URL: "https://example.com", KeyEnv: "DEEPSEEK_API_KEY"}, "https://example.com chat usual"},
		{"vllm", own{URL: "http://localhost:9/v1"}, "http://localhost:9/v1 chat local"},
		{"vllm", own{URL: "http://gpu.example/v1"}, "http://gpu.example/v1 chat "},
		{RoleModel, own{}, "http://127.0.0.1:3456/v1 role-model "},
		{"box", own{URL: "http://[::1]:9", Key: "k"}, "http://[::1]:9 chat k"},
		{"box", own{URL: "http://gpu.example", Key: "k", AllowHTTP: true}, "http://gpu.example chat k"},
		{"box", own{URL: "http://127.0.0.1.example", Key: "SECRET"}, "allow_http"},
		{"deepseek", own{URL: "http://api.deepseek.com"}, "allow_http"},
		{"groq", own{}, "no API key; set GROQ_API_KEY"},
		{"deepseek", own{KeyEnv: "UNSET_TEST_KEY"}, "no API key; set UNSET_TEST_KEY"},
		{"groq", own{Key: "SECRET\r\nHost: x"}, "line break"},
		{"box", own{}, "--url"},
		{"azure", own{}, "--url https://RESOURCE."},
		{"azure", own{Preset: "azure", URL: "https://RESOURCE.openai.azure.com/openai/v1", Key: "k"}, "fill in the capitals"},
		{"litellm", own{}, "http://127.0.0.1:4000/v1 chat "},
		{"box", own{URL: "http://gpu.example", Headers: map[string]string{"X-Key": "SECRET"}}, "allow_http"},
		{"box", own{URL: "http://gpu.example", Query: map[string]string{"key": "SECRET"}}, "allow_http"},
		{"box", own{URL: "http://gpu.example", KeyCommand: []string{"pass"}}, "allow_http"},
		{"box", own{URL: "example.com/SECRET"}, "not valid"},
		{"box", own{URL: "https://example.com/v1?key=SECRET"}, "query"},
		{"box", own{URL: "https://me:SECRET@example.com"}, "user name"},
		{"qwen", own{Preset: "qwen", URL: "https://ws-1.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1"}, "no API key; set DASHSCOPE_API_KEY"},
		{"box", own{Preset: "lama"}, "llama.cpp"},
		{"ollama", own{Dialect: "grpc"}, `no dialect "grpc"`},
	} {
		p, err := Resolve(c.name, settings.Settings{Env: env, Providers: map[string]own{c.name: c.own}})
		if err == nil {
			if got := p.URL + " " + p.Preset.Dialect + " " + p.Key; got != c.want {
				t.Errorf("%s %+v: got %q, want %q", c.name, c.own, got, c.want)
			}
		} else if got := err.Error(); !strings.Contains(got, c.want) || strings.Contains(got, "SECRET") || errors.Is(err, ErrNoKey) != strings.HasPrefix(c.want, "no API key") {
			t.Errorf("%s %+v: got the error %q, want %q", c.name, c.own, got, c.want)
		}
	}
}

func TestTheAddressAdjustsThePreset(t *testing.T) {
	for _, test := range []struct{ preset, url, want string }{
		{"minimax", "https://api.minimaxi.com/anthropic/v1", "minimax anthropic false"},
		{"minimax", "https://api.minimax.io/v1", "minimax chat false"},
		{"azure", "https://mine.cognitiveservices.azure.com/openai/v1", "azure responses false"},
		{"azure", "https://mine.openai.azure.com/openai", "azure responses false"},
		{"azure", "https://mine.openai.azure.com/openai/deployments/mine", "azure chat false"},
		{"azure", "https://proxy.example/v1", "azure responses false"},
		{"glm", "https://api.z.ai/api/coding/paas/v4/", "glm chat true"},
		{"glm", "https://open.bigmodel.cn/api/coding/paas/v4", "glm chat true"},
		{"glm", "https://open.bigmodel.cn/api/paas/v4", "glm chat false"},
	} {
		p, err := Resolve("p", settings.Settings{Providers: map[string]settings.Provider{"p": {Preset: test.preset, URL: test.url, Key: "k"}}})
		if got := fmt.Sprint(p.Preset.Name, " ", p.Preset.Dialect, " ", p.Preset.Plan); got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestAServerThatOnlySharesAPresetsNameIsLeftAlone(t *testing.T) {
	if len(impliedAtAnyURL) != 15 {
		t.Error("a name that implies its preset changes the meaning of settings that already use it")
	}
	for _, preset := range Presets() {
		if slices.Contains(impliedAtAnyURL, preset.Name) {
			continue
		}
		for _, address := range []string{cmp.Or(preset.URL, strings.ToLower(preset.URLForm)), "http://127.0.0.1:9/v1", "https://own.test/v1"} {
			own := settings.Provider{URL: address}
			s := settings.Settings{Providers: map[string]settings.Provider{preset.Name: own, "plain": own}, Env: map[string]string{preset.KeyEnv: "usual"}}
			got, err := Resolve(preset.Name, s)
			want, _ := Resolve("plain", s)
			if want.Name = preset.Name; err != nil || !reflect.DeepEqual(got, want) || KeyVariable(preset.Name, own) != "" {
				t.Errorf("%s at %s: got %+v, %v", preset.Name, address, got, err)
			}
		}
	}
}

func TestAVariableBelongsOnlyToItsOwnHost(t *testing.T) {
	for address, want := range map[string]string{"": "GROQ_API_KEY", "https://api.groq.com/v2": "GROQ_API_KEY", "https://own.test/v1": ""} {
		if got := KeyVariable("groq", settings.Provider{URL: address}); got != want {
			t.Errorf("%q: got %q, want %q", address, got, want)
		}
	}
}
