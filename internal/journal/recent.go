package journal

import (
	"fmt"
	"iter"
	"time"

	"codex-adapter/internal/turn"
)

// recentBytes is how much of the journal's end is read to judge health: about 2,500 requests.
const recentBytes = 1 << 20

// ReadRecent is Read for a caller that wants only RecentResults, Uncached and Quota, and wants them at once.
func ReadRecent(dir string) (h *History, err error) {
	h = NewHistory(dir)
	if h.segments, err = h.readSegments(recentBytes); err != nil {
		return h, fmt.Errorf("reading the journal: %w", err)
	}
	return h, nil
}

// recent yields the entries of the journal's end that pass the filter, newest first, however much has been read.
func (h *History) recent(f Filter) iter.Seq2[*segment, *entry] {
	return func(yield func(*segment, *entry) bool) {
		for s, e := range h.matching(f) {
			if e.isDay() {
				return
			}
			fromEnd := s.file.Size() - e.place.offset
			if newest := h.segments[0]; s != newest {
				fromEnd += newest.file.Size()
			}
			if fromEnd > recentBytes || !yield(s, e) {
				return
			}
		}
	}
}

// Quota returns what OpenAI last stated of GPT's quota in a recent request, or nil.
func (h *History) Quota() *Quota {
	for s, e := range h.recent(Filter{}) {
		if e.hasQuota {
			record, _ := s.record(e)
			return record.Quota
		}
	}
	return nil
}

// ProviderResults says how a provider's latest requests went.
type ProviderResults struct {
	Failures int // in a row, up to now; zero if it served the last request

	// The latest attempt, the id of its request, and when it ended.
	Attempt Attempt
	Request string
	Ended   time.Time
}

// RecentResults returns the results of each provider that a recent request has asked since that time. Only failures whose
// cause passes telling are counted. Other failures, and requests that were cancelled before any output, are skipped.
func (h *History) RecentResults(since time.Time, telling func(turn.Cause) bool) map[string]ProviderResults {
	byProvider, settled := map[string]ProviderResults{}, map[string]bool{}
	for s, e := range h.recent(Filter{Since: since}) {
		failed := e.Failed+e.GaveWay > 0
		if settled[e.provider] || failed && !telling(e.cause) || !failed && e.outcome == Cancelled && e.waitMS == 0 {
			continue
		}
		results, known := byProvider[e.provider]
		if !known {
			results = s.results(e)
		}
		if failed {
			results.Failures++
		}
		byProvider[e.provider], settled[e.provider] = results, !failed
	}
	return byProvider
}

func (s *segment) results(e *entry) ProviderResults {
	results := ProviderResults{Attempt: Attempt{Model: e.model, Provider: e.provider, Cause: e.cause}, Request: e.id, Ended: e.time()}
	record, _ := s.record(e)
	for _, attempt := range record.AllAttempts() {
		results.Ended = results.Ended.Add(time.Duration(attempt.TotalMS * float64(time.Millisecond)))
		if attempt.Model == e.model {
			results.Attempt = attempt
			break
		}
	}
	return results
}
