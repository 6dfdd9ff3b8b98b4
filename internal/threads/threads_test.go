package threads

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"codex-adapter/internal/settings"
)

func isGPT(model string) bool { return strings.HasPrefix(model, "gpt-") }

const began = "2026-01-01T10:00:00.000Z"

func firstLine(fields string) string {
	return `{"timestamp":"` + began + `","type":"session_meta","payload":{"cwd":"/work"` + fields + "}}\n"
}

// asked is a turn that nobody answered, or that the adapter did.
func asked(model string) string {
	return fmt.Sprintf(`{"timestamp":%q,"type":"turn_context","payload":{"cwd":"/work","model":%q}}`+"\n"+
		`{"type":"token_usage_record","payload":{"response_id":""}}`+"\n", began, model)
}

func picked(model string) string {
	return fmt.Sprintf(`{"type":"event_msg","payload":{"type":"thread_settings_applied","thread_settings":{"model":%q}}}`+"\n", model)
}

var answeredByGPT = asked("gpt-6") + `{"type":"token_usage_record","payload":{"response_id":"resp_1"}}` + "\n"

func forkOf(part, inherited string) string {
	return firstLine(fmt.Sprintf(`,"history_base":{"thread_id":%q,"end_byte_offset":%d}`, part, len(inherited)))
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if strings.HasSuffix(path, ".zst") {
		text = string(zstd.EncodeTo(nil, []byte(text)))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func sessionPath(home settings.Home, name string) string {
	return filepath.Join(string(home), "sessions", "2026", "01", "01", "rollout-2026-01-01T10-00-00-"+name)
}

func TestPrivacy(t *testing.T) {
	routed, native := firstLine("")+asked("lab/coder"), firstLine("")+answeredByGPT
	const proposed = `{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"Plan","text":"# A plan\n"}}}` + "\n"
	implementing := firstLine("") + asked("gpt-6") + `{"type":"event_msg","payload":{"type":"user_message",` +
		`"message":"Read the approved plan at C:\\codex\\attachments\\f00\\approved-plan.md and implement it."}}` + "\n"
	type files map[string]string
	for name, c := range map[string]struct {
		sessions, records files
		want              string
	}{
		"never seen":                            {want: "unknown"},
		"always GPT's":                          {sessions: files{"a.jsonl": native}, want: "GPT's"},
		"routed":                                {sessions: files{"a.jsonl": native + asked("lab/coder")}, want: "lab/coder"},
		"packed":                                {sessions: files{"a.jsonl.zst": routed}, want: "lab/coder"},
		"refused twice":                         {sessions: files{"a.jsonl": routed + asked("gpt-6") + asked("gpt-6") + `{"torn`}, want: "lab/coder"},
		"given to GPT":                          {sessions: files{"a.jsonl": routed + answeredByGPT}, records: files{"a": `{"model":"lab/coder"}`}, want: "GPT's"},
		"given, and not answered":               {sessions: files{"a.jsonl": routed}, records: files{"a": `{"handed":"2026-01-01T11:00:00Z"}`}, want: "GPT's"},
		"routed since it was given":             {sessions: files{"a.jsonl": routed}, records: files{"a": `{"handed":"2026-01-01T09:00:00Z"}`}, want: "lab/coder"},
		"reverted":                              {sessions: files{"a.jsonl": routed + answeredByGPT, "a_z.jsonl": forkOf("a", routed)}, want: "lab/coder"},
		"fork from before":                      {sessions: files{"b.jsonl": native + asked("lab/coder"), "a.jsonl": forkOf("b", native)}, want: "GPT's"},
		"fork of an allowed thread":             {sessions: files{"b.jsonl": routed, "a.jsonl": forkOf("b", routed)}, records: files{"b": `{"allowed":true}`}, want: "lab/coder allowed"},
		"endless forks":                         {sessions: files{"a.jsonl": forkOf("a", routed)}, records: files{"a": `{"model":"lab/coder"}`}, want: "lab/coder"},
		"the user's own provider":               {sessions: files{"a.jsonl": firstLine(`,"model_provider":"mine"`) + asked("llama")}, want: "GPT's"},
		"only a fallback answered":              {sessions: files{"a.jsonl": firstLine("") + asked("gpt-6")}, want: "GPT's"},
		"moved to the reserve at once":          {sessions: files{"a.jsonl": native + picked("lab/coder") + picked("gpt-reserve") + asked("gpt-reserve")}, want: "lab/coder"},
		"picked, and never asked":               {sessions: files{"a.jsonl": native + picked("lab/coder") + picked("gpt-6") + asked("gpt-reserve")}, want: "GPT's"},
		"an allowance that is used up":          {sessions: files{"a.jsonl": routed}, records: files{"a": `{"allowed":true,"handed":"2026-01-01T09:00:00Z"}`}, want: "lab/coder"},
		"forked, and then its parent was given": {sessions: files{"b.jsonl": routed, "a.jsonl": forkOf("b", routed)}, records: files{"b": `{"handed":"2026-01-01T11:00:00Z"}`}, want: "lab/coder"},
		"a copy of a routed thread":             {sessions: files{"b.jsonl": routed, "a.jsonl": firstLine(`,"forked_from_id":"b"`) + asked("gpt-6")}, want: "lab/coder"},
		"endless copies":                        {sessions: files{"a.jsonl": firstLine(`,"forked_from_id":"a"`)}, want: "routed"},
		"a routed model's plan":                 {sessions: files{"b.jsonl": routed + proposed, "a.jsonl": implementing}, want: "lab/coder"},
		"GPT's plan":                            {sessions: files{"b.jsonl": native + proposed, "a.jsonl": implementing}, want: "GPT's"},
		"the same plan from both":               {sessions: files{"b.jsonl": routed + proposed, "c.jsonl": native + proposed, "a.jsonl": implementing}, want: "lab/coder"},
		"nobody's plan":                         {sessions: files{"b.jsonl": native, "a.jsonl": implementing}, want: "routed"},
		"a plan that GPT has read":              {sessions: files{"b.jsonl": routed + proposed, "a.jsonl": implementing + answeredByGPT}, want: "GPT's"},
		"only a record":                         {records: files{"a": `{"model":"lab/coder"}`}, want: "lab/coder"},
		"a torn record":                         {records: files{"a": `{"mod`}, want: "routed"},
		"a torn record, and GPT's":              {sessions: files{"a.jsonl": native}, records: files{"a": ""}, want: "GPT's"},
	} {
		home := settings.Home(t.TempDir())
		threads := Open(home, isGPT)
		write(t, filepath.Join(string(home), "attachments", "f00", "approved-plan.md"), "# A plan\n")
		for name, text := range c.sessions {
			write(t, sessionPath(home, name), text)
		}
		for id, text := range c.records {
			write(t, threads.path(id), text)
		}
		if got := describe(threads.Privacy("a", "")); got != c.want {
			t.Errorf("%s: the thread is %s, want %s", name, got, c.want)
		}
	}
}

func describe(privacy Privacy) string {
	switch {
	case privacy.Owner == Unknown:
		return "unknown"
	case privacy.Owner == GPT:
		return "GPT's"
	case privacy.Allowed:
		return cmp.Or(privacy.Model, "routed") + " allowed"
	}
	return cmp.Or(privacy.Model, "routed")
}

// Version 0.3.0 wrote these records while it served the real Codex. Never change them: users have such files.
func TestRecordsOfVersion030StillOpen(t *testing.T) {
	home := settings.Home(t.TempDir())
	threads := Open(home, isGPT)
	if err := os.CopyFS(threads.dir(), os.DirFS(filepath.Join("testdata", "0.3.0"))); err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{
		"routed": "baseline.remote-only", "resumed": "baseline.remote-only", "refused": "baseline.remote-only", "refused-fork": "routed",
		"allowed": "baseline.remote-only allowed", "allowed-fork": "routed allowed", "handed": "GPT's", "allowed-and-handed": "GPT's", "detached": "GPT's",
	} {
		if got := describe(threads.Privacy(id, "")); got != want {
			t.Errorf("%s is %s, want %s", id, got, want)
		}
	}
}

func TestRecordsAreBoundedAndSharedBetweenProcesses(t *testing.T) {
	home := settings.Home(t.TempDir())
	adapter, command := Open(home, isGPT), Open(home, isGPT)
	for i := range keptRecords + 2*pruneEvery {
		adapter.NoteRouted(fmt.Sprint("t", i), "lab/coder")
		adapter.Close()
	}
	if entries, _ := os.ReadDir(adapter.dir()); len(entries) >= keptRecords+pruneEvery {
		t.Errorf("%d records are kept", len(entries))
	}
	last := fmt.Sprint("t", keptRecords+2*pruneEvery-1)
	if err := command.Allow(last); err != nil {
		t.Fatal(err)
	}
	if got := adapter.Privacy(last, ""); got.Model != "lab/coder" || !got.Allowed {
		t.Errorf("after another process allowed it, the thread is %+v", got)
	}
}

func TestRecordThatCannotBeWrittenStaysInMemory(t *testing.T) {
	threads := Open(settings.Home(t.TempDir()), isGPT)
	write(t, threads.dir(), "not a folder")
	var failure error
	threads.OnError = func(err error) { failure = err }
	threads.NoteRouted("a", "lab/coder")
	threads.Close()
	if failure == nil || !threads.Privacy("a", "").Routed() || threads.Privacy("b", "").Routed() || threads.Allow("a") == nil {
		t.Errorf("error: %v; a is %+v, and b is %+v", failure, threads.Privacy("a", ""), threads.Privacy("b", ""))
	}
}

func TestAnIDIsNeverAPath(t *testing.T) {
	home := settings.Home(t.TempDir())
	threads := Open(home, isGPT)
	for _, id := range []string{"", "../routes", `..\routes`, "a/b", "-f", strings.Repeat("a", 300)} {
		threads.NoteRouted(id, "lab/coder")
	}
	threads.Close()
	if entries, _ := os.ReadDir(string(home)); len(entries) > 0 {
		t.Errorf("the home has %v", entries)
	}
}

func TestResolve(t *testing.T) {
	home := settings.Home(t.TempDir())
	write(t, sessionPath(home, "ab-1.jsonl"), "")
	write(t, sessionPath(home, "ab-12.jsonl"), "")
	for prefix, want := range map[string]string{"ab-1": "ab-1", "AB-12": "ab-12", "c": "cd", "ab": "2 threads", "x": "no thread", "": "no thread"} {
		if id, err := Open(home, isGPT).Resolve(prefix, "cd"); id != want && !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q gave %q and %v, want %s", prefix, id, err, want)
		}
	}
}

func TestThreadIsFoundInAnyTimeZone(t *testing.T) {
	home := settings.Home(t.TempDir())
	made := fmt.Sprintf("%012x", time.Date(2026, 1, 2, 0, 30, 0, 0, time.UTC).UnixMilli())
	id := made[:8] + "-" + made[8:] + "-7000-8000-000000000000"
	write(t, sessionPath(home, id+".jsonl"), "") // the day before, as in America
	if _, found := FindFile(home, id); !found {
		t.Error("its file was not found")
	}
}

func BenchmarkPrivacy(b *testing.B) {
	output := `{"type":"response_item","payload":{"type":"function_call_output","output":"` + strings.Repeat("words ", 700) + "\"}}\n"
	for _, megabytes := range []int{1, 50} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			home := settings.Home(b.TempDir())
			write(b, sessionPath(home, "a.jsonl"), firstLine("")+strings.Repeat(answeredByGPT+output, megabytes<<20/len(output)))
			for b.Loop() {
				Open(home, isGPT).Privacy("a", "")
			}
		})
	}
}
