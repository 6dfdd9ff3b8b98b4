package provider

import (
	"slices"
	"time"
)

// Hours says when a provider charges its full price, and what it charges otherwise.
type Hours struct {
	PeakDays  []time.Weekday // in UTC
	PeakHours [][2]int       // in UTC, each from its first hour up to but not including its second
	OffPeak   float64        // the share of the price that is due at all other times
}

// share returns the part of the full price that is due at a time. Without hours it is always all of it.
func (h *Hours) share(at time.Time) float64 {
	at = at.UTC()
	isNow := func(span [2]int) bool { return span[0] <= at.Hour() && at.Hour() < span[1] }
	if h == nil || slices.Contains(h.PeakDays, at.Weekday()) && slices.ContainsFunc(h.PeakHours, isNow) {
		return 1
	}
	return h.OffPeak
}

// deepSeekHours leaves out China's public holidays, which are off-peak too, so the estimate errs high on those.
func deepSeekHours() *Hours {
	return &Hours{
		PeakDays:  []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday},
		PeakHours: [][2]int{{1, 4}, {6, 10}},
		OffPeak:   0.5,
	}
}
