package journeys

import (
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const tinyAnswer = "The tiny model has finished."

// tinyToolJourney is a model that uses every kind of tool. wantTinyToolJourney checks what it leaves behind.
func tinyToolJourney() string {
	return tinyModel(
		"<think>Both at once.</think>"+tinyCall("apply_patch", `{"input": "*** Begin Patch\n*** Add File: patched.txt\n+tiny\n*** End Patch\n"}`)+
			tinyCall("exec_command", `{"cmd": "echo $((6*7)) > shell.txt"}`),
		"One of my two calls was lost.",
		tinyCall("tool_search", `{"query": "add two numbers"}`),
		tinyCall("mcp__sums__add_numbers", `{"a": 19, "b": 23}`),
		tinyAnswer,
	)
}

func wantTinyToolJourney(t *testing.T, w *harness.World, model string) harness.Turn {
	t.Helper()
	w.AddMCP("sums")
	turn := w.Exec("-m", model, "Use your tools.").Want(tinyAnswer)
	if shell, patched := w.Read("shell.txt"), w.Read("patched.txt"); shell != "42\n" || patched != "tiny\n" {
		t.Errorf("the command wrote %q and the patch %q", shell, patched)
	}
	wantIn(t, "the MCP call", shown(turn, "mcp_tool_call"), "sum=42")
	wantIn(t, "the reasoning", shown(turn, "reasoning"), "Both at once.")
	return turn
}

// shown returns the JSON of a turn's items of one type.
func shown(turn harness.Turn, kind string) (items string) {
	for _, item := range turn.Items {
		if item.Get("type").Str == kind {
			items += item.Raw
		}
	}
	return items
}

// serveUntilHealthy starts a server, and waits until the URL answers with 200.
func serveUntilHealthy(w *harness.World, cmd *exec.Cmd, url string) {
	w.Spawn(cmd).Until(url+" answers", func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// startLlama serves a model as "tiny", and returns the base URL.
func startLlama(t *testing.T, w *harness.World, port int, model string, flags ...string) string {
	t.Helper()
	w.Write("tiny.gguf", model)
	flags = append(flags, "-m", "tiny.gguf", "--alias", "tiny", "--jinja", "--threads", "1", "--host", "127.0.0.1", "--port", strconv.Itoa(port))
	origin := fmt.Sprintf("http://127.0.0.1:%d", port)
	serveUntilHealthy(w, w.Command(harness.Need(t, "llama-server"), flags...), origin+"/health")
	return origin + "/v1"
}

func windowInCatalog(w *harness.World, id string) int64 {
	return gjson.Get(w.Read(w.CodexHome.Catalog()), fmt.Sprintf("models.#(slug==%q).context_window", id)).Int()
}

func onLlamaInEachDialect(t *testing.T, journey func(t *testing.T, w *harness.World, dialect string)) {
	t.Parallel()
	for _, dialect := range []string{"chat", "anthropic", "responses"} {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Up()
			journey(t, w, dialect)
		})
	}
}

func TestLlamaFinishesTheToolJourney(t *testing.T) {
	onLlamaInEachDialect(t, func(t *testing.T, w *harness.World, dialect string) {
		url := startLlama(t, w, fake.FreePort(t), tinyToolJourney(), "-c", "65536", "-np", "2", "--api-key", "llama-key")
		// llama.cpp shows its models to anyone.
		if added := addWithKey(t, w, "wrong-key", "lab", "--url", url, "--dialect", dialect); added.Code == 0 {
			t.Error("a wrong key passed")
		}
		wantIn(t, "provider add", addWithKey(t, w, "llama-key", "lab", "--url", url, "--dialect", dialect).Stdout, "lab/tiny")
		if got := windowInCatalog(w, "lab/tiny"); got != 32768 {
			t.Errorf("the catalog's window is %d, not that of one slot", got)
		}
		turn := wantTinyToolJourney(t, w, "lab/tiny")
		usage := turn.Events[len(turn.Events)-1].Get("usage")
		if cached := usage.Get("cached_input_tokens").Int(); cached == 0 || cached >= usage.Get("input_tokens").Int() {
			t.Errorf("the usage does not show the server's prompt cache at work: %s", usage)
		}
	})
}

func TestLlamaOverflowIsMendedByCompaction(t *testing.T) {
	onLlamaInEachDialect(t, func(t *testing.T, w *harness.World, dialect string) {
		needFeature(t, w, "defer_goal_tools") // with more tools in the prompt, Codex compacts before the window overflows
		url := startLlama(t, w, fake.FreePort(t), tinyCounter(), "-c", "16384", "-np", "1")
		w.MustRun("provider", "add", "llama.cpp", "--url", url, "--dialect", dialect)
		wantOverflowThenCompaction(t, w, "llama.cpp/tiny")
	})
}

func TestLlamaAnswerThatIsCutIsNoSuccess(t *testing.T) {
	onLlamaInEachDialect(t, func(t *testing.T, w *harness.World, dialect string) {
		url := startLlama(t, w, fake.FreePort(t), tinyModel(tinyAnswer), "-c", "32768", "-np", "1")
		w.MustRun("provider", "add", "llama.cpp", "--url", url, "--dialect", dialect)
		w.MustRun("models", "set", "llama.cpp/tiny", "output_limit=1")
		w.Exec("-m", "llama.cpp/tiny", "Hello.").WantFailure("max_output_tokens")
	})
}

// tinyCounter is a model that fills a window of 16,384 once. Each digit is a token, so Codex and the adapter think that it fits.
func tinyCounter() string {
	return tinyModel(tinyCall("exec_command", `{"cmd": "mkdir once && seq 1500"}`), tinyAnswer)
}

func wantOverflowThenCompaction(t *testing.T, w *harness.World, model string) {
	t.Helper()
	thread := w.AppServer().Thread(model)
	wantCompleted(t, thread.Ask("Count from "+strings.Repeat("0", 5800)), tinyAnswer)
	wantIn(t, "the journal", w.MustRun("requests", "--json").Stdout, `"overflow"`, `"compaction"`)
	thread.Ask("Go on.").Want(tinyAnswer)
}

func TestLlamaWindowTooSmallIsReportedWithTheFix(t *testing.T) {
	const fix = "restart llama-server with -c 65536"
	onLlamaInEachDialect(t, func(t *testing.T, w *harness.World, dialect string) {
		url := startLlama(t, w, fake.FreePort(t), tinyModel(tinyAnswer), "-c", "4096", "-np", "1")
		wantIn(t, "provider add", w.MustRun("provider", "add", "llama.cpp", "--url", url, "--dialect", dialect).Output(), "4096", fix)
		wantIn(t, "doctor", w.Run("doctor").Stdout, "4096", fix)
		if turn := w.Exec("-m", "llama.cpp/tiny", "Hello.").WantFailure(fix); len(turn.Notices) > 0 {
			t.Errorf("the user first saw %q", turn.Notices)
		}
	})
}
