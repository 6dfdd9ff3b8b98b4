package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// writes streams a field of the delta in pieces, and then ends for the given reason.
func writes(field, reason string, pieces ...string) (stream string) {
	for _, piece := range pieces {
		stream += `data: {"choices":[{"delta":{"` + field + `":` + turn.Quote(piece) + `}}]}` + "\n\n"
	}
	return stream + streams("{}", reason)
}

// deltas joins what the user was shown of one kind, as it came.
func (b *bench) deltas(kind string) (text string) {
	for _, event := range b.events {
		if gjson.Get(event, "type").Str == "response."+kind+".delta" {
			text += gjson.Get(event, "delta").Str
		}
	}
	return text
}

func TestACutAnswerIsFinishedAndNothingIsShownTwice(t *testing.T) {
	const start = `The wombat digs "long" burrows beneath the old gum tr`
	for name, test := range map[string]struct {
		sequel, want string
	}{
		"it goes on":                {writes("content", "stop", "ees", "."), start + "ees."},
		"it goes on after a space":  {writes("content", "stop", " ", "and so on."), start + " and so on."},
		"it thinks first":           {strings.TrimSuffix(writes("reasoning_content", "stop", "Hm."), streams("{}", "stop")) + says("ees."), start + "ees."},
		"it begins again":           {writes("content", "stop", start[:9], start[9:]+"ees."), start + "ees."},
		"it begins alike by chance": {writes("content", "stop", "The ", "end."), start + "The end."},
		"it ends while alike":       {writes("content", "stop", "T"), start + "T"},
		"it begins again, reworded": {writes("content", "stop", start[:20], start[20:43]+"oak."), start + "\n\noak."},
		"it has nothing to add":     {saysNothing, start},
	} {
		b := &bench{replies: []string{writes("content", "length", start), test.sequel}, facts: map[string]provider.Model{"a": {LargerOutputLimit: 32768}}}
		record, ending := b.run(t, message("user", "hi"), "a")
		output := ending.Get("response.output").Array()
		if b.deltas("output_text") != test.want || len(output) != 1 || output[0].Get("content.0.text").Str != test.want || ending.Get("type").Str != "response.completed" {
			t.Errorf("%s: the user saw %q, want %q, and it ended with %s", name, b.deltas("output_text"), test.want, ending.Raw)
		}
		second := gjson.Parse(b.bodies[1])
		if second.Get("max_tokens").Int() != 32768 || second.Get("messages.@reverse.1.content").Str != start || !slices.Equal(record.Recoveries, []string{"larger-limit"}) {
			t.Errorf("%s: after %v the second request was %.3000s", name, record.Recoveries, b.bodies[1])
		}
		b.wantPrefix(t, 0, 1)
	}
}

func TestASequelThatGoesBackALittleRepeatsNothing(t *testing.T) {
	const report = "The first line is whole.\nThe second, with a \"quote\", is cut in the mid"
	for name, test := range map[string]struct{ start, repeated, rest string }{
		"to its line":            {report, report[25:], "dle."},
		"by a few words":         {report, "cut in the mid", "dle."},
		"to the line before":     {"Title\n" + report, report, "dle."},
		"with nothing to add":    {report, report[25:], ""},
		"it quotes earlier text": {report, "", "line is whole, I said."},
		"a number goes on":       {"The total is 100", "", "100."},
		"a ruler goes on":        {"Title\n" + strings.Repeat("=", 20), "", strings.Repeat("=", 20)},
		"zeros go on":            {"data = [0, 0, 0, 0, 0, ", "", "0, 0, 0, 0, 0, 0]"},
		"a short line is twice":  {"Skip two:\nscanner.Scan()\n", "", "scanner.Scan()\nDone."},
		"equal rows go on":       {strings.Repeat("| a row that is longer than forty bytes | 0 |\n", 3)[2:], "", "| a row that is longer than forty bytes | 0 |\nDone."},
	} {
		sequel := test.repeated + test.rest
		for _, pieces := range [][]string{{sequel}, strings.SplitAfter(sequel, " "), strings.Split(sequel, "")} {
			b := &bench{
				replies: []string{writes("content", "length", test.start), writes("content", "stop", pieces...)},
				facts:   map[string]provider.Model{"a": {LargerOutputLimit: 32768}},
			}
			if b.run(t, message("user", "hi"), "a"); b.deltas("output_text") != test.start+test.rest {
				t.Errorf("%s, in %d pieces: the user saw %q", name, len(pieces), b.deltas("output_text"))
			}
		}
	}
}

func TestARefusalOfTheLargerLimitDoesNotSplitTheAnswer(t *testing.T) {
	const stated, vague = "max_tokens must be at most 8192", "max_tokens is too large"
	for refusal, later := range map[string][]string{stated: {saysHello}, vague: {refuses(400, vague), saysHello}} {
		b := &bench{
			replies: append([]string{writes("content", "length", "One half "), refuses(400, refusal), says("and the other.")}, later...),
			facts:   map[string]provider.Model{"a": {LargerOutputLimit: 32768}},
		}
		_, ending := b.run(t, message("user", "hi"), "a")
		if output := ending.Get("response.output").Array(); len(output) != 1 || output[0].Get("content.0.text").Str != "One half and the other." {
			t.Errorf("after %q it ended with %s", refusal, ending.Raw)
		}
		if _, ending = b.run(t, message("user", "again"), "a"); !strings.Contains(ending.Raw, "so this thread goes without") {
			t.Errorf("after %q the next request ended with %s", refusal, ending.Raw)
		}
	}
}

func TestReasoningThatWasCutIsAskedForAgainAndTheLimitIsKept(t *testing.T) {
	thinksAgain := strings.TrimSuffix(writes("reasoning_content", "stop", "Let me", " think it over."), streams("{}", "stop")) + saysHello
	b := &bench{
		replies: []string{writes("reasoning_content", "length", "Let me think"), thinksAgain, saysHello},
		facts:   map[string]provider.Model{"a": {LargerOutputLimit: 32768}},
	}
	b.run(t, message("user", "hi"), "a")
	if thought, text := b.deltas("reasoning_summary_text"), b.deltas("output_text"); thought != "Let me think it over." || text != "Hello." {
		t.Errorf("the user saw %q and %q", thought, text)
	}
	if first, second := gjson.Get(b.bodies[0], "messages").Raw, gjson.Get(b.bodies[1], "messages").Raw; first != second {
		t.Errorf("the prompt changed to %.2000s", second)
	}
	if b.run(t, message("user", "again"), "a"); gjson.Get(b.bodies[2], "max_tokens").Int() != 32768 {
		t.Error("the next request went without the larger limit")
	}
}

func TestALimitIsRaisedOnceAndOnlyWhereThatHelps(t *testing.T) {
	used := func(input, output string) string {
		return `data: {"choices":[{"delta":{"content":"So far"},"finish_reason":"length"}],"usage":{"prompt_tokens":` + input + `,"completion_tokens":` + output + "}}\n\ndata: [DONE]\n\n"
	}
	for name, test := range map[string]struct {
		model   provider.Model
		replies []string
	}{
		"cut again":                {provider.Model{LargerOutputLimit: 32768}, []string{runsLong, runsLong}},
		"the user's limit":         {provider.Model{OutputLimit: 100}, []string{runsLong}},
		"the window is full":       {provider.Model{Window: 32768, LargerOutputLimit: 32768}, []string{used("32000", "768")}},
		"it wrote more than that":  {provider.Model{LargerOutputLimit: 32768}, []string{used("100", "65536")}},
		"the larger one is denied": {provider.Model{LargerOutputLimit: 32768}, []string{runsLong, refuses(400, "max_tokens must be at most 8192"), runsLong}},
	} {
		b := &bench{replies: test.replies, facts: map[string]provider.Model{"a": test.model}}
		_, ending := b.run(t, message("user", "hi"), "a")
		if len(b.bodies) != len(test.replies) || ending.Get("type").Str != "response.incomplete" || strings.Count(b.deltas("output_text"), "So far") != 1 {
			t.Errorf("%s: after %d requests the user saw %q, and it ended with %s", name, len(b.bodies), b.deltas("output_text"), ending.Raw)
		}
	}
}

func TestACallThatWasCutGetsALargerLimitBeforeItIsSplit(t *testing.T) {
	half := streams(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"exec_command","arguments":"{\"cmd\":\"ec"}}]}`, "length")
	b := &bench{replies: []string{half, half, calls("exec_command", `{"cmd":"echo"}`)}, facts: map[string]provider.Model{"a": {LargerOutputLimit: 32768}}}
	if record, _ := b.run(t, message("user", "hi"), "a"); record.Calls != 1 || !slices.Equal(record.Recoveries, []string{"larger-limit", "write-in-parts"}) {
		t.Errorf("%d calls were made after %v", record.Calls, record.Recoveries)
	}
}

func TestASummaryThatWasCutGetsALargerLimit(t *testing.T) {
	b := &bench{replies: []string{runsLong, saysHello}, facts: map[string]provider.Model{"a": {LargerOutputLimit: 32768}}}
	_, ending := b.run(t, message("user", "hi")+","+message("assistant", "Hello.")+`,{"type":"compaction_trigger"}`, "a")
	if ending.Get("response.output.0.type").Str != "compaction" || gjson.Get(b.bodies[1], "max_tokens").Int() != 32768 {
		t.Errorf("ended with %s after %.300s", ending.Raw, b.bodies[1])
	}
}
