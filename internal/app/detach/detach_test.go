package detach

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

const origin = `{"type":"session_meta","payload":{"model_provider":"openai","history_mode":"paginated"}}` + "\n"

func sealedItem(kind string, sealed turn.Text) string {
	return fmt.Sprintf(`{"type":%q,"encrypted_content":%s}`, kind, sealed.Append(nil))
}

func itemLine(item string) string { return `{"type":"response_item","payload":` + item + "}\n" }

var reasoning = itemLine(sealedItem("reasoning", turn.Envelope{Maker: "m"}.Seal()))

// homeWith returns a home whose one thread, a, has this file.
func homeWith(t *testing.T, suffix string, content []byte) (home settings.Home, path string) {
	home = settings.Home(t.TempDir())
	path = filepath.Join(string(home), "sessions", "rollout-2026-01-01T10-00-00-a"+suffix)
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return home, path
}

func detachOne(t *testing.T, home settings.Home) *Thread {
	t.Helper()
	d := New(home, settings.Settings{})
	thread, err := d.Find("a")
	if err != nil {
		t.Fatal(err)
	}
	d.Detach(t.Context(), thread)
	return thread
}

func TestOnlyServedThreadsAreAttached(t *testing.T) {
	const routedTurn = `{"type":"turn_context","payload":{"model":"lab/coder"}}` + "\n"
	usage := func(fields string) string { return `{"type":"token_usage_record","payload":{` + fields + "}}\n" }
	for name, c := range map[string]struct {
		content string
		served  bool
	}{
		"an envelope":             {origin + routedTurn + reasoning, true},
		"an answer of ours":       {origin + routedTurn + usage(`"response_id":""`), true},
		"our provider":            {strings.Replace(origin, "openai", "codex-adapter", 1) + routedTurn, true},
		"another tool's answer":   {origin + routedTurn + usage(`"response_id":"resp_1"`), false},
		"an answer without an id": {origin + routedTurn + usage(""), false},
		"no answer":               {origin + routedTurn, false},
	} {
		home, _ := homeWith(t, ".jsonl", []byte(c.content))
		fork := strings.Replace(origin, `"history_mode"`, `"history_base":{"thread_id":"a"},"history_mode"`, 1) + routedTurn
		if err := os.WriteFile(filepath.Join(string(home), "sessions", "rollout-2026-01-01T11-00-00-b.jsonl"), []byte(fork), 0o600); err != nil {
			t.Fatal(err)
		}
		d := New(home, settings.Settings{})
		_, err := d.Find("b")
		if n := len(d.Attached(t.Context())); c.served && (n != 2 || err != nil) || !c.served && (n != 0 || !strings.Contains(fmt.Sprint(err), "never served")) {
			t.Errorf("%s: of a thread and its fork, %d are attached, and finding the fork gives %v", name, n, err)
		}
	}
}

func TestSummaryBecomesTextOfTheSameLength(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	rapid.Check(t, func(t *rapid.T) {
		summary := "x" + rapid.String().Draw(t, "summary")
		item := sealedItem("compaction", turn.Envelope{Maker: "m", Text: turn.Escape(summary)}.Seal())
		line := []byte(`{"type":"compacted","payload":{"replacement_history":[{"type":"message"},` + item + `]}}`)
		if !rewriteLine(line) || !gjson.ValidBytes(line) {
			t.Fatalf("the line became %s", line)
		}
		if got := gjson.GetBytes(line, "payload.replacement_history.1"); got.Get("role").Str != "user" || !strings.Contains(got.Get("content.0.text").Str, summary) {
			t.Fatalf("the summary became %s", got.Raw)
		}
	})
}

func TestUnknownFormatIsLeftAlone(t *testing.T) {
	for name, content := range map[string]string{
		"no first line":      reasoning,
		"a new kind of file": strings.Replace(origin, "paginated", "sharded", 1) + reasoning,
		"a new kind of line": origin + reasoning + strings.Replace(reasoning, "response_item", "signed_item", 1),
		"a newer envelope":   origin + reasoning + itemLine(sealedItem("compaction", turn.Text("~codex-adapter~2~abc"))),
	} {
		home, path := homeWith(t, ".jsonl", []byte(content))
		err := detachOne(t, home).Err
		if now, _ := os.ReadFile(path); !strings.Contains(fmt.Sprint(err), "format") || string(now) != content {
			t.Errorf("%s: the error is %v, and the file is %s", name, err, now)
		}
	}
}

func TestPackedAndTornFilesAreDetached(t *testing.T) {
	quoted := itemLine(`{"type":"message","text":` + turn.Quote(reasoning) + `}`)
	before := origin + quoted + reasoning + reasoning[:len(reasoning)-9]
	home, path := homeWith(t, ".jsonl.zst", zstd.EncodeTo(nil, []byte(before)))
	if n, complete := Count(home, settings.Settings{}); n != 1 || !complete {
		t.Errorf("counted %d threads", n)
	}
	if thread := detachOne(t, home); !thread.Changed || thread.Err != nil {
		t.Fatal(thread.Changed, thread.Err)
	}
	packed, _ := os.ReadFile(path)
	after, err := zstd.DecodeTo(nil, packed)
	if n, _ := Count(home, settings.Settings{}); err != nil || n != 0 || len(after) != len(before) || !strings.HasPrefix(string(after), origin+quoted) {
		t.Errorf("%d threads remain, and the file is %s (%v)", n, after, err)
	}
}
