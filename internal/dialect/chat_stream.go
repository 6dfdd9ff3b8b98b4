package dialect

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func (chat) Decode(reply io.Reader, _ Target, emit func(turn.Event)) (turn.Outcome, error) {
	var s chatStream
	s.emit = emit
	if err := s.readSSE(reply, s.readChunk); err != nil {
		return s.outcome(err)
	}
	// Some servers give no finish reason. [DONE] will do, unless a call is still waiting for its arguments.
	s.unconfirmed = !s.ended
	s.ended = s.ended || s.last && !slices.ContainsFunc(s.calls, func(c *call) bool { return len(c.arguments) == 0 })
	if s.ended {
		s.finish()
	}
	return s.outcome(nil)
}

type chatStream struct {
	answer
	hasDeltas    bool
	stated       turn.JSON // the last message that came beside deltas, before the end
	listsCalls   bool      // a delta has had tool_calls
	inThought    bool
	thoughtState string // the open thought's state, unless it is an entry of reasoning_details

	text, reasoning pieces
	mirrored        turn.Text // content that only repeated the reasoning beside it

	detail     [len(detailMembers)][]byte // the open entry of reasoning_details
	detailText bool                       // that entry has text
	detailIDs  map[string]bool            // the ids that finished entries named
}

// readChunk reads a chunk, or a whole completion.
func (s *chatStream) readChunk(d *jx.Decoder) error {
	return turn.ReadObject(d, func(d *jx.Decoder, key []byte) error {
		switch string(key) {
		case "choices":
			return turn.ReadArray(d, s.readChoice)
		case "usage":
			return s.usage.read(d)
		case "prompt_progress":
			return s.readProgress(d)
		case "x_groq": // holds the usage, or why the stream was stopped
			return s.readChunk(d)
		case "error":
			return readErrorMember(d)
		case "object":
			if kind, err := turn.ReadText(d); string(kind) != "error" {
				return err
			}
			return errReported
		}
		return d.Skip()
	})
}

func (s *chatStream) readChoice(d *jx.Decoder) error {
	var message, filters turn.JSON
	err := turn.ReadObject(d, func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "delta":
			s.hasDeltas = s.hasDeltas || d.Next() == jx.Object
			return s.readDelta(d, false)
		case "message":
			message, err = turn.ReadJSON(d)
			return err
		case "finish_reason":
			reason, err := turn.ReadString(d)
			if reason != "" {
				s.ended, s.reason = true, reason
			}
			return err
		case "native_finish_reason":
			reason, err := turn.ReadText(d)
			s.ranOut = s.ranOut || string(reason) == "length" || bytes.EqualFold(reason, []byte("max_tokens")) || string(reason) == "max_output_tokens"
			return err
		case "content_filter_results", "content_filter_result":
			filters, err = turn.ReadJSON(d)
			return err
		case "usage":
			return s.usage.read(d)
		case "error":
			return readErrorMember(d)
		}
		return d.Skip()
	})
	if s.ended && filters != nil {
		s.category = filteredCategories(filters)
	}
	if err != nil || message == nil {
		return err
	}
	s.ended = s.ended || s.whole
	return s.readMessage(message)
}

// readMessage reads a choice's message. Beside or after deltas it states the answer so far, and only what they
// lacked is taken from it. A server that sends no deltas may send its pieces as messages.
func (s *chatStream) readMessage(message turn.JSON) error {
	if s.hasDeltas && !s.ended {
		s.stated = append(s.stated[:0], message...) // the deltas may yet bring all of it
		return nil
	}
	s.stated = nil
	return s.readDelta(jx.DecodeBytes(message), s.hasDeltas || s.ended && s.text.count > 1)
}

// filteredCategories lists what Azure's filter objected to.
func filteredCategories(filters turn.JSON) string {
	var names []string
	for name, result := range gjson.ParseBytes(filters).ForEach {
		if result.Get("filtered").Bool() {
			names = append(names, name.Str)
		}
	}
	return strings.Join(names, ", ")
}

// readDelta reads a delta, or with restated a message that holds all of the answer so far.
func (s *chatStream) readDelta(d *jx.Decoder, restated bool) error {
	hasCalls, hasText, hasReasoning := restated && len(s.calls) > 0, restated && s.spoke, restated && (s.reasoning.count > 0 || s.said > 0)
	var text, refusal, reasoningContent, reasoning turn.Text
	var parts, details, older turn.JSON
	position := 0
	err := turn.ReadObject(d, func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "content":
			if d.Next() == jx.Array {
				parts, err = turn.ReadJSON(d)
			} else {
				text, err = turn.ReadText(d)
			}
		case "refusal":
			refusal, err = turn.ReadText(d)
		case "reasoning_content":
			reasoningContent, err = turn.ReadText(d)
		case "reasoning":
			reasoning, err = turn.ReadText(d)
		case "reasoning_details":
			details, err = turn.ReadJSON(d)
		case "tool_calls":
			if hasCalls {
				return d.Skip()
			}
			err = turn.ReadArray(d, func(d *jx.Decoder) error {
				position++
				return s.readCall(d, position > 1)
			})
		case "function_call": // the API's older form, which some servers send alone and some beside tool_calls
			older, err = turn.ReadJSON(d)
		default:
			err = d.Skip()
		}
		return err
	})
	s.listsCalls = s.listsCalls || position > 0
	if err == nil && older != nil && !s.listsCalls && !hasCalls {
		err = s.readCall(s.within(older), false)
	}
	if err != nil {
		return err
	}

	if hasReasoning {
		details, reasoningContent, reasoning = nil, nil, nil
	}
	// A server may send the same reasoning in all three members. The richest one is used.
	detailed, err := s.readDetails(details)
	switch {
	case detailed:
	case len(reasoningContent) > 0:
		s.think(reasoningContent, "")
	default:
		s.think(reasoning, fieldReasoning)
	}
	switch {
	case restated:
		s.speak(s.text.complete(bytes.TrimPrefix(text, s.mirrored)))
	case !s.spoke && len(text) > 0 && (bytes.Equal(text, reasoningContent) || bytes.Equal(text, reasoning)):
		s.mirrored = append(s.mirrored, text...)
	default:
		s.speak(s.text.take(text))
	}
	if hasText {
		return err
	}
	s.speak(refusal)
	s.explain(refusal)
	if err != nil || parts == nil {
		return err
	}
	return s.readParts(s.within(parts), false)
}

// readParts reads content that is a list of text and thinking parts, as Mistral's is.
func (s *chatStream) readParts(d *jx.Decoder, inThinking bool) error {
	if d.Next() == jx.String {
		text, err := turn.ReadText(d)
		if inThinking {
			s.think(text, fieldContent)
		} else {
			s.speak(text)
		}
		return err
	}
	return turn.ReadArray(d, func(d *jx.Decoder) error {
		return turn.ReadObject(d, func(d *jx.Decoder, key []byte) error {
			if string(key) != "text" && string(key) != "thinking" {
				return d.Skip()
			}
			return s.readParts(d, inThinking || string(key) == "thinking")
		})
	})
}

func (s *chatStream) think(text turn.Text, state string) {
	if text = s.reasoning.take(text); len(text) > 0 {
		s.inThought, s.thoughtState = true, state
		s.sayThought(text)
	}
}

func (s *chatStream) speak(text turn.Text) {
	if len(text) == 0 {
		return
	}
	s.closeThought()
	s.say(text)
}

func (s *chatStream) closeThought() {
	if rest := s.reasoning.end(); len(rest) > 0 {
		s.inThought = true
		s.sayThought(rest)
	}
	if s.inThought && !s.detailText {
		s.endThought(turn.JSON(s.thoughtState))
	}
	s.inThought = false
	s.closeDetail()
}

func (s *chatStream) finish() {
	if s.stated != nil {
		_ = s.readMessage(s.stated) // it has been parsed once already
	}
	s.speak(s.text.end())
	if s.text.count == 0 && len(s.calls) == 0 && s.reason == "stop" {
		s.speak(s.mirrored) // nothing followed, so it was the answer that came in both members
	}
	if s.spoke && len(s.calls) == 0 && !s.detailText && !s.inThought {
		return // drop a signature after the final answer: it is optional, and an item after the answer would make that commentary
	}
	s.closeThought()
	s.dropRepeatedCalls()
	for _, c := range s.calls {
		// Codex gets ids of the adapter's making, but a detail finds its call by the provider's.
		if c.state == nil && s.detailIDs[c.id] {
			c.state = stateCallID.wrap(turn.Text(c.id).Append(nil))
		}
	}
}

// readCall reads a fragment of a call. later is true if another came before it in the same tool_calls.
func (s *chatStream) readCall(d *jx.Decoder, later bool) error {
	var id, name, arguments turn.Text
	var extra turn.JSON
	index := noIndex
	var readMember func(d *jx.Decoder, key []byte) error
	readMember = func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "index":
			index, err = readCount(d)
		case "id":
			id, err = turn.ReadText(d)
		case "function":
			err = turn.ReadObject(d, readMember)
		case "name":
			var given turn.Text
			if given, err = turn.ReadText(d); len(given) > 0 { // Fireworks has an empty one beside the function's
				name = given
			}
		case "arguments":
			arguments, err = readArguments(d)
		case "extra_content":
			extra, err = turn.ReadJSON(d)
		default:
			err = d.Skip()
		}
		return err
	}
	if err := turn.ReadObject(d, readMember); err != nil || len(id)+len(name)+len(arguments)+len(extra) == 0 || len(s.calls) > maxCalls {
		return err
	}
	c := s.findCall(index, id)
	if c != nil && !later && len(arguments) == 0 && c.isNamedInPieces(id, name) {
		c.name += strings.TrimPrefix(name.String(), c.name) // a piece may repeat those before it
		s.held += len(name)
	} else if c == nil || len(name) > 0 && (later && index == noIndex || c.isFollowedBy(id, name, arguments)) {
		follows := c != nil && !later && len(id) == 0
		c = s.newCall(index)
		c.mayRepeat = follows
	}
	s.extend(c, id, name, arguments)
	c.callID = c.id
	if extra != nil {
		var compact bytes.Buffer
		_ = json.Compact(&compact, extra) // it has just been parsed
		c.state = stateExtra.wrap(compact.Bytes())
		s.held += len(c.state)
	}
	return nil
}

// isNamedInPieces reports whether a fragment goes on with the name of a call that has an id, and no arguments yet.
func (c *call) isNamedInPieces(id, name turn.Text) bool {
	return len(name) > 0 && c.id != "" && len(c.arguments) == 0 && (len(id) == 0 || c.id == string(id))
}

// isFollowedBy reports whether a fragment that names a function begins another call at the same index.
// Some servers give every call index 0, and some give no ids either.
func (c *call) isFollowedBy(id, name, arguments turn.Text) bool {
	if len(id) > 0 && c.id != "" {
		return c.id != string(id)
	}
	if c.name != "" && c.name != string(name) {
		return true
	}
	isPlaceholder := string(c.arguments) == "{}"
	return !isPlaceholder && bytes.HasPrefix(arguments, []byte(`{\"`)) && bytes.HasSuffix(c.arguments, []byte("}")) && !isHalfObject(c.arguments.String())
}
