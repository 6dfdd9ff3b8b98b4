package journal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/display"
)

// ListedTime is the layout of a time in a list.
const ListedTime = "Jan 02 15:04:05"

// wordsOfFigures are the words without a digit that occur in a time, a wait or a cost.
var wordsOfFigures = []string{
	"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", "ms", "s", "plan", "unknown",
}

// searchWords splits a search into lower-case words, without the punctuation that copying them from a page brings along.
// "HTTP 429" stays one word, because its number alone occurs in many ids.
func searchWords(search string) (words []string) {
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		word = strings.Trim(word, `:;,()"~`)
		if last := len(words) - 1; last >= 0 && words[last] == "http" && word != "" && strings.Trim(word, "0123456789") == "" {
			words[last] += " " + word
		} else if word != "" {
			words = append(words, word)
		}
	}
	return words
}

// has reports whether a word is part of an entry's ids or labels, or is one of its figures.
func (m *matcher) has(e *entry, word string) bool {
	if strings.Contains(m.text(e.labels), word) || strings.Contains(strings.ToLower(e.id), word) || strings.Contains(e.thread, word) {
		return true
	}
	// Formatting every entry is slow, so it is skipped for a word that no figure could have.
	if e.isDay() || !strings.ContainsAny(word, "0123456789") && !slices.Contains(wordsOfFigures, word) {
		return false
	}
	figures := []string{
		e.time().Format(ListedTime), e.time().Format("2006-01-02 15:04"), strings.TrimPrefix(e.Price(), "~"), display.Span(e.waitMS),
		display.Count(e.InputTokens), display.Share(e.CachedTokens, e.InputTokens), display.Count(e.OutputTokens),
	}
	return slices.Contains(strings.Fields(strings.ToLower(strings.Join(figures, " "))), word)
}

// text returns the labels in the words that the commands and the dashboard use for them.
func (m *matcher) text(l *labels) string {
	text, known := m.texts[l]
	if known {
		return text
	}
	parts := []string{l.model, l.provider, l.purpose, string(l.outcome), string(l.cause), CauseName(l.cause), l.endpoint, l.mendings}
	if l.transport != "" {
		parts = append(parts, "over "+l.transport)
	}
	if l.status >= 300 {
		parts = append(parts, fmt.Sprint("HTTP ", l.status))
	}
	if l.askedWaitMS > 0 {
		parts = append(parts, "asked to wait "+display.Duration(time.Duration(l.askedWaitMS*float64(time.Millisecond))))
	}
	if l.cacheBreak != "" {
		parts = append(parts, "cache break: "+l.cacheBreak)
	}
	if l.fallback {
		parts = append(parts, "fallback fell back")
	}
	m.texts[l] = strings.ToLower(strings.Join(parts, " | "))
	return m.texts[l]
}
