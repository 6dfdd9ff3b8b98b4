package proxy

import (
	"errors"
	"net/http"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/display"
	"codex-adapter/internal/turn"
)

// statusError is a refusal that has an HTTP status of its own.
type statusError struct {
	status int
	*turn.Fault
}

func (e *statusError) Unwrap() error { return e.Fault }

func refusal(status int, format string, args ...any) error {
	kind := turn.FaultPermanent
	if status >= http.StatusInternalServerError {
		kind = turn.FaultPassing
	}
	return &statusError{status, turn.Faultf(kind, format, args...)}
}

// refuse answers an HTTP request with an error, in the form that Codex shows best. It prints the body of a 400
// once and as it is, and for other statuses the message in a JSON error.
func refuse(c *fasthttp.RequestCtx, err error) {
	status := http.StatusBadRequest
	if refused, ok := errors.AsType[*statusError](err); ok {
		status = refused.status
	}
	c.Response.ResetBody()
	c.SetStatusCode(status)
	c.Response.Header.Set("X-Content-Type-Options", "nosniff")
	if status == http.StatusBadRequest {
		c.SetContentType("text/plain; charset=utf-8")
		c.SetBodyString(display.Text(err.Error()))
		return
	}
	c.SetContentType("application/json")
	c.SetBodyString(`{"error":` + errorObject(err.Error()) + `}`)
}

func errorObject(message string) string {
	return `{"type":"codex_adapter_error","message":` + turn.Quote(display.Text(message)) + `}`
}

// asFault returns err as a Fault. An error of another kind, such as a broken connection, is a passing one.
func asFault(err error) turn.Fault {
	if fault, ok := errors.AsType[*turn.Fault](err); ok {
		return *fault
	}
	return turn.Fault{Kind: turn.FaultPassing, Message: err.Error()}
}

func isFault(err error, kind turn.FaultKind) bool { return err != nil && asFault(err).Kind == kind }

// causes are the journal's words for each kind of fault. A fault's own message may quote the prompt.
var causes = map[turn.FaultKind]string{
	turn.FaultPermanent:      "refused",
	turn.FaultPassing:        "unreachable, failing or cut off",
	turn.FaultRateLimit:      "rate limit",
	turn.FaultOverflow:       "context overflow",
	turn.FaultStaleReasoning: "replayed reasoning refused",
}
