package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// notices returns the adapter's own messages in a reply.
func notices(ending gjson.Result) (texts []string) {
	for _, text := range ending.Get("response.output.#.content.0.text").Array() {
		if strings.HasPrefix(text.Str, "[codex-adapter]") {
			texts = append(texts, text.Str)
		}
	}
	return texts
}

func wantNotice(t *testing.T, ending gjson.Result, words string) {
	t.Helper()
	told := notices(ending)
	if ending.Get("type").Str != "response.completed" || len(told) != min(len(words), 1) || !strings.Contains(strings.Join(told, ""), words) {
		t.Errorf("want a notice with %q, got %.900s", words, ending.Raw)
	}
}

func (b *bench) lastBody() string { return b.bodies[len(b.bodies)-1] }

var sighted = map[string]provider.Model{"a": {Images: new(true)}}

func TestAGuessAboutImagesStaysInItsThread(t *testing.T) {
	image := noise("png", 500, 1)
	for name, test := range map[string]struct{ refusal, text, notice string }{
		"a body of no stated size": {refuses(413, "Request Entity Too Large"), strings.Repeat("word ", 80_000), "smaller copy"},
		"a body of a stated size":  {refuses(413, "Exceeded limit on max bytes to request body : 600000"), strings.Repeat("word ", 80_000), "smaller copy"},
		"an image of no such size": {refuses(400, "The image is too large"), "hi", "smaller copy"},
		"its shape":                {refuses(400, "Image aspect ratio is not supported"), "hi", "image 1"},
		"no reason":                {refuses(400, "Bad Request"), "hi", "image 1"},
		"a refusal in the stream":  {`data: {"error":{"code":400,"message":"Bad Request"}}` + "\n\n", "hi", "image 1"},
	} {
		t.Run(name, func(t *testing.T) {
			b := &bench{replies: []string{test.refusal, saysHello, saysHello, saysHello}, facts: sighted}
			history := message("user", test.text) + "," + shows(image)
			_, ending := b.run(t, history, "a")
			wantNotice(t, ending, test.notice)

			record, other := b.run(t, shows(image), "a")
			if wantNotice(t, other, ""); !strings.Contains(b.lastBody(), image) || record.Lessons != nil {
				t.Errorf("another thread did not get its image whole: %+v", record.Lessons)
			}

			b.engine = nil // a restart
			record, later := b.run(t, history+replayed(ending)+","+message("user", "more"), "a")
			wantNotice(t, later, "")
			if b.wantPrefix(t, 1, 3); len(record.Lessons) != 1 || record.Lessons[0].Stated {
				t.Errorf("recorded %+v", record.Lessons)
			}
		})
	}
}

func TestAnImageThatWasLeftOutCanBeAttachedAgain(t *testing.T) {
	image, refusal := noise("png", 20, 1), refuses(400, "Bad Request")
	b := &bench{replies: []string{refusal, saysHello, saysHello, refusal, saysHello}, facts: sighted}
	_, ending := b.run(t, shows(image), "a")
	again := shows(image) + replayed(ending) + "," + shows(image)
	b.run(t, again, "a")
	if b.wantPrefix(t, 1, 2); strings.Count(b.lastBody(), image) != 1 {
		t.Errorf("sent %s", b.lastBody())
	}
	_, ending = b.run(t, again, "a")
	wantNotice(t, ending, "image 2")
}

func TestAStatedLessonReachesOtherThreadsWhichAreToldOnce(t *testing.T) {
	for _, test := range []struct {
		refusal, gone, notice string
		lesson                journal.Lesson
	}{
		{"image exceeds maximum: 330000 bytes > 100000 bytes", noise("png", 500, 1), "100 KB", journal.Lesson{Part: turn.RefusedImageBytes, Limit: 100000}},
		{"This model does not support image input.", "data:image", "cannot see", journal.Lesson{Part: turn.RefusedImages}},
		{"Unknown parameter: 'parallel_tool_calls'", "parallel_tool_calls", "several tools", journal.Lesson{Part: turn.RefusedField, Name: "parallel_tool_calls"}},
		{"max_tokens: 9000 > 2000", `"max_tokens":9000`, "2000 tokens", journal.Lesson{Part: turn.RefusedOutputLimit, Limit: 2000}},
		{"reasoning_effort must be one of low, medium, or high", "xhigh", `"high" instead`, journal.Lesson{Part: turn.RefusedEffort, Name: "xhigh", Sent: "high"}},
	} {
		b := &bench{replies: []string{refuses(400, test.refusal), saysHello, saysHello, saysHello}, effort: "xhigh",
			facts: map[string]provider.Model{"a": {Images: new(true), OutputLimit: 9000, Efforts: []string{"high", "xhigh"}}}}
		history := shows(noise("png", 500, 1))
		_, first := b.run(t, history, "a")
		wantNotice(t, first, test.notice)
		_, other := b.run(t, history, "a")
		wantNotice(t, other, test.notice)
		record, later := b.run(t, history+replayed(other)+","+message("user", "more"), "a")
		wantNotice(t, later, "")
		test.lesson.Stated = true
		if !strings.Contains(b.bodies[0], test.gone) || strings.Contains(b.bodies[2], test.gone) || !slices.Equal(record.Lessons, []journal.Lesson{test.lesson}) {
			t.Errorf("%s: recorded %+v, and sent %.300s", test.refusal, record.Lessons, b.bodies[2])
		}
	}
}

func TestAComplaintAboutAFieldStaysInItsThread(t *testing.T) {
	for field, complaint := range map[string]string{
		`"max_tokens":9000`:   "max_tokens is too large",
		`"max_tokens"`:        "Invalid request: could not handle 'max_tokens'",
		"reasoning_effort":    "Unexpected failure in reasoning_effort",
		"parallel_tool_calls": "parallel_tool_calls is temporarily unavailable",
	} {
		b := &bench{replies: []string{refuses(400, complaint), saysHello, saysHello, saysHello}, effort: "high",
			facts: map[string]provider.Model{"a": {OutputLimit: 9000, Efforts: []string{"high"}}}}
		_, ending := b.run(t, message("user", "hi"), "a")
		wantNotice(t, ending, "Other threads are not affected")
		b.run(t, message("user", "another thread"), "a")
		_, later := b.run(t, message("user", "hi")+replayed(ending)+","+message("user", "more"), "a")
		wantNotice(t, later, "")
		for i, want := range []bool{true, false, true, false} {
			if strings.Contains(b.bodies[i], field) != want {
				t.Errorf("%s: request %d is %s", complaint, i, b.bodies[i])
			}
		}
	}
}

func TestALessonRunsOut(t *testing.T) {
	for until, sent := range map[time.Duration]bool{-time.Minute: true, time.Hour: false} {
		b := &bench{replies: []string{saysHello}}
		reply := turn.NewReply(discard{}, "resp_1")
		reply.Memo(turn.Memo{Model: "a", Lessons: []turn.Lesson{{Refused: turn.Refused{Part: turn.RefusedField, Name: "parallel_tool_calls"}, Until: time.Now().Add(until)}}})
		b.run(t, fmt.Sprintf("%s,%s,%[1]s", message("user", "hi"), reply.Items()[0]), "a")
		if strings.Contains(b.lastBody(), "parallel_tool_calls") != sent {
			t.Errorf("with %v to run, sent %s", until, b.lastBody())
		}
	}
}

func TestARefusalOfWhatWasNotSentTeachesNothing(t *testing.T) {
	b := &bench{replies: []string{refuses(400, "Unknown parameter: 'response_format'"), saysHello}}
	if record, ending := b.run(t, message("user", "hi"), "a"); len(b.bodies) != 1 || record.Recoveries != nil {
		t.Errorf("%d requests ended with %s", len(b.bodies), ending.Raw)
	}
}

func TestARefusedEffortLeavesOtherThreadsTheirs(t *testing.T) {
	b := &bench{replies: []string{refuses(400, "reasoning_effort must be one of low, medium, or high"), saysHello, saysHello}, effort: "xhigh",
		facts: map[string]provider.Model{"a": {Efforts: []string{"low", "high", "xhigh"}}}}
	b.run(t, message("user", "hi"), "a")
	b.effort = "high"
	record, ending := b.run(t, message("user", "another thread"), "a")
	if wantNotice(t, ending, ""); gjson.Get(b.lastBody(), "reasoning_effort").Str != "high" || record.Lessons != nil {
		t.Errorf("sent %s, and recorded %+v", b.lastBody(), record.Lessons)
	}
}

func TestAnEffortIsReadInAnyCaseOrRefused(t *testing.T) {
	facts := map[string]provider.Model{"a": {Efforts: []string{"low", "high", "Deep"}}}
	for chosen, sent := range map[string]string{"High": "high", "XHIGH": "high", "deep": "Deep"} {
		b := &bench{replies: []string{saysHello}, facts: facts, effort: chosen}
		if b.run(t, message("user", "hi"), "a"); gjson.Get(b.lastBody(), "reasoning_effort").Str != sent {
			t.Errorf("%s: sent %s", chosen, b.lastBody())
		}
	}
	b := &bench{facts: facts, effort: "hihg"}
	_, ending := b.run(t, message("user", "hi"), "a", "b")
	if failure := ending.Get("response.error"); len(b.bodies) > 0 || failure.Get("code").Str != "invalid_prompt" || !strings.Contains(failure.Raw, "low, high, Deep") {
		t.Errorf("%d requests ended with %s", len(b.bodies), ending.Raw)
	}
}

func TestAMissingFinishReasonIsACutWhereTheServerSendsThem(t *testing.T) {
	call := calls("exec_command", `{"cmd":"ls"}`)
	bareText, bareCall := breaksOff+"data: [DONE]\n\n", strings.Replace(call, `"finish_reason":"tool_calls"`, `"finish_reason":null`, 1)
	for name, test := range map[string]struct {
		replies []string
		cut     []bool
	}{
		"it has been sending them":    {[]string{saysHello, bareText, bareText, saysHello}, []bool{false, true, true, false}},
		"it never does":               {[]string{bareText, bareCall, bareText}, []bool{false, false, false}},
		"it sends none beside calls":  {[]string{saysHello, bareCall, bareCall}, []bool{false, false, false}},
		"a cut between calls":         {[]string{call, bareCall}, []bool{false, true}},
		"a cut after steps of calls":  {[]string{call, bareText, saysHello, bareText}, []bool{false, true, false, true}},
		"it sends them only by calls": {[]string{call, bareText, bareText, call, bareText}, []bool{false, true, false, false, false}},
	} {
		b := &bench{replies: test.replies}
		for i, cut := range test.cut {
			record, ending := b.run(t, message("user", "hi"), "a")
			if (ending.Get("response.error.code").Str == "server_error") != cut || (record.Cause == turn.CauseCutOff) != cut {
				t.Errorf("%s: reply %d ended with %s", name, i, ending.Raw)
			}
		}
	}
}

func TestUserIsToldOfImagesTooOldToBeDescribed(t *testing.T) {
	var images []string
	for i := range mostDescribed + 1 {
		images = append(images, noise("png", 8, byte(i)))
	}
	b := &bench{replies: slices.Repeat([]string{saysHello}, len(images)), facts: map[string]provider.Model{"a": {Vision: "eyes"}, "eyes": {Images: new(true)}}}
	_, ending := b.run(t, shows(images...), "a")
	wantNotice(t, ending, "oldest images")
}
