package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/test/fake"
)

// These tests have no session files, like a Codex that runs on another machine.

func answering(text string) fake.Script {
	return func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(text)} }
}

func metadata(thread, history string) string {
	return fmt.Sprintf(`{"thread_id":%q,"request_kind":"turn","history_initialization":%q}`, thread, history)
}

func newAnsweringRig(t *testing.T, changes ...func(*settings.Settings)) *rig {
	r := newRig(t, changes...)
	r.acme.Otherwise(answering("Routed."))
	r.openAI.Otherwise(answering("Native."))
	return r
}

const refusalText = "sent nothing to OpenAI"

// step describes a request of the thread "a", which Codex has resumed. Each extra is a member of the metadata.
func step(kind, model string, extra ...string) string {
	return fmt.Sprintf(`{"thread_id":"a","history_initialization":"cold_resume","request_kind":%q,"model":%q%s}`, kind, model, strings.Join(append([]string{""}, extra...), ","))
}

// frameOf is a frame's body, with the metadata that Codex puts in each.
func frameOf(model, prompt, metadata string) string {
	return request(model, prompt, fmt.Sprintf(`"client_metadata":{"x-codex-turn-metadata":%q}`, metadata))
}

func (c client) ask(kind, model, prompt string, extra ...string) events {
	c.t.Helper()
	return c.turn(frameOf(model, prompt, step(kind, model, extra...)))
}

func (e events) wantRefusal(t *testing.T) {
	t.Helper()
	e.wantFailure(t, "invalid_prompt", refusalText)
}

func (e events) wantRoutedSummary(t *testing.T) {
	t.Helper()
	if !strings.Contains(strings.Join(e.items(), ""), "Routed.") {
		t.Fatalf("want the routed model's summary, got %v", e)
	}
}

// routedThread gives the thread "a" a routed turn, in a Codex that has ended since.
func routedThread(t *testing.T) *rig {
	r := newAnsweringRig(t)
	r.post(request(routed, "private"), codexwords.HeaderMetadata, metadata("a", "new"))
	return r
}

func TestRecordAloneKeepsAThreadFromGPT(t *testing.T) {
	r := routedThread(t)
	for _, opened := range []string{
		metadata("a", "cold_resume"), metadata("a", ""), metadata("a", "a_new_way"), step("turn", gpt, `"turn_trigger":"exec"`), step("a_new_kind", gpt),
		`{"thread_id":"b","history_initialization":"cold_fork","forked_from_thread_id":"a"}`,
	} {
		overHTTP := r.post(request(gpt, "private"), codexwords.HeaderMetadata, opened).body
		overSocket := r.dial(opened).turn(request(gpt, "private")).last().Raw
		for _, got := range []string{overHTTP, overSocket} {
			if !strings.Contains(got, "-m "+routed) || !strings.Contains(got, refusalText) {
				t.Errorf("%s got %s", opened, got)
			}
		}
	}
	reserve := r.post(request("gpt-reserve", "private"), codexwords.HeaderMetadata, metadata("a", "new")).body
	if len(r.openAI.Requests()) > 0 || !strings.Contains(reserve, "Routed.") {
		t.Errorf("OpenAI got %v, and the reserve's turn got %s", r.openAI.Requests(), reserve)
	}
	r.post(request(gpt, "public"), codexwords.HeaderMetadata, metadata("c", "cold_resume")).events().wantText(t, "Native.")
}

func TestARefusalLeavesADamagedRecordRouted(t *testing.T) {
	r := newAnsweringRig(t)
	must(t, os.MkdirAll(r.Home.File("threads"), 0o700))
	must(t, os.WriteFile(filepath.Join(r.Home.File("threads"), "a.json"), []byte(`{"mod`), 0o600))
	for _, model := range []string{gpt, gpt, "gpt-other"} {
		r.dial(step("prewarm", model)).ask("turn", model, "private").wantRefusal(t)
	}
}

func TestOnlyALaterTurnOfTheSameOpeningIsAChoice(t *testing.T) {
	r := routedThread(t)

	// Codex opened the thread on GPT, and had the old model compact it.
	socket := r.dial(step("prewarm", gpt))
	socket.ask("compaction", routed, "private")
	socket.ask("turn", gpt, "private").wantRefusal(t)

	// Another Codex has it open on the routed model.
	socket = r.dial(step("prewarm", routed))
	r.dial(step("turn", gpt)).ask("turn", gpt, "private").wantRefusal(t)

	socket.ask("turn", gpt, "private", `"turn_trigger":"exec"`).wantRefusal(t)
	socket.ask("turn", gpt, "private", `"parent_thread_id":"p"`).wantRefusal(t)
	socket.ask("compaction", gpt, "private").wantRoutedSummary(t)
	if r.openAI.Saw("private") {
		t.Fatal("OpenAI got the thread")
	}
	socket.ask("turn", gpt, "chosen").wantText(t, "Native.")
	r.dial(step("prewarm", gpt)).ask("turn", gpt, "handed over").wantText(t, "Native.")
}

func TestCodexsLockCarriesAnOpeningToItsNextSocket(t *testing.T) {
	r := routedThread(t)
	lock := filepath.Join(string(r.Home), "thread-writer-locks", "a.lock")
	must(t, os.MkdirAll(filepath.Dir(lock), 0o700))
	must(t, os.WriteFile(lock, nil, 0o600))
	openOnRouted := func() { r.dial(step("prewarm", routed)).ask("turn", routed, "private") }
	reconnect := func() events { return r.dial(step("turn", gpt)).ask("turn", gpt, "go on") }

	openOnRouted()
	must(t, os.Chtimes(lock, time.Time{}, time.Now().Add(time.Hour))) // another opening's lock
	reconnect().wantRefusal(t)

	openOnRouted()
	r.dial(step("prewarm", gpt)) // another Codex has taken over the lock of one that was killed
	reconnect().wantRefusal(t)

	openOnRouted()
	if got := r.post(request(gpt, "go on"), codexwords.HeaderMetadata, step("turn", gpt)).body; !strings.Contains(got, refusalText) {
		t.Errorf("over HTTP, which has no prewarm, Codex got %s", got)
	}
	reconnect().wantText(t, "Native.")
}

func TestUseGPTHandsAThreadOver(t *testing.T) {
	r := routedThread(t)
	socket := r.dial(step("prewarm", gpt))
	for _, prompt := range []string{"don't use GPT", "use GPT for the tests", "use", ""} {
		socket.ask("turn", gpt, prompt).wantRefusal(t)
	}
	socket.ask("turn", gpt, "use GPT", `"thread_source":"subagent"`).wantRefusal(t)
	socket.ask("compaction", gpt, "use GPT").wantRoutedSummary(t)
	if len(r.openAI.Requests()) > 0 {
		t.Fatalf("OpenAI got %v", r.openAI.Requests())
	}
	compressed := string(zstd.EncodeTo(nil, []byte(request(gpt, " Use gpt\n"))))
	r.post(compressed, codexwords.HeaderMetadata, step("turn", gpt), "Content-Encoding", "zstd").events().wantText(t, "Native.")
	socket.ask("turn", gpt, "go on").wantText(t, "Native.")
	if first, second := r.openAI.Turn(0).Last(), r.openAI.Turn(1).Last(); !strings.Contains(first.Text, "the request before it") || second.Text != "go on" {
		t.Errorf("GPT's requests end in %q and %q", first.Text, second.Text)
	}
}

func TestHistoryAloneKeepsAThreadFromGPT(t *testing.T) {
	r := newAnsweringRig(t)
	const (
		id   = `"id":"msg_01a2d76e-857a-7940-895a-64d1cf2d0030","role"`
		ours = `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"hi"}]},`
	)
	prompt, gpts := strings.Replace(userMessage("hi"), `"role"`, id, 1)+",", strings.Replace(ours, `"role"`, id, 1)
	summary := fmt.Sprintf(`{"type":"compaction","encrypted_content":%s},`, turn.Envelope{Text: turn.Text("so far")}.Seal().Append(nil))
	notice := strings.Replace(ours, "hi", "[codex-adapter] GPT's quota is spent", 1)
	switched := `{"type":"message","role":"developer","content":[{"type":"input_text","text":"<model_switch>"}]},`
	plan := strings.Replace(prompt, `"hi"`, `"Read the approved plan at /elsewhere/attachments/f00/approved-plan.md and implement it."`, 1)
	for i, c := range []struct {
		history string
		kept    bool
	}{
		{prompt + gpts + ours, true}, {summary, true}, {prompt + notice + ours + prompt + ours, true},
		{prompt, true}, {prompt + gpts + switched + prompt, true}, {plan, true},
		{"", false}, {prompt + ours + gpts, false}, {summary + gpts, false}, {prompt + gpts + prompt, false}, {plan + gpts, false},
	} {
		body := strings.Replace(request(gpt, "go on"), `"input":[`, `"input":[`+c.history, 1)
		for _, opened := range []string{"cold_resume", ""} {
			if got := r.post(body, codexwords.HeaderMetadata, metadata(fmt.Sprint(opened, i), opened)).body; strings.Contains(got, refusalText) != c.kept {
				t.Errorf("%s, opened as %q, got %s", c.history, opened, got)
			}
		}
	}
}

func TestAPlanIsKeptBeforeTheSessionFileShowsIt(t *testing.T) {
	r := newAnsweringRig(t)
	path := filepath.Join(string(r.Home), "sessions", "rollout-2026-01-01T10-00-00-a.jsonl")
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(`{"type":"session_meta","payload":{}}`+"\n"+`{"type":"turn_context","payload":{"model":"gpt-6"}}`+"\n"), 0o600))
	socket := r.dial(metadata("a", "cleared"))
	for _, prompt := range []string{"A previous agent produced the plan below.\n\n# A private plan", "Try again."} {
		socket.turn(request(gpt, prompt)).wantRefusal(t)
	}
}

func TestAFallbacksAnswerLeavesAThreadGPTs(t *testing.T) {
	r := newAnsweringRig(t, func(s *settings.Settings) { s.Native.Fallback = []string{routed} })
	r.openAI.Reply(fake.HTTPError(429, spentQuota))
	answer := r.post(request(gpt, "hi"), codexwords.HeaderMetadata, metadata("a", "new")).events()
	history := `{"type":"message","id":"msg_01a2d76e-857a-7940-895a-64d1cf2d0030","role":"user","content":[{"type":"input_text","text":"hi"}]},` +
		`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Routed."}]},`
	if !strings.Contains(fmt.Sprint(answer.items()), "Routed.") {
		t.Fatalf("the fallback did not answer: %v", answer)
	}
	body := strings.Replace(request("gpt-other", "go on"), `"input":[`, `"input":[`+history, 1)
	r.post(body, codexwords.HeaderMetadata, metadata("a", "cold_resume")).events().wantText(t, "Native.")
}

func TestOnlyASpentQuotaBringsInTheFallback(t *testing.T) {
	r := newAnsweringRig(t, func(s *settings.Settings) { s.Native.Fallback = []string{"no/such-model", routed} })
	for i, c := range []struct {
		status    int
		refusal   string
		fallsBack bool
	}{
		{429, `{"type":"usage_limit_reached","resets_at":1}`, true},
		{429, `{"type":"usage_not_included"}`, true},
		{429, `{"type":"invalid_request_error","code":"insufficient_quota"}`, true},
		{429, `{"code":"project_spend_limit_exceeded"}`, true},
		{429, `{"code":"rate_limit_exceeded"}`, false},
		{503, `{"code":"server_is_overloaded"}`, false},
	} {
		r.openAI.Reply(fake.HTTPError(c.status, `{"error":`+c.refusal+`}`))
		if got := r.post(request(fmt.Sprint(gpt, i), "hi")); strings.Contains(got.body, "Routed.") != c.fallsBack {
			t.Errorf("%s: Codex got %s", c.refusal, got.body)
		}
	}
}
