package dialect

import (
	"bytes"

	"codex-adapter/internal/turn"
)

// The lengths, in bytes, from which a piece that begins with all the text before it is evidence of anything.
const (
	shortRepeat = 8  // less may be one token; from here on it counts together with other evidence
	longRepeat  = 64 // a model that repeats this much does so token by token, and not in one piece
)

// maxDoubtful is how many pieces may wait until it is clear what they are.
const maxDoubtful = 16

// pieces puts a streamed text together. Each piece should be new, but some servers send a snapshot of all the text
// so far: in every chunk, or once more at the end. Models repeat themselves too, so a piece that may be a snapshot
// waits for the next ones to tell. In doubt the text stays.
type pieces struct {
	text  turn.Text // all that has been passed on
	count int       // how many pieces that was
	first int       // the length of the first

	doubtful   []turn.Text // each begins with the one before it, and the first with text
	growths    int         // how many of them are longer than the one before
	cumulative bool        // the server has shown that it sends only snapshots
}

// take returns the new text that can be passed on now.
func (p *pieces) take(piece turn.Text) turn.Text {
	start, before := len(p.text), p.latest()
	switch {
	case len(piece) == 0:
	case start == 0:
		p.first = len(piece)
		p.add(piece)
	case !bytes.HasPrefix(piece, before), p.count == 1 && len(piece) == start:
		p.cumulative = false
		p.keepDoubtful()
		p.add(piece)
	case p.cumulative:
		p.takeSnapshot(piece)
	default:
		p.doubt(piece, len(piece) > len(before))
	}
	return p.text[start:]
}

func (p *pieces) doubt(piece turn.Text, grew bool) {
	p.doubtful = append(p.doubtful, bytes.Clone(piece))
	if grew {
		p.growths++
	}
	switch {
	case p.isPattern(piece):
	case p.growths >= 2 && len(piece) >= shortRepeat, p.count == 1 && p.growths == 1 && len(p.text) >= longRepeat:
		p.cumulative = true
		p.takeSnapshot(piece)
	case p.count > 1 && len(p.text) >= longRepeat:
		p.takeSnapshot(piece)
	}
	if len(p.doubtful) >= maxDoubtful {
		p.keepDoubtful()
	}
}

// end returns what was still waiting. A last piece that holds all that came in several before it is a snapshot.
func (p *pieces) end() turn.Text {
	start := len(p.text)
	if last := p.latest(); len(p.doubtful) > 0 && p.count > 1 && start >= shortRepeat && !p.isPattern(last) {
		p.takeSnapshot(last)
	}
	p.keepDoubtful()
	return p.text[start:]
}

// complete is end for a server that now states the whole text. It also returns any end of that which the pieces lacked.
func (p *pieces) complete(whole turn.Text) turn.Text {
	start := len(p.text)
	if len(whole) > 0 && bytes.HasPrefix(whole, p.text) {
		p.takeSnapshot(whole)
	} else {
		p.end()
	}
	return p.text[start:]
}

// isPattern reports whether a piece only repeats the first over and over, as a rule of dashes or "hahaha" does.
func (p *pieces) isPattern(piece turn.Text) bool { return bytes.HasPrefix(piece, piece[p.first:]) }

func (p *pieces) latest() turn.Text {
	if len(p.doubtful) > 0 {
		return p.doubtful[len(p.doubtful)-1]
	}
	return p.text
}

func (p *pieces) add(piece turn.Text) {
	p.text = append(p.text, piece...)
	p.count++
}

func (p *pieces) takeSnapshot(snapshot turn.Text) {
	p.add(snapshot[len(p.text):])
	p.doubtful, p.growths = nil, 0
}

func (p *pieces) keepDoubtful() {
	for _, piece := range p.doubtful {
		p.add(piece)
	}
	p.doubtful, p.growths = nil, 0
}
