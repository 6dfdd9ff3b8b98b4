package dialect

import (
	"bytes"
	"hash/maphash"

	"codex-adapter/internal/turn"
)

// resent recognises the events of a Responses stream that a gateway has sent twice.
type resent struct {
	number   int       // the sequence number of the last delta
	delta    turn.Text // its text
	careless bool      // different deltas have had one number, so numbers prove nothing

	items    int
	seed     maphash.Seed
	finished map[finishedItem]bool
}

type finishedItem struct {
	index int
	hash  uint64
}

// isDelta reports whether a delta has come before, with the same sequence number.
func (r *resent) isDelta(e *responsesEvent) bool {
	if len(e.delta) == 0 || e.number <= 0 || r.careless {
		return false
	}
	if e.number == r.number {
		r.careless = !bytes.Equal(e.delta, r.delta)
		return !r.careless
	}
	r.number, r.delta = e.number, append(r.delta[:0], e.delta...)
	return false
}

// isItem reports whether the very same item has been finished before, at the same place.
func (r *resent) isItem(e *responsesEvent) bool {
	if e.index == noIndex && len(joinTexts(e.item, "", "id")) == 0 {
		return false
	}
	if r.finished == nil {
		r.seed, r.finished = maphash.MakeSeed(), map[finishedItem]bool{}
	}
	item := finishedItem{e.index, maphash.Bytes(r.seed, e.item)}
	r.items++
	if r.items > maxCalls { // an endless stream must still run into the limits
		return false
	}
	seen := r.finished[item]
	r.finished[item] = true
	return seen
}
