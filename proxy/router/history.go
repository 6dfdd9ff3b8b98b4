package router

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
)

// This file reads what a request's own history shows. Unescaped quotes cannot be inside a JSON string, so the text of
// a message cannot mislead a search for bytes that include them.

// lastAnswer says who wrote the last answer in a history.
type lastAnswer uint8

const (
	noAnswerYet      lastAnswer = iota // the history holds nothing before the newest prompt
	answeredByGPT                      // GPT did, and no other model has been asked since
	answeredByRouted                   // a routed model or a fallback did; their answers look the same
	answerUnclear                      // it holds earlier text, and nothing shows which model that was for
)

type history struct {
	last       lastAnswer
	planPrompt string // the prompt that tells the model to implement another thread's plan, if there is one
}

// readHistory walks a whole history. It is the last resort, for a thread that has neither a session file here nor a record.
func readHistory(body []byte) (h history) {
	// Codex replays every message with its id, except those of the adapter's. Other clients send no ids at all.
	hasIDs := bytes.Contains(body, []byte(`{"type":"message","id":"`))
	unanswered, switched, afterReview := 0, false, false
	for _, item := range gjson.GetBytes(body, "input").ForEach {
		text := item.Get("content.0.text").Str
		// Codex repeats a review's findings in an answer with an id of its own, whichever model wrote them.
		answer := authorOf(item, hasIDs && !afterReview)
		afterReview = strings.HasPrefix(text, codexwords.TagReview)
		if answer != noAnswerYet {
			h.last, unanswered, switched = answer, 0, false
			continue
		}
		if threads.EntersWithoutTurn(text) && h.last != answeredByRouted {
			h.last = answerUnclear
		}
		switched = switched || strings.Contains(item.Raw, `"text":"`+codexwords.TagModelSwitch)
		if strings.Contains(item.Raw, `"`+codexwords.LabelUserText+`"`) {
			unanswered++
		}
		if h.planPrompt == "" && threads.IsPlanPrompt(text) {
			h.planPrompt = text
		}
	}
	// An earlier prompt without an answer may have been meant for a routed model that failed.
	if unanswered > 1 && (h.last == noAnswerYet || h.last == answeredByGPT && switched) {
		h.last = answerUnclear
	}
	return h
}

// authorOf returns who wrote an item, or noAnswerYet if the item does not show that a model answered.
func authorOf(item gjson.Result, hasIDs bool) lastAnswer {
	kind := turn.ItemType(item.Get("type").Str)
	if kind == turn.ItemMessage {
		switch {
		case item.Get("role").Str != string(turn.RoleAssistant):
			return noAnswerYet
		case !hasIDs:
			return answerUnclear
		case item.Get("id").Str == "":
			return answeredByRouted
		}
		return answeredByGPT
	}
	switch sealed := item.Get("encrypted_content").Str; {
	case turn.IsEnvelope(turn.Text(sealed)):
		return answeredByRouted
	case sealed != "" && (kind == turn.ItemReasoning || kind == turn.ItemCompaction):
		return answeredByGPT
	}
	return noAnswerYet
}

// mentionsPlan reports whether a history has a prompt that tells the model to implement another thread's plan.
func mentionsPlan(body []byte) bool {
	return bytes.Contains(body, []byte(`"text":"`+codexwords.PlanInFile)) || bytes.Contains(body, []byte(`"text":"`+codexwords.PlanInPrompt))
}

// holdsDelegation reports whether a history has a message that a model sent to the thread, with a tool of Codex's.
func holdsDelegation(body []byte) bool { return holdsWord(body, `":"`+codexwords.TagDelegation, '<') }

// holdsWord is bytes.Contains for a search that every request pays for. It begins at a byte of the word that is rare
// in a history, which is many times faster than beginning at a common one.
func holdsWord(body []byte, word string, rare byte) bool {
	at := max(strings.IndexByte(word, rare), 0)
	head, tail := []byte(word[:at]), []byte(word[at:])
	for from := 0; ; from++ {
		found := bytes.Index(body[from:], tail)
		if found < 0 {
			return false
		}
		if from += found; bytes.HasSuffix(body[:from], head) {
			return true
		}
	}
}

// endsInUsersText reports whether the user has typed a message or run a command since a model last wrote.
func endsInUsersText(body []byte) bool {
	for _, answer := range []string{`"call_id":"`, `"role":"assistant"`} {
		body = body[max(bytes.LastIndex(body, []byte(answer)), 0):]
	}
	return bytes.Contains(body, []byte(`"`+codexwords.LabelUserText+`"`)) || bytes.Contains(body, []byte(`"text":"`+codexwords.TagUserShell))
}

// endsInUseGPT reports whether the user began this turn with just "use GPT", and no model has written since.
func endsInUseGPT(body []byte, turnID string) bool {
	role := bytes.LastIndex(body, []byte(`"role":"user"`))
	start := bytes.LastIndex(body[:max(role, 0)], []byte(`{"type":"message"`))
	if start < 0 || bytes.Contains(body[role:], []byte(`"role":"assistant"`)) || bytes.Contains(body[role:], []byte(`"call_id":"`)) {
		return false
	}
	message := gjson.ParseBytes(body[start:]) // a path is looked up in the first object alone
	if typedIn := message.Get(codexwords.LabelsHolder + "." + codexwords.KeyTurn).Str; typedIn != "" && typedIn != turnID {
		return false
	}
	words := strings.Fields(strings.Trim(strings.TrimSpace(withoutEditorContext(message.Get("content.0.text").Str)), `"'.!`))
	return message.Get("content.#").Int() == 1 && strings.EqualFold(strings.Join(words, " "), "use GPT")
}

// answerWithoutID begins a message of a routed model's.
const answerWithoutID = `{"type":"message","role":"assistant"`

// gptAnswered reports whether part of a history holds a message of GPT's.
func gptAnswered(part []byte) bool {
	return bytes.Count(part, []byte(`"role":"assistant"`)) > bytes.Count(part, []byte(answerWithoutID))
}
