package dialect

import (
	"bytes"

	"codex-adapter/internal/turn"
)

// messages is what a Responses stream knows about the message items in it.
//
// Bedrock may send one message as many items, each of which begins with the whole of the one before. So the text of
// an item that directly follows another waits for as long as it is the same.
type messages struct {
	inMessage    bool // the provider's current item has given text
	textStreamed bool // so its finished item only repeats that
	messagePhase turn.Text

	adjoins  bool      // nothing that Codex shows has come since the last text, and the phase is the same
	previous turn.Text // the text of the item before, while this one may be repeating it
	restarts bool      // the server has repeated an item in the next
}

// nextMessage notes that another item begins.
func (s *responsesStream) nextMessage(phase turn.Text) {
	s.endMessage()
	s.adjoins = s.adjoins && bytes.Equal(phase, s.messagePhase)
	s.inMessage, s.textStreamed, s.messagePhase = false, false, append(s.messagePhase[:0], phase...)
}

func (s *responsesStream) addText(delta turn.Text) {
	if len(delta) == 0 {
		return
	}
	s.closeReasoning(nil) // llama.cpp finishes no item before the answer is over
	if !s.inMessage {
		if s.adjoins && len(s.text.text) >= shortRepeat {
			s.previous = s.text.text
		} else {
			s.beginMessage()
		}
		s.text = pieces{}
	}
	s.inMessage, s.textStreamed, s.adjoins = true, true, true
	s.sayInMessage(s.text.take(delta))
}

// completeText takes what the deltas lacked from an event that states the item's text in full.
func (s *responsesStream) completeText(whole turn.Text) {
	if s.textStreamed {
		s.sayInMessage(s.text.complete(whole))
	} else {
		s.addText(whole)
	}
}

func (s *responsesStream) sayInMessage(text turn.Text) {
	switch soFar := s.text.text; {
	case len(text) == 0:
		return
	case s.previous == nil:
	case bytes.HasPrefix(s.previous, soFar):
		s.said += len(text) // it counts as progress
		return
	case bytes.HasPrefix(soFar, s.previous):
		text, s.restarts = soFar[len(s.previous):], true
	default:
		s.beginMessage()
		text = soFar
	}
	s.previous = nil
	s.say(text)
}

// endMessage passes on the text that was waiting, unless the item has proved to be the one before it again.
func (s *responsesStream) endMessage() {
	s.sayInMessage(s.text.end())
	switch {
	case s.previous == nil:
	case s.restarts: // otherwise it stays, because GPT models do write one message twice
		s.text.text = s.previous
	default:
		s.beginMessage()
		s.say(s.text.text)
	}
	s.previous = nil
}

// interruptMessage comes before anything else that Codex shows.
func (s *responsesStream) interruptMessage() {
	s.endMessage()
	s.adjoins = false
}

// beginMessage keeps a message apart from the one before it. The provider wants its phase back, and Codex keeps no
// state on a message, so that goes in an empty thought in front.
func (s *responsesStream) beginMessage() {
	if s.spoke {
		s.flush(false)
		s.emit(turn.Event{Type: turn.EventTextEnd})
	}
	s.releaseLate()
	if len(s.messagePhase) > 0 {
		s.endThought(statePhase.wrap(s.messagePhase.Append(nil)))
	}
}
