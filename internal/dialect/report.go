package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/display"
	"codex-adapter/internal/lazy"
)

const maxMessageSize = 800

var (
	pageTitle    = anyOf(`(?i)<title[^>]*>([^<]*)`)
	delayWording = anyOf(`(?:try again|retry|resets?|wait) (?:in |after )?((?:\d+(?:\.\d+)? ?(?:ms|h|m|s)[a-z]*,? ?)+)`)
	delayUnit    = anyOf(`(ms|milli|h|m|s)[a-z]*,? ?`)
)

// anyOf returns a pattern that matches any of the phrases. Only errors are matched, so it is seldom needed.
func anyOf(phrases ...string) func() *regexp.Regexp {
	return lazy.RareRegexp(strings.Join(phrases, "|"))
}

// report is what an error's body says.
type report struct {
	words  string // the message for people
	codes  string // the error codes and types
	status int    // an HTTP status that the body itself names, or zero
	isPage bool
	fields gjson.Result
}

func readReport(body []byte) report {
	if bytes.HasPrefix(body, []byte("<")) {
		r := report{words: "the reply is a web page", isPage: true}
		if title := pageTitle().FindSubmatch(body); title != nil {
			r.words += ` titled "` + strings.TrimSpace(html.UnescapeString(string(title[1]))) + `"`
		}
		return r
	}
	if !json.Valid(body) {
		return report{words: string(body)}
	}
	root := gjson.ParseBytes(body)
	if root.IsArray() { // Gemini
		root = root.Get("0")
	}
	r := report{fields: root}
	for _, path := range []string{"x_groq", "error", "response.error", "choices.0.error"} {
		if inner := root.Get(path); inner.IsObject() {
			r.fields = inner
		}
	}
	r.words = cmp.Or(r.describe(), root.Raw)
	for _, path := range []string{
		"code", "type", "status", "reason", "innererror.code", "details.error_code", "details.#.violations.#.quotaId",
		"metadata.reason", "metadata.error_type", "metadata.limit_source",
	} {
		r.codes += " " + r.fields.Get(path).String()
	}
	for _, path := range []string{"status_code", "status", "code"} {
		if code := int(r.fields.Get(path).Int()); code >= 400 && code < 600 {
			r.status = code
		}
	}
	return r
}

// describe gathers the provider's words. It leaves out the members in which servers echo the prompt.
func (r *report) describe() string {
	var words []string
	add := func(label string, value gjson.Result) {
		var items []string
		for _, item := range value.Get("@flatten").Array() {
			if text := item.String(); text != "" && !slices.Contains(items, text) && len(items) < 8 {
				items = append(items, text)
			}
		}
		if text := strings.Join(items, ", "); !strings.Contains(strings.Join(words, "; "), text) {
			words = append(words, label+text)
		}
	}
	for _, path := range []string{
		"message", "error", "detail", "detail.message", "detail.error.message", "detail.error", "msg", "errors.0.message", "base_resp.status_msg",
		"metadata.raw", "upstreamBody.error.message", "upstreamBody.error", "upstreamBody",
	} {
		if value := r.fields.Get(path); value.Type == gjson.String {
			add("", value)
		}
	}
	if param := r.fields.Get("param"); strings.Contains(param.Str, " ") { // a sentence, where others name a field
		add("", param)
	}
	for _, list := range []string{"detail", "details", "message.detail"} { // pydantic's complaints
		add("", r.fields.Get(list+".#.msg"))
		add("at ", r.fields.Get(list+".0.loc"))
	}
	if path := r.fields.Get("path"); path.IsArray() { // zod's
		add("at ", path)
	}
	add("endpoints were ruled out by ", r.fields.Get("excludedTargets.#.reasons"))
	add("available efforts: ", r.fields.Get("availableEfforts"))
	add("the most bytes allowed: ", r.fields.Get("maxBytes"))
	if len(words) == 0 {
		add("", r.fields.Get("response.status"))
	}
	return strings.Join(words, "; ")
}

// clues returns all that may tell the kind of an error, in lower case.
func (r *report) clues() string {
	return strings.ToLower(excerpt(r.codes) + " " + excerpt(r.words) + " " + excerpt(r.fields.Get("upstreamBody").Raw))
}

// delay returns how long the provider says to wait, or zero.
func (r *report) delay(header http.Header) time.Duration {
	spellings := []string{
		header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s", r.fields.Get("retryAfterMs").String() + "ms",
		r.fields.Get("resets_in_seconds").String() + "s", r.fields.Get("details.#.retryDelay|0").String(),
	}
	if when, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		spellings = append(spellings, secondsUntil(when))
	}
	if match := delayWording().FindStringSubmatch(strings.ToLower(excerpt(r.words))); match != nil {
		spelling := strings.ReplaceAll(delayUnit().ReplaceAllString(match[1], "$1"), "milli", "ms")
		spellings = append(spellings, strings.ReplaceAll(spelling, " ", ""))
	}
	spellings = append(spellings, secondsUntil(time.Unix(r.fields.Get("resets_at").Int(), 0)),
		secondsUntil(time.UnixMilli(r.fields.Get("metadata.headers.X-RateLimit-Reset").Int())))
	for _, spelling := range spellings {
		if delay, err := time.ParseDuration(spelling); err == nil && delay > 0 {
			return delay
		}
	}
	return 0
}

func secondsUntil(when time.Time) string {
	return strconv.Itoa(int(time.Until(when).Seconds())+1) + "s"
}

// excerpt makes a provider's text one bounded line that is safe in a terminal.
// It is cut between words where it can be, since half a key would escape redaction.
func excerpt(text string) string {
	if len(text) > maxMessageSize {
		isKey := func(r rune) bool { return ' ' < r && r <= '~' && r != '"' }
		text = strings.TrimRightFunc(text[:maxMessageSize], isKey) + "…"
	}
	return display.Words(strings.ToValidUTF8(text, ""))
}
