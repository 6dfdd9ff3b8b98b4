package journal

import (
	"slices"
	"time"
)

// Step is the length of a timeline's periods.
type Step string

// The steps.
const (
	Hour  Step = "hour"
	Day   Step = "day"
	Month Step = "month"
)

// Period sums up the requests of one hour, day or month.
type Period struct {
	Start, End time.Time
	Sum
	MedianMS float64 // of the time to first token
}

// Timeline sums up the requests that pass the filter by period, oldest first, in now's time zone. It picks the step
// that suits the range. A request that a wrong clock has put outside the range counts for the nearest period.
func (h *History) Timeline(f Filter, now time.Time) (Step, []Period) {
	const day, longest = 24 * time.Hour, 5 * 365 * 24 * time.Hour
	first, anyDay := now.UnixMicro(), false
	for _, e := range h.matching(f) {
		first, anyDay = min(first, e.began), anyDay || e.isDay()
	}
	from, to := time.UnixMicro(max(first, now.Add(-longest).UnixMicro())), midnight(now, 1)
	if f.Since.After(now.Add(-longest)) {
		from = f.Since
	}
	if !f.Until.IsZero() && f.Until.Before(to) {
		to = f.Until
	}
	from = midnight(from.In(now.Location()), 0)

	step, next := Day, func(t time.Time) time.Time { return midnight(t, 1) }
	if span := to.Sub(from); span <= 2*day+time.Hour && !anyDay {
		step, next = Hour, func(t time.Time) time.Time { return t.Add(time.Hour) }
	} else if span > 93*day {
		step, next = Month, func(t time.Time) time.Time { return startOfMonth(midnight(t, 31)) }
		from = startOfMonth(from)
	}
	var periods []Period
	var starts []int64
	for start := from; len(periods) == 0 || start.Before(to); start = next(start) {
		periods, starts = append(periods, Period{Start: start, End: next(start)}), append(starts, start.UnixMicro())
	}
	waits := make([][]float64, len(periods))
	for _, e := range h.matching(f) {
		after, _ := slices.BinarySearch(starts, e.began+1)
		i := max(0, after-1)
		periods[i].Add(&e.Sum)
		if e.waitMS > 0 {
			waits[i] = append(waits[i], e.waitMS)
		}
	}
	for i := range periods {
		periods[i].MedianMS, _ = percentiles(waits[i])
	}
	return step, periods
}

func startOfMonth(t time.Time) time.Time { return midnight(t, 1-t.Day()) }
