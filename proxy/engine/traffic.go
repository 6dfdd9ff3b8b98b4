package engine

import (
	"context"
	"strings"
	"sync"
	"time"
)

// traffic knows what the adapter is asking of each provider, so that warm-ups and titles can give way to turns.
type traffic struct {
	mu        sync.Mutex
	providers map[string]*lane
}

// lane is the traffic to one provider.
type lane struct {
	turns     int
	quiet     chan struct{} // closed when the last turn leaves; nil while nobody waits for that
	warmUp    *warmUp       // nil unless one is under way
	answered  time.Time     // when the provider last answered a request of Codex's
	downSince time.Time     // when it was first found unreachable after that answer, or zero
}

// at calls do with the lane of a model's provider, while it holds the lock.
func (tr *traffic) at(model string, do func(*lane)) {
	name, _, _ := strings.Cut(model, "/")
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.providers[name] == nil {
		if tr.providers == nil {
			tr.providers = map[string]*lane{}
		}
		tr.providers[strings.Clone(name)] = new(lane)
	}
	do(tr.providers[name])
}

// enter counts a turn at its model's provider, from before that model is loaded until leave is called.
func (tr *traffic) enter(ctx context.Context, model, thread string) (leave func()) {
	var warmedUp <-chan struct{}
	tr.at(model, func(l *lane) {
		if l.turns++; l.warmUp != nil {
			warmedUp = l.warmUp.giveWay(model, thread)
		}
	})
	if warmedUp != nil {
		wait(ctx, warmedUp, SilenceLimit)
	}
	return func() {
		tr.at(model, func(l *lane) {
			if l.turns--; l.turns == 0 && l.quiet != nil {
				close(l.quiet)
				l.quiet = nil
			}
		})
	}
}

// awaitQuiet returns once no turn is at a model's provider, or after patience.
func (tr *traffic) awaitQuiet(ctx context.Context, model string, patience time.Duration) {
	var quiet chan struct{}
	tr.at(model, func(l *lane) {
		if l.turns > 0 && l.quiet == nil {
			l.quiet = make(chan struct{})
		}
		quiet = l.quiet
	})
	if quiet != nil {
		wait(ctx, quiet, patience)
	}
}

func (tr *traffic) noteAnswer(model string) {
	tr.at(model, func(l *lane) { l.answered, l.downSince = time.Now(), time.Time{} })
}

// restartTime is how long a server that has been answering may be away. Codex's fourth retry comes after 3 s.
const restartTime = 2500 * time.Millisecond

// mayBeRestarting notes that a model's server cannot be reached, and reports whether it has only just gone.
func (tr *traffic) mayBeRestarting(model string) (may bool) {
	tr.at(model, func(l *lane) {
		if l.downSince.IsZero() {
			l.downSince = time.Now()
		}
		may = !l.answered.IsZero() && time.Since(l.downSince) < restartTime
	})
	return may
}

// wait returns when done is closed, ctx ends or the time is up. A nil done is never closed.
func wait(ctx context.Context, done <-chan struct{}, longest time.Duration) {
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(longest):
	}
}
