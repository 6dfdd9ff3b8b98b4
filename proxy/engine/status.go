package engine

import (
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/display"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// statusDelay is how long the user waits before being told why, so a quick answer has no status at all.
const statusDelay = 2 * time.Second

const loadingModel = "Loading the model"

// statusLine tells the user what a job is waiting for. The job notes what it is doing, which costs next to nothing,
// and the pulse shows that if it lasts.
type statusLine struct {
	// visible is false where Codex has no status line. "codex exec" prints only finished items, and with --json it
	// prints them on its standard output, so it is sent no status.
	visible bool

	// planning is set in plan mode, where Codex ignores an empty message, so that none can be withdrawn.
	planning bool

	reply  *turn.Reply
	redact func(string) string
	began  time.Time

	mu          sync.Mutex
	shownAt     time.Time     // when the user last saw the answer grow
	reason      func() string // for the wait, unless there is a draft
	draft       draft
	withdrawals int // how often a message has made way for the status line
}

func newStatusLine(x *exchange.Exchange, k kind, reply *turn.Reply) *statusLine {
	now := time.Now()
	return &statusLine{
		visible: k == kindAnswer && x.Meta.Turn != "" && x.Meta.Trigger != codexwords.TriggerExec,
		reply:   reply, redact: x.Settings.Redact, began: now, shownAt: now,
	}
}

// say gives the reason for the wait that begins now.
func (s *statusLine) say(reason string) { s.keepSaying(func() string { return reason }) }

// keepSaying is say for a reason that changes with time. The pulse's goroutine calls reason.
func (s *statusLine) keepSaying(reason func() string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reason, s.draft = reason, draft{}
}

// reading notes how much of the prompt the server has read.
func (s *statusLine) reading(done, total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reason = func() string {
		if done >= total {
			return "Waiting for the model's answer"
		}
		return "Reading the prompt, " + display.Share(done, total)
	}
}

// writing notes all that the model has written so far of something that Codex is not shown until it is whole.
func (s *statusLine) writing(what subject, soFar turn.Text) {
	if s.visible {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.draft.update(what, soFar)
	}
}

// shown notes that the user has just seen the answer grow.
func (s *statusLine) shown() {
	if s.visible {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.shownAt, s.reason, s.draft = time.Now(), s.answerPaused, draft{}
	}
}

// answerPaused quotes the end of the message, because Codex does not show a message that has been withdrawn.
func (s *statusLine) answerPaused() string {
	const waiting, longest = "Waiting for the model to go on", 80
	letters := []rune(display.Words(s.reply.OpenText().String()))
	switch {
	case len(letters) == 0:
		return waiting
	case len(letters) > longest:
		letters = append([]rune("…"), letters[len(letters)-longest:]...)
	}
	return waiting + " from “" + string(letters) + "”"
}

// update shows what is happening, once that has taken long enough.
func (s *statusLine) update() {
	if !s.visible || time.Since(s.began) < statusDelay {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	reasoning := s.reply.ShowThought()
	switch {
	case time.Since(s.shownAt) < statusDelay:
	case s.draft.tool != "":
		s.reply.EndMessage()
		s.reply.ShowStatus(s.redact(s.draft.describe()))
	case s.draft.begun(): // a call that is written as text may prove to be more of the message
		s.withdrawIfStalled()
		s.reply.ShowStatus(s.redact(s.draft.describe()))
	case !reasoning && s.reason != nil:
		s.withdrawIfStalled()
		s.reply.ShowStatus(s.redact(s.reason()))
	}
}

// withdrawIfStalled makes way for the status line once a message has stopped growing. Ollama, Gemini and others are
// silent for as long as a call takes to write, so nothing tells whether text or a call comes next.
//
// A long message is left for longer, since the user is still reading it. The wait doubles each time, so that the
// message of a very slow model does not flicker.
func (s *statusLine) withdrawIfStalled() {
	const longMessage, readingTime = 1000, 10 * time.Second
	wait := statusDelay << s.withdrawals
	if len(s.reply.OpenText()) > longMessage {
		wait = max(wait, readingTime)
	}
	if !s.planning && time.Since(s.shownAt) >= wait && s.reply.Withdraw() {
		s.withdrawals++
	}
}

// whyAsking words the wait for the request that is about to be sent.
func (j *job) whyAsking() string {
	route := j.attempt.route
	switch {
	case j.x.Record.LastAttempt().Requests > 0 || slices.ContainsFunc(j.failures, func(f failure) bool { return f.model == j.models[0] }):
		return "Asking " + route.ID + " again"
	case len(j.failures) > 0:
		return "Falling back to " + route.ID + ", because " + j.failures[len(j.failures)-1].model + " failed"
	case route.Provider.LoadsOnDemand() && route.Provider.RunsItself(route.Model):
		return "Loading the model or reading the prompt" // such a server does not say which
	}
	return "Waiting for " + route.ID
}

// whySearching words the wait for a round of searches.
func whySearching(calls []turn.Call) string {
	if query := gjson.Get(calls[0].Arguments, "query").Str; query != "" {
		return "Searching the web for " + shortened(query)
	}
	if page, err := url.Parse(gjson.Get(calls[0].Arguments, "url").Str); err == nil && page.Host != "" {
		return "Reading a page of " + shortened(page.Host)
	}
	return "Searching the web"
}

// shortened returns outside text on one line, and short enough to leave room for the rest of the status.
func shortened(outside string) string {
	const longest = 60
	letters := []rune(display.Words(outside))
	if len(letters) > longest {
		return string(letters[:longest-1]) + "…"
	}
	return string(letters)
}
