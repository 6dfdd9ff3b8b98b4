package journal

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"codex-adapter/internal/turn"
)

func newPrompt() *turn.Prompt {
	return &turn.Prompt{
		System:    []turn.Text{turn.Text("be"), turn.Text("brief")},
		Functions: []turn.Function{{Name: "run", Parameters: turn.JSON("{}")}},
		Messages: []turn.Message{
			{Role: turn.RoleUser, Blocks: []turn.Block{{Text: turn.Text("list")}, {Type: turn.BlockImage, Text: turn.Text("data:")}}},
			{Role: turn.RoleAssistant, Blocks: []turn.Block{{Type: turn.BlockThought}, {Type: turn.BlockCall, CallID: "c", Name: "run"}}},
			{Role: turn.RoleUser, Blocks: []turn.Block{{Type: turn.BlockResult, CallID: "c", Content: []turn.Block{{Text: turn.Text("a.go")}}}}},
		},
	}
}

// compare notes a request on a provider that reports no usage.
func compare(prefixes *Prefixes, thread string, prompt *turn.Prompt) string {
	return prefixes.Break(&Record{Thread: thread, Estimated: true}, Reading{Prompt: prompt, Usage: turn.Usage{Input: 1000}})
}

func TestBreakFallsOnTheTurnThatPaid(t *testing.T) {
	var prefixes Prefixes
	changed := newPrompt()
	changed.Effort = "high"
	const old = "01890000-0000-7000-8000-000000000000"
	fork := fmt.Sprintf("%08x-0000-7000-8000-000000000000", time.Now().Add(time.Hour).UnixMilli()>>16)
	for _, step := range []struct {
		what          string
		record        Record
		prompt        *turn.Prompt
		input, cached int
		want          string
	}{
		{"an old thread, read afresh", Record{Thread: old, Model: "a"}, newPrompt(), 1000, 0, BreakRestart},
		{"a prompt too short to be cached", Record{Thread: old, Model: "a"}, newPrompt(), 1000, 0, ""},
		{"a large result after a cached start", Record{Thread: old, Model: "a"}, newPrompt(), 9000, 960, ""},
		{"the same prompt, read afresh", Record{Thread: old, Model: "a"}, newPrompt(), 9000, 0, BreakExpired},
		{"a change that the cache survived", Record{Thread: old, Model: "a"}, changed, 9100, 9000, ""},
		{"a failed try", Record{Thread: old, Model: "a", Outcome: Failed}, nil, 0, 0, ""},
		{"the try that paid", Record{Thread: old, Model: "a"}, newPrompt(), 9100, 0, "effort"},
		{"a fallback", Record{Thread: old, Model: "a", Fallback: "b"}, newPrompt(), 9100, 0, BreakModelSwitch},
		{"GPT", Record{Thread: old, Model: "gpt", InputTokens: 9000}, nil, 0, 0, BreakModelSwitch},
		{"a description", Record{Thread: old, Model: "eyes", Purpose: PurposeVision}, changed, 500, 0, ""},
		{"the summary", Record{Thread: old, Model: "gpt", Purpose: "compaction", Outcome: Completed, InputTokens: 9000}, nil, 0, 0, ""},
		{"after it", Record{Thread: old, Model: "gpt", InputTokens: 3000, CachedTokens: 1000}, nil, 0, 0, BreakCompaction},
		{"and on", Record{Thread: old, Model: "gpt", InputTokens: 3100, CachedTokens: 2944}, nil, 0, 0, ""},
		{"a fork", Record{Thread: fork, Model: "a"}, newPrompt(), 1000, 0, ""},
		{"a restart that the cache survived", Record{Thread: "other", Model: "a"}, newPrompt(), 1000, 800, ""},
	} {
		if got := prefixes.Break(&step.record, Reading{Prompt: step.prompt, Usage: turn.Usage{Input: step.input, Cached: step.cached}}); got != step.want {
			t.Errorf("%s: got %q, want %q", step.what, got, step.want)
		}
	}
}

func TestBreakNamesTheFirstDifference(t *testing.T) {
	for i, test := range []struct {
		want   string
		change func(*turn.Prompt)
	}{
		{"", func(*turn.Prompt) {}},
		{"", func(p *turn.Prompt) { p.Messages = append(p.Messages, p.Messages[1:]...) }},
		{"", func(p *turn.Prompt) { p.Messages[2].Blocks = append(p.Messages[2].Blocks, turn.Block{}) }},
		{"", func(p *turn.Prompt) { p.Messages = p.Messages[:1] }},
		{"system prompt", func(p *turn.Prompt) { slices.Reverse(p.System); p.Effort = "high" }},
		{"tools", func(p *turn.Prompt) { p.Functions = append(p.Functions, turn.Function{Name: "new"}) }},
		{"tools", func(p *turn.Prompt) { p.Functions[0].Parameters = turn.JSON("{ }") }},
		{"tools", func(p *turn.Prompt) { p.HostedSearch = turn.JSON("{}") }},
		{"effort", func(p *turn.Prompt) { p.Effort = "high" }},
		{"message 1 (text)", func(p *turn.Prompt) { p.Messages[0].Blocks[0].Text[0] = 'L' }},
		{"message 1 (image)", func(p *turn.Prompt) { p.Messages[0].Blocks[1].Text = nil }},
		{"message 2 (reasoning)", func(p *turn.Prompt) { p.Messages[1].Blocks[0].State = turn.JSON("1") }},
		{"message 2 (tool call)", func(p *turn.Prompt) { p.Messages[1].Blocks = p.Messages[1].Blocks[1:] }},
		{"message 3 (tool result)", func(p *turn.Prompt) { p.Messages[2].Blocks[0].Content[0].Text = nil }},
	} {
		var prefixes Prefixes
		prompt := newPrompt()
		first := compare(&prefixes, "thread", prompt) + compare(&prefixes, "", prompt)
		test.change(prompt)
		others := compare(&prefixes, "another thread", prompt) + compare(&prefixes, "", prompt)
		got, again := compare(&prefixes, "thread", prompt), compare(&prefixes, "thread", prompt)
		if got != test.want || first+others+again != "" {
			t.Errorf("case %d: got %q, want %q; false alarms: %q", i, got, test.want, first+others+again)
		}
	}
}

func TestPrefixesForgetOnlyQuietThreads(t *testing.T) {
	var prefixes Prefixes
	prompt, busy := newPrompt(), newPrompt()
	for i := range 30_000 {
		compare(&prefixes, strconv.Itoa(i), prompt)
		if busy.Effort = strconv.Itoa(i); i%1000 == 0 && compare(&prefixes, "busy", busy) == "" && i > 0 {
			t.Fatalf("the busy thread was forgotten after %d others", i)
		}
	}
	if compare(&prefixes, "0", busy) != "" {
		t.Error("the oldest thread is still remembered")
	}
}

func BenchmarkBreak60KB(b *testing.B) {
	var prefixes Prefixes
	prompt := newPrompt()
	prompt.System[0] = bytes.Repeat([]byte("x"), 60<<10)
	for b.Loop() {
		compare(&prefixes, "thread", prompt)
	}
}
