package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// firstBeat is how long the reply's opening event waits, in the hope of sharing a write with the model's first words.
const firstBeat = 50 * time.Millisecond

// These are variables so that tests need not wait for them.
var (
	// BeatInterval is the time between two beats of the pulse.
	BeatInterval = time.Second

	// SilenceLimit is the longest that a provider may add nothing to an answer. A local model can take minutes to read a prompt.
	SilenceLimit = 20 * time.Minute
)

// pulse is a job's one timer. Each beat updates the status line, keeps Codex from giving up, and checks that the
// provider has not died without closing its connection.
type pulse struct {
	out        exchange.Sink
	status     *statusLine
	progressed atomic.Bool // since the last beat

	mu     sync.Mutex
	timer  *time.Timer // nil once stopped
	beats  int
	giveUp func(cause error) // nil between requests
	silent time.Duration
}

func startPulse(out exchange.Sink, status *statusLine) *pulse {
	p := &pulse{out: out, status: status}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(firstBeat, p.beat)
	return p
}

// watch begins to time a request's silence. A nil giveUp ends that.
func (p *pulse) watch(giveUp func(cause error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.giveUp, p.silent = giveUp, 0
}

// progress notes that the provider has got further.
func (p *pulse) progress() { p.progressed.Store(true) }

func (p *pulse) beat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.beats++
	if p.beats > 1 {
		p.status.update()
		p.out.Send([]byte(turn.KeepAlive))
		p.silent += BeatInterval
	}
	p.out.Flush()
	if p.progressed.Swap(false) {
		p.silent = 0
	}
	if p.giveUp != nil && p.silent >= SilenceLimit {
		p.giveUp(turn.Faultf(turn.FaultPermanent,
			"the provider sent nothing of an answer for %v; check that it is not stuck, or give the model a fallback", SilenceLimit).Because(turn.CauseSilent))
	}
	p.timer.Reset(BeatInterval)
}

// stop ends the pulse. No event of its own follows.
func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.timer = nil
}
