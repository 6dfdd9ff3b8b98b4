package journeys

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const ollamaModel = "ollama/tiny:latest"

// startOllama serves a model as "tiny", and adds the provider. An empty window leaves Ollama at its default.
func startOllama(t *testing.T, w *harness.World, model, window string) harness.Result {
	t.Helper()
	ollama, host := harness.Need(t, "ollama"), fmt.Sprintf("127.0.0.1:%d", fake.FreePort(t))
	w.Env["OLLAMA_HOST"], w.Env["OLLAMA_CONTEXT_LENGTH"], w.Env["OLLAMA_NO_CLOUD"] = host, window, "1"
	serveUntilHealthy(w, w.Command(ollama, "serve"), "http://"+host)
	w.Write("tiny.gguf", model)
	w.Write("Modelfile", tinyModelfile+"PARAMETER num_thread 1\n")
	if created := w.Spawn(w.Command(ollama, "create", "tiny")).Wait(); created.Code != 0 {
		t.Fatal("Ollama refuses the model")
	}
	w.Up()
	return w.MustRun("provider", "add", "ollama", "--url", "http://"+host+"/v1")
}

// wantOllamaWindow checks the window with which Ollama has the model loaded, and the one that Codex is told.
func wantOllamaWindow(t *testing.T, w *harness.World, want int64) {
	t.Helper()
	response, err := http.Get("http://" + w.Env["OLLAMA_HOST"] + "/api/ps")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if loaded, _ := io.ReadAll(response.Body); gjson.GetBytes(loaded, "models.0.context_length").Int() != want {
		t.Errorf("want a window of %d, but Ollama has %s", want, loaded)
	}
	fake.Eventually(t, "the catalog has that window", func() bool { return windowInCatalog(w, ollamaModel) == want })
}

func TestOllamaFinishesTheToolJourneyDespiteItsSmallDefault(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	wantIn(t, "provider add", startOllama(t, w, tinyToolJourney(), "4096").Stdout, ollamaModel)
	wantTinyToolJourney(t, w, ollamaModel)
	wantOllamaWindow(t, w, 32768)
}

func TestOllamaShowsTheModelAllOfAComposedSchema(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	startOllama(t, w, tinyModel(tinyAnswer), "")
	prompt := &turn.Prompt{
		Messages: []turn.Message{{Role: turn.RoleUser, Blocks: []turn.Block{{Type: turn.BlockText, Text: turn.Text("Go.")}}}},
		Functions: []turn.Function{{Name: "move", Parameters: turn.JSON(`{"type":"object","properties":{"speed":{"oneOf":[{"const":"brisk"}]},` +
			`"to":{"allOf":[{"$ref":"#/$defs/place"}]}},"$defs":{"place":{"type":"object","properties":{"street":{"type":"string"}}}}}`)}},
	}
	target := dialect.Target{Model: "tiny", Body: []dialect.Field{{Name: "_debug_render_only", Value: turn.JSON("true")}}}
	request := dialect.ByName["ollama"].Request(nil, dialect.Server{URL: "http://" + w.Env["OLLAMA_HOST"]}, prompt, target)
	response, err := http.Post(request.URL, "application/json", bytes.NewReader(request.Body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	rendered := gjson.GetBytes(reply, "_debug_info.rendered_template").Str
	wantIn(t, "the prompt", rendered, `"enum":["brisk"]`)
	wantIn(t, "the prompt", rendered, `"to":{"type":"object","properties":{"street"`)
}

func TestOllamaKeepsALargerWindowOfItsOwn(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env["OLLAMA_NUM_PARALLEL"] = "2"
	startOllama(t, w, tinyModel(tinyAnswer), "40960")
	w.Exec("-m", ollamaModel, "Hello.").Want(tinyAnswer)
	wantOllamaWindow(t, w, 40960)
}

func TestOllamaOverflowOfTheUsersWindowIsMendedByCompaction(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	needFeature(t, w, "defer_goal_tools") // with more tools in the prompt, Codex compacts before the window overflows
	// Ollama would drop the long question to make room for the result, and then report a prompt well within its window.
	startOllama(t, w, tinyCounter(), "")
	w.EditSettings(func(s *settings.Settings) { s.Models = map[string]settings.Model{ollamaModel: {Window: 16384}} })
	fake.Eventually(t, "the setting is in effect", func() bool { return windowInCatalog(w, ollamaModel) == 16384 })
	wantOverflowThenCompaction(t, w, ollamaModel)
	wantOllamaWindow(t, w, 16384)
}
