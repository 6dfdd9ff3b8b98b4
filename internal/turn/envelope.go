package turn

import (
	"bytes"
	"encoding/base64"

	"github.com/go-faster/jx"
)

// The mark begins with a byte that is rare in prose, code and base64, which makes searching a request for it
// about as fast as reading memory.
const (
	envelopeMark   = "~codex-adapter~"
	envelopePrefix = envelopeMark + "1~"
)

// Envelope is what the adapter keeps in an item's encrypted_content. Codex stores it with the thread, so the
// adapter needs no memory of its own. It is encoded, not encrypted.
type Envelope struct {
	// Maker is the routed id of the model that made the item.
	Maker string

	// State is the dialect's own record of a thought or call. Only Maker gets it back.
	State JSON

	// Text is a compaction's summary or a web search's evidence.
	Text Text

	// Tool and Arguments are the model's own call, where Codex got a web search, another tool or nothing in its place.
	Tool      string
	Arguments Text

	// EndsRound marks the last web search of one answer. Any later search came from a new request to the model.
	EndsRound bool

	// Kept is what a compaction keeps beside its summary. It is nil in those that 0.3.0 and earlier wrote.
	Kept *Kept
}

// HasEnvelope reports whether any envelope may be in body. If not, the body needs no cleaning for OpenAI.
func HasEnvelope(body []byte) bool { return bytes.Contains(body, []byte(envelopeMark)) }

// IsEnvelope reports whether the adapter wrote sealed, in this version of the format or any other.
func IsEnvelope(sealed Text) bool { return bytes.HasPrefix(sealed, []byte(envelopeMark)) }

// Seal encodes the envelope.
func (v Envelope) Seal() Text {
	payload := Escape(v.Maker).Append([]byte(`{"maker":`))
	if len(v.State) > 0 {
		payload = append(append(payload, `,"state":`...), v.State...)
	}
	if len(v.Text) > 0 {
		payload = v.Text.Append(append(payload, `,"text":`...))
	}
	if v.Tool != "" {
		payload = Escape(v.Tool).Append(append(payload, `,"tool":`...))
		payload = v.Arguments.Append(append(payload, `,"arguments":`...))
	}
	if v.EndsRound {
		payload = append(payload, `,"ends_round":true`...)
	}
	if v.Kept != nil {
		payload = v.Kept.appendJSON(append(payload, `,"kept":`...))
	}
	return base64.RawURLEncoding.AppendEncode([]byte(envelopePrefix), append(payload, '}'))
}

// Open decodes an envelope. It reports false for OpenAI's content, and for an envelope that is damaged or newer
// than this program.
func Open(sealed Text) (Envelope, bool) {
	if bytes.HasPrefix(sealed, []byte(carrierPrefix)) {
		return Envelope{}, true // what a carrier holds belongs to the next item
	}
	encoded, ok := bytes.CutPrefix(sealed, []byte(envelopePrefix))
	if !ok {
		return Envelope{}, false
	}
	payload, err := base64.RawURLEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return Envelope{}, false
	}
	var v Envelope
	err = jx.DecodeBytes(payload).ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "maker":
			v.Maker, err = ReadString(d)
		case "state":
			v.State, err = ReadJSON(d)
		case "text":
			v.Text, err = ReadText(d)
		case "tool":
			v.Tool, err = ReadString(d)
		case "arguments":
			v.Arguments, err = ReadText(d)
		case "ends_round":
			v.EndsRound, err = d.Bool()
		case "kept":
			var raw JSON
			if raw, err = ReadJSON(d); err == nil {
				v.Kept, err = readKept(raw)
			}
		default:
			err = d.Skip()
		}
		return err
	})
	if err != nil {
		return Envelope{}, false
	}
	return v, true
}
