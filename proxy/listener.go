package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/exchange"
)

// The limits of the listener. docs/reliability.md lists them for users.
const (
	maxHeaders     = 64 << 10
	maxConnections = 1024 // for HTTP, and as many again for WebSockets
	maxRefusing    = 64   // connections over that limit that are being sent their refusal
	readTimeout    = 2 * time.Minute
	writeTimeout   = 5 * time.Minute // how long Codex may take to accept one write; its own time-out is the same
)

func newServer(handler fasthttp.RequestHandler) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:         handler,
		Logger:          silentLogger{},
		ErrorHandler:    refuseMalformed,
		ReadBufferSize:  maxHeaders,
		WriteBufferSize: 2 * maxBatch,
		ReadTimeout:     readTimeout,
		IdleTimeout:     10 * time.Minute, // longer than any client's, so that we never close under a new request

		// Bodies are read by the handler: after the guard, within the limits, and into our own buffers.
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,

		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		NoDefaultDate:         true,
		KeepHijackedConns:     true,
		CloseOnShutdown:       true,
	}
}

// silentLogger drops fasthttp's complaints about clients, which quote the request and so the URL's secret.
type silentLogger struct{}

func (silentLogger) Printf(string, ...any) {}

// refuseMalformed answers what fasthttp could not read. Its error is not shown, for the same reason.
func refuseMalformed(c *fasthttp.RequestCtx, err error) {
	if _, tooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLarge {
		refuse(c, exchange.Refusal(http.StatusRequestHeaderFieldsTooLarge, "the request's headers pass codex-adapter's limit of %d KiB; send fewer", maxHeaders>>10))
		return
	}
	refuse(c, exchange.Refusal(http.StatusBadRequest, "codex-adapter could not read the request; send it whole, within %v, as plain HTTP/1.1", readTimeout))
}

// Serve answers on the listener until Drain closes it.
func (p *Proxy) Serve(listener net.Listener) error {
	return p.server.Serve(limitedListener{listener, p.server, make(chan struct{}, maxRefusing)})
}

// limitedListener turns away the connections past the limit. fasthttp has such a limit too, but its message cannot be changed.
type limitedListener struct {
	net.Listener
	server   *fasthttp.Server
	refusing chan struct{} // holds a token for each connection that is being turned away
}

func (l limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.server.GetOpenConnectionsCount() < maxConnections {
			return conn, err
		}
		l.refusing <- struct{}{}
		go func() {
			turnAway(conn)
			<-l.refusing
		}()
	}
}

func turnAway(conn net.Conn) {
	defer conn.Close()
	var c fasthttp.RequestCtx
	refuse(&c, exchange.Refusal(http.StatusServiceUnavailable,
		"limit exceeded: codex-adapter already has %d HTTP connections open; close some Codex threads", maxConnections))
	c.SetConnectionClose()
	_, _ = c.Response.WriteTo(conn) // a new connection has room for it, so this does not wait
	discardRest(conn, conn)
}

// discardRest discards the rest of a refused request. A client that is cut off while it still sends sees a broken
// connection, and not the refusal.
func discardRest(conn net.Conn, rest io.Reader) {
	_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
	_, _ = io.Copy(io.Discard, rest)
}

// Drain closes the listener and lets the requests in flight finish. When ctx ends, it ends those that remain.
func (p *Proxy) Drain(ctx context.Context) {
	idle := func() bool {
		active, _ := p.Activity()
		return active == 0
	}
	p.draining.Store(true)
	_ = p.server.ShutdownWithContext(ctx) // it fails only when ctx ends, which is dealt with below
	waitUntil(ctx, idle)
	p.end(exchange.ErrStopped)

	// The requests that were just cancelled need a moment to send Codex their errors.
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	waitUntil(grace, idle)
	waitUntil(grace, func() bool { return p.sockets.Load() == 0 })
	p.engine.Close()
	p.router.Close()
}

func waitUntil(ctx context.Context, done func() bool) {
	for !done() && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}
