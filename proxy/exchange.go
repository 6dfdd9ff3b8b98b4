package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
)

// exchange is one HTTP request or one WebSocket frame, from its arrival to the end of its answer.
type exchange struct {
	*Proxy
	from   *caller
	config *settings.Settings // as they were on arrival
	meta   metadata

	ctx    context.Context
	cancel context.CancelCauseFunc

	sent  *buffer // the body as it came
	plain *buffer // the same, decompressed; often the same buffer

	record   journal.Record
	recorded bool // it is a turn, so it belongs in the journal

	stopWatching func()
	closed       bool
}

// metadata is the part of Codex's x-codex-turn-metadata that the adapter acts on.
type metadata struct {
	model, thread, turn string
	kind                string // turn, prewarm or compaction
	source              string // user, subagent, guardian_review or thread_title
}

const (
	metadataHeader = "X-Codex-Turn-Metadata"
	hintHeader     = "X-Codex-Routing-Hint"
)

func readMetadata(text string) metadata {
	if text == "" {
		return metadata{}
	}
	fields := gjson.GetMany(text, "model", "thread_id", "turn_id", "request_kind", "thread_source")
	return metadata{fields[0].Str, fields[1].Str, fields[2].Str, fields[3].Str, fields[4].Str}
}

func (m metadata) isTitle() bool { return m.source == "thread_title" }

// purpose is the journal's word for a request that is not an ordinary turn.
func (m metadata) purpose() string {
	switch {
	case m.kind != "turn" && m.kind != "":
		return m.kind
	case m.isTitle():
		return "title"
	case m.source == "user":
		return ""
	}
	return m.source
}

func (p *Proxy) newExchange(parent context.Context, from *caller, transport string) *exchange {
	p.active.Add(1)
	p.begun.Add(1)
	x := &exchange{Proxy: p, from: from, config: p.settings.Load(), meta: readMetadata(from.header.Get(metadataHeader))}
	x.ctx, x.cancel = context.WithCancelCause(parent)
	x.record.Transport = transport
	return x
}

// arrived starts the clock: the whole request is at hand.
func (x *exchange) arrived() { x.record.Time = time.Now() }

func (x *exchange) elapsedMS() float64 {
	return float64(time.Since(x.record.Time).Microseconds()) / 1000
}

func (x *exchange) noteFirstToken() {
	if x.record.FirstTokenMS == 0 {
		x.record.FirstTokenMS = x.elapsedMS()
	}
}

// begin enters the exchange in the journal as a turn.
func (x *exchange) begin(model, provider string) {
	const idSize, longestName = 12, 200
	bounded := func(name string) string { return strings.Clone(name[:min(len(name), longestName)]) }
	x.record.ID = strings.ToLower(rand.Text()[:idSize])
	x.record.Model, x.record.Provider = bounded(model), provider
	x.record.Thread, x.record.Purpose = bounded(x.meta.thread), bounded(x.meta.purpose())
	if x.recorded = x.from.path == responsesPath && x.meta.kind != "prewarm"; x.recorded {
		x.Journal.Begin(x.record)
	}
}

// fail notes why the exchange has no answer.
func (x *exchange) fail(err error) {
	if x.abandoned() {
		x.record.Outcome = journal.Cancelled
		return
	}
	x.record.Outcome, x.record.Cause = journal.Failed, causes[asFault(err).Kind]
}

// Why an exchange was cancelled, when it was Codex's doing.
var (
	errHungUp      = errors.New("the client hung up")
	errInterrupted = errors.New("the client interrupted the turn")
)

func (x *exchange) abandoned() bool {
	cause := context.Cause(x.ctx)
	return errors.Is(cause, errHungUp) || errors.Is(cause, errInterrupted)
}

// close ends the exchange and frees all that it holds. It may be called again, by the same goroutine.
func (x *exchange) close() {
	if x.closed {
		return
	}
	x.closed = true
	if x.stopWatching != nil {
		x.stopWatching()
	}
	if x.recorded {
		if x.record.Outcome == "" {
			x.fail(errors.New("no ending"))
		}
		x.record.TotalMS = x.elapsedMS()
		x.Journal.End(x.record)
	}
	x.cancel(nil)
	x.sent.release()
	x.plain.release()
	x.active.Add(-1)
}

// watchHangup cancels the exchange when Codex closes the connection, which fasthttp does not report.
//
// It parks a read on the connection. The request has been read and Codex sends nothing until the answer ends, so
// the read returns only on a hang-up. It must be stopped before the answer ends, or it would take the first byte
// of the next request.
func (x *exchange) watchHangup(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Time{}) // these fail only on a closed connection, and then so does the read
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			x.cancel(errHungUp)
			_ = conn.Close()
		}
	}()
	x.stopWatching = func() {
		_ = conn.SetReadDeadline(time.Unix(1, 0))
		<-returned
		_ = conn.SetDeadline(time.Time{})
	}
}
