package threads

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
)

// loginFreeProvider is configtoml.ProviderID. Codex files the threads that pass through the adapter under it, or under
// its built-in provider.
const loginFreeProvider = "codex-adapter"

// MaxForks bounds a chain of files that continue one another, which a damaged file could make endless.
const MaxForks = 1000

// session is what Codex's session files say of a thread, and of the history that it inherited.
type session struct {
	routed   string    // the model of the last routed turn, unless GPT has answered since
	routedAt time.Time // when that turn began
	holders  []holder  // the thread that had that turn, and then each fork through which this thread inherits it
	picked   string    // the routed model to which the thread is set, if it is set to one

	hasTurn     bool
	everRouted  bool
	gptAnswered bool

	continues  bool   // the newest file names an earlier one that holds the start of the history
	copiedFrom string // the thread of which this is a fork, if the history was copied instead
	planPrompt string // the first prompt, if it tells the model to implement another thread's plan
	lastPlan   string // the last plan that a model proposed

	foreign   bool // the thread belongs to a provider of the user's own, which the adapter never sees
	onGPT     bool // the turn that is being read was meant for GPT
	onReserve bool // that turn named the reserve
	prompted  bool // the first prompt has been read

	onMessage func(Message) // if set, it is told each message
}

// holder is a thread whose history holds a certain turn.
type holder struct {
	thread string
	forked time.Time // when the next holder was forked from it; zero for the last
}

// session reads a thread's files. It reports false if they are missing or cannot be read.
func (t *Threads) session(id string) (s session, ok bool) {
	file, found := FindFile(t.home, id)
	if !found || t.readSession(&s, file, math.MaxInt64, 0) != nil {
		return session{}, false
	}
	return s, true
}

// Picked returns the routed model to which a thread is set, or "" if its session file shows none.
func (t *Threads) Picked(id string) string {
	s, _ := t.session(id)
	return s.picked
}

// readSession reads a file up to a byte offset, after the files that it continues.
func (t *Threads) readSession(s *session, file File, limit int64, depth int) error {
	var failed error
	first := true
	err := file.EachLine(limit, func(line []byte) bool {
		if first {
			first, failed = false, t.readOrigin(s, file, line, depth)
			return failed == nil
		}
		t.readLine(s, file.Thread, line)
		return true
	})
	return cmp.Or(failed, err)
}

// readOrigin reads a file's first line.
func (t *Threads) readOrigin(s *session, file File, line []byte, depth int) error {
	if lineType(line) != codexwords.LineMeta {
		return fmt.Errorf("%s does not begin like a session file", file.Path)
	}
	meta := gjson.GetBytes(line, "payload")
	if meta.Get(codexwords.MetaBase).IsObject() {
		earlier, found := FindPart(t.home, meta.Get(codexwords.MetaBaseThread).Str)
		if !found || depth == MaxForks {
			return errors.New("the start of the thread's history is missing")
		}
		if err := t.readSession(s, earlier, cmp.Or(meta.Get(codexwords.MetaBaseEnd).Int(), math.MaxInt64), depth+1); err != nil {
			return err
		}
		s.continues = true
		if last := len(s.holders) - 1; last >= 0 && s.holders[last].thread != file.Thread {
			s.holders[last].forked = gjson.GetBytes(line, "timestamp").Time()
			s.holders = append(s.holders, holder{thread: file.Thread})
		}
	} else {
		s.copiedFrom = strings.Clone(meta.Get(codexwords.MetaForkedFrom).Str)
		t.readPick(s, meta.Get(codexwords.MetaFirstModel).Str)
	}
	s.foreign = isForeign(meta.Get(codexwords.MetaProvider).Str)
	return nil
}

func isForeign(provider string) bool {
	return !slices.Contains([]string{"", codexwords.BuiltInProvider, loginFreeProvider}, provider)
}

func lineType(line []byte) string { return gjson.GetBytes(line, "type").Str }

// IsSettings reports whether a line of a session file states the thread's settings.
func IsSettings(line []byte) bool {
	return lineType(line) == codexwords.LineEvent && gjson.GetBytes(line, "payload.type").Str == codexwords.EventSettings
}

func (t *Threads) readLine(s *session, thread string, line []byte) {
	switch lineType(line) {
	case codexwords.LineTurn:
		model := gjson.GetBytes(line, "payload."+codexwords.TurnModel).Str
		s.hasTurn, s.onGPT, s.onReserve = true, t.native(model), model == codexwords.ReserveModel
		t.readPick(s, model)
		// When Codex moves a thread from a routed model to the reserve, the adapter has that model answer.
		if !s.onReserve || s.routed != s.picked {
			s.noteText(thread, line)
		}
	case codexwords.LineItem:
		if s.picked == "" || gjson.GetBytes(line, "payload.role").Str != "user" {
			break
		}
		addedToGPTTurn := s.onGPT && !s.onReserve && bytes.Contains(line, []byte(`"`+codexwords.LabelUserText+`"`))
		if addedToGPTTurn || EntersWithoutTurn(gjson.GetBytes(line, "payload.content.0.text").Str) {
			s.noteText(thread, line)
		}
	case codexwords.LineUsage:
		// A turn that names GPT proves nothing, since the adapter may have refused or answered it. But the
		// adapter's own answers have no response id.
		if s.onGPT && !s.foreign && gjson.GetBytes(line, "payload."+codexwords.UsageResponse).Str != "" {
			s.routed, s.gptAnswered = "", true
			if s.onReserve { // any other turn of GPT's has cleared it, unless the user has picked a model while that turn ran
				s.picked = ""
			}
		}
	case codexwords.LineEvent:
		t.readEvent(s, thread, line)
	}
}

// noteText notes that a line adds text to the thread. If the thread is set to a routed model, that makes it routed.
func (s *session) noteText(thread string, line []byte) {
	if s.picked != "" && !s.foreign {
		s.routed, s.routedAt, s.everRouted = s.picked, gjson.GetBytes(line, "timestamp").Time(), true
		s.holders = []holder{{thread: thread}}
	}
}

// EntersWithoutTurn reports whether a message is one that Codex adds to a thread with no request of that thread's:
// the findings of a review, or a command that the user ran.
func EntersWithoutTurn(text string) bool {
	return strings.HasPrefix(text, codexwords.TagReview) || strings.HasPrefix(text, codexwords.TagUserShell)
}

// readPick notes the model to which a thread is set. The reserve replaces none, because nobody picks it.
func (t *Threads) readPick(s *session, model string) {
	switch {
	case model == "" || model == codexwords.ReserveModel:
	case t.native(model):
		s.picked = ""
	default:
		s.picked = strings.Clone(model)
	}
}

func (t *Threads) readEvent(s *session, thread string, line []byte) {
	switch {
	case IsSettings(line):
		settings := gjson.GetBytes(line, "payload."+codexwords.Settings)
		s.foreign = isForeign(settings.Get(codexwords.SettingsProvider).Str)
		t.readPick(s, settings.Get(codexwords.SettingsModel).Str)
	case gjson.GetBytes(line, "payload.type").Str == codexwords.EventGoal:
		s.noteText(thread, line)
	case gjson.GetBytes(line, "payload.item.type").Str == codexwords.ItemPlan:
		s.lastPlan = strings.TrimSpace(gjson.GetBytes(line, "payload.item.text").Str)
	case !s.prompted || s.onMessage != nil:
		message, ok := readMessage(gjson.GetBytes(line, "payload"))
		if message.ByUser && !s.prompted && IsPlanPrompt(message.Text) {
			s.planPrompt = message.Text
		}
		s.prompted = s.prompted || message.ByUser
		if ok && s.onMessage != nil {
			s.onMessage(message)
		}
	}
}

// Message is a prompt or an answer, as the user saw it.
type Message struct {
	ByUser bool
	Text   string
}

// readMessage reads an event, in the present form or the older one.
func readMessage(event gjson.Result) (message Message, ok bool) {
	switch kind := cmp.Or(event.Get("item.type").Str, event.Get("type").Str); kind {
	case codexwords.EventUserMessage, codexwords.EventAgentMessage:
		return Message{kind == codexwords.EventUserMessage, event.Get("message").Str}, true
	case codexwords.ItemUserMessage, codexwords.ItemAgentMessage:
		for _, text := range event.Get("item.content.#.text").Array() {
			message.Text += text.Str
		}
		return Message{kind == codexwords.ItemUserMessage, message.Text}, true
	}
	return Message{}, false
}

// EachMessage visits a thread's messages in order, inherited ones too.
func (t *Threads) EachMessage(file File, visit func(Message)) error {
	return t.readSession(&session{onMessage: visit}, file, math.MaxInt64, 0)
}

// FirstGPTPrompt returns the folder and the prompt with which a thread began, if it began on GPT and inherited nothing.
func (t *Threads) FirstGPTPrompt(file File) (dir, prompt string, ok bool) {
	if _, routed := t.RoutedRecord(file.Thread); routed {
		return "", "", false
	}
	onGPT := false
	_ = file.EachLine(math.MaxInt64, func(line []byte) bool { // what cannot be read is not known to be GPT's
		switch payload := gjson.GetBytes(line, "payload"); lineType(line) {
		case codexwords.LineMeta:
			dir = payload.Get(codexwords.MetaDirectory).Str
			first := payload.Get(codexwords.MetaFirstModel).Str
			return payload.Get(codexwords.MetaForkedFrom).Str == "" && (first == "" || t.native(first))
		case codexwords.LineTurn:
			onGPT = t.native(payload.Get(codexwords.TurnModel).Str)
		case codexwords.LineEvent:
			if message, _ := readMessage(payload); message.ByUser {
				prompt, ok = message.Text, onGPT && !IsPlanPrompt(message.Text)
				return false
			}
		}
		return true
	})
	return dir, prompt, ok
}
