package toolbridge

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// compacted returns the history that Codex replays after a compaction: the user's messages as it has them, and the summary.
func compacted(t failer, usersMessages, items []turn.Item, room int, login bool) []turn.Item {
	kept := Keep(items, room)
	summary := turn.Item{Type: turn.ItemCompaction, Sealed: turn.Envelope{Text: turn.Text("notes"), Kept: kept}.Seal()}
	if !login {
		summary = userNote(turn.WithKept(turn.Text(codexwords.SummaryOpening+`\nnotes`), kept))
	}
	if _, read, _ := summary.Summary(); read == nil || len(read.Steps) != len(kept.Steps) {
		t.Fatalf("%+v was read back as %+v", kept, read)
	}
	if written := len(StepsAsText(kept)); written > len(turn.Envelope{Kept: kept}.Seal()) {
		t.Fatalf("the steps take %d bytes as text, for which a detached thread has no room", written)
	}
	return Unpack(append(slices.Clone(usersMessages), summary))
}

func TestRepeatedCompactionsKeepWholeStepsAndLeaveRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room, login := rapid.IntRange(4000, 20_000).Draw(t, "room"), rapid.Bool().Draw(t, "login")
		var usersMessages, items []turn.Item
		for n := range rapid.IntRange(1, 25).Draw(t, "steps") {
			text := fmt.Sprint(n, strings.Repeat(` "é"`, rapid.IntRange(0, 1500).Draw(t, "size")))
			a, b := fmt.Sprint("a", n), fmt.Sprint("b", n)
			step := readRequest(t, "[]", rapid.SampledFrom([][]string{
				{user(text), assistant("fine")},
				{thought("me", "hm"), call(a), output(a, text)},
				{assistant(text), call(a), call(b), output(b, "b"), picture(a)},
				{call(a), output(a, "a"), call(b), output(b, text)},
				{searched(text, true)},
			}).Draw(t, "step")...).Items
			if items = append(items, step...); step[0].Role == turn.RoleUser {
				usersMessages = append(usersMessages, step[0])
			}
			if !rapid.Bool().Draw(t, "compact") {
				continue
			}
			items = compacted(t, usersMessages, items, room, login)
			if size := HistoryTokens(items); size > room*3/4+leastRequestTokens+100 {
				t.Fatalf("%d tokens are left of a room of %d", size, room)
			}
			prompt, _, _ := Flatten(&turn.Request{Items: items}, Options{Maker: "me"})
			checkPrompt(t, prompt)
			shown := ""
			for _, message := range prompt.Messages {
				for _, block := range message.Blocks {
					shown += string(block.Text)
					for _, content := range block.Content {
						shown += string(content.Text)
					}
				}
			}
			if strings.Count(shown, "notes") != 1 || strings.Contains(shown, "interrupted") || strings.Contains(shown, "earlier tool call") || turn.HasEnvelope([]byte(shown)) {
				t.Fatalf("a summary nests, or a call has lost its result: %s", render(prompt))
			}
		}
	})
}

func TestKeptStepsAreWordForWord(t *testing.T) {
	steps := []string{
		user("go"), thought("me", "hm"), assistant(`a "quote"`), callWith("a", "space", "f", `{"x":"\n"}`), output("a", "line\n\\"),
		`{"type":"tool_search_call","call_id":"s","arguments":{"query":"q"}}`, loaded("s", function("g")), searched("evidence", true),
	}
	items := readRequest(t, "[]", steps...).Items
	for _, login := range []bool{true, false} {
		if got := compacted(t, items[:1], items, 100_000, login); !reflect.DeepEqual(got[1:], items) {
			t.Errorf("with login %t, kept\n%+v\nof\n%+v", login, got[1:], items)
		}
	}
}

// withImage returns a message in the form that Codex gives it when the texts come before the image.
func withImage(said ...string) turn.Item {
	item := turn.Item{Type: turn.ItemMessage, Role: turn.RoleUser}
	for _, text := range append(said, codexwords.TagImage+" name=[Image #1]>") {
		item.Parts = append(item.Parts, turn.Part{Text: turn.Text(text)})
	}
	item.Parts = append(item.Parts,
		turn.Part{Type: turn.PartImage, Text: turn.Text("data:image/png;base64,AAAA")}, turn.Part{Text: turn.Text(codexwords.TagImageEnd)})
	return item
}

func TestAMessageWithAnImageIsKeptOnce(t *testing.T) {
	answer := readRequest(t, "[]", assistant("fine")).Items[0]
	for _, said := range [][]string{{"Look."}, {"A file.", "Look."}} {
		for login, retained := range map[bool]turn.Item{true: withImage(said...), false: userNote(turn.Text(strings.Join(said, "")))} {
			got := compacted(t, []turn.Item{retained}, []turn.Item{withImage(said...), answer}, 100_000, login)
			want := withImage(said...)
			if !login {
				want = withoutImages(want)
			}
			if !reflect.DeepEqual(got[1:], []turn.Item{want, answer}) {
				t.Errorf("with login %t, %q became %+v", login, said, got)
			}
		}
	}
}

func TestAMessageWithAnImageIsKnownByItsWords(t *testing.T) {
	long := readRequest(t, "[]", assistant(strings.Repeat("x", 200_000))).Items[0]
	if first := Keep([]turn.Item{withImage("The task."), long}, 100_000).FirstRequest; string(first) != "The task." {
		t.Errorf("the first request is kept as %q", first)
	}
	refused := []turn.Item{withImage("The task.")}
	if RefuseNewestRequest(refused); string(words(&refused[0])) != "The task."+refusedNote {
		t.Errorf("a refused message became %q", words(&refused[0]))
	}
}

func TestImagesThatAreLeftOutTakeNoRoomFromTheirStep(t *testing.T) {
	items := readRequest(t, "[]", user("go"), call("a"), call("b"), call("c"), picture("a"), picture("b"), output("c", "text")).Items
	if kept := Keep(items, 4000); len(kept.Steps) != len(items) {
		t.Errorf("kept %+v", kept.Steps)
	}
}

func TestASummaryIsCurrentUntilItWouldLeaveSomethingOut(t *testing.T) {
	for _, test := range []struct {
		since []string
		want  string
	}{
		{want: "notes"},
		{since: []string{user("one")}, want: "notes"},
		{since: []string{user("one"), user("two")}},
		{since: []string{user("one"), assistant("fine")}},
		{since: []string{output("a", "late")}},
	} {
		summary := turn.Item{Type: turn.ItemCompaction, Sealed: turn.Envelope{Text: turn.Text("notes"), Kept: &turn.Kept{}}.Seal()}
		items := append([]turn.Item{summary}, readRequest(t, "[]", append(test.since, user("Summarise."))...).Items...)
		if got := CurrentSummary(items); string(got) != test.want {
			t.Errorf("after %q the current summary is %q", test.since, got)
		}
	}
}

func TestAtMostTwentyThousandTokensOfStepsAreKept(t *testing.T) {
	steps := []string{user("go")}
	for n := range 100 {
		steps = append(steps, call(fmt.Sprint(n)), output(fmt.Sprint(n), strings.Repeat("x", 8000)))
	}
	if size := HistoryTokens(Keep(readRequest(t, "[]", steps...).Items, 190_000).Steps); size < 18_000 || size > 20_000 {
		t.Errorf("kept %d tokens", size)
	}
}

// The samples are compaction items as releases wrote them. Threads hold such items for ever, so never change one.
func TestCompactionsOfEachReleaseStillOpen(t *testing.T) {
	for file, want := range map[string][]string{
		"compaction-0.3.0.json":          {"An old summary."},
		"compaction-0.4.0.json":          {"A summary.", "cat a.txt", "The result."},
		"compaction-0.4.0-no-login.json": {"A summary.", "cat a.txt", "The result."},
	} {
		item, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		request := readRequest(t, "[]", string(item))
		request.Items = Unpack(request.Items)
		prompt, _, _ := Flatten(request, Options{})
		native, _ := ForNative(fmt.Appendf(nil, `{"input":[%s]}`, item))
		for _, part := range want {
			if routed := transcriptOf(prompt); !strings.Contains(routed, part) {
				t.Errorf("%s: a routed model gets %s", file, routed)
			}
			if text := gjson.GetBytes(native, "input.0.content.0.text").Str; !strings.Contains(text, part) || turn.HasEnvelope(native) {
				t.Errorf("%s: GPT gets %s", file, native)
			}
		}
	}
}

func transcriptOf(prompt *turn.Prompt) string {
	return SummaryPrompt(prompt, 0).Messages[0].Blocks[0].Text.String()
}
