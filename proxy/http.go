package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/turn"
	"codex-adapter/proxy/relay"
	"codex-adapter/proxy/router"
)

// serveHTTP is the main path of an HTTP request that has to go to OpenAI, a provider or a search back end.
func (p *Proxy) serveHTTP(c *fasthttp.RequestCtx, from *exchange.Caller) {
	x := p.ledger.Open(p.life, from, p.settings.Load(), "http")
	defer closeUnlessStreaming(x, c)
	if err := readBody(x, c); err != nil {
		refuse(c, err)
		return
	}
	if err := x.ReadVoiceCall(); err != nil {
		refuse(c, err)
		return
	}
	watchHangup(x, c.Conn())

	targets, err := p.router.Targets(x, c.IsPost())
	switch {
	case err != nil:
	case targets[0].Server == router.OpenAI:
		err = p.relayHTTP(x, c)
	case from.Path == codexwords.PathResponses:
		err = p.streamRouted(x, c, targets)
	case from.Path == codexwords.PathSearch:
		err = p.serveSearch(x, c)
	default:
		err = exchange.Refusal(http.StatusNotFound, "%s is a routed model, and only GPT models have this endpoint", targets[0].Model)
	}
	if err != nil {
		x.Fail(err)
		refuse(c, err)
	}
}

// readBody reads the body of an HTTP request, as it was sent.
func readBody(x *exchange.Exchange, c *fasthttp.RequestCtx) (err error) {
	size, stream := c.Request.Header.ContentLength(), c.RequestBodyStream()
	if stream == nil {
		stream = http.NoBody
	}
	if size > exchange.MaxBody {
		err = exchange.ErrTooLarge
	} else if x.Sent, err = x.Buffers.ReadAll(stream, size); err == nil && len(x.Sent.Bytes) < size {
		err = fmt.Errorf("reading the request: %w", io.ErrUnexpectedEOF)
	}
	if err != nil {
		discardRest(c.Conn(), stream)
	}
	x.Arrived()
	return err
}

// watchHangup cancels the exchange when Codex closes the connection, which fasthttp does not report.
//
// It parks a read on the connection. The request has been read and Codex sends nothing until the answer ends, so
// the read returns only on a hang-up. It must be stopped before the answer ends, or it would take the first byte
// of the next request.
func watchHangup(x *exchange.Exchange, conn net.Conn) {
	_ = conn.SetReadDeadline(time.Time{}) // these fail only on a closed connection, and then so does the read
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			x.Cancel(exchange.ErrHungUp)
			_ = conn.Close()
		}
	}()
	x.StopWatching = func() {
		_ = conn.SetReadDeadline(time.Unix(1, 0))
		<-returned
		_ = conn.SetDeadline(time.Time{})
	}
}

func (p *Proxy) relayHTTP(x *exchange.Exchange, c *fasthttp.RequestCtx) error {
	response, err := p.relay.Send(x, string(c.Method())) //nolint:bodyclose // passBack does
	switch {
	case err == nil:
		p.passBack(x, c, response)
	case errors.Is(err, relay.ErrDiverted):
		return p.streamRouted(x, c, p.router.Diverted(x))
	case outbound.IsOutage(err) && x.Recorded && x.Meta.Turn != "":
		// Codex would retry an error status without a word, and then print it with the secret in its URL.
		c.SetContentType("text/event-stream")
		p.stream(x, c, unknownLength, func(out *batch) error {
			x.Report(turn.NewReply(eventStream{out}, ""), err)
			out.Flush()
			return nil
		})
	default:
		return err
	}
	return nil
}

// passBack sends OpenAI's reply on to Codex, with its status and headers.
func (p *Proxy) passBack(x *exchange.Exchange, c *fasthttp.RequestCtx, response *http.Response) {
	c.SetStatusCode(response.StatusCode)
	exchange.RemoveHopByHop(response.Header)
	head := &c.Response.Header
	_ = head.AddTrailer("Date") // fasthttp discards a Date, unless it takes it for a trailer
	for name, values := range response.Header {
		for _, value := range values {
			head.Add(name, value)
		}
	}
	_ = head.SetTrailer("")

	length := int(response.ContentLength)
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		length = unknownLength // fasthttp streams a body only if it is chunked
	}
	p.stream(x, c, length, func(out *batch) error {
		left := length
		return p.relay.CopyReply(x, response, func(piece []byte) {
			left -= len(piece)
			if left == 0 && x.StopWatching != nil {
				x.StopWatching() // no final chunk follows, so this write may end the reply
			}
			out.write(piece)
		})
	})
}

// streamRouted serves a request for a routed model. Once the request has been read, every outcome travels in the
// stream, where Codex shows errors best.
func (p *Proxy) streamRouted(x *exchange.Exchange, c *fasthttp.RequestCtx, targets []router.Target) error {
	request, err := p.readRouted(x)
	if err != nil {
		return err
	}
	if request.PreviousID != "" {
		return exchange.Refusal(http.StatusBadRequest, "codex-adapter keeps no responses; send the whole input, without previous_response_id")
	}
	c.SetContentType("text/event-stream")
	p.stream(x, c, unknownLength, func(out *batch) error {
		p.runRouted(x, request, targets, eventStream{out})
		return nil
	})
	return nil
}

func (p *Proxy) serveSearch(x *exchange.Exchange, c *fasthttp.RequestCtx) error {
	results, err := p.engine.Search(x)
	if err != nil {
		return err
	}
	c.SetContentType("application/json")
	c.SetBody(results)
	return nil
}
