package relay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

// PostFrame serves a GPT frame as an HTTP request, and passes each event back as a message.
// The frame must hold the whole history.
func (r *Relay) PostFrame(x *exchange.Exchange, header http.Header, codex exchange.Sink) error {
	frame, err := clean(x)
	if err != nil {
		return err
	}
	body, err := sjson.DeleteBytes(frame.Bytes, "type")
	if err != nil {
		return err
	}
	header = withoutHandshake(header)
	header.Del("Openai-Beta") // it names the WebSocket protocol
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "text/event-stream")
	response, err := r.post(x, http.MethodPost, x.From.Target, header, &exchange.Buffer{Bytes: body}, func() {
		codex.Send([]byte(turn.KeepAlive))
		codex.Flush()
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if r.divertsReply(x, response) {
		return ErrDiverted
	}
	if response.StatusCode != http.StatusOK {
		codex.Send(errorFrame(response))
		return nil
	}

	codex.Send(fmt.Appendf(nil, `{"type":"response.metadata","headers":%s}`, headerObject(response.Header)))
	return r.passEvents(x, response, codex)
}

// passEvents sends each event of an HTTP reply as a message, up to the one that ends the reply.
func (r *Relay) passEvents(x *exchange.Exchange, response *http.Response, codex exchange.Sink) error {
	events := sse.NewReader(exchange.FlushingReader{ReadCloser: response.Body, Flush: codex.Flush}, maxNativeEvent)
	defer events.Release()
	for ended := false; !ended; {
		event, err := events.Next()
		if err != nil || events.Unended || events.Whole {
			return fmt.Errorf("OpenAI's reply broke off: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		ended = r.observe(x, event)
		if ended && gjson.GetBytes(event, "response").IsObject() {
			// OpenAI can continue only a response that it sent on a WebSocket. An empty id makes Codex send the whole history next time.
			event, _ = sjson.SetBytes(event, "response.id", "") // the path is constant and valid
		}
		codex.Send(event)
	}
	codex.Flush()
	events.Drain()
	return nil
}

// errorFrame is an HTTP refusal in the form that it takes on a WebSocket.
func errorFrame(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, exchange.MaxErrorBody)) // the status alone still says enough
	object := exchange.ErrorObject(string(body))
	if own := gjson.GetBytes(body, "error"); own.IsObject() && json.Valid(body) {
		object = own.Raw
	}
	return fmt.Appendf(nil, `{"type":"error","status":%d,"error":%s,"headers":%s}`, response.StatusCode, object, headerObject(response.Header))
}

func headerObject(header http.Header) []byte {
	fields := make(map[string]string, len(header))
	for name := range header {
		fields[strings.ToLower(name)] = header.Get(name)
	}
	object, _ := json.Marshal(fields) // strings always encode
	return object
}
