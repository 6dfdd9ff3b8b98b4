package engine

import (
	"fmt"
	"strings"
	"testing"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

func TestOverflowHasTwoCompactionsThatKeepLessAndLess(t *testing.T) {
	history := message("user", "hi")
	for i := range 20 {
		history += ran("exec_command", fmt.Sprintf(`{"cmd":"cat %d"}`, i), strings.Repeat("line ", 800))
	}
	b := &bench{replies: []string{overflowed, saysHello, overflowed, saysHello, overflowed, overflowed}}
	for _, keepsSteps := range []bool{true, false} {
		if _, ending := b.run(t, history, "a"); ending.Get("response.end_turn").Raw != "false" {
			t.Fatalf("the overflow ended with %s", ending.Raw)
		}
		_, ending := b.run(t, history+`,{"type":"compaction_trigger"}`, "a")
		item, _ := turn.ReadItem(turn.JSON(ending.Get("response.output.0").Raw))
		if _, kept, _ := item.Summary(); kept == nil || (len(kept.Steps) > 0) != keepsSteps {
			t.Fatalf("the compaction kept %+v", kept)
		}
	}
	if _, ending := b.run(t, history, "a"); ending.Get("response.error.code").Str != "context_length_exceeded" {
		t.Errorf("the third overflow ended with %s", ending.Raw)
	}
	if _, ending := b.run(t, history, "a"); ending.Get("response.end_turn").Raw != "false" {
		t.Errorf("the next turn's overflow ended with %s", ending.Raw)
	}
}

func TestMessageThatIsTooLarge(t *testing.T) {
	huge := message("user", strings.Repeat("huge ", 30_000))
	small := map[string]provider.Model{"a": {Window: 32_768}}
	for name, b := range map[string]*bench{
		"for a known window":          {facts: small},
		"for a window that is named":  {replies: []string{refuses(400, "prompt is too long: 40000 tokens > 32768 maximum")}},
		"for a window that is hidden": {replies: []string{overflowed}},
	} {
		refusals := len(b.replies)
		b.replies = append(b.replies, saysHello, saysHello)
		if _, ending := b.run(t, huge, "a"); !strings.Contains(ending.Get("response.error.message").Str, "your message is too large") ||
			ending.Get("response.error.code").Str != "invalid_prompt" || len(b.bodies) != refusals {
			t.Fatalf("%s: %d requests ended with %s", name, len(b.bodies), ending.Raw)
		}
		_, memo, _ := strings.Cut(b.events[len(b.events)-2], `"item":`)
		next := huge + "," + strings.TrimSuffix(memo, "}") + "," + message("user", "next")
		b.run(t, next, "a")
		b.run(t, next, "larger")
		if strings.Count(b.bodies[refusals], "huge") > 100 || strings.Count(b.bodies[refusals+1], "huge") != 30_000 {
			t.Errorf("%s: the message must go to the larger model alone", name)
		}
	}

	b := &bench{facts: small, replies: []string{saysHello}}
	if record, ending := b.run(t, huge, "a", "larger"); record.Fallback != "larger" || ending.Get("type").Str != "response.completed" {
		t.Errorf("with a fallback it ended with %s", ending.Raw)
	}
}

func TestNamedWindowThatInstructionsHalfFillIsNotCompactedFor(t *testing.T) {
	b := &bench{replies: []string{refuses(400, "request (9000 tokens) exceeds the available context size (4096 tokens)")}}
	_, ending := b.run(t, message("developer", strings.Repeat("rule ", 2000))+","+message("user", "hi")+ran("exec_command", `{"cmd":"ls"}`, "a.go"), "a")
	if !strings.Contains(ending.Get("response.error.message").Str, "a window of 4096 tokens is too small") {
		t.Errorf("ended with %s", ending.Raw)
	}
}
