package dialect

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-faster/jx"

	"codex-adapter/internal/sse"
)

// readSSE passes each server-sent event of a reply to handle. A reply that is plain JSON counts as one event.
func (a *answer) readSSE(reply io.Reader, handle func(d *jx.Decoder) error) error {
	events := sse.NewReader(reply, maxEventSize)
	defer events.Release()
	events.Lines = a.lines
	a.watcher, _ = reply.(Watcher)
	// An event is an error, whatever it holds, if it is labelled as one or is a whole reply with no answer in it.
	handleOrReport := func(d *jx.Decoder) error {
		a.whole = events.Whole
		err := handle(d)
		if events.IsError && !endsEarly(err) || err == nil && events.Whole && !a.ended {
			return errReported
		}
		return err
	}
	for !a.last {
		data, err := events.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case string(bytes.TrimSpace(data)) == "[DONE]":
			a.last = true
		case events.Whole && data[0] == '<':
			return readError(http.StatusOK, nil, data)
		default:
			if err := a.decodeEvent(data, handleOrReport); err != nil {
				return err
			}
		}
	}
	events.Drain()
	return nil
}
