package journal

import (
	"encoding/json"
	"time"

	"codex-adapter/internal/turn"
)

// entry is what a History keeps in memory of one model's part in a request, or of a whole day of such parts.
type entry struct {
	*labels
	Sum
	began      int64 // in Unix microseconds
	id, thread string
	waitMS     float64 // for the first token
	place      place   // zero for a day
	miss       *CacheMiss
	hasQuota   bool
	text       string // what a search looks through; empty until the first search
}

// place is where a record's line lies in its file.
type place struct{ offset, size int64 }

// labels are the words of an entry. Few combinations occur, so entries share them.
type labels struct {
	model, provider, purpose string
	outcome                  Outcome // of the whole request
	cause                    turn.Cause
	cacheBreak               string
}

// decoder turns lines into entries, which share their labels and their threads' ids.
type decoder struct {
	entries []entry
	labels  map[labels]*labels
	threads map[string]string
	last    line // kept here so that no line allocates one
}

func newDecoder(expectedEntries int64) *decoder {
	return &decoder{entries: make([]entry, 0, expectedEntries), labels: map[labels]*labels{}, threads: map[string]string{}}
}

// add appends an entry for each attempt of the request on this line. It reports whether the line is a whole record.
func (d *decoder) add(text []byte, offset int64) bool {
	d.last = line{}
	if json.Unmarshal(text, &d.last) != nil || d.last.Version != formatVersion {
		return false
	}
	r := &d.last.Record
	thread, known := d.threads[r.Thread]
	if !known {
		thread = r.Thread
		d.threads[thread] = thread
	}
	e := entry{began: r.Time.UnixMicro(), id: r.ID, thread: thread, place: place{offset, int64(len(text))}, hasQuota: r.Quota != nil}
	earlierMS := 0.0
	for i := range r.Attempts {
		a := &r.Attempts[i]
		e.labels = d.share(attemptLabels(r, a))
		e.Sum = r.earlierSum(a)
		d.entries = append(d.entries, e)
		earlierMS += a.TotalMS
	}
	last := r.LastAttempt()
	final := attemptLabels(r, &last)
	final.cacheBreak = r.CacheBreak
	e.labels, e.miss = d.share(final), r.CacheMiss
	e.Sum = r.lastSum(&last)
	e.waitMS = max(0, r.FirstTokenMS-earlierMS) // a fallback is not slow because the model before it was
	d.entries = append(d.entries, e)
	return true
}

func attemptLabels(r *Record, a *Attempt) labels {
	return labels{model: a.Model, provider: a.Provider, purpose: r.Purpose, outcome: r.Outcome, cause: a.Cause}
}

func (d *decoder) share(l labels) *labels {
	if shared := d.labels[l]; shared != nil {
		return shared
	}
	shared := new(l)
	d.labels[*shared] = shared
	return shared
}

func (e *entry) time() time.Time { return time.UnixMicro(e.began) }

// isDay reports whether the entry sums up a day, whose requests are gone.
func (e *entry) isDay() bool { return e.place.size == 0 }
