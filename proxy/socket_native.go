package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

// relay passes a GPT frame to OpenAI: on a WebSocket if it takes one, and else over HTTP.
func (s *socket) relay(x *exchange, frameMetadata gjson.Result) {
	if _, err := x.clean(); err != nil {
		s.work(x, func() error { return err })
		return
	}
	if s.openAI == nil && !s.refused {
		var err error
		s.openAI, _, err = s.dial(s.headerFor(x, frameMetadata))
		if s.refused = err != nil; !s.refused {
			s.startPump()
		}
	}
	if s.refused {
		s.work(x, func() error { return s.relayOverHTTP(x, s.headerFor(x, frameMetadata)) })
		return
	}

	// The pump finishes the exchange, perhaps before Write returns, so the frame is no longer the exchange's.
	frame := x.plain
	defer frame.release()
	x.sent, x.plain = nil, nil
	x.record.OverheadMS = x.elapsedMS()
	s.setRelayed(x)
	if err := s.openAI.conn.Write(context.Background(), websocket.MessageText, frame.bytes); err != nil {
		s.cancel(err) // Codex reconnects and sends the turn again
	}
}

// headerFor returns the headers that Codex would have sent with this frame. Those of the handshake describe the
// socket's first turn, which may have been another model's.
func (s *socket) headerFor(x *exchange, frameMetadata gjson.Result) http.Header {
	header := s.from.header.Clone()
	header.Del(metadataHeader)
	if header.Get(hintHeader) != "" {
		header.Set(hintHeader, "model="+x.record.Model)
	}
	for key, value := range frameMetadata.All() {
		if name, ok := strings.CutPrefix(key.Str, "ws_request_header_"); ok {
			header.Set(strings.ReplaceAll(name, "_", "-"), value.Str)
		} else if strings.HasPrefix(key.Str, "x-codex-turn-") || key.Str == "x-codex-window-id" {
			header.Set(key.Str, value.Str)
		}
	}
	return header
}

// setRelayed replaces the turn that OpenAI is answering, and closes the one before.
func (s *socket) setRelayed(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.relayed != nil {
		s.relayed.close()
	}
	s.relayed = x
}

// startPump copies OpenAI's messages to Codex until either side closes.
func (s *socket) startPump() {
	link := s.openAI
	link.beforeRead, link.pumped = s.Flush, make(chan struct{})
	link.stopWatching = context.AfterFunc(s.ctx, func() { _ = link.Close() }) // ends a write that is stuck
	go func() {
		defer close(link.pumped)
		defer s.survive(func() { s.cancel(errInternal) })
		err := s.pump(link.conn)
		s.Flush()
		if link.dropped.Load() {
			return
		}
		s.setRelayed(nil) // now, or Codex's answer to the close would pass for a hang-up
		if closed, ok := errors.AsType[websocket.CloseError](err); ok {
			_ = s.codex.Close(closed.Code, closed.Reason)
		}
		s.cancel(fmt.Errorf("the WebSocket to OpenAI closed: %w", err))
	}()
}

func (s *socket) pump(openAI *websocket.Conn) error {
	for {
		kind, message, err := openAI.Read(context.Background())
		if err != nil {
			return err
		}
		// The record is settled first, because Codex may send its next frame as soon as it has this message.
		s.mu.Lock()
		var ended *exchange
		if s.relayed != nil && s.relayed.observe(message) {
			ended, s.relayed = s.relayed, nil
		}
		s.mu.Unlock()

		s.send(kind, message)
		if ended != nil {
			s.Flush()
			ended.close()
		}
	}
}

// dropOpenAI closes the WebSocket to OpenAI, if there is one. Codex sends the whole history after a change of
// model, so nothing is lost, and OpenAI closing an idle link cannot then end a routed turn.
func (s *socket) dropOpenAI() {
	link := s.openAI
	if link == nil {
		return
	}
	s.openAI = nil
	link.dropped.Store(true)
	_ = link.conn.CloseNow()
	if link.pumped != nil {
		link.stopWatching()
		<-link.pumped
	}
	s.setRelayed(nil)
}

const dialTimeout = 10 * time.Second // less than the 15 s that Codex waits for our own handshake

// dial opens a WebSocket to OpenAI with Codex's headers, and returns the headers of its answer.
func (s *socket) dial(header http.Header) (*upstream, http.Header, error) {
	options := &websocket.DialOptions{HTTPHeader: withoutHandshake(header)}
	if header.Get("Sec-Websocket-Extensions") != "" {
		options.CompressionMode = websocket.CompressionContextTakeover
	}
	link := &upstream{transport: s.Transport()}
	options.HTTPClient = &http.Client{
		Transport:     link,
		CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("redirected") },
	}
	ctx, cancel := context.WithTimeout(s.ctx, dialTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, s.from.nativeBase(s.settings.Load())+s.from.target, options) //nolint:bodyclose // the library owns it
	if response != nil {
		s.noteOpenAI(s.from, response)
	}
	if err != nil {
		return nil, nil, err
	}
	conn.SetReadLimit(maxBody)
	link.conn = conn
	removeHopByHop(response.Header)
	return link, withoutHandshake(response.Header), nil
}

// upstream is a WebSocket to OpenAI. It stands between the library and the connection in order to learn when no
// more messages are at hand.
type upstream struct {
	io.ReadWriteCloser
	transport  http.RoundTripper
	conn       *websocket.Conn
	beforeRead func()

	pumped       chan struct{} // closed when the pump has ended
	stopWatching func() bool
	dropped      atomic.Bool // the adapter closed it, so Codex's side stays open
}

func (u *upstream) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := u.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if upgraded, ok := response.Body.(io.ReadWriteCloser); ok {
		u.ReadWriteCloser, response.Body = upgraded, u
	}
	return response, nil
}

func (u *upstream) Read(p []byte) (int, error) {
	if u.beforeRead != nil {
		u.beforeRead()
	}
	return withoutEOF(u.ReadWriteCloser.Read(p))
}
