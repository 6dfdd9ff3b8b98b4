package journal

import (
	"sync"
	"time"
)

// spending follows the journal for the sake of daily budgets. It keeps only daily totals in memory.
type spending struct {
	mu      sync.Mutex
	history *History
	lost    []entry // the days of requests that could not be written
}

// SpentToday returns the dollars that a provider's requests have cost since local midnight, in every adapter that
// shares the journal. The first call reads the journal, and later ones only what is new.
func (w *Writer) SpentToday(provider string) (dollars float64) {
	w.flush()
	s := &w.spending
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.history == nil {
		s.history = NewHistory(w.Dir())
	}
	_ = s.history.Update() // what was read before still counts
	for _, segment := range s.history.segments {
		segment.blocks = [][]entry{byDay(segment.blocks)}
	}
	now := time.Now()
	dollars = s.history.SpentToday(provider, now)
	for i, m := 0, dayOf(now).matcher(); i < len(s.lost); i++ {
		if e := &s.lost[i]; e.provider == provider && m.matches(e) {
			dollars += e.Cost.Dollars
		}
	}
	return dollars
}

// SpentToday returns the dollars that a provider's requests have cost on the day of now.
func (h *History) SpentToday(provider string, now time.Time) (dollars float64) {
	for _, e := range h.matching(dayOf(now)) {
		if e.provider == provider {
			dollars += e.Cost.Dollars
		}
	}
	return dollars
}

func dayOf(t time.Time) Filter { return Filter{Since: midnight(t, 0), Until: midnight(t, 1)} }

// noteLost keeps counting requests that the disk would not take, so that a full disk lifts no budget.
func (s *spending) noteLost(batch []Record) {
	var paid []entry
	for _, record := range batch {
		for _, attempt := range record.AllAttempts() {
			if attempt.Cost > 0 {
				paid = append(paid, entry{labels: &labels{provider: attempt.Provider}, began: record.Time.UnixMicro(), Sum: Sum{Cost: Money{attempt.Cost, true}}})
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost = byDay([][]entry{s.lost, paid})
}
