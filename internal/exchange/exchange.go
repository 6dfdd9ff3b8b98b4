// Package exchange holds one request of Codex's while it is served: who sent it, its memory, its cancellation and
// its journal record. The listener opens an exchange, and the router, the relay and the engine work on it.
package exchange

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Ledger opens exchanges, and keeps count of them and of their memory.
type Ledger struct {
	Journal *journal.Writer
	Buffers Pool

	active, begun atomic.Int64
	budgets       budgets
	outages       outages
	prefixes      journal.Prefixes
}

// Activity returns how many exchanges are open, and how many have ever been.
func (l *Ledger) Activity() (active, begun int) { return int(l.active.Load()), int(l.begun.Load()) }

// Exchange is one HTTP request or one WebSocket frame, from its arrival to the end of its reply.
type Exchange struct {
	From     *Caller
	Meta     Metadata
	Settings *settings.Settings // as they were on arrival

	Ctx    context.Context
	Cancel context.CancelCauseFunc

	Buffers *Pool
	Sent    *Buffer // the body as it came
	Plain   *Buffer // the same, decompressed; often the same buffer

	// Voice is the body in parts, if it starts a voice call. What the router leaves in it goes to OpenAI.
	Voice *VoiceCall

	// Notice is shown to the user at the start of a routed turn, unless the thread already holds the same text.
	Notice string

	Record   journal.Record
	Recorded bool // it is a turn, so it belongs in the journal

	// FirstRead is the first request of a routed turn that a provider read.
	FirstRead journal.Reading

	// StopWatching, if set, ends the listener's watch for a hang-up. Close calls it.
	StopWatching func()

	ledger       *Ledger
	waitingSince time.Time // for the network
	charged      bool      // it has charges against a daily budget
	closed       bool
}

// The causes with which an exchange is cancelled when that is Codex's doing.
var (
	ErrHungUp      = errors.New("the client hung up")
	ErrInterrupted = errors.New("the client interrupted the turn")
)

// Open returns a new exchange, which the caller must close. The transport is "http" or "websocket".
func (l *Ledger) Open(parent context.Context, from *Caller, s *settings.Settings, transport string) *Exchange {
	l.active.Add(1)
	l.begun.Add(1)
	x := &Exchange{From: from, Meta: ReadMetadata(from.Header.Get(codexwords.HeaderMetadata)), Settings: s, Buffers: &l.Buffers, ledger: l}
	x.Ctx, x.Cancel = context.WithCancelCause(parent)
	x.Record.Transport = transport
	return x
}

// Arrived starts the clock: the whole request is at hand.
func (x *Exchange) Arrived() { x.Record.Time = time.Now() }

// ElapsedMS returns the time since the request arrived.
func (x *Exchange) ElapsedMS() float64 {
	return float64(time.Since(x.Record.Time).Microseconds()) / 1000
}

// NoteFirstToken records the wait for the model's first output. Later calls change nothing.
func (x *Exchange) NoteFirstToken() {
	if x.Record.FirstTokenMS == 0 {
		x.Record.FirstTokenMS = x.ElapsedMS()
	}
}

// Begin enters the exchange in the journal as a turn.
func (x *Exchange) Begin(model, provider string) {
	const idSize, longestName = 12, 200
	bounded := func(name string) string { return strings.Clone(name[:min(len(name), longestName)]) }
	x.Record.ID = strings.ToLower(rand.Text()[:idSize])
	x.Record.Model, x.Record.Provider = bounded(model), provider
	x.Record.Thread, x.Record.Purpose = bounded(x.Meta.Thread), bounded(x.Meta.Purpose())
	x.Recorded = x.From.Path == codexwords.PathResponses && x.Meta.Kind != codexwords.KindPrewarm
	if x.Recorded {
		x.ledger.Journal.Begin(x.Record)
	}
}

// FallBack records the current model's failure, and shows the next model as the one that is working.
func (x *Exchange) FallBack(cause turn.Cause, wait time.Duration, nextModel, nextProvider string) {
	x.Record.FallBack(cause, wait, nextModel, nextProvider)
	if x.Recorded {
		x.ledger.Journal.Begin(x.Record)
	}
}

// Forget keeps the exchange out of the journal, because Codex is about to send the same turn again.
func (x *Exchange) Forget() {
	if x.Recorded {
		x.ledger.Journal.Forget(x.Record.ID)
	}
	x.Recorded = false
}

// Close ends the exchange and frees all that it holds. It may be called again, by the same goroutine.
func (x *Exchange) Close() {
	if x.closed {
		return
	}
	x.closed = true
	if x.StopWatching != nil {
		x.StopWatching()
	}
	if x.Recorded {
		if x.Record.Outcome == "" {
			x.Fail(errors.New("no ending"))
		}
		x.Record.TotalMS = x.ElapsedMS()
		if cause := x.ledger.prefixes.Break(&x.Record, x.FirstRead); cause != "" {
			x.Record.CacheBreak = cause
		}
		x.Record.FingerprintFailures(func(a journal.Attempt) string {
			return provider.Fingerprint(*x.Settings, a.Provider, a.Model, a.Cause)
		})
	}
	x.enterInJournal()
	x.Cancel(nil)
	x.Sent.Release()
	x.Plain.Release()
	x.ledger.active.Add(-1)
}

// ReadTurn reads the body as a request for a routed model. The result points into the exchange's memory.
func (x *Exchange) ReadTurn() (*turn.Request, error) {
	if x.Sent != x.Plain {
		x.Sent.Release()
	}
	if err := x.Plain.Charge(len(x.Plain.Bytes) + turn.ReadCost(x.Plain.Bytes)); err != nil {
		return nil, err
	}
	request, err := turn.Read(x.Plain.Bytes)
	if err != nil {
		return nil, Refusal(http.StatusBadRequest, "%v", err)
	}
	return request, nil
}
