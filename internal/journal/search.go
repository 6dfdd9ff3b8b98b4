package journal

import (
	"slices"
	"strings"
)

// Search chooses the requests whose text holds some words.
type Search struct {
	words  []string
	textOf func(Record) string
}

// newSearch splits what was typed into lower-case words, and drops the punctuation that comes with text copied from a
// page. "HTTP 429" stays one word, because its number alone occurs in many ids. It returns nil if there are no words.
func newSearch(typed string, textOf func(Record) string) *Search {
	var words []string
	for word := range strings.FieldsSeq(strings.ToLower(typed)) {
		word = strings.Trim(word, `:;,()"~`)
		if last := len(words) - 1; last >= 0 && words[last] == "http" && word != "" && strings.Trim(word, "0123456789") == "" {
			words[last] += " " + word
		} else if word != "" {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return nil
	}
	return &Search{words, textOf}
}

// finds reports whether every word occurs in the entry's text. The entry keeps that text, because reading a record and
// putting it into words is slow, and the dashboard searches again at each poll.
func (s *Search) finds(in *segment, e *entry) bool {
	switch {
	case e.text != "":
	case e.isDay():
		e.text = strings.ToLower(e.model + " " + e.provider + " " + string(e.outcome))
	default:
		if record, ok := in.record(e); ok {
			e.text = strings.ToLower(s.textOf(record))
		}
	}
	return !slices.ContainsFunc(s.words, func(word string) bool { return !hasWord(e.text, word) })
}

// hasWord reports whether the word occurs in the text. A percentage must begin a word there, or "0%" would find "90%".
func hasWord(text, word string) bool {
	if strings.HasSuffix(word, "%") {
		word = " " + word
	}
	return strings.Contains(text, word)
}
