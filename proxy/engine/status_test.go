package engine

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// stall stands in a scripted reply where the provider is silent for five seconds. Such tests run on synctest's clock.
const stall = "<stall>"

type stallingReply struct{ rest string }

func (r *stallingReply) Read(p []byte) (int, error) {
	if rest, stalls := strings.CutPrefix(r.rest, stall); stalls {
		time.Sleep(5 * time.Second)
		r.rest = rest
	}
	if r.rest == "" {
		return 0, io.EOF
	}
	ready, _, _ := strings.Cut(r.rest, stall)
	n := copy(p, ready)
	r.rest = r.rest[n:]
	return n, nil
}

func piece(delta string) string { return `data: {"choices":[{"delta":` + delta + `}]}` + "\n\n" }

func textPiece(text string) string { return piece(`{"content":` + turn.Quote(text) + `}`) }

// sections returns what the status line was given, in order and without repeats.
func (b *bench) sections() (all []string) {
	for _, event := range b.events {
		if gjson.Get(event, "type").Str == "response.reasoning_summary_text.done" {
			all = append(all, strings.Trim(strings.TrimSuffix(gjson.Get(event, "text").Str, "\n\n"+codexwords.StatusEmptyBody), "*"))
		}
	}
	return slices.Compact(all)
}

func TestStatusLineAndWhatItLeaves(t *testing.T) {
	const waiting, paused, working = "Waiting for a", "Waiting for the model to go on from ", "Working"
	callStart := piece(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"exec_command","arguments":"{\"cmd\":\"a\\nb\\n"}}]}`)
	callEnd := streams(`{"tool_calls":[{"index":0,"function":{"arguments":"\"}"}}]}`, "tool_calls")
	long := strings.Repeat("x", 1200)
	textCall := "<tool_call>\n<function=exec_command>\n<parameter=cmd>\n" + strings.Repeat("echo line\n", 40)
	for name, test := range map[string]struct {
		reply    string
		sections []string
		messages string // each with its phase
	}{
		"a quick answer": {saysHello, nil, "final_answer Hello."},
		"a slow start":   {stall + saysHello, []string{waiting, working}, "final_answer Hello."},
		"a prompt": {`data: {"prompt_progress":{"total":1100,"cache":100,"processed":500}}` + "\n\n" + stall + saysHello,
			[]string{"Reading the prompt, 40%", working}, "final_answer Hello."},
		"reasoning": {piece(`{"reasoning_content":"One. Tw"}`) + stall + piece(`{"reasoning_content":"o."}`) + saysHello,
			[]string{"One. ", "Tw", "o."}, "final_answer Hello."},
		"a long call": {textPiece("Look") + callStart + stall + textPiece("\n") + callEnd,
			[]string{"Writing a command, 2 lines so far", working}, "commentary Look"},
		"a call after reasoning": {piece(`{"reasoning_content":"Hm."}`) + callStart + stall + callEnd,
			[]string{"Hm.", "Writing a command, 2 lines so far", working}, ""},
		"a call as text": {textPiece(textCall) + stall + says("</parameter>\n</function>\n</tool_call>"),
			[]string{"Writing a tool call, 43 lines so far", working}, ""},
		"a call that comes whole":   {textPiece("Look:") + stall + callStart + callEnd, []string{paused + "“Look:”", working}, "commentary |commentary Look:"},
		"a pause inside a sentence": {textPiece("It is") + stall + says(" so."), []string{paused + "“It is”", working}, "commentary |final_answer It is so."},
		"a pause between sentences": {textPiece("Yes.") + stall + says(" It is."), []string{paused + "“Yes.”", working}, "commentary |final_answer Yes. It is."},
		"a pause before the end":    {textPiece("Yes.") + stall + saysNothing, []string{paused + "“Yes.”", working}, "commentary |final_answer Yes."},
		"a pause and then a long call": {textPiece("Look:") + stall + callStart + stall + callEnd,
			[]string{paused + "“Look:”", working, "Writing a command, 2 lines so far", working}, "commentary |commentary Look:"},
		"a very slow model": {strings.Repeat(textPiece("So. ")+stall, 6) + saysNothing,
			[]string{paused + "“So.”", working, paused + "“So. So.”", working}, "commentary |commentary |final_answer So. So. So. So. So. So. "},
		"a pause in a long message": {textPiece(long) + stall + says("."), nil, "final_answer " + long + "."},
		"a stall in a long message": {textPiece(long) + stall + stall + stall + says("."),
			[]string{paused + "“…" + long[:80] + "”", working}, "commentary |final_answer " + long + "."},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{replies: []string{test.reply}}
			_, ending := b.run(t, message("user", "hi"), "a")
			var messages []string
			for _, item := range ending.Get(`response.output.#(type=="message")#`).Array() {
				messages = append(messages, item.Get("phase").Str+" "+item.Get("content.0.text").Str)
			}
			if got := strings.Join(messages, "|"); !slices.Equal(b.sections(), test.sections) || got != test.messages {
				t.Errorf("%s: showed %q and left %q", name, b.sections(), got)
			}
			if strings.Contains(ending.Raw, "**") {
				t.Errorf("%s: a status was stored: %s", name, ending.Raw)
			}
		})
	}
}

func TestASlowAnswerGivesTheSameNextPromptAsAQuickOne(t *testing.T) {
	for _, parts := range [][]string{
		{"", saysHello},
		{"", piece(`{"reasoning_content":"Hm. "}`), piece(`{"reasoning_content":"Ah."}`), saysHello},
		{textPiece("Yes."), textPiece("\n"), textPiece("It is"), says(" so.")},
		{textPiece("Yes."), piece(`{"reasoning_content":"Hm."}`), saysHello},
		{"", textPiece("Look:"), calls("exec_command", `{"cmd":"ls"}`)},
	} {
		synctest.Test(t, func(t *testing.T) {
			var prompts []string
			for _, between := range []string{"", stall} {
				b := &bench{replies: []string{strings.Join(parts, between), saysHello}}
				_, ending := b.run(t, message("user", "hi"), "a")
				history := replayed(ending)
				if id := ending.Get(`response.output.#(type=="function_call").call_id`).Str; id != "" {
					history = strings.ReplaceAll(history, id, "call_1") + `,{"type":"function_call_output","call_id":"call_1","output":"a.go"}`
				}
				b.run(t, message("user", "hi")+history+","+message("user", "more"), "a")
				prompts = append(prompts, b.bodies[1])
			}
			if prompts[0] != prompts[1] {
				t.Errorf("the prompts differ:\n%s\n%s", prompts[0], prompts[1])
			}
		})
	}
}

func TestDraftNamesItsFileAsText(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"path":"src/orchard.py","content":"a\nprint('\\n')\nb`: "Writing orchard.py, 2 lines so far",
		`{"file_path":"C:\\new\\notes.md","content":"a\n`:        "Writing notes.md, 1 line so far",
		`{"path":"orch`:                        "Writing a call of tool",
		`{"text":"` + strings.Repeat("é", 300): "Writing a call of tool, 309 characters so far",
		`{"input":"*** Begin Patch\n*** Add File: a\n+1\n+2\n*** Update File: lib\\new\\b\u00e9.go\n@@\n`: "Writing bé.go, 1 line so far",
		`{"input":"*** Begin Patch\n*** Add File: hal`:                                                    "Writing a call of tool, 1 line so far",
		"*** Begin Patch\n*** Add File: raw.txt\n+1\n":                                                    "Writing raw.txt, 1 line so far",
		`{"path":"**\u001b[2J\u202e![x](y)\t<b>","a":"`:                                                   "Writing ∗∗[2J![x] (y) ‹b>",
		`{"path":"` + strings.Repeat("x", 100) + `","a":"`:                                                "Writing " + strings.Repeat("x", 59) + "…",
	} {
		b, d := &bench{}, draft{}
		d.update(subject{tool: "tool"}, turn.Escape(arguments))
		turn.NewReply(b, "").ShowStatus(d.describe())
		if got := b.sections(); len(got) != 1 || got[0] != want {
			t.Errorf("%s: %q", arguments, got)
		}
	}
}

func TestWaitsAndWhatFollowsThem(t *testing.T) {
	limited, badKey := refuses(429, "Too many requests"), refuses(401, "no")
	named := refuses(429, "Rate limit reached. Please try again in 20s.")
	const loading = `503 {"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`
	for name, test := range map[string]struct {
		models, trigger string
		replies         []string
		asked           string
		seconds         int
		status, ending  string
	}{
		"a limit that passes":    {"a", "", []string{limited, limited, limited, saysHello}, "a a a a", 17, "Waiting 9 s for a's rate limit", ""},
		"a limit that stays":     {"a", "", slices.Repeat([]string{limited}, 7), "a a a a a a a", 90, "Waiting 20 s for a's rate limit", "invalid_prompt a: HTTP 429"},
		"a named wait":           {"a", "", []string{named, saysHello}, "a a", 20, "Waiting 18 s for a's rate limit", ""},
		"a named wait in exec":   {"a", "exec", []string{named}, "a", 0, "", "rate_limit_exceeded try again in 20s"},
		"a limit in exec":        {"a", "exec", []string{limited, limited, saysHello}, "a a a", 7, "", ""},
		"a fallback answers":     {"a b", "", []string{limited, saysHello}, "a b", 0, "", ""},
		"a fallback cannot":      {"a b", "", []string{limited, badKey, limited, saysHello}, "a b a a", 7, "Waiting 4 s for a's rate limit", ""},
		"both are limited":       {"a b", "", []string{limited, limited, limited, saysHello}, "a b a b", 2, "", ""},
		"the fallback is down":   {"a b", "", append([]string{limited, isDown}, slices.Repeat([]string{limited}, 6)...), "a b a a a a a a", 90, "Waiting 1 s for a's rate limit", "invalid_prompt a: HTTP 429"},
		"a model that's loading": {"a", "", append(slices.Repeat([]string{loading}, 4), saysHello), "a a a a a", 4, "Loading the model", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, began := &bench{replies: test.replies, trigger: test.trigger}, time.Now()
			_, ending := b.run(t, message("user", "hi"), strings.Fields(test.models)...)
			failure := strings.TrimSpace(fmt.Sprint(ending.Get("response.error.code"), " ", ending.Get("response.error.message")))
			shown := slices.Contains(b.sections(), test.status) || test.status == "" && b.sections() == nil
			if asked, took := strings.Join(b.hosts, " "), time.Since(began); asked != test.asked || took != time.Duration(test.seconds)*time.Second ||
				!shown || !strings.HasPrefix(failure, test.ending) || (failure == "") != (test.ending == "") {
				t.Errorf("%s: asked %q in %v, showed %q and ended with %q", name, asked, took, b.sections(), failure)
			}
		})
	}
}

func TestACutCallIsAskedForInParts(t *testing.T) {
	const half = `{"tool_calls":[{"index":0,"id":"c","function":{"name":"exec_command","arguments":"{\"cmd\":\"rm -r a"}}]}`
	for name, cut := range map[string]string{
		"a call":           streams(half, "length"),
		"behind a gateway": streams(half+`,"native_finish_reason":"max_tokens"`, "tool_calls"),
		"a call as text":   streams(`{"content":"<tool_call>\n<function=exec_command>\n<parameter=cmd>\n`+strings.Repeat("rm -r a ", 100)+`"}`, "length"),
	} {
		facts := map[string]provider.Model{"a": {OutputLimit: 1000}}
		b := &bench{replies: []string{cut, saysHello}, facts: facts}
		if record, ending := b.run(t, message("user", "hi"), "a"); record.Calls > 0 || len(b.bodies) != 2 || !strings.Contains(b.bodies[1], "in parts") || strings.Contains(ending.Raw, "rm -r") {
			t.Errorf("%s: %d requests ended with %s", name, len(b.bodies), ending.Raw)
		}
		b = &bench{replies: []string{cut, cut, cut}, facts: facts}
		if record, ending := b.run(t, message("user", "hi"), "a"); record.Calls > 0 || record.Cause != turn.CauseOutputLimit || ending.Get("response.error.code").Str != "invalid_prompt" {
			t.Errorf("%s: %d requests ended with %s", name, len(b.bodies), ending.Raw)
		}
	}
}
