package engine

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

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
	reply   *turn.Reply
	redact  func(string) string
	began   time.Time

	mu      sync.Mutex
	shownAt time.Time     // when the user last saw the answer grow
	reason  func() string // for the wait, unless there is a draft
	draft   draft
	mayCall bool // the model that is being asked has tools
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
	s.reason, s.draft, s.mayCall = reason, draft{}, false
}

// asking is say for a request to a model.
func (s *statusLine) asking(reason string, prompt *turn.Prompt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reason, s.draft, s.mayCall = func() string { return reason }, draft{}, len(prompt.Functions) > 0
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
		s.shownAt, s.reason, s.draft = time.Now(), answerPaused, draft{}
	}
}

func answerPaused() string { return "Waiting for the model to go on" }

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
	case s.draft.begun():
		s.reply.SetAside()
		s.reply.ShowStatus(s.redact(s.draft.describe()))
	case !reasoning && s.reason != nil:
		if s.mayCall && mayIntroduceCall(s.reply.OpenText()) {
			s.reply.SetAside()
		}
		s.reply.ShowStatus(s.redact(s.reason()))
	}
}

// mayIntroduceCall reports whether a message that has stopped growing is short and ends a sentence. Ollama, Gemini and
// others are silent while a call is written, and then send it whole.
func mayIntroduceCall(message turn.Text) bool {
	const longest = 1000 // bytes
	if len(message) > longest {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(strings.TrimSpace(message.String()))
	return strings.ContainsRune(".:!…。：！", last)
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
