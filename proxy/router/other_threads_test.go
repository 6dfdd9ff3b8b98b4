package router

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestARoutedThreadIsWithheldFromAResultInAnyForm(t *testing.T) {
	const id = "01a2e2ab-4599-7d01-a9c5-bc92605335ef"
	const list = `{"threads":[{"id":"other","title":"public"},{"id":"` + id + `","title":"secret"}]}`
	for name, c := range map[string]struct {
		result     string
		keepsOther bool
	}{
		"plain":           {"Output:\n" + list, true},
		"inside a string": {`{"content":[{"text":` + jsonString(list) + `}]}`, true},
		"quoted messages": {`{"polls":[{"thread":{"id":"` + id + `"},"text":"secret"},{"thread":{"id":"other"},"text":"public"}]}`, true},
		"indented":        {gjson.Get(list, "@pretty").Raw, false},
		"cut short":       {list[:len(list)-4], false},
	} {
		sent := routedThreads{id}.withheldFrom(gjson.Parse(`[{"type":"input_text","text":` + jsonString(c.result) + `}]`))
		text := gjson.Get(sent, "0.text").Str
		if !gjson.Valid(sent) || strings.Contains(sent, "secret") || !strings.Contains(text, "allow-gpt "+id) || strings.Contains(text, "public") != c.keepsOther {
			t.Errorf("%s: OpenAI would get %s", name, sent)
		}
	}
}

func TestAWordIsFoundBehindItsLookalikes(t *testing.T) {
	for body, want := range map[string]bool{
		"": false, "Version": false, "schema Version": false, "schemaVersion": true, "Version, apiVersion, schemaVersion": true,
	} {
		for _, rare := range []byte{'V', '~'} {
			if got := holdsWord([]byte(body), "schemaVersion", rare); got != want {
				t.Errorf("%q from %c: got %v", body, rare, got)
			}
		}
	}
}
