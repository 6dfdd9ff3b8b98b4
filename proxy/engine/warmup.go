package engine

import (
	"context"
	"time"

	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

const (
	// typingTime passes before a warm-up begins. A turn that comes sooner was not typed by a person, and would gain nothing from it.
	typingTime = 100 * time.Millisecond

	// inUseFor is how long after a thread's last answer a warm-up must not push that thread out of the server's cache.
	inUseFor = 5 * time.Minute

	// mostWarmUpEvents ends a warm-up whose output limit the user's body fields have overridden. One that keeps to
	// the limit is read to its end: if its client leaves just before that, Ollama never frees the slot.
	mostWarmUpEvents = 16
)

// warmUp is a request that has a server load a model and read the start of a thread's prompt, while the user types.
// Its fields are guarded by the traffic's lock.
type warmUp struct {
	model, thread string
	cancel        context.CancelFunc
	done          chan struct{}
	slots         int // how many requests the server takes at once

	// runsOn is set on a server that loads models on demand. To cancel there would waste a load that is under way,
	// and would not stop the reading.
	runsOn bool

	// holdsSlot is set once the request is sent, unless cancelling it is sure to give its slot to the next turn.
	holdsSlot bool

	overtaken bool // a turn has come
}

// giveWay makes room for a turn. It returns a channel only if the quickest way for that turn is to wait for it: the
// server is reading the start of the turn's own prompt, and would else read it again in another slot.
func (w *warmUp) giveWay(model, thread string) <-chan struct{} {
	w.overtaken = true
	switch {
	case model == w.model && thread == w.thread && w.holdsSlot:
		return w.done
	case model != w.model || !w.runsOn:
		w.cancel() // the server keeps what it has read
	}
	return nil
}

// WantsWarmUp reports whether a prewarm frame for a model is worth a call of WarmUp. The threads of sub-agents and
// reviewers wait for nobody's typing, and their warm-up would push the thread that they work for out of the cache.
func (e *Engine) WantsWarmUp(x *exchange.Exchange, id string) bool {
	if x.Meta.Source != "" && x.Meta.Source != codexwords.SourceUser {
		return false
	}
	route := e.peek(x, id)
	return route != nil && route.Provider.WarmsUp(route.Model)
}

// peek returns a model's route without loading the model, or nil if this caller may not ask its server anything.
func (e *Engine) peek(x *exchange.Exchange, id string) *catalog.Route {
	route, _ := e.Catalog.Lookup(x.Ctx, id) // the request that follows reports what is wrong
	if route == nil || !route.Allows(x) {
		return nil
	}
	return route
}

// WarmUp has a model read the tools and instructions of a prewarm frame, unless that would disturb other work. It
// returns when the server has done so. x must be detached, since this is no turn and Codex hears nothing of it.
func (e *Engine) WarmUp(x *exchange.Exchange, id string) {
	route := e.peek(x, id)
	if route == nil {
		return
	}
	w := &warmUp{model: id, thread: x.Meta.Thread, cancel: func() { x.Cancel(nil) }, done: make(chan struct{})}
	var admitted, inUse bool
	e.traffic.at(id, func(l *lane) {
		if admitted = l.turns == 0 && l.warmUp == nil; admitted {
			l.warmUp, inUse = w, time.Since(l.answered) < inUseFor
		}
	})
	if !admitted {
		return
	}
	defer close(w.done)
	defer e.traffic.at(id, func(l *lane) { l.warmUp = nil })

	wait(x.Ctx, nil, typingTime)
	server := provider.NewClient(route.Provider, e.Transport())
	occupancy := server.Occupancy(x.Ctx, route.Model)
	// What is cached may be a thread that is in use, or the whole history of this one.
	if occupancy == provider.Busy || occupancy == provider.Cached && (inUse || x.Meta.Reopened()) {
		if x.Ctx.Err() == nil {
			e.Log.Info("no warm-up, since the server is in use or does not answer", zap.String("model", id))
		}
		return
	}
	w.slots = server.Slots(x.Ctx, route.Model)
	e.traffic.at(id, func(*lane) { w.runsOn = route.Provider.LoadsOnDemand() })
	request, err := turn.Read(x.Plain.Bytes)
	if err == nil {
		j := e.newJob(x, kindWarmUp, request, []string{id}, discard{})
		j.warmUp = w
		_, err = j.run()
	}
	if err != nil && x.Ctx.Err() == nil {
		e.Log.Info("a warm-up failed", zap.String("model", id), zap.String("cause", x.Settings.Redact(err.Error())))
	}
}

// readAhead sends the prompt as the thread's first turn will begin it, unless that turn has come meanwhile.
func (j *job) readAhead(prompt *turn.Prompt) (turn.Outcome, error) {
	w := j.warmUp
	var overtaken bool
	j.engine.traffic.at(w.model, func(*lane) {
		overtaken = w.overtaken
		w.holdsSlot = !overtaken && (w.slots > 1 || w.runsOn)
	})
	if overtaken {
		return turn.Outcome{}, nil
	}
	events := 0
	return j.send(prompt, func(turn.Event) {
		if events++; events > mostWarmUpEvents {
			w.cancel()
		}
	})
}
