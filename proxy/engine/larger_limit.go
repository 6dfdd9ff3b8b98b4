package engine

import (
	"bytes"
	"slices"

	"codex-adapter/internal/turn"
)

// An answer that is cut by the server's default limit, or by a limit that the adapter guessed, is asked for again with
// a larger one. Text that Codex has shown cannot be taken back, so the model goes on from its end, in the same message.

// errLowLimit means that the answer was cut, and that a larger limit may be asked for.
var errLowLimit = turn.Faultf(turn.FaultPermanent,
	`the answer was cut by the server's output limit; set a larger one with "codex-adapter models set ID output_limit=N"`).Because(turn.CauseOutputLimit)

const goOnFromCut = "<system_message>\nAn output limit cut your reply off, and the user has seen it up to there. Go on from the exact point " +
	"where it stopped, even within a word, and repeat nothing. If you had begun a tool call, it was not run: make it again, whole.\n</system_message>"

// largerLimitHelps reports whether a larger limit would let the model write more than it did in this round.
// It would not if the limit is the user's or the model's own, or if the window is what stopped the model.
func (j *job) largerLimitHelps() bool {
	target, prompt := j.attempt.target, j.round.prompt
	raised, changed := target.Without(turn.Refused{Part: turn.RefusedLowLimit})
	used := j.round.usage
	if !changed || target.Window > 0 && used.Input+used.Output >= target.Window*98/100 {
		return false
	}
	return raised.LimitFor(prompt) > max(target.LimitFor(prompt), used.Output)
}

// lowLimit returns errLowLimit for an answer that was cut, or nil if a larger limit would not help.
func (j *job) lowLimit() error {
	if j.largerLimitHelps() {
		return errLowLimit
	}
	return nil
}

func cutByLowLimit(j *job, err error) bool {
	return is(errLowLimit)(j, err) || is(errSummaryTooLong)(j, err) && j.largerLimitHelps()
}

// raiseLimit asks again with a larger limit. The model keeps that limit, so that its next long answer is not paid for
// twice, unless the provider charges for a limit that is not used.
func (j *job) raiseLimit(error) bool {
	a := &j.attempt
	j.try(turn.Refused{Part: turn.RefusedLowLimit, Limit: a.target.LargerOutputLimit, Stated: a.route.Provider.Preset.FirstOutputLimit == 0})
	if j.kind != kindCompaction {
		a.cut = j.shownSoFar()
	}
	return true
}

// cutAnswer is what Codex has been shown of an answer that was cut.
type cutAnswer struct{ thought, text turn.Text }

func (j *job) shownSoFar() *cutAnswer {
	var cut cutAnswer
	for _, raw := range j.output.reply.Items()[j.thread.replayed:] {
		item, err := turn.ReadItem(raw)
		if err != nil || item.Notice() != nil || item.IsStatus() {
			continue // thread.extend reports an item that cannot be read
		}
		for _, part := range item.Parts {
			if item.Type == turn.ItemMessage {
				cut.text = append(cut.text, part.Text...)
			} else {
				cut.thought = append(cut.thought, part.Text...)
			}
		}
	}
	cut.text = append(cut.text, j.output.reply.OpenText()...)
	return &cut
}

// inMessage reports whether the next answer goes on in a message that is still open.
func (c *cutAnswer) inMessage() bool { return c != nil && len(c.text) > 0 }

// continuing returns the prompt that was cut, with the request to go on if the user has seen any text. That request
// is not kept in the thread, which will hold one whole answer. An answer to a schema cannot be written in two parts.
func (c *cutAnswer) continuing(prompt *turn.Prompt) *turn.Prompt {
	if !c.inMessage() || prompt.Format != nil {
		return prompt
	}
	longer := *prompt
	longer.Messages = append(slices.Clip(prompt.Messages),
		turn.Message{Role: turn.RoleAssistant, Blocks: []turn.Block{{Type: turn.BlockText, Text: c.text}}},
		turn.Message{Role: turn.RoleUser, Blocks: []turn.Block{{Type: turn.BlockText, Text: turn.Escape(goOnFromCut)}}})
	return &longer
}

// sequel passes on the answer that follows a cut one, without what it repeats.
type sequel struct {
	emit  func(turn.Event)
	kind  turn.EventType // text, if any was shown, and else thought
	shown turn.Text      // of that kind; nil once the answer has gone beyond it, or another way
	held  turn.Text      // the answer so far, which is held back while all of it can be found in shown
	at    int            // the first place in shown that has the held text
	whole bool           // the answer is of no use unless it is in one piece
}

// sequelTo returns the filter for a round's answer. It passes everything unless an answer was cut.
func sequelTo(c *cutAnswer, prompt *turn.Prompt, emit func(turn.Event)) *sequel {
	switch {
	case c == nil:
		return &sequel{emit: emit, kind: turn.EventThought}
	case len(c.text) == 0:
		return &sequel{emit: emit, kind: turn.EventThought, shown: c.thought}
	}
	return &sequel{emit: emit, kind: turn.EventText, shown: c.text, whole: prompt.Format != nil}
}

func (s *sequel) add(event turn.Event) {
	isThought := event.Type == turn.EventThought || event.Type == turn.EventThoughtEnd
	switch {
	case isThought && s.kind == turn.EventText: // it would split the message that is still open
	case s.shown == nil:
		s.emit(event)
	case event.Type != s.kind:
		s.depart()
		s.emit(event)
	case !s.hold(event.Text):
		s.depart()
	}
}

// hold takes the next piece of the answer, and reports whether the answer may still be a mere repetition.
func (s *sequel) hold(next turn.Text) bool {
	goesOn := bytes.HasPrefix(s.shown[s.at+len(s.held):], next)
	s.held = append(s.held, next...)
	if goesOn {
		return true
	}
	further := bytes.Index(s.shown[s.at:], s.held)
	s.at += further
	return further >= 0
}

// beyondChance is a number of bytes that a true continuation would not share with the text before it.
const beyondChance = 40

// depart passes on what is new in the held text, once the answer has ended or has left the text that was shown.
func (s *sequel) depart() {
	if s.shown == nil {
		return
	}
	text, same := s.held, 0
	for same < min(len(text), len(s.shown)) && text[same] == s.shown[same] {
		same++
	}
	switch {
	case same == len(s.shown):
		text = text[same:]
	case s.whole && len(text) > 0:
		s.emit(turn.Event{Type: turn.EventTextEnd})
	case same >= beyondChance && same == len(text):
		text = nil
	case same >= beyondChance && s.kind == turn.EventText: // the model began again, and now words it differently
		text = append(turn.Escape("\n\n"), text[bytes.LastIndexByte(text[:same], ' ')+1:]...)
	default:
		text = text[repeatedEnd(s.shown, text):]
	}
	if s.shown = nil; len(text) > 0 {
		s.emit(turn.Event{Type: s.kind, Text: text})
	}
}

// repeatedEnd returns the length of the end of shown with which next begins, as it does when a model goes back to the
// start of its sentence or line. It returns zero where the text may be meant to repeat itself: for a word or two, for a
// short line, and for a pattern such as a ruler or equal rows.
func repeatedEnd(shown, next turn.Text) int {
	const fewWords = 12 // bytes
	for size := min(len(shown), len(next)); size >= fewWords; size-- {
		end := next[:size]
		if !bytes.HasSuffix(shown, end) {
			continue
		}
		isPattern := bytes.Contains(end[1:], end[:size/2]) || bytes.Index(shown, end) < len(shown)-size
		if isPattern || size < beyondChance && bytes.Contains(end, []byte(`\n`)) {
			return 0
		}
		return size
	}
	return 0
}
