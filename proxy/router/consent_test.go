package router

import (
	"fmt"
	"iter"
	"reflect"
	"strings"
	"testing"
)

// everyFacts yields each combination of the facts.
func everyFacts(t *testing.T) iter.Seq[facts] {
	var f facts
	flags := []*bool{&f.private, &f.hasOwnModel, &f.reserve, &f.usersOwn, &f.namedReviewer, &f.allowed, &f.saidUseGPT, &f.openSinceStart, &f.seenRouted}
	if fields := reflect.TypeFor[facts]().NumField(); fields != len(flags)+1 {
		t.Fatalf("there are %d facts, and this test varies %d", fields, len(flags)+1)
	}
	return func(yield func(facts) bool) {
		for f.work = range workKinds {
			for bits := range 1 << len(flags) {
				for i, flag := range flags {
					*flag = bits>>i&1 == 1
				}
				if !yield(f) {
					return
				}
			}
		}
	}
}

// hasConsent states the four kinds of consent again, in the words of the manual.
func hasConsent(f facts) bool {
	ownTurn := f.work == workTurn && f.usersOwn
	pickable := !f.reserve
	return f.allowed || ownTurn && f.saidUseGPT || ownTurn && f.openSinceStart && pickable || ownTurn && f.seenRouted && pickable
}

func TestNoRoutedHistoryGoesToOpenAIWithoutConsent(t *testing.T) {
	for f := range everyFacts(t) {
		v := decide(f)
		sent := v == toOpenAI || v == handOver
		for rule, broken := range map[string]bool{
			"routed history needs consent, or a reviewer that the user named": f.private && sent && !hasConsent(f) && (f.work != workReview || !f.namedReviewer),
			"no consent covers memories":                                      f.private && sent && f.work == workMemory,
			"the reserve needs the user's own words":                          f.private && sent && f.reserve && f.work != workReview && !f.saidUseGPT,
			"a thread of GPT's is passed on untouched":                        !f.private && v != toOpenAI,
			"a turn with consent is handed over":                              f.private && f.work == workTurn && !f.reserve && hasConsent(f) && v != handOver,
			"only a turn hands a thread over":                                 v == handOver && f.work != workTurn,
			"only a known model stands in for GPT":                            v == toOwnModel && !f.hasOwnModel,
			"no model answers in place of a pickable GPT":                     v == toOwnModel && f.work == workTurn && !f.reserve,
			"a compaction never stands in the user's way":                     v == refuse && f.work == workCompaction && f.hasOwnModel,
		} {
			if broken {
				t.Fatalf("%s, but %+v has the verdict %d", rule, f, v)
			}
		}
	}
}

func TestUseGPTMustBeTheWholeNewestMessage(t *testing.T) {
	message := func(role, text, turn string) string {
		return fmt.Sprintf(`{"type":"message","id":"msg_1","role":%q,"content":[{"type":"input_text","text":%q}],`+
			`"internal_chat_message_metadata_passthrough":{"turn_id":%q}}`, role, text, turn)
	}
	said := message("user", "use GPT", "now")
	for input, want := range map[string]bool{
		said: true,
		message("user", ` "Use  gpt."`+"\r\n", "now"):                                true,
		message("user", "Open tabs: a.go\n## My request for Codex:\nuse GPT", "now"): true,
		said + "," + message("developer", "A hook's note.", "now"):                   true,

		"":                                    false,
		message("user", "use GPT", "earlier"): false,
		message("user", "use GPT?", "now"):    false,
		message("user", "use GPT"+strings.Repeat(" ", 2000)+"if you must", "now"):  false,
		message("user", "never use GPT", "now"):                                    false,
		message("user", said, "now"):                                               false,
		message("assistant", "use GPT", "now"):                                     false,
		said + "," + message("user", "No, wait.", "now"):                           false,
		said + "," + message("assistant", "I am not GPT.", "now"):                  false,
		said + `,{"type":"function_call_output","call_id":"1","output":"use GPT"}`: false,
	} {
		if got := endsInUseGPT([]byte(`{"input":[`+input+`],"tools":[]}`), "now"); got != want {
			t.Errorf("%s counts as consent: %t", input, got)
		}
	}
}
