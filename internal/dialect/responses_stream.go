package dialect

import (
	"cmp"
	"io"
	"slices"

	"github.com/go-faster/jx"

	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

func (api responses) Decode(reply io.Reader, target Target, emit func(turn.Event)) (turn.Outcome, error) {
	s := responsesStream{responses: api}
	s.emit = emit
	if err := s.readSSE(reply, s.readEvent); err != nil {
		return s.outcome(err)
	}
	if api.roleModel && s.reason == "tool_calls" && len(s.calls) == 0 {
		return s.outcome(sse.ErrCutOff) // its calls were still to come
	}
	if s.ended {
		s.endMessage()
		s.closeReasoning(nil)
		if len(s.calls) > 0 {
			s.releaseLate()
		}
		s.finish()
	}
	outcome, err := s.outcome(nil)
	// llama.cpp calls an answer complete although it cut it. Only the count of tokens, exactly at a limit, shows that.
	if used := outcome.Usage; err == nil && (len(outcome.Calls) == 0 || s.endsInHalfCall()) && used.Output > 0 {
		if room := target.Window - used.Input - used.Output; used.Output == target.OutputLimit || room == 0 || room == 1 {
			outcome.Stop, outcome.CutCall, outcome.Calls = turn.StopLength, len(s.calls) > 0, nil
		}
	}
	return outcome, err
}

// responsesStream builds on chatStream because role-model may pass a back end's chunks on as they are.
type responsesStream struct {
	chatStream
	responses
	messages
	resent resent

	form        stateForm // the form of the open reasoning item's state, or "" if none is open
	reasoningID turn.Text
	summaryPart int

	// late holds the states of reasoning without text that followed a message. An item after the last message would
	// make that commentary, so they are passed on only if more follows.
	late []turn.JSON

	// What came in deltas is not taken again from the finished item, or from the finished response.
	reasoningStreamed, anyReasoning, anySearch bool
}

// responsesEvent holds the members of an event, and of the response or item in it.
type responsesEvent struct {
	kind, delta, text, id, callID, name, arguments, encrypted, status, phase turn.Text
	index, summaryPart, number                                               int
	item, output, summary, content, action                                   turn.JSON
}

// readEvent reads an event, or a whole response.
func (s *responsesStream) readEvent(d *jx.Decoder) error {
	e := responsesEvent{index: noIndex}
	if err := s.readMembers(d, &e); err != nil || s.resent.isDelta(&e) {
		return err
	}
	switch string(e.kind) {
	case "response.output_text.delta":
		s.addText(e.delta)
	case "response.output_text.done":
		s.completeText(e.text)
	case "response.refusal.delta":
		s.addText(e.delta)
		s.explain(e.delta)
	case "response.reasoning_summary_text.delta":
		s.addReasoning(stateSummary, &e, e.delta)
	case "response.reasoning_text.delta", "response.reasoning.delta":
		s.addReasoning(stateContent, &e, e.delta)
	case "response.function_call_arguments.delta":
		if c := s.findCall(e.index, e.id); c != nil {
			s.extend(c, nil, nil, e.delta)
		}
	case "response.function_call_arguments.done":
		if c := s.findCall(e.index, e.id); c != nil {
			s.completeCall(c, &e)
		}
	case "response.output_item.added", "response.output_item.done":
		if done := string(e.kind) == "response.output_item.done"; e.item != nil && (!done || !s.resent.isItem(&e) || s.textStreamed) {
			return s.readItem(s.within(e.item), e.index, done)
		}
	case "response.completed", "response.done":
		return s.end(&e)
	case "response.incomplete":
		s.reason = cmp.Or(s.reason, "incomplete")
		return s.end(&e)
	case "response.failed", "error":
		return errReported
	case "":
		if e.output != nil {
			return s.end(&e)
		}
	}
	return nil
}

func (s *responsesStream) readMembers(d *jx.Decoder, e *responsesEvent) error {
	return turn.ReadObject(d, func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "type":
			e.kind, err = turn.ReadText(d)
		case "delta":
			e.delta, err = turn.ReadText(d)
		case "text":
			e.text, err = turn.ReadText(d)
		case "sequence_number":
			e.number, err = readCount(d)
		case "call_id":
			e.callID, err = turn.ReadText(d)
		case "item_id", "id":
			e.id, err = turn.ReadText(d)
		case "output_index":
			e.index, err = readCount(d)
		case "prompt_progress":
			err = s.readProgress(d)
		case "summary_index":
			e.summaryPart, err = readCount(d)
		case "name":
			e.name, err = turn.ReadText(d)
		case "arguments":
			e.arguments, err = readArguments(d)
		case "encrypted_content":
			e.encrypted, err = turn.ReadText(d)
		case "status":
			e.status, err = turn.ReadText(d)
		case "phase":
			e.phase, err = turn.ReadText(d)
		case "item":
			e.item, err = turn.ReadJSON(d)
		case "output":
			e.output, err = turn.ReadJSON(d)
		case "summary":
			e.summary, err = turn.ReadJSON(d)
		case "content":
			e.content, err = turn.ReadJSON(d)
		case "action":
			e.action, err = turn.ReadJSON(d)
		case "response", "incomplete_details":
			err = s.readMembers(d, e)
		case "reason":
			s.reason, err = turn.ReadString(d)
		case "usage":
			err = s.usage.read(d)
		case "choices":
			err = turn.ReadArray(d, s.readChoice)
		case "error":
			err = readErrorMember(d)
		default:
			err = d.Skip()
		}
		return err
	})
}

func (s *responsesStream) readItem(d *jx.Decoder, index int, done bool) error {
	var item responsesEvent
	if err := s.readMembers(d, &item); err != nil {
		return err
	}
	switch kind := string(item.kind); {
	case kind == "function_call":
		s.interruptMessage()
		s.addCall(&item, index, done)
	case kind == "message" && !done:
		s.nextMessage(item.phase)
	case !done:
	case kind == "message":
		if !s.textStreamed {
			s.nextMessage(item.phase)
		}
		s.completeText(joinTexts(item.content, "", "text", "refusal"))
		s.endMessage()
		s.textStreamed = false
	case kind == "reasoning":
		if !s.reasoningStreamed {
			s.addReasoning(stateContent, &item, joinTexts(item.content, "", "text"))
			s.addReasoning(stateSummary, &item, joinTexts(item.summary, paragraphBreak, "text"))
		}
		s.closeReasoning(item.encrypted)
		s.reasoningStreamed = false
	case kind == "web_search_call":
		s.interruptMessage()
		s.closeReasoning(nil)
		s.releaseLate()
		s.anySearch = true
		s.emit(turn.Event{Type: turn.EventSearched, Text: joinTexts(item.action, " ", "query", "url")})
	}
	return nil
}

func (s *responsesStream) releaseLate() {
	for _, state := range s.late {
		s.endThought(state)
	}
	s.late = nil
}

// addReasoning streams an item's summary or its content, whichever comes first.
func (s *responsesStream) addReasoning(form stateForm, e *responsesEvent, text turn.Text) {
	switch {
	case len(text) == 0:
		return
	case form == stateSummary && s.adjoins && string(s.messagePhase) == "final_answer":
		return // Codex would take the answer for commentary, and what follows of it for the whole
	case s.form == "":
		s.interruptMessage()
		s.releaseLate()
		s.form, s.reasoningID = form, append(s.reasoningID[:0], e.id...)
	case s.form != form:
		return
	case s.summaryPart != e.summaryPart:
		s.sayThought(turn.Text(paragraphBreak))
	}
	s.summaryPart, s.reasoningStreamed, s.anyReasoning = e.summaryPart, true, true
	s.sayThought(text)
}

// closeReasoning keeps an item's id only if it has no encrypted content. Servers that return plain reasoning want
// the id back, while OpenAI would expect the ids of the items that followed it too.
func (s *responsesStream) closeReasoning(encrypted turn.Text) {
	members := []byte("{")
	switch {
	case len(encrypted) > 0:
		members = encrypted.Append(append(members, `"encrypted_content":`...))
	case s.form == "":
		return
	case s.form == stateSummary: // without encrypted content it refers to reasoning that was not stored, so it is not replayed
		s.endThought(nil)
		s.form, s.anyReasoning = "", true
		return
	case len(s.reasoningID) > 0:
		members = s.reasoningID.Append(append(members, `"id":`...))
	}
	if state := cmp.Or(s.form, stateSummary).wrap(append(members, '}')); s.form == "" && s.spoke {
		s.late = append(s.late, state)
		s.held += len(state)
	} else {
		s.endThought(state)
	}
	s.form, s.anyReasoning = "", true
}

func (s *responsesStream) addCall(item *responsesEvent, index int, done bool) {
	c := s.findCall(index, item.id)
	repeated := c != nil && len(item.id) > 0 && c.id == string(item.id) && index != noIndex
	if c == nil || !done || !c.open && !repeated {
		c = s.newCall(index)
	}
	c.callID = cmp.Or(string(item.callID), c.callID, string(item.id))
	c.open = !done || string(item.status) == "incomplete"
	s.extend(c, item.id, item.name, nil)
	s.completeCall(c, item)
}

// completeCall takes the arguments that an event gives in full in place of the fragments so far.
func (s *responsesStream) completeCall(c *call, e *responsesEvent) {
	if len(e.arguments) > 0 {
		s.held -= len(c.arguments)
		c.arguments, c.starts = c.arguments[:0], [2]int{}
		s.extend(c, nil, nil, e.arguments)
	}
}

// end reads the finished response, which for some servers is the only place where parts of the answer appear.
func (s *responsesStream) end(e *responsesEvent) error {
	s.ended, s.last = true, !s.roleModel
	s.endMessage()
	err := s.readUnstreamed(e.output)
	switch status := string(e.status); {
	case status == "failed":
		return errReported
	case status == "incomplete" && s.reason == "" && len(s.calls) == 0:
		s.reason = "length" // role-model's plain JSON gives a tool turn and a length stop the same status, and no reason
	case status == "cancelled" || status == "in_progress" || status == "queued":
		s.reason = "incomplete"
	}
	s.reason = cmp.Or(s.reason, "completed")
	return err
}

func (s *responsesStream) readUnstreamed(output turn.JSON) error {
	streamed := s.calls
	unfinished := len(streamed) == 0 || slices.ContainsFunc(streamed, func(c *call) bool { return c.open })
	seen := map[string]bool{
		"function_call": !unfinished, "message": s.spoke || s.thought || len(s.pending) > 0,
		"reasoning": s.anyReasoning || s.spoke, "web_search_call": s.anySearch || s.spoke,
	}
	if output != nil {
		s.calls = nil
		for _, item := range thoughtsFirst(output, seen) {
			if err := s.readItem(s.within(item), len(s.calls), true); err != nil || len(s.calls) > maxCalls {
				return err
			}
		}
		if len(s.calls) > 0 {
			return nil
		}
	}
	s.calls = streamed
	for _, c := range s.calls {
		c.open = c.open && len(c.arguments) == 0
	}
	return nil
}

// thoughtsFirst lists the items of an output whose kind has not been seen. OpenRouter puts reasoning after the final
// message, where it would make that commentary, so the two change places.
func thoughtsFirst(output turn.JSON, seen map[string]bool) (items []turn.JSON) {
	var last, beforeLast string
	_ = turn.ReadArray(jx.DecodeBytes(output), func(d *jx.Decoder) error { // it has been parsed once already
		item, err := turn.ReadJSON(d)
		if kind := string(joinTexts(item, "", "type")); kind != "" && !seen[kind] {
			items, beforeLast, last = append(items, item), last, kind
		}
		return err
	})
	if beforeLast == "message" && last == "reasoning" {
		slices.Reverse(items[len(items)-2:])
	}
	return items
}

// joinTexts joins the strings with the given names in an object, or in a list of objects.
func joinTexts(value turn.JSON, separator string, names ...string) (joined turn.Text) {
	readObject := func(d *jx.Decoder) error {
		return turn.ReadObject(d, func(d *jx.Decoder, key []byte) error {
			text, err := turn.ReadText(d)
			if len(text) > 0 && slices.Contains(names, string(key)) {
				if len(joined) > 0 {
					joined = append(joined, separator...)
				}
				joined = append(joined, text...)
			}
			return err
		})
	}
	// The value has been parsed once already, and one that is absent has no texts.
	if d := jx.DecodeBytes(value); d.Next() == jx.Array {
		_ = d.Arr(readObject)
	} else {
		_ = readObject(d)
	}
	return joined
}
