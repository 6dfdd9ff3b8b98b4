package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/coder/websocket"
	"github.com/valyala/fasthttp"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
)

// upgrade answers a WebSocket handshake.
func (p *Proxy) upgrade(c *fasthttp.RequestCtx, from *exchange.Caller) {
	if p.sockets.Load() >= maxConnections {
		refuse(c, exchange.Refusal(http.StatusServiceUnavailable, "codex-adapter already has %d WebSockets open; close some Codex threads", maxConnections))
		return
	}
	if from.IsVoice() {
		p.upgradeVoice(c, from)
		return
	}
	if from.Path != codexwords.PathResponses {
		p.tunnel(c, from)
		return
	}

	s := p.newSocket(from)
	replyHeader := http.Header{}
	if p.router.MayDialOpenAI(from, p.settings.Load()) {
		link, header, err := p.relay.Dial(s.ctx, from, p.settings.Load(), from.Header)
		switch {
		case err == nil:
			s.link, replyHeader = link, header
		case outbound.IsOutage(err): // the first turn waits for the network, and the thread keeps its WebSocket
		default:
			s.cancel(err)
			// This is the one status that sends Codex to HTTP without retries. Over HTTP, Codex then gets OpenAI's own error.
			refuse(c, exchange.Refusal(http.StatusUpgradeRequired, "OpenAI did not accept the WebSocket; use HTTP"))
			return
		}
	}
	p.hijack(c, func(conn net.Conn) { s.serve(conn, replyHeader, s.takeFrame) })
}

// hijack takes the connection from fasthttp once the handler returns, and closes it after serve.
func (p *Proxy) hijack(c *fasthttp.RequestCtx, serve func(net.Conn)) {
	p.sockets.Add(1)
	c.HijackSetNoResponse(true)
	c.Hijack(func(conn net.Conn) {
		defer p.sockets.Add(-1)
		defer conn.Close()
		defer p.survive(func() {})
		serve(conn)
	})
}

// tunnel passes a WebSocket at an unknown path to OpenAI without looking inside.
// Once it is open it does not count as a request in flight: it has no end that a drain could wait for, and holds no buffer.
func (p *Proxy) tunnel(c *fasthttp.RequestCtx, from *exchange.Caller) {
	x := p.ledger.Open(p.life, from, p.settings.Load(), "websocket")
	defer closeUnlessStreaming(x, c)
	var response *http.Response
	_, err := p.router.Targets(x, false)
	if err == nil {
		from.Header.Set("Connection", "Upgrade")
		x.Sent = &exchange.Buffer{}
		response, err = p.relay.Send(x, http.MethodGet)
	}
	if err != nil {
		refuse(c, err)
		return
	}
	openAI, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		p.passBack(x, c, response)
		return
	}
	p.hijack(c, func(conn net.Conn) {
		ctx, end := context.WithCancel(p.life)
		defer end()
		context.AfterFunc(ctx, func() { _, _ = openAI.Close(), conn.Close() })
		if writeHead(conn, response.StatusCode, response.Header) != nil {
			return
		}
		go func() {
			defer end() // however either side ends, the other is closed
			_, _ = io.Copy(openAI, conn)
		}()
		_, _ = io.Copy(conn, openAI)
	})
}

func writeHead(w io.Writer, status int, header http.Header) error {
	head := bufio.NewWriter(w)
	fmt.Fprintf(head, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = header.Write(head) // a bufio.Writer keeps its error for Flush
	_, _ = head.WriteString("\r\n")
	return head.Flush()
}

// accept completes Codex's handshake. It declines compression, which on loopback only costs time.
func (s *socket) accept(conn net.Conn, replyHeader http.Header) (err error) {
	s.out = &heldConn{Conn: conn, batch: batch{to: conn, conn: conn, hungUp: func() { s.cancel(exchange.ErrHungUp) }}}
	request := &http.Request{Method: http.MethodGet, ProtoMajor: 1, ProtoMinor: 1, Header: s.from.Header.Clone()}
	request.Header.Set("Connection", "Upgrade")
	// The guard has already checked the origin.
	s.codex, err = websocket.Accept(&handshake{conn: s.out, header: replyHeader}, request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err == nil {
		s.codex.SetReadLimit(exchange.MaxBody)
	}
	return err
}

// handshake is as much of net/http's server side as the WebSocket library needs.
type handshake struct {
	conn   net.Conn
	header http.Header
}

func (h *handshake) Header() http.Header         { return h.header }
func (h *handshake) Write(p []byte) (int, error) { return h.conn.Write(p) }
func (h *handshake) WriteHeader(status int)      { _ = writeHead(h.conn, status, h.header) } // the next read fails too

func (h *handshake) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.conn, bufio.NewReadWriter(bufio.NewReader(h.conn), bufio.NewWriter(h.conn)), nil
}

// heldConn is the connection to Codex. The library writes every message by itself; while held is set, which is
// until Flush, those writes are gathered instead.
type heldConn struct {
	net.Conn
	batch batch
	held  atomic.Bool
}

func (c *heldConn) Read(p []byte) (int, error) { return exchange.WithoutEOF(c.Conn.Read(p)) }

func (c *heldConn) Write(p []byte) (int, error) {
	c.batch.add(p)
	if !c.held.Load() {
		c.batch.Flush()
	}
	return len(p), nil
}

func (c *heldConn) Flush() {
	c.held.Store(false)
	c.batch.Flush()
}
