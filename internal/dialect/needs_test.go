package dialect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

// A cache is hit only where an earlier request had a mark, on the same bytes, at most twenty blocks before a mark of
// this one. Here each request must have a mark exactly where the last one ended, however many calls came between.
func TestEachChatRequestIsMarkedWhereTheLastOneEnded(t *testing.T) {
	const mark = `,"cache_control":` + ephemeral
	for _, place := range []MarkPlace{MarksOnParts, MarksOnToolMessages} {
		prompt := chatting(blocks{text("begin")})
		prompt.System = []turn.Text{turn.Text("Be brief.")}
		var last []string
		for step, calls := range []int{1, 30, 0, 2, 0, 0, 25, 1} {
			body := encode(t, "chat", prompt, Target{Needs: Needs{CacheMarks: true}, Quirks: Quirks{Marks: place}})
			var messages []string
			var marked []int
			for i, message := range gjson.Get(body, "messages").Array() {
				messages = append(messages, strings.ReplaceAll(message.Raw, mark, ""))
				at := message.Get("content.@reverse.0.cache_control")
				if place == MarksOnToolMessages && message.Get("role").Str == "tool" {
					at = message.Get("cache_control")
				}
				if at.Exists() {
					marked = append(marked, i)
				}
			}
			want := slices.Compact([]int{0, max(0, len(last)-1), len(messages) - 1})
			if !slices.Equal(marked, want) || strings.Count(body, mark) != len(want) || !slices.Equal(messages[:len(last)], last) {
				t.Fatalf("step %d has marks on %v, want %v and the last request's messages: %s", step, marked, want, body)
			}
			last = messages

			answer, results := blocks{text("said")}, blocks{}
			for i := range calls {
				id := fmt.Sprint("c", step, "n", i)
				answer, results = append(answer, called(id, "")), append(results, result(id, text("out]}")))
			}
			switch {
			case step == 3 || step == 4:
				results = append(results, text("look"), image("data:image/png;base64,AAAA"))
			case calls == 0:
				results = append(results, text("more"))
			}
			prompt.Messages = append(prompt.Messages, turn.Message{Role: turn.RoleAssistant, Blocks: answer}, turn.Message{Role: turn.RoleUser, Blocks: results})
		}
	}
}

func TestARefusedNeedIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		dialect, refusal, sign string
		target                 Target
	}{
		{"chat", "messages.0.content.0.cache_control: Extra inputs are not permitted", `"content":[{"type":"text","text":"Be`, Target{Needs: Needs{CacheMarks: true}}},
		{"responses", "Unknown parameter: 'cache_control'.", "cache_control", Target{Needs: Needs{CacheMarks: true}}},
		{"chat", "Unrecognized request argument supplied: preserve_thinking", "preserve_thinking", Target{Needs: Needs{KeptThinking: PreserveThinking}}},
		{"chat", "Unknown parameter: 'thinking.keep'.", `"keep"`, Target{Needs: Needs{KeptThinking: KeepAllThinking}}},
		{"chat", "property 'thinking' is unsupported", "clear_thinking", Target{Needs: Needs{KeptThinking: DoNotClearThinking}}},
		{"chat", "chat_template is not supported for Mistral tokenizers.", templateField, Target{Quirks: Quirks{TemplateVariables: true}}},
		{"chat", "messages.2.tool_calls.0.extra_content: Extra inputs are not permitted", "extra_content", Target{Needs: Needs{SignedCalls: true}}},
		{"anthropic", "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", "eager_input", Target{Needs: Needs{EagerArguments: true}}},
	} {
		fault := named(c.dialect).ReadError(400, nil, []byte(`{"error":{"message":`+turn.Quote(c.refusal)+`}}`))
		mended, changed := c.target.Without(fault.Refused)
		if !changed || !strings.Contains(encode(t, c.dialect, toolTurn(), c.target), c.sign) || strings.Contains(encode(t, c.dialect, toolTurn(), mended), c.sign) {
			t.Errorf("%q was read as %+v, and does not take %s away", c.refusal, fault.Refused, c.sign)
		}
	}
}

func TestGeminisContinuationIsACutAnswer(t *testing.T) {
	outcome, err := named("chat").Decode(strings.NewReader(asEvents(delta(`"content":"Half"`), finish("CONTINUATION"), "[DONE]")), Target{}, func(turn.Event) {})
	if err != nil || outcome.Stop != turn.StopLength {
		t.Errorf("got %+v, %v", outcome, err)
	}
}
