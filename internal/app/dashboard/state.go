package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/health"
	"codex-adapter/internal/display"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/heap"
	"codex-adapter/internal/journal"
)

const (
	requestsOnAPage = 25
	listedThreads   = 50
)

// state is all that the page draws. Figures and times are formatted here, by the code that formats them for the
// commands, so the page agrees with the commands whatever the browser's time zone.
type state struct {
	Now     string        `json:"now"`
	Zone    string        `json:"zone"`
	About   string        `json:"about"`
	Verdict string        `json:"verdict"`
	Health  health.Report `json:"health"`
	Live    []liveRequest `json:"live"`

	KnownModels []string `json:"known_models"` // for the filter

	// The rest covers the requests that pass the filter.
	Total    figures      `json:"total"`
	Models   []model      `json:"models"`
	Notes    []string     `json:"notes"`
	Step     journal.Step `json:"step"`
	Timeline []period     `json:"timeline"`

	Threads    []thread `json:"threads"`
	AllThreads int      `json:"all_threads"`

	Requests      []explain.Row `json:"turns"`
	NewerRequests int           `json:"newer_turns"`
	AllRequests   int           `json:"all_turns"`
}

// figures are a sum, both as numbers to draw and sort by and as text.
type figures struct {
	journal.Sum
	Text explain.Figures `json:"text"`
}

func spell(sum journal.Sum) figures { return figures{sum, explain.Spell(sum)} }

type liveRequest struct {
	explain.Row
	Age string `json:"age"`
}

type model struct {
	journal.Total
	Text   explain.Figures `json:"text"`
	Median string          `json:"median"`
	Slow   string          `json:"slow"`
}

type period struct {
	figures
	Label    string    `json:"label"` // for the axis
	Name     string    `json:"name"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	MedianMS float64   `json:"median_ms"`
	Median   string    `json:"median"`
}

var periodLayouts = map[journal.Step]struct{ label, name string }{
	journal.Hour:  {"15:04", "Jan 2 15:04"},
	journal.Day:   {"Jan 2", "Mon Jan 2"},
	journal.Month: {"Jan 2006", "January 2006"},
}

type thread struct {
	figures
	ID     string   `json:"id"`
	Models []string `json:"models"`
	Last   string   `json:"last"`
}

// state answers a poll. Its arguments are those of a journal.Query; "from", a request's id, and "older" or "newer",
// a number of pages, which choose the page of requests; and "threads", which is "cost" to list the most expensive first.
func (s *server) state(args *fasthttp.Args) (any, error) {
	arg := func(name string) string { return string(args.Peek(name)) }
	now := time.Now()
	filter, err := journal.Query{
		Since: arg("since"), Until: arg("until"), Model: arg("model"), Outcome: arg("outcome"), Thread: arg("thread"), Search: arg("search"),
	}.Filter(now, explain.Text)
	if err != nil {
		return nil, badQuery{err}
	}
	skip := args.GetUintOrZero("older") - args.GetUintOrZero("newer")

	history, unread := s.index.open(s.Journal.Dir())
	defer s.index.close()
	state := s.present(history, unread, now)
	state.KnownModels = history.Models()
	state.addUsage(history.Usage(filter))
	state.addTimeline(history.Timeline(filter, now))
	state.addThreads(history.Threads(filter), arg("threads") == "cost")
	page := history.Page(filter, arg("from"), skip*requestsOnAPage, requestsOnAPage)
	state.NewerRequests, state.AllRequests = page.Newer, page.Total
	for _, record := range page.Requests {
		state.Requests = append(state.Requests, explain.List(record))
	}
	return state, nil
}

// present is the part of the state that no filter changes. It is worth showing even if the journal cannot be read.
func (s *server) present(history *journal.History, unread error, now time.Time) *state {
	e := health.Evidence{Home: s.Home, Settings: s.Settings(), Adapter: s.Status(), History: history, Now: now}
	if unread != nil {
		e.Adapter.JournalError = cmp.Or(e.Adapter.JournalError, unread.Error())
	}
	e.Settings.Port = e.Adapter.Port // a new port in the settings applies only after a restart
	e.Config, e.ConfigErr = configtoml.Read(s.Home, e.Settings)
	report := health.Judge(e)
	state := &state{
		Now: now.Format(time.TimeOnly), Zone: now.Format("UTC-07:00"), Verdict: report.Verdict(), Health: report,
		About: fmt.Sprintf("version %s · port %d · up %s", e.Adapter.Version, e.Adapter.Port, display.Duration(now.Sub(e.Adapter.Started))),
	}
	for _, record := range s.Journal.Live() {
		state.Live = append(state.Live, liveRequest{explain.List(record), display.Duration(now.Sub(record.Time))})
	}
	return state
}

func (s *state) addUsage(usage journal.Usage) {
	s.Total, s.Notes = spell(usage.All.Sum), explain.Notes(usage)
	for _, t := range usage.Models {
		s.Models = append(s.Models, model{t, explain.Spell(t.Sum), explain.Wait(t.MedianMS), explain.Wait(t.SlowMS)})
	}
}

func (s *state) addTimeline(step journal.Step, periods []journal.Period) {
	s.Step = step
	for _, p := range periods {
		s.Timeline = append(s.Timeline, period{spell(p.Sum), p.Start.Format(periodLayouts[step].label), p.Start.Format(periodLayouts[step].name),
			p.Start, p.End, p.MedianMS, explain.Wait(p.MedianMS)})
	}
}

func (s *state) addThreads(threads []journal.Thread, byCost bool) {
	if byCost {
		slices.SortStableFunc(threads, func(a, b journal.Thread) int { return cmp.Compare(b.Cost.Dollars, a.Cost.Dollars) })
	}
	s.AllThreads = len(threads)
	for _, t := range threads[:min(len(threads), listedThreads)] {
		s.Threads = append(s.Threads, thread{spell(t.Sum), t.ID, t.Models, t.Last.Format(explain.ListedTime)})
	}
}

// index keeps the journal's history while a page polls. A full one takes about 6 MiB, or 25 MiB after a search.
// The adapter gives that memory back once the polls stop.
type index struct {
	mu      sync.Mutex
	history *journal.History
	release *time.Timer
}

// open updates the history and returns it, even if the update fails. The caller holds the lock on it until close.
func (i *index) open(dir string) (*journal.History, error) {
	i.mu.Lock()
	if i.history == nil {
		i.history = journal.NewHistory(dir)
	}
	return i.history, i.history.Update()
}

func (i *index) close() {
	const keep = 20 * time.Second
	defer i.mu.Unlock()
	if i.release != nil {
		i.release.Reset(keep)
		return
	}
	i.release = time.AfterFunc(keep, func() {
		i.mu.Lock()
		i.history = nil
		i.mu.Unlock()
		heap.Release()
	})
}
