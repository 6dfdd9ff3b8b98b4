package exchange

import (
	"context"
	"slices"
	"strings"
)

// OpenSide returns an exchange for a request that the adapter makes by itself on behalf of x. It has a record of its
// own, so that its cost falls to its own provider. The caller must close it.
func (x *Exchange) OpenSide(purpose string) *Exchange {
	side := x.ledger.Open(x.Ctx, x.From, x.Settings, x.Record.Transport)
	side.Meta, side.Plain = Metadata{Thread: x.Meta.Thread, Kind: purpose}, &Buffer{}
	side.Arrived()
	return side
}

// Detach returns a copy of x for work that outlives it. The copy is no request of Codex's, so nothing counts it or
// waits for it, and the caller ends it with Cancel instead of Close.
func (x *Exchange) Detach(parent context.Context) *Exchange {
	detached := &Exchange{From: x.From, Settings: x.Settings, Buffers: x.Buffers, Record: x.Record, ledger: x.ledger}
	detached.Meta = Metadata{Thread: strings.Clone(x.Meta.Thread), History: strings.Clone(x.Meta.History)}
	detached.Plain = &Buffer{Bytes: slices.Clone(x.Plain.Bytes)}
	detached.Ctx, detached.Cancel = context.WithCancelCause(parent)
	return detached
}
