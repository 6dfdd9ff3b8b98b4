package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/exchange"
)

// maxBatch is the most bytes that wait for a flush.
const maxBatch = 32 << 10

// batch gathers small writes to Codex. A write that fails means that Codex is gone.
type batch struct {
	to     io.Writer
	conn   net.Conn
	hungUp func()

	mu      sync.Mutex
	pending []byte
	err     error
}

// add queues pieces that must not be separated.
func (b *batch) add(pieces ...[]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, piece := range pieces {
		if len(b.pending)+len(piece) > maxBatch {
			b.flushLocked()
		}
		if len(piece) > maxBatch {
			b.write(piece)
		} else {
			b.pending = append(b.pending, piece...)
		}
	}
}

// Flush sends what is queued.
func (b *batch) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushLocked()
}

func (b *batch) flushLocked() {
	b.write(b.pending)
	b.pending = b.pending[:0]
}

func (b *batch) write(data []byte) {
	if len(data) == 0 || b.err != nil {
		return
	}
	_ = b.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // if this fails, so does the write
	if _, b.err = b.to.Write(data); b.err != nil {
		b.hungUp()
	}
}

// eventStream is the sink of an HTTP response: server-sent events.
type eventStream struct{ *batch }

func (s eventStream) Send(event []byte) { s.add([]byte("data: "), event, []byte("\n\n")) }

// stream makes write produce the response's body, and closes the exchange after it.
// fasthttp calls write on the connection's own goroutine once the handler has returned. If write fails, the
// connection is dropped before the body's end, so that Codex sees a broken stream.
func (p *Proxy) stream(x *exchange.Exchange, c *fasthttp.RequestCtx, length int, write func(*batch) error) {
	c.SetBodyStream(&responseBody{proxy: p, exchange: x, conn: c.Conn(), length: length, write: write}, length)
}

const unknownLength = -1 // to net/http and fasthttp alike

func closeUnlessStreaming(x *exchange.Exchange, c *fasthttp.RequestCtx) {
	if !c.Response.IsBodyStream() {
		x.Close()
	}
}

type responseBody struct {
	proxy    *Proxy
	exchange *exchange.Exchange
	conn     net.Conn
	length   int
	write    func(*batch) error
}

func (b *responseBody) WriteTo(w io.Writer) (_ int64, err error) {
	x := b.exchange
	defer x.Close()
	defer b.proxy.survive(func() {
		err = errInternal
		x.Fail(err)
	})
	out := &batch{to: w, conn: b.conn, hungUp: func() { x.Cancel(exchange.ErrHungUp) }}
	err = b.write(out)
	return int64(max(b.length, 0)), errors.Join(err, out.err) // write reports a body that is too short
}

// Close is called even when the body was never asked for.
func (b *responseBody) Close() error {
	b.exchange.Close()
	return nil
}

func (*responseBody) SupportsBodyWriteTo() bool { return true }

func (*responseBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }
