package catalog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s%03d", prefix, i))
	}
	return names
}

func TestShownModelsAreAmongTheFirstHundred(t *testing.T) {
	f := newFixture(t)
	native := strings.Replace(gptList("", numbered("gpt-", 12)...), `"list"`, `"hide"`, 4)
	f.write(filepath.Join(filepath.Dir(f.settings.Codex), "bundled"), native)
	f.provider("big", replies{"/v1/models": listOf(numbered("m", 100)...)})
	f.provider("small", replies{"/v1/models": listOf("a", "b")})
	big := f.settings.Providers["big"]
	big.Include = []string{"m099"}
	f.settings.Providers["big"] = big
	c := f.refreshed()

	entries := gjson.Parse(f.file("models")).Array()
	slices.SortStableFunc(entries, func(a, b gjson.Result) int { return cmp.Compare(a.Get("priority").Int(), b.Get("priority").Int()) })
	var shown []string
	for i, e := range entries {
		if f.want(e.Get("visibility").Str == "list", i < 100); i < 100 {
			shown = append(shown, e.Get("slug").Str)
		}
	}
	f.want(shown[0], "gpt-004")
	f.want(shown[:9], "[gpt-004 gpt-005 big/m000 big/m001 big/m002 big/m099 small/a small/b gpt-006]")
	f.want(f.where(c, "big/m098"), "big as m098")
	warnings := c.Warnings()
	f.want(len(warnings[slices.IndexFunc(warnings, func(w Warning) bool { return w.Code == "picker-full" })].Models), 10)
}

func TestGPTIsHiddenWithoutALogin(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": listOf("m")})
	for _, step := range []struct {
		loginFree bool
		want      string
	}{{true, `["hide","hide","list"]`}, {false, `["list","list","list"]`}} {
		f.settings.LoginFree = step.loginFree
		f.want(f.refreshed().DefaultNative(), "gpt-big")
		f.want(f.file("models.#.visibility"), step.want)
	}
}

func TestOllamasDefaultTagIsOptional(t *testing.T) {
	f := newFixture(t)
	server := replies{"/api/tags": `{"models":[{"name":"qwen3:latest"},{"name":"qwen3:8b"}]}`, "/api/show": `{"capabilities":["completion","tools"]}`}
	f.settings.Models = map[string]settings.Model{"ollama/qwen3": {Name: "Qwen"}}
	for _, step := range []struct {
		chosen []string
		want   string
	}{
		{nil, `["ollama/qwen3:8b","Qwen","Qwen"]`},
		{[]string{"qwen3"}, `["Qwen"]`},
		{nil, `["ollama/qwen3:8b","Qwen","Qwen"]`},
	} {
		f.provider("ollama", server, step.chosen...)
		c := f.refreshed()
		short, _ := c.Lookup(t.Context(), "ollama/qwen3")
		long, _ := c.Lookup(t.Context(), "ollama/qwen3:latest")
		f.want(short == long && slices.Contains(c.Routes(), short), true)
		f.want(f.file("models.#.display_name"), step.want)
		f.want(f.file(`models.#(slug=="ollama/qwen3").tool_mode`), `"direct"`)
		f.want(slices.ContainsFunc(c.Warnings(), func(w Warning) bool { return w.Code != "window-unknown" }), false)
	}
}

func TestASwappedModelSaysWhatToUse(t *testing.T) {
	f := newFixture(t)
	local := f.provider("llama.cpp", replies{"/v1/models": listOf("old.gguf")})
	hosted := f.provider("acme", replies{"/v1/models": listOf("m1")})
	f.refreshed()
	local.set("/v1/models", listOf("new.gguf"))
	hosted.set("/v1/models", listOf("m2"))
	c := f.refreshed()
	f.wantText(f.where(c, "llama.cpp/old.gguf"), "no longer serves old.gguf; pick llama.cpp/new.gguf with /model")
	retired, _ := c.Lookup(t.Context(), "acme/m1") // a hosted provider may still serve it
	f.wantText(c.Instead(retired), `"codex-adapter use acme/m2"`)

	local.set("/v1/models", listOf("old.gguf"))
	f.want(f.where(f.open(), "llama.cpp/old.gguf"), "llama.cpp as old.gguf")
}

func TestAnUnaskedRuntimeIsNoProblem(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": listOf("m")})
	c := f.refreshed()
	reported := func(runtime settings.Provider) bool {
		f.settings.Providers[provider.RoleModel] = runtime
		c.Configure(f.settings)
		c.lastDiscovery[provider.RoleModel] = outcome{err: os.ErrDeadlineExceeded}
		return slices.ContainsFunc(c.Health(), func(p provider.Health) bool { return p.Name == provider.RoleModel })
	}
	f.want(reported(settings.Provider{}), false)
	f.want(reported(settings.Provider{URL: "http://127.0.0.1:1/v1"}), true)
	c.lastDiscovery["p"] = outcome{err: os.ErrDeadlineExceeded}
	f.want(reported(settings.Provider{}), true)
	c.lastDiscovery["p"] = outcome{err: provider.ErrTooMany}
	f.want(reported(settings.Provider{}), false)
	c.memory.admit(provider.RoleModel, []string{"once.listed"})
	f.want(reported(settings.Provider{}), true)
}

func TestADateInTheFutureHidesNoModel(t *testing.T) {
	f := newFixture(t)
	dated := func(at time.Time, slug string) string {
		return gptList(fmt.Sprintf(`"fetched_at":%q,"client_version":"1.0",`, at.Format(time.RFC3339)), slug)
	}
	f.write(f.home.File(nativeFile), dated(time.Now().AddDate(5, 0, 0), "gpt-old"))
	f.write(filepath.Join(string(f.home), "models_cache.json"), dated(time.Now(), "gpt-new"))
	c := f.refreshed()
	f.want(f.file("models.#.slug"), `["gpt-new"]`)
	c.nextFetch.Store(time.Now().AddDate(5, 0, 0).Unix())
	f.want(c.WantsCredentials(), true)
}

func TestALongListWaitsForTheUsersChoice(t *testing.T) {
	f := newFixture(t)
	long := listOf(numbered("m", 300)...)
	f.provider("long", replies{"/v1/models": long})
	growing := f.provider("growing", replies{"/v1/models": listOf("m007")})
	f.refreshed()
	growing.set("/v1/models", long)
	c := f.refreshed()
	f.want(describe(c.Routes()...), "growing/m007 0/0 []")
	f.want(c.Health()[0].Error, "")
	f.wantText(c.Health()[1].Error, "models search")
}
