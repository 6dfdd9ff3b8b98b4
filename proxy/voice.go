package proxy

import (
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"codex-adapter/internal/exchange"
)

// upgradeVoice joins a WebSocket of a voice call to OpenAI. Like a tunnel, it does not count as a request in flight.
func (p *Proxy) upgradeVoice(c *fasthttp.RequestCtx, from *exchange.Caller) {
	x := p.ledger.Open(p.life, from, p.settings.Load(), "websocket")
	defer x.Close()
	s := p.newSocket(from)
	var replyHeader http.Header
	_, err := p.router.Targets(x, false)
	if err == nil {
		s.link, replyHeader, err = p.relay.Dial(s.ctx, from, x.Settings, from.Header)
	}
	if err != nil {
		s.cancel(err)
		refuse(c, err)
		return
	}
	p.hijack(c, func(conn net.Conn) { s.serve(conn, replyHeader, s.passVoice) })
}

// passVoice forwards one of Codex's messages. The router first edits a message that sets up the session, because it quotes the user's threads.
func (s *socket) passVoice(kind websocket.MessageType, frame *exchange.Buffer) {
	defer frame.Release()
	message := frame.Bytes
	event := gjson.GetBytes(message, "type").Str
	if !strings.HasPrefix(event, "input_audio") && !s.proxy.router.VoiceMayGoOn(s.from) {
		_ = s.codex.Close(websocket.StatusPolicyViolation, `this thread now uses a routed model; see "codex-adapter threads allow-gpt --help"`)
		return
	}
	if event == "session.update" {
		var err error
		if message, err = s.proxy.router.VoiceSession(message); err != nil {
			s.cancel(err)
			return
		}
	}
	s.link.Forward(kind, message)
}
