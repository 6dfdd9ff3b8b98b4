package websearch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/display"
	"codex-adapter/internal/turn"
)

const (
	maxCallsPerRound = 8
	maxTargetBytes   = 2048
)

// Session serves the calls of one of Codex's requests. It is not safe for concurrent use.
type Session struct {
	*Searcher
	caller Caller
	known  map[lookup]*string // results since the user's last message, so that a repeated lookup is not sent again

	limits    domains
	limitsErr error // filters that cannot be read allow nothing
}

// Result is the outcome of one call.
type Result struct {
	Shown turn.Search

	// Evidence holds the call and, in Text, what the model reads as its result.
	Evidence turn.Envelope
}

// NewSession begins serving a request whose input is history.
func (s *Searcher) NewSession(caller Caller, history []turn.Item) *Session {
	session := &Session{Searcher: s, caller: caller, known: map[lookup]*string{}}
	if len(caller.Filters) > 0 {
		session.limitsErr = json.Unmarshal(caller.Filters, &session.limits)
	}
	for i := len(history) - 1; i >= 0 && history[i].Role != turn.RoleUser; i-- {
		if history[i].Type != turn.ItemWebSearchCall {
			continue
		}
		evidence, ok := turn.Open(history[i].Sealed)
		if text := evidence.Text.String(); ok && evidence.Tool != "" && !failed(text) {
			session.known[readLookup(evidence.Tool, evidence.Arguments.String()).key()] = &text
		}
	}
	return session
}

// Run serves one round of calls in parallel, and returns their results in the same order.
// A call that fails has a tool error as its result.
func (s *Session) Run(ctx context.Context, calls []turn.Call) []Result {
	lookups := make([]lookup, len(calls))
	results := make([]Result, len(calls))
	for i, call := range calls {
		arguments := call.Arguments
		if !json.Valid([]byte(arguments)) || !gjson.Parse(arguments).IsObject() {
			arguments = "{}" // the call is replayed for ever, and providers refuse anything but an object
		}
		lookups[i] = readLookup(call.Name, arguments)
		results[i].Shown = lookups[i].shown()
		results[i].Evidence = turn.Envelope{Tool: call.Name, Arguments: turn.Escape(arguments), State: call.State}
	}
	for i, text := range s.lookUp(ctx, lookups) {
		results[i].Shown.Failed = failed(text)
		results[i].Evidence.Text = turn.Escape(text)
	}
	return results
}

// lookUp returns what the model reads for each lookup. Repeats share the first one's result.
func (s *Session) lookUp(ctx context.Context, lookups []lookup) (texts []string) {
	maps.DeleteFunc(s.known, func(_ lookup, text *string) bool { return failed(*text) }) // a new round may try again
	full := len(s.known) + maxCallsPerRound
	var running sync.WaitGroup
	for _, l := range lookups {
		if s.known[l.key()] == nil && len(s.known) < full {
			text := new(string)
			s.known[l.key()] = text
			running.Go(func() { *text = s.serve(ctx, l) })
		}
	}
	running.Wait()
	notRun := toolError("this call was not run, because at most %d run at a time", maxCallsPerRound)
	for _, l := range lookups {
		texts = append(texts, *cmp.Or(s.known[l.key()], &notRun))
	}
	return texts
}

func (s *Session) serve(ctx context.Context, l lookup) (text string) {
	// This goroutine parses what strangers wrote, and a panic in it would end every thread's turn.
	defer func() {
		if cause := recover(); cause != nil {
			text = toolError("the adapter failed: %v", cause)
		}
	}()
	switch {
	case s.limitsErr != nil:
		return toolError("Codex's search filters cannot be read: %v", s.limitsErr)
	case l.page && !s.caller.Live:
		return toolError("pages cannot be opened, because Codex does not allow live web access")
	case l.target == "" || len(l.target) > maxTargetBytes:
		return toolError("%q must be a string of 1 to %d bytes", l.parameter(), maxTargetBytes)
	case l.page:
		page, err := s.open(ctx, l.target)
		if err != nil {
			// The cause can quote the site, such as the address that it redirected to.
			return toolError("the page could not be opened.\n%s", untrusted(err.Error(), maxExcerptBytes))
		}
		return untrusted(page, maxPageBytes)
	}
	found, err := s.search(ctx, l.target)
	if err != nil {
		return toolError("the search failed. %s", trim(display.Words(err.Error()), maxExcerptBytes))
	}
	return found
}

// lookup is one search or one page to open.
type lookup struct {
	page   bool
	target string // the query or the URL
}

func readLookup(function, arguments string) lookup {
	l := lookup{page: function == openFunction}
	l.target = display.Words(gjson.Get(arguments, l.parameter()).Str)
	return l
}

func (l lookup) parameter() string {
	if l.page {
		return "url"
	}
	return "query"
}

// key is equal for lookups of the same thing. Case matters in a URL.
func (l lookup) key() lookup {
	if !l.page {
		l.target = strings.ToLower(l.target)
	}
	return l
}

func (l lookup) shown() turn.Search {
	if l.page {
		return turn.Search{URL: trim(l.target, maxTargetBytes)}
	}
	return turn.Search{Query: trim(l.target, maxTargetBytes)}
}

// errorPrefix tells a failure from a result, in stored evidence too. A result begins with our own words, so a page cannot fake it.
const errorPrefix = "Error: "

func toolError(format string, args ...any) string { return errorPrefix + fmt.Sprintf(format, args...) }

func failed(text string) bool { return strings.HasPrefix(text, errorPrefix) }
