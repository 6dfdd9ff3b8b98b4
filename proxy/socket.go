package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

// socket is one WebSocket of Codex's. It outlives turns and model switches, so every frame is routed by itself.
//
// One goroutine reads Codex's frames. A turn that the adapter answers runs in a second, so that a hang-up or an
// interrupt is seen at once. While there is a WebSocket to OpenAI, a third pumps its messages to Codex.
type socket struct {
	*Proxy
	from   *caller
	ctx    context.Context
	cancel context.CancelCauseFunc

	codex *websocket.Conn
	out   *heldConn

	// These belong to the reading goroutine.
	openAI   *upstream // nil unless the last turn was relayed
	refused  bool      // OpenAI would not take a WebSocket, so GPT turns go over HTTP
	lastSize int       // of a frame: a good guess for the next
	working  *exchange // the last turn, if it was routed; a GPT turn over HTTP runs on past an interrupt, which Codex allows
	workers  sync.WaitGroup

	mu      sync.Mutex
	relayed *exchange // the turn that OpenAI is answering
}

func (p *Proxy) newSocket(from *caller) *socket {
	s := &socket{Proxy: p, from: from}
	s.ctx, s.cancel = context.WithCancelCause(p.life)
	return s
}

// serve is the main path of a WebSocket.
func (s *socket) serve() {
	if s.openAI != nil {
		s.startPump()
	}
	// Only the reading ends at once, so that cancelled turns get to send their ending.
	stop := context.AfterFunc(s.ctx, func() { _ = s.out.SetReadDeadline(time.Unix(1, 0)) })
	defer stop()
	for {
		kind, frame, err := s.readFrame()
		if err != nil {
			s.passOnClose(err)
			return
		}
		switch gjson.GetBytes(frame.bytes, "type").Str {
		case "response.create":
			s.lastSize = len(frame.bytes)
			s.create(frame)
			continue
		case "response.interrupt":
			if s.working != nil {
				s.working.cancel(errInterrupted)
			}
		case "":
			if s.openAI == nil {
				s.sendError(errorObject(`a frame must be a JSON object with a "type"`))
			}
		}
		if s.openAI != nil {
			_ = s.openAI.conn.Write(context.Background(), kind, frame.bytes) // the pump reports a broken link
		}
		frame.release()
	}
}

// create routes one response.create frame and starts its turn.
func (s *socket) create(frame *buffer) {
	s.workers.Wait()
	s.working = nil
	if s.draining.Load() {
		frame.release()
		_ = s.codex.Close(websocket.StatusGoingAway, "codex-adapter is stopping") // Codex reconnects and sends the turn again
		return
	}
	x := s.newExchange(s.ctx, s.from, "websocket")
	x.sent = frame
	x.arrived()
	frameMetadata := clientMetadata(frame.bytes)
	if text := frameMetadata.Get("x-codex-turn-metadata").Str; text != "" {
		x.meta = readMetadata(text)
	}
	if x.meta.isTitle() && isPrewarm(frame.bytes) {
		// A title's prewarm does not say whose title it is, so it goes nowhere.
		s.work(x, s.answerPrewarm)
		return
	}

	route, err := x.routeByModel()
	switch {
	case err != nil:
		s.work(x, func() error { return err })
	case route != nil:
		s.working = x
		s.work(x, func() error { return s.answerRouted(x, route) })
	default:
		s.relay(x, frameMetadata)
	}
}

// work runs a turn that the adapter answers. An error from answer becomes the turn's only event.
func (s *socket) work(x *exchange, answer func() error) {
	s.dropOpenAI()
	s.workers.Go(func() {
		defer x.close()
		defer s.Flush()
		defer s.survive(func() { x.report(turn.NewReply(s, ""), errInternal) })
		if err := answer(); err != nil {
			x.report(turn.NewReply(s, ""), err)
		}
	})
}

func (s *socket) answerPrewarm() error {
	turn.NewReply(s, "").End(turn.StopFinished, turn.Usage{})
	return nil
}

// askForHistory makes Codex reconnect and send the turn again with its whole history. The user sees nothing.
func (s *socket) askForHistory(x *exchange) error {
	x.cancel(errInterrupted)
	s.sendError(`{"code":"previous_response_not_found","message":"codex-adapter keeps no responses; send the whole input"}`)
	return nil
}

// clientMetadata finds the object that carries a frame's headers. Codex puts it last, behind the history.
func clientMetadata(frame []byte) gjson.Result {
	const key = `"client_metadata":`
	tail := frame[max(len(frame)-maxHeaders, 0):]
	start := bytes.LastIndex(tail, []byte(key))
	if start < 0 {
		return gjson.Result{}
	}
	return gjson.ParseBytes(tail[start+len(key):])
}

func isPrewarm(frame []byte) bool { return gjson.GetBytes(frame, "generate").Type == gjson.False }

// readFrame reads one whole message of Codex's. The connection's closing, not a context, ends the wait.
func (s *socket) readFrame() (websocket.MessageType, *buffer, error) {
	kind, reader, err := s.codex.Reader(context.Background())
	if err != nil {
		return 0, nil, err
	}
	frame, err := s.buffers.readAll(reader, s.lastSize)
	return kind, frame, err
}

// Send queues one event for Codex.
func (s *socket) Send(event []byte) { s.send(websocket.MessageText, event) }

func (s *socket) send(kind websocket.MessageType, message []byte) {
	s.out.held.Store(true)
	if err := s.codex.Write(context.Background(), kind, message); err != nil {
		s.cancel(errHungUp)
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
	if closed, ok := errors.AsType[websocket.CloseError](err); ok && s.openAI != nil {
		s.openAI.dropped.Store(true)
		_ = s.openAI.conn.Close(closed.Code, closed.Reason)
	}
	if errors.Is(err, errBusy) || errors.Is(err, errTooLarge) {
		// This code sends Codex to HTTP, where the refusal can be put into words.
		_ = s.codex.Close(websocket.StatusMessageTooBig, "")
	}
}

// close ends the socket's work and waits for its goroutines.
func (s *socket) close() {
	s.cancel(errHungUp)
	s.workers.Wait()
	s.dropOpenAI()
	if s.codex != nil {
		_ = s.codex.CloseNow()
	}
}
