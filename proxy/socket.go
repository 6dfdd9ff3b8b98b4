package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/proxy/relay"
	"codex-adapter/proxy/router"
)

// socket is one WebSocket of Codex's. It outlives turns and model switches, so every frame is routed by itself.
//
// One goroutine reads Codex's frames. A request that the adapter answers runs in another, so that a hang-up or an
// interrupt is seen at once. While there is a WebSocket to OpenAI, a third pumps its messages to Codex.
type socket struct {
	proxy  *Proxy
	from   *exchange.Caller
	ctx    context.Context
	cancel context.CancelCauseFunc

	codex *websocket.Conn
	out   *heldConn

	// These belong to the reading goroutine.
	link      *relay.Link     // nil unless the last request was relayed
	awaitPump func()          // nil until the pump has started
	noLink    bool            // OpenAI would not take a WebSocket, so GPT requests go over HTTP
	lastSize  int             // the last frame's size, which is a good guess for the next
	ahead     chan readResult // nil unless readAhead is reading the next frame
	workers   sync.WaitGroup
	warmUps   sync.WaitGroup // unlike workers, the next frame does not wait for them

	// routed is the last request, if it was for a routed model. The adapter cancels only such a request on an interrupt.
	routed *exchange.Exchange

	linkDropped atomic.Bool // the adapter is closing the link, so Codex's side stays open
}

func (p *Proxy) newSocket(from *exchange.Caller) *socket {
	s := &socket{proxy: p, from: from}
	s.ctx, s.cancel = context.WithCancelCause(p.life)
	return s
}

// serve is the main path of a WebSocket. It gives take each of Codex's frames, which take must release.
func (s *socket) serve(conn net.Conn, replyHeader http.Header, take func(websocket.MessageType, *exchange.Buffer)) {
	defer s.close()
	if s.accept(conn, replyHeader) != nil {
		return
	}
	if s.link != nil {
		s.startPump()
	}
	// Only the reading ends at once, so that cancelled requests get to send their ending.
	stop := context.AfterFunc(s.ctx, func() { _ = s.out.SetReadDeadline(time.Unix(1, 0)) })
	defer stop()
	for {
		kind, frame, err := s.nextFrame()
		if err != nil {
			s.passOnClose(err)
			return
		}
		take(kind, frame)
	}
}

// takeFrame serves one frame of a thread's socket.
func (s *socket) takeFrame(kind websocket.MessageType, frame *exchange.Buffer) {
	switch gjson.GetBytes(frame.Bytes, "type").Str {
	case "response.create":
		s.lastSize = len(frame.Bytes)
		s.create(frame)
		return
	case "response.interrupt":
		if s.routed != nil {
			s.routed.Cancel(exchange.ErrInterrupted)
		}
	case "":
		if s.link == nil {
			s.sendError(exchange.ErrorObject(`a frame must be a JSON object with a "type"`))
		}
	}
	if s.link != nil {
		s.link.Forward(kind, frame.Bytes)
	}
	frame.Release()
}

// create routes one response.create frame and begins to serve it.
func (s *socket) create(frame *exchange.Buffer) {
	s.workers.Wait()
	s.routed = nil
	if s.proxy.draining.Load() {
		frame.Release()
		_ = s.codex.Close(websocket.StatusGoingAway, "codex-adapter is stopping") // Codex reconnects and sends the request again
		return
	}
	x := s.proxy.ledger.Open(s.ctx, s.from, s.proxy.settings.Load(), "websocket")
	x.Sent = frame
	x.Arrived()
	frameMetadata := clientMetadata(frame.Bytes)
	if text := frameMetadata.Get(codexwords.ClientTurnMetadata).Str; text != "" {
		x.Meta = exchange.ReadMetadata(text)
	}
	if x.Meta.IsTitle() {
		if isPrewarm(frame.Bytes) { // a title's prewarm does not show which thread it is for, so it is sent nowhere
			s.work(x, s.answerPrewarm)
			return
		}
		s.readAhead(x.Cancel) // the router may wait for the prompt that the title quotes
	}

	targets, err := s.proxy.router.Targets(x, true)
	switch {
	case err != nil:
		s.work(x, func() error { return err })
	case targets[0].Server == router.Provider:
		s.routed = x
		s.work(x, func() error { return s.serveRouted(x, targets) })
	default:
		if x.Meta.Kind == codexwords.KindMemory {
			frameMetadata = clientMetadata(x.Plain.Bytes) // the router may have taken a routed thread's details out
		}
		s.relayFrame(x, frameMetadata)
	}
}

// serveRouted serves a frame for a routed model.
func (s *socket) serveRouted(x *exchange.Exchange, targets []router.Target) error {
	request, err := s.proxy.readRouted(x)
	switch {
	case err != nil:
		return err
	case request.Prewarm:
		s.warmUp(x, targets[0].Model)
		return s.answerPrewarm()
	case request.PreviousID != "":
		s.AskForHistory(x)
	default:
		s.proxy.runRouted(x, request, targets, s)
	}
	return nil
}

// work serves a request that the adapter answers itself. An error from answer becomes the reply's only event.
func (s *socket) work(x *exchange.Exchange, answer func() error) {
	s.dropLink()
	s.workers.Go(func() {
		defer x.Close()
		defer s.Flush()
		defer s.proxy.survive(func() { x.Report(turn.NewReply(s, ""), errInternal) })
		if err := answer(); err != nil {
			x.Report(turn.NewReply(s, ""), err)
		}
	})
}

// warmUp lets a local model read a prewarm frame, for as long as the socket stays open.
func (s *socket) warmUp(x *exchange.Exchange, model string) {
	if !s.proxy.engine.WantsWarmUp(x, model) {
		return
	}
	detached := x.Detach(s.ctx)
	s.warmUps.Go(func() {
		defer detached.Cancel(nil)
		defer s.proxy.survive(func() {})
		s.proxy.engine.WarmUp(detached, model)
	})
}

func (s *socket) answerPrewarm() error {
	turn.NewReply(s, "").End(turn.StopFinished, turn.Usage{})
	return nil
}

// AskForHistory makes Codex reconnect and send the request again with its whole history. The user sees nothing.
func (s *socket) AskForHistory(x *exchange.Exchange) {
	x.Forget()
	s.sendError(`{"code":"previous_response_not_found","message":"codex-adapter keeps no responses; send the whole input"}`)
}

// clientMetadata finds the object that carries a frame's headers. Codex puts it last, behind the history.
func clientMetadata(frame []byte) gjson.Result {
	const key = `"` + codexwords.ClientMetadata + `":`
	tail := frame[max(len(frame)-maxHeaders, 0):]
	start := bytes.LastIndex(tail, []byte(key))
	if start < 0 {
		return gjson.Result{}
	}
	return gjson.ParseBytes(tail[start+len(key):])
}

func isPrewarm(frame []byte) bool { return gjson.GetBytes(frame, "generate").Type == gjson.False }

type readResult struct {
	kind  websocket.MessageType
	frame *exchange.Buffer
	err   error
}

// readAhead reads the next frame in the background, while the reading goroutine waits for something else.
// It ends that wait with cancel if Codex hangs up or interrupts.
func (s *socket) readAhead(cancel context.CancelCauseFunc) {
	ahead := make(chan readResult, 1)
	s.ahead = ahead
	go func() {
		kind, frame, err := s.readFrame()
		if err != nil {
			cancel(exchange.ErrHungUp)
		} else if gjson.GetBytes(frame.Bytes, "type").Str == "response.interrupt" {
			cancel(exchange.ErrInterrupted)
		}
		ahead <- readResult{kind, frame, err}
	}()
}

// nextFrame returns the frame that was read ahead, or else reads one.
func (s *socket) nextFrame() (websocket.MessageType, *exchange.Buffer, error) {
	if s.ahead == nil {
		return s.readFrame()
	}
	next := <-s.ahead
	s.ahead = nil
	return next.kind, next.frame, next.err
}

// readFrame reads one whole message of Codex's. The connection's closing, not a context, ends the wait.
func (s *socket) readFrame() (websocket.MessageType, *exchange.Buffer, error) {
	kind, reader, err := s.codex.Reader(context.Background())
	if err != nil {
		return 0, nil, err
	}
	frame, err := s.proxy.ledger.Buffers.ReadAll(reader, s.lastSize)
	return kind, frame, err
}

// Send queues one event for Codex.
func (s *socket) Send(event []byte) { s.SendMessage(websocket.MessageText, event) }

// SendMessage queues one message for Codex.
func (s *socket) SendMessage(kind websocket.MessageType, message []byte) {
	s.out.held.Store(true)
	if err := s.codex.Write(context.Background(), kind, message); err != nil {
		s.cancel(exchange.ErrHungUp)
	}
}

// Flush sends the queued events.
func (s *socket) Flush() { s.out.Flush() }

// sendError sends an error frame. Codex ignores one that has no status.
func (s *socket) sendError(object string) {
	s.Send(fmt.Appendf(nil, `{"type":"error","status":%d,"error":%s}`, http.StatusBadRequest, object))
	s.Flush()
}

// passOnClose tells each side why the reading of Codex's frames ended.
func (s *socket) passOnClose(err error) {
	if closed, ok := errors.AsType[websocket.CloseError](err); ok && s.link != nil {
		s.linkDropped.Store(true)
		s.link.PassOnClose(closed)
	}
	if errors.Is(err, exchange.ErrBusy) || errors.Is(err, exchange.ErrTooLarge) {
		// This code sends Codex to HTTP, where the refusal can be put into words.
		_ = s.codex.Close(websocket.StatusMessageTooBig, "")
	}
}

// close ends the socket's work and waits for its goroutines.
func (s *socket) close() {
	s.cancel(exchange.ErrHungUp)
	s.workers.Wait()
	s.warmUps.Wait()
	s.dropLink()
	if s.codex != nil {
		_ = s.codex.CloseNow()
	}
}
