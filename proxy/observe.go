package proxy

import (
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/sse"
)

const causeOpenAI = "OpenAI reported an error"

// observe notes one of OpenAI's events in the record, and reports whether it ends the turn.
func (x *exchange) observe(event []byte) (ends bool) {
	record := &x.record
	switch kind := gjson.GetBytes(event, "type").Str; kind {
	case "response.completed":
		record.Outcome = journal.Completed
	case "response.incomplete":
		record.Outcome = journal.Incomplete
	case "response.failed", "error":
		record.Outcome, record.Cause = journal.Failed, causeOpenAI
	case "response.output_item.done":
		x.noteFirstToken()
		x.rememberReply(event)
		return false
	default:
		if strings.HasSuffix(kind, ".delta") {
			x.noteFirstToken()
		}
		return false
	}
	usage := gjson.GetBytes(event, "response.usage")
	record.InputTokens = int(usage.Get("input_tokens").Int())
	record.CachedTokens = int(usage.Get("input_tokens_details.cached_tokens").Int())
	record.OutputTokens = int(usage.Get("output_tokens").Int())
	return true
}

// maxNativeEvent bounds what is kept of a reply in order to read it. OpenAI's largest events hold an image.
const maxNativeEvent = 64 << 20

// readAlong learns from a relayed reply how the turn went. It gives up at whatever it cannot read.
func (x *exchange) readAlong(response *http.Response, body io.Reader) {
	if response.StatusCode != http.StatusOK {
		x.record.Outcome, x.record.Cause = journal.Failed, causeOpenAI
		return
	}
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" {
		plain, err := decompressor(encoding, body)
		if err != nil {
			return
		}
		defer plain.Close()
		body = io.LimitReader(plain, maxBody) // the next piece waits while this one inflates, and a small one can hold gigabytes
	}
	events := sse.NewReader(body, maxNativeEvent)
	defer events.Release()
	for {
		if event, err := events.Next(); err != nil || events.Unended || x.observe(event) {
			return
		}
	}
}
