package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/sse"
)

// relayOverHTTP serves a GPT frame as an HTTP request, and passes each event back as a message.
func (s *socket) relayOverHTTP(x *exchange, header http.Header) (err error) {
	switch frame := x.plain.bytes; {
	case isPrewarm(frame):
		return s.answerPrewarm()
	case gjson.GetBytes(frame, "previous_response_id").Str != "":
		return s.askForHistory(x)
	}
	body, err := sjson.DeleteBytes(x.plain.bytes, "type")
	if err != nil {
		return err
	}
	x.plain.bytes = body
	header = withoutHandshake(header)
	header.Del("Openai-Beta") // it names the WebSocket protocol
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "text/event-stream")
	response, err := x.callOpenAI(http.MethodPost, s.from.target, header, x.plain)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if x.record.Status = response.StatusCode; response.StatusCode != http.StatusOK {
		x.record.Outcome, x.record.Cause = journal.Failed, causeOpenAI
		s.Send(errorFrame(response))
		return nil
	}

	s.Send(fmt.Appendf(nil, `{"type":"response.metadata","headers":%s}`, headerObject(response.Header)))
	return s.passEvents(x, response)
}

// passEvents sends each event of an HTTP reply as a message, up to the one that ends the turn.
func (s *socket) passEvents(x *exchange, response *http.Response) error {
	events := sse.NewReader(flushingReader{response.Body, s.Flush}, maxNativeEvent)
	defer events.Release()
	for ended := false; !ended; {
		event, err := events.Next()
		if err != nil || events.Unended || events.Whole {
			return fmt.Errorf("OpenAI's reply broke off: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		if ended = x.observe(event); ended && gjson.GetBytes(event, "response").IsObject() {
			// No socket of OpenAI's holds this response, so Codex must not continue from it.
			event, _ = sjson.SetBytes(event, "response.id", "") // the path is constant and valid
		}
		s.Send(event)
	}
	s.Flush()
	events.Drain()
	return nil
}

// errorFrame is an HTTP refusal in the form that it takes on a WebSocket.
func errorFrame(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status alone still says enough
	object := errorObject(string(body))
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
