package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"codex-adapter/internal/turn"
)

// maxRetryDelay is the longest wait after which Codex should still retry by itself.
const maxRetryDelay = 5 * time.Minute

// commonErrors gives a dialect the ReadError that knows the shapes and wordings of most providers' errors.
// Servers mix these freely, whichever API they imitate.
type commonErrors struct{}

func (commonErrors) ReadError(status int, header http.Header, body []byte) *turn.Fault {
	return readError(status, header, body)
}

// readError words a provider's refusal for the user, and decides what Codex should do about it.
// Status 200 stands for an error that came in place of an answer, or in the middle of one.
func readError(status int, header http.Header, body []byte) *turn.Fault {
	if status >= 300 && status < 400 {
		return redirected(status, header)
	}
	r := readReport(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	message := cmp.Or(excerpt(r.words), "no reason was given")
	if status != http.StatusOK {
		message = fmt.Sprintf("HTTP %d: %s", status, message)
	} else if r.status != 0 {
		status = r.status
	}

	v := r.judge(status).after(r.delay(header))
	if v.fix != "" {
		message = strings.TrimSuffix(message, ".") + ". " + v.fix
	}
	fault := &turn.Fault{Kind: v.kind, Cause: v.cause, Message: message, RetryAfter: v.wait, Refused: v.refused}
	if v.kind == turn.FaultOverflow {
		fault.Window = number(namedWindow, r.clues())
	}
	return fault
}

// verdict is what an error means.
type verdict struct {
	kind    turn.FaultKind
	cause   turn.Cause
	fix     string
	refused turn.Refused
	wait    time.Duration
}

// after takes in the wait that the provider named. That says better than any wording whether a limit soon passes.
func (v verdict) after(wait time.Duration) verdict {
	passes := v.kind == turn.FaultRateLimit || v.kind == turn.FaultPassing || v == longLimit
	switch {
	case !passes || wait == 0:
	case wait > maxRetryDelay:
		v = longLimit
		v.wait = wait
		v.fix = fmt.Sprintf("Wait %s, until %s, or use another model.",
			strings.TrimSuffix(wait.Round(time.Minute).String(), "0s"), time.Now().Add(wait).Format("Mon 15:04 MST"))
	case v == longLimit:
		v = rateLimit
		v.wait = wait
	default:
		v.kind, v.wait = turn.FaultRateLimit, wait // the only kind whose delay Codex honours
	}
	return v
}

// redirected names only the host of the new address, whose path or query may hold a secret.
func redirected(status int, header http.Header) *turn.Fault {
	where := "another address"
	if to, err := url.Parse(header.Get("Location")); err == nil && to.Host != "" {
		where = excerpt(to.Scheme + "://" + to.Host)
	}
	return turn.Faultf(turn.FaultPermanent, "HTTP %d: the server redirects to %s. The adapter follows no redirect, so that the key stays "+
		"with its provider. Set the provider's URL to the final address.", status, where).Because(turn.CauseWrongAddress)
}
