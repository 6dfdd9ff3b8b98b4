package journal

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Filter chooses requests. The zero value chooses all.
type Filter struct {
	Since, Until time.Time // a request began at or after the one, and before the other
	Model        string    // a whole id
	Outcome      Outcome
	Thread       string // any part of its id
	Search       *Search
}

// Query is a Filter as a person spells it, in a command's flags or on the dashboard.
type Query struct{ Since, Until, Model, Outcome, Thread, Search string }

// Filter reads the query. Days begin at midnight in now's time zone. textOf gives the text in which a search
// looks, and must be the same for all searches of one History.
func (q Query) Filter(now time.Time, textOf func(Record) string) (f Filter, err error) {
	f = Filter{Model: q.Model, Outcome: Outcome(q.Outcome), Thread: q.Thread, Search: newSearch(q.Search, textOf)}
	if !slices.Contains([]Outcome{"", Completed, Incomplete, Failed, Cancelled}, f.Outcome) {
		return f, fmt.Errorf("--outcome %q is none of completed, incomplete, failed and cancelled", q.Outcome)
	}
	if f.Since, err = parseTime(q.Since, now); err != nil {
		return f, fmt.Errorf("--since %w", err)
	}
	if f.Until, err = parseTime(q.Until, now); err != nil {
		return f, fmt.Errorf("--until %w", err)
	}
	if !f.Until.IsZero() && !f.Until.After(f.Since) {
		return f, fmt.Errorf("--until %q is not later than --since %q; a day means its start", q.Until, q.Since)
	}
	return f, nil
}

func parseTime(text string, now time.Time) (time.Time, error) {
	switch text {
	case "":
		return time.Time{}, nil
	case "today":
		return midnight(now, 0), nil
	case "yesterday":
		return midnight(now, -1), nil
	case "week": // seven whole days, of which today is the last
		return midnight(now, -6), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil { // by way of noon, since not every day has a midnight
		return midnight(time.Date(date.Year(), date.Month(), date.Day(), 12, 0, 0, 0, now.Location()), 0), nil
	}
	for _, layout := range []string{time.DateTime, time.RFC3339} {
		if parsed, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not today, yesterday, week, an age such as 24h or 7d, or a date such as 2027-01-31", text)
}

// midnight returns the start of the day that is so many days after t's.
func midnight(t time.Time, days int) time.Time {
	year, month, day := t.Date()
	start := time.Date(year, month, day+days, 0, 0, 0, 0, t.Location())
	if start.Hour() == 23 { // summer time began at midnight, so the day began at one
		return start.Add(time.Hour)
	}
	return start
}

// matcher is a Filter that is ready for many entries.
type matcher struct {
	Filter
	since, until int64
}

func (f Filter) matcher() *matcher {
	m := &matcher{f, math.MinInt64, math.MaxInt64}
	if !f.Since.IsZero() {
		m.since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		m.until = f.Until.UnixMicro()
	}
	return m
}

// matches applies all of the filter but its search, which also needs the entry's file.
func (m *matcher) matches(e *entry) bool {
	switch {
	case e.began >= m.until:
		return false
	case e.began < m.since && (!e.isDay() || midnight(e.time(), 1).UnixMicro() <= m.since): // a day counts whole or not at all
		return false
	}
	return (m.Model == "" || e.model == m.Model) && (m.Outcome == "" || e.outcome == m.Outcome) && strings.Contains(e.thread, m.Thread)
}
