package relay

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

// Refusal is OpenAI's error for a request.
type Refusal struct {
	Status int
	Error  gjson.Result // the error object, if it sent one
	header http.Header
}

// ErrDiverted means that OpenAI refused a request and a fallback is to answer it. Codex has been sent nothing so far.
var ErrDiverted = errors.New("OpenAI refused the turn before any output")

// causesByCode holds the errors, apart from a spent quota, whose code or type says more than their status.
var causesByCode = map[string]turn.Cause{
	"context_length_exceeded": turn.CauseOverflow,
	"rate_limit_exceeded":     turn.CauseRateLimit,
	"slow_down":               turn.CauseRateLimit,
	"server_error":            turn.CauseServerError,
	"server_is_overloaded":    turn.CauseServerError,
	"model_not_found":         turn.CauseUnknownModel,
	"cyber_policy":            turn.CauseFiltered,
}

func (r Refusal) causeByCode() turn.Cause {
	code, kind := r.Error.Get("code").Str, r.Error.Get("type").Str
	return cmp.Or(spentCause(code), spentCause(kind), causesByCode[code], causesByCode[kind])
}

// noteRefusal puts a refusal's cause into the record, and a spent allowance into the quota.
func (r *Relay) noteRefusal(x *exchange.Exchange, refusal Refusal) {
	general := dialect.ByName["responses"].ReadError(refusal.Status, refusal.header, []byte(`{"error":`+cmp.Or(refusal.Error.Raw, "{}")+`}`))
	cause, wait := cmp.Or(refusal.causeByCode(), general.Cause, turn.CauseRefused), general.RetryAfter
	switch {
	case isChallenge(refusal.header):
		cause = turn.CauseChallenged
	case refusal.Status == http.StatusUnauthorized && x.Record.Plan:
		cause = turn.CauseNotSignedIn
	case cause == turn.CauseQuota:
		r.quota.noteSpent(refusal.Error)
		if spent := r.Quota(); spent != nil && !spent.Resets.IsZero() {
			wait = time.Until(spent.Resets)
		}
	}
	x.Record.Status = refusal.Status
	x.Record.Fail(cause, wait)
	r.stampQuota(x)
}

func isChallenge(header http.Header) bool { return header.Get("Cf-Mitigated") == "challenge" }

// readRefusal reads an event that reports a failure: a socket's error frame, or a stream's error or response.failed.
func readRefusal(event []byte) (refusal Refusal, found bool) {
	if kind := gjson.GetBytes(event, "type").Str; kind != "error" && kind != "response.failed" {
		return refusal, false
	}
	fields := gjson.ParseBytes(event)
	refusal = Refusal{int(cmp.Or(fields.Get("status").Int(), fields.Get("status_code").Int())), fields, eventHeaders(fields)}
	for _, path := range []string{"error", "response.error"} {
		if object := fields.Get(path); object.IsObject() {
			refusal.Error = object
		}
	}
	if refusal.Status == 0 { // the reply had begun, so this is the status that the error has when it comes first
		switch refusal.causeByCode() {
		case turn.CauseQuota, turn.CauseNoCredit, turn.CauseRateLimit:
			refusal.Status = http.StatusTooManyRequests
		case turn.CauseServerError:
			refusal.Status = http.StatusInternalServerError
		default:
			refusal.Status = http.StatusBadRequest
		}
	}
	return refusal, true
}

// divertsEvent offers the event that ended a reply to Divert, if it is a refusal before any output.
func (r *Relay) divertsEvent(x *exchange.Exchange, event []byte) bool {
	if r.Divert == nil || x.Record.FirstTokenMS > 0 {
		return false
	}
	refusal, found := readRefusal(event)
	return found && r.Divert(x, refusal)
}

// divertsReply notes a refusal over HTTP and offers it to Divert. If it is not taken, the response can still be read from its start.
func (r *Relay) divertsReply(x *exchange.Exchange, response *http.Response) bool {
	refused := response.StatusCode != http.StatusOK
	if !x.Recorded || !refused && !r.mayDivert(x) {
		return false
	}
	var head bytes.Buffer
	original := response.Body
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&head, original), original}
	body := io.TeeReader(io.LimitReader(original, maxOpening), &head) // the next reader meets any error again
	plain, err := exchange.Decompressor(cmp.Or(response.Header.Get("Content-Encoding"), "identity"), body)
	if err != nil {
		plain = http.NoBody
	}
	defer plain.Close()
	if !refused {
		first := firstContentEvent(io.LimitReader(plain, maxOpening))
		_, failed := readRefusal(first)
		return failed && r.observe(x, first) && r.divertsEvent(x, first)
	}

	explanation, _ := io.ReadAll(io.LimitReader(plain, exchange.MaxErrorBody)) // the status alone still says enough
	refusal := Refusal{response.StatusCode, gjson.GetBytes(explanation, "error"), response.Header}
	r.noteRefusal(x, refusal)
	return r.Divert != nil && r.Divert(x, refusal)
}

// maxOpening bounds what is held back of a reply that may be a refusal. Its opening events repeat the request's tools.
const maxOpening = 4 << 20

// firstContentEvent returns the first event after those that open a reply. The public API opens a reply even if it then refuses it for lack of credit.
func firstContentEvent(stream io.Reader) []byte {
	events := sse.NewReader(stream, maxOpening)
	defer events.Release()
	for {
		event, err := events.Next()
		if err != nil {
			return nil
		}
		switch gjson.GetBytes(event, "type").Str {
		case "response.created", "response.in_progress", "response.metadata", "codex.rate_limits":
		default:
			return bytes.Clone(event)
		}
	}
}

func (r *Relay) mayDivert(x *exchange.Exchange) bool { return r.MayDivert != nil && r.MayDivert(x) }
