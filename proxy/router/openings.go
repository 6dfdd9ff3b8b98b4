package router

import (
	"strings"
	"sync"
	"time"
	"weak"

	"codex-adapter/internal/bounded"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/threads"
)

// opening is what this process has seen of a thread since Codex last opened it. It never reaches the disk, because
// the next opening may be on a model that the user did not choose.
type opening struct {
	connection weak.Pointer[exchange.Caller] // all frames of one WebSocket have the same Caller
	lockedAt   time.Time                     // of Codex's lock on the thread; zero if none was found

	routed string // the routed model that Codex last named in a turn or a prewarm, unless a GPT turn has followed
	gpt    string // the GPT model for which the thread was last found to be GPT's, unless a routed one has been named since

	messaged bool // a model has sent the routed thread a message, which a compaction may since have dropped

	gptTurn    string // the last turn that went to GPT
	saidUseGPT bool   // that turn began with "use GPT"
}

// openings holds the last opening of each recent thread. Forgetting one costs a look at the disk, or a "use GPT".
type openings struct {
	home     settings.Home
	mu       sync.Mutex // makes a change one step
	byThread bounded.Store[string, opening]
}

func newOpenings(home settings.Home) *openings {
	const keptThreads = 1024
	return &openings{home: home, byThread: bounded.ByCount[string, opening](keptThreads)}
}

// last returns a thread's last opening, which may have ended.
func (o *openings) last(thread string) opening {
	return o.byThread.Get(thread)
}

// current returns the opening that a request belongs to. It is empty unless something shows that it is the last one seen.
//
// The same WebSocket shows that. But Codex drops its socket after every failed or interrupted turn, which is just when
// users switch models. A new socket therefore continues the opening if Codex still holds the same lock on the thread.
// The lock of a Codex that was killed can pass to another, so a socket that begins with a prewarm always ends the opening.
// HTTP has no prewarm, so there the lock only shows that a thread is still GPT's.
func (o *openings) current(from *exchange.Caller, meta exchange.Metadata) opening {
	open := o.last(meta.Thread)
	switch {
	case open.connection == weak.Make(from):
	case open.gpt != "" && meta.Turn != "" && meta.Turn == open.gptTurn:
	case open.lockedAt.IsZero() || !open.lockedAt.Equal(threads.LockedAt(o.home, meta.Thread)):
		return opening{}
	case from.Header.Get("Upgrade") == "":
		open.routed = ""
	}
	return open
}

// change edits the opening that a request belongs to, or begins one.
func (o *openings) change(from *exchange.Caller, meta exchange.Metadata, edit func(*opening)) {
	if !threads.ValidID(meta.Thread) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	open := o.current(from, meta)
	if connection := weak.Make(from); open.connection != connection {
		open.connection = connection
		if open.lockedAt.IsZero() {
			open.lockedAt = threads.LockedAt(o.home, meta.Thread)
		}
	}
	edit(&open)
	if len(open.routed)+len(open.gpt)+len(open.gptTurn) > 2*provider.MaxNameLength {
		o.byThread.Delete(meta.Thread) // no real Codex sends such names, and they would make the store unbounded
		return
	}
	open.routed, open.gpt, open.gptTurn = strings.Clone(open.routed), strings.Clone(open.gpt), strings.Clone(open.gptTurn)
	o.byThread.Set(strings.Clone(meta.Thread), open)
}

// noteRouted notes that Codex has named a routed model for a thread.
func (o *openings) noteRouted(from *exchange.Caller, meta exchange.Metadata, model string) {
	o.change(from, meta, func(open *opening) {
		open.gpt, open.gptTurn = "", ""
		// When Codex opens a thread on GPT, it may have the old model compact it. That does not show the opening's model.
		if meta.Kind == codexwords.KindTurn || meta.Kind == codexwords.KindPrewarm {
			open.routed = model
		}
	})
}

func (o *openings) forget(thread string) { o.byThread.Delete(thread) }
