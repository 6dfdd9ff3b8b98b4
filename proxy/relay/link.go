package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/settings"
)

const dialTimeout = 10 * time.Second // less than the 15 s that Codex waits for our own handshake

// Link is a WebSocket to OpenAI that serves one WebSocket of Codex's. One goroutine runs Pump, and one calls the rest.
type Link struct {
	relay *Relay
	conn  *websocket.Conn
	wire  *wire

	mu      sync.Mutex
	current *exchange.Exchange // the request that OpenAI is answering
}

// Codex is the other side of a Link.
type Codex interface {
	// SendMessage queues a message until Flush.
	SendMessage(kind websocket.MessageType, message []byte)
	Flush()

	// AskForHistory makes Codex send a request again, with its whole history.
	AskForHistory(x *exchange.Exchange)
}

// Dial opens a WebSocket to OpenAI with Codex's headers, and returns the headers of OpenAI's answer.
func (r *Relay) Dial(ctx context.Context, from *exchange.Caller, s *settings.Settings, header http.Header) (*Link, http.Header, error) {
	base := from.OpenAIBase(s)
	if from.IsVoice() {
		base = s.Native.APIURL // where Codex opens this socket with either login
	} else {
		r.lastBase.Store(&base)
	}
	link := &Link{relay: r, wire: &wire{send: func(request *http.Request) (*http.Response, error) { return r.send(from, s, request) }}}
	options := &websocket.DialOptions{HTTPHeader: withoutHandshake(header), Subprotocols: strings.Fields(strings.ReplaceAll(header.Get("Sec-Websocket-Protocol"), ",", " ")), HTTPClient: &http.Client{
		Transport:     link.wire,
		CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("redirected") },
	}}
	if header.Get("Sec-Websocket-Extensions") != "" {
		options.CompressionMode = websocket.CompressionContextTakeover
	}
	if !r.uplink.slow.Load() {
		options.CompressionThreshold = math.MaxInt
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, base+from.Target, options) //nolint:bodyclose // the library owns it
	if err != nil && response != nil && response.StatusCode >= http.StatusBadRequest {
		explanation, _ := io.ReadAll(response.Body) // the library has kept its start in memory
		return nil, nil, exchange.Refusal(response.StatusCode, "OpenAI refused the WebSocket: %s", explanation)
	} else if err != nil {
		return nil, nil, err
	}
	conn.SetReadLimit(exchange.MaxBody)
	link.conn = conn
	exchange.RemoveHopByHop(response.Header)
	return link, withoutHandshake(response.Header), nil
}

// ErrLinkBroken wraps the error of a write to OpenAI.
var ErrLinkBroken = errors.New("the WebSocket to OpenAI broke")

// Send passes a request's frame to OpenAI, and takes over closing the exchange. After any error but ErrLinkBroken,
// nothing was sent and the exchange is still the caller's.
func (l *Link) Send(x *exchange.Exchange) error {
	frame, err := clean(x)
	if err != nil {
		return err
	}
	// Pump may close the exchange before Write returns, so the frame's memory is taken away from it.
	defer x.Plain.Release()
	x.Sent, x.Plain = nil, nil
	noteSending(x)
	x.Record.Requests = 1
	l.replaceCurrent(x)
	err = l.wire.gather(&l.relay.uplink, func() error { return l.conn.Write(context.Background(), websocket.MessageText, frame.Bytes) })
	if err != nil {
		return fmt.Errorf("%w: %w", ErrLinkBroken, err)
	}
	return nil
}

// Forward passes on a message that begins no request, such as an interrupt.
func (l *Link) Forward(kind websocket.MessageType, message []byte) {
	_ = l.conn.Write(context.Background(), kind, message) // Pump reports a broken link
}

// Pump copies OpenAI's messages to Codex until the link closes or ctx ends.
func (l *Link) Pump(ctx context.Context, codex Codex) error {
	l.wire.beforeRead.Store(new(codex.Flush))
	stop := context.AfterFunc(ctx, func() {
		l.cancelCurrent(context.Cause(ctx)) // the request may not have seen ctx end yet, and its record would then blame OpenAI
		_ = l.wire.Close()                  // also ends a write that is stuck
	})
	defer stop()
	defer codex.Flush()
	for {
		kind, message, err := l.conn.Read(context.Background())
		if err != nil {
			return err
		}
		// The record is settled first, because Codex may send its next frame as soon as it has this message.
		ended := l.observe(message)
		if ended != nil && l.relay.divertsEvent(ended, message) {
			codex.AskForHistory(ended) // the frame held only what was new to OpenAI
		} else {
			codex.SendMessage(kind, message)
		}
		if ended != nil {
			codex.Flush()
			ended.Close()
		}
	}
}

// observe notes a message in the current request's record, and returns that request if the message ends it.
func (l *Link) observe(message []byte) (ended *exchange.Exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && l.relay.observe(l.current, message) {
		ended, l.current = l.current, nil
	}
	return ended
}

func (l *Link) cancelCurrent(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.Cancel(cause)
	}
}

// replaceCurrent makes x the request that OpenAI is answering, and closes the one before.
func (l *Link) replaceCurrent(x *exchange.Exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.Close()
	}
	l.current = x
}

// PassOnClose closes the link with the code and reason that Codex gave.
func (l *Link) PassOnClose(closed websocket.CloseError) { _ = l.conn.Close(closed.Code, closed.Reason) }

// Close drops the link at once, with any request that is under way.
func (l *Link) Close() {
	_ = l.conn.CloseNow()
	l.replaceCurrent(nil)
}
