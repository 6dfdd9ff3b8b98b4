package proxy

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
	"codex-adapter/proxy/relay"
)

// relayFrame passes a GPT frame to OpenAI: on a WebSocket if it takes one, and else over HTTP, which also waits out an outage.
func (s *socket) relayFrame(x *exchange.Exchange, frameMetadata gjson.Result) {
	if s.link == nil && !s.noLink {
		var err error
		s.link, _, err = s.proxy.relay.Dial(s.ctx, s.from, x.Settings, relay.FrameHeader(x, frameMetadata))
		s.noLink = err != nil && !outbound.IsOutage(err)
		if err == nil {
			s.startPump()
		}
	}
	if s.link == nil {
		s.work(x, func() error { return s.relayOverHTTP(x, relay.FrameHeader(x, frameMetadata)) })
		return
	}
	switch err := s.link.Send(x); {
	case errors.Is(err, relay.ErrLinkBroken):
		s.cancel(err) // Codex reconnects and sends the request again
	case err != nil:
		s.work(x, func() error { return err })
	}
}

// relayOverHTTP sends a GPT frame as an HTTP request. HTTP has no prewarm and no previous response, so the adapter answers those frames itself.
func (s *socket) relayOverHTTP(x *exchange.Exchange, header http.Header) error {
	switch frame := x.Plain.Bytes; {
	case isPrewarm(frame):
		return s.answerPrewarm()
	case gjson.GetBytes(frame, "previous_response_id").Str != "":
		s.AskForHistory(x)
		return nil
	}
	err := s.proxy.relay.PostFrame(x, header, s)
	if errors.Is(err, relay.ErrDiverted) {
		s.AskForHistory(x) // the router gives the frame to another model when it comes again
		return nil
	}
	return err
}

// startPump copies OpenAI's messages to Codex. When OpenAI closes the link, Codex's socket is closed in the same way.
func (s *socket) startPump() {
	link, ended := s.link, make(chan struct{})
	s.linkDropped.Store(false)
	s.awaitPump = func() { <-ended }
	go func() {
		defer close(ended)
		defer s.proxy.survive(func() { s.cancel(errInternal) })
		err := link.Pump(s.ctx, s)
		if s.linkDropped.Load() {
			return
		}
		link.Close() // first, or the journal would take Codex's answer to the close for a hang-up
		if closed, ok := errors.AsType[websocket.CloseError](err); ok {
			_ = s.codex.Close(closed.Code, closed.Reason)
		}
		s.cancel(fmt.Errorf("the WebSocket to OpenAI closed: %w", err))
	}()
}

// dropLink closes the WebSocket to OpenAI, if there is one. Codex sends the whole history after a change of model,
// so nothing is lost, and OpenAI closing an idle link cannot then end a routed request.
func (s *socket) dropLink() {
	if s.link == nil {
		return
	}
	s.linkDropped.Store(true)
	s.link.Close()
	if s.awaitPump != nil {
		s.awaitPump()
	}
	s.link, s.awaitPump = nil, nil
}
