package relay

import (
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

// observe notes one of OpenAI's events in the record, and reports whether it ends the reply.
func (r *Relay) observe(x *exchange.Exchange, event []byte) (ends bool) {
	record := &x.Record
	switch kind := gjson.GetBytes(event, "type").Str; kind {
	case "response.completed":
		record.Outcome = journal.Completed
		if x.Recorded && record.Plan {
			r.quota.noteAnswer(record.Model)
		}
	case "response.incomplete":
		record.Outcome = journal.Incomplete
	case "response.failed", "error":
		refusal, _ := readRefusal(event)
		r.quota.readHeaders(refusal.header.Get)
		r.noteRefusal(x, refusal)
	case "response.metadata":
		r.quota.readHeaders(eventHeaders(gjson.ParseBytes(event)).Get)
		return false
	case "codex.rate_limits":
		r.quota.readEvent(gjson.ParseBytes(event))
		return false
	case "response.output_item.done":
		x.NoteFirstToken()
		if gjson.GetBytes(event, "item.type").Str == string(turn.ItemMessage) {
			r.SawMessage(x, gjson.GetBytes(event, "item.content.0.text").Str)
		}
		return false
	default:
		if strings.HasSuffix(kind, ".delta") {
			x.NoteFirstToken()
		}
		return false
	}
	noteUsage(record, gjson.GetBytes(event, "response.usage"))
	r.stampQuota(x)
	return true
}

// noteUsage records a request's tokens and, if an API key pays for them, their price.
func noteUsage(record *journal.Record, usage gjson.Result) {
	used := turn.Usage{
		Input:      int(usage.Get("input_tokens").Int()),
		Cached:     int(usage.Get("input_tokens_details.cached_tokens").Int()),
		CacheWrite: int(usage.Get("input_tokens_details.cache_write_tokens").Int()),
		Output:     int(usage.Get("output_tokens").Int()),
	}
	record.InputTokens, record.CachedTokens, record.CacheWriteTokens, record.OutputTokens = used.Input, used.Cached, used.CacheWrite, used.Output
	if record.Plan || !usage.IsObject() {
		return
	}
	if dollars, known := provider.OpenAIPrice(record.Model).Cost(used); known {
		record.AddCost(dollars, true)
	}
}

// stampQuota adds the current quota to the record of a request that a ChatGPT plan paid for.
func (r *Relay) stampQuota(x *exchange.Exchange) {
	if x.Record.Plan {
		x.Record.Quota = r.Quota()
	}
}

// maxNativeEvent bounds what is kept of a reply in order to read it. OpenAI's largest events hold an image.
const maxNativeEvent = 64 << 20

// readAlong reads a relayed reply's outcome and usage for the journal. It stops at the first part that it cannot read.
func (r *Relay) readAlong(x *exchange.Exchange, response *http.Response, body io.Reader) {
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" {
		plain, err := exchange.Decompressor(encoding, body)
		if err != nil {
			return
		}
		defer plain.Close()
		// A small compressed piece can inflate to gigabytes, and Codex would wait meanwhile for the next piece.
		body = io.LimitReader(plain, exchange.MaxBody)
	}
	events := sse.NewReader(body, maxNativeEvent)
	defer events.Release()
	for {
		if event, err := events.Next(); err != nil || events.Unended || r.observe(x, event) {
			return
		}
	}
}
