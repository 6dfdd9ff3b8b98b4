package catalog

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
)

func TestFile(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": listOf("m")})
	f.settings.Models = map[string]settings.Model{"p/m": {Window: 32000, Efforts: []string{"low", "high"}, Instructions: `Be "brief".`}}
	c := f.refreshed()
	original := f.file("@this")
	f.want(`{"models":`+f.file("[models.0,models.1]")+"}", gptList("", "gpt-big", "gpt-small"))
	f.want(f.file("models.2.[context_window,max_context_window,tool_mode,multi_agent_version,priority,default_reasoning_level,base_instructions,comp_hash]"),
		`[32000,32000,"direct","v1",2,"high","Be \"brief\"."]`)
	changed, _ := c.Refresh(t.Context())
	f.want(changed, false)

	f.settings.Native.MultiAgent = "v1"
	changed, _ = f.open().Refresh(t.Context())
	f.want(changed, true)
	f.want(f.file("models.#.multi_agent_version"), `["v1","v1","v1"]`)
	f.settings.Native.MultiAgent = ""
	f.refreshed()
	f.want(f.file("@this"), original)

	os.Remove(f.settings.Codex)
	for _, path := range []string{f.home.Catalog(), f.home.File(nativeFile)} {
		f.write(path, "damaged")
		f.refreshed()
		f.want(f.file("@this"), original)
	}
}

func TestNoFileWithoutNativeEntries(t *testing.T) {
	f := newFixture(t)
	os.Remove(f.settings.Codex)
	f.provider("p", replies{"/v1/models": listOf("m")})
	c := f.open()
	_, err := c.Refresh(t.Context())
	f.wantText(err, "npm install")
	f.want(f.file("@this"), "")
	f.want(f.where(c, "p/m"), "p as m")
}

func TestNativeListOnlyMovesForward(t *testing.T) {
	f := newFixture(t)
	cache := func(age time.Duration, version string, slugs ...string) func() {
		return func() {
			more := fmt.Sprintf(`"fetched_at":%q,"client_version":%q,`, time.Now().Add(-age).Format(time.RFC3339), version)
			f.write(filepath.Join(string(f.home), "models_cache.json"), gptList(more, slugs...))
		}
	}
	for _, step := range []struct {
		event func()
		want  string
	}{
		{func() {}, `["gpt-big","gpt-small"]`},
		{func() { f.installCodex("1.1", "gpt-big") }, `["gpt-big"]`},
		{cache(time.Hour, "0.9", "gpt-other-version"), `["gpt-big"]`},
		{cache(time.Hour, "1.1", "gpt-cached", "proxy/m"), `["gpt-cached"]`},
		{cache(2*time.Hour, "1.1", "gpt-older"), `["gpt-cached"]`},
		{cache(-time.Hour, "1.1", "gpt-wrong-clock"), `["gpt-cached"]`},
		{cache(0, "1.1", "gpt-broken"), `["gpt-cached"]`},
		{cache(0, "1.1"), `["gpt-cached"]`},
		{func() { f.installCodex("1.2", "gpt-cached", "gpt-new") }, `["gpt-cached","gpt-new"]`},
	} {
		step.event()
		f.refreshed()
		f.want(f.file("models.#.slug"), step.want)
	}
}

// Codex's cache may hold what this adapter served before its files were purged, or what another proxy served.
func TestCodexsCacheMakesNoIDNative(t *testing.T) {
	f := newFixture(t)
	f.provider("role-model", replies{"/v1/models": listOf("baseline.hybrid")})
	more := fmt.Sprintf(`"fetched_at":%q,"client_version":"1.0",`, time.Now().Format(time.RFC3339))
	f.write(filepath.Join(string(f.home), "models_cache.json"), gptList(more, "gpt-cached", "baseline.hybrid", "retired.alias"))
	c := f.refreshed()
	f.want(f.where(c, "baseline.hybrid"), "role-model as baseline.hybrid")
	f.wantText(f.where(c, "retired.alias"), "no model is called")
	f.want(f.file("models.#.slug"), `["gpt-cached","baseline.hybrid"]`)
}

func TestWithoutCodexAnEntryNeedsEveryRequiredKey(t *testing.T) {
	const whole = `{"slug":"gpt-a","display_name":"a","supported_reasoning_levels":[],"shell_type":"default","visibility":"list",
		"supported_in_api":true,"priority":1,"support_verbosity":false,"truncation_policy":{},"experimental_supported_tools":[]}`
	accepts := func(entry string) bool {
		return installation{err: os.ErrNotExist}.accepts(t.Context(), nativeList{Models: []json.RawMessage{[]byte(entry)}})
	}
	for key := range gjson.Parse(whole).Map() {
		if key != "slug" && accepts(strings.Replace(whole, `"`+key+`"`, `"other"`, 1)) {
			t.Errorf("an entry without %s is accepted", key)
		}
	}
	if !accepts(whole) {
		t.Error("a whole entry is refused")
	}
}

func TestWatchFetchesOpenAIsListOnce(t *testing.T) {
	f := newFixture(t)
	openAI := f.serve(replies{"/models?client_version=1.0": gptList("", "gpt-live")})
	c := f.refreshed()
	f.watch(c)
	c.NoteCredentials(openAI.URL, http.Header{"Authorization": {"Bearer api-key"}})
	for range 3 {
		c.NoteCredentials(openAI.URL, http.Header{"Authorization": {"Bearer marker"}, "Chatgpt-Account-Id": {"a"}, "Thread-Id": {"t"}})
	}
	f.awaitSlugs(`["gpt-live"]`)
	f.want(c.WantsCredentials(), false)
	f.want(len(openAI.requests()), 1)
	header := openAI.requests()[0].Header
	f.want(header.Get("Authorization")+header.Get("Thread-Id"), "Bearer marker")
	files, _ := filepath.Glob(f.home.File("*"))
	for _, path := range files {
		data, _ := os.ReadFile(path)
		f.want(strings.Contains(string(data), "marker"), false)
	}
}

func TestWatchBringsModelsAndMendsTheFile(t *testing.T) {
	f := newFixture(t)
	runtime := f.provider("role-model", replies{roleModelDiscovery: "503"})
	c := f.open()
	f.watch(c)
	f.awaitSlugs(`["gpt-big","gpt-small"]`)
	f.wantText(c.Health()[0].Error, "503")
	runtime.set(roleModelDiscovery, `{"providerId":"role-model-runtime","models":[{"id":"a"}]}`)
	f.awaitSlugs(`["gpt-big","gpt-small","a"]`)
	os.Remove(f.home.Catalog())
	f.awaitSlugs(`["gpt-big","gpt-small","a"]`)
}

func TestIdleWatchBuildsNothing(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": listOf("m")})
	c := f.open()
	settled := c.catchUp(t.Context(), c.catchUp(t.Context(), round{}, nil), nil) // the second round sees the first one's writes
	c.lastDiscovery["p"] = outcome{}
	f.want(c.catchUp(t.Context(), settled, nil) == settled, true)

	// An upgrade replaces the program.
	program, _ := os.ReadFile(f.settings.Codex)
	os.Remove(f.settings.Codex)
	f.want(os.WriteFile(f.settings.Codex, program, 0o700), nil)
	f.installCodex("2.0", "gpt-next")
	c.catchUp(t.Context(), settled, nil)
	f.want(f.file("models.#.slug"), `["gpt-next","p/m"]`)
}

func TestWatchMendsAFileLostJustAfterItsWrite(t *testing.T) {
	f := newFixture(t)
	c := f.refreshed()
	os.Remove(f.home.Catalog())
	last := c.catchUp(t.Context(), round{}, nil)
	os.Remove(f.home.Catalog())
	c.catchUp(t.Context(), last, nil)
	f.want(f.file("models.#.slug"), `["gpt-big","gpt-small"]`)
}
