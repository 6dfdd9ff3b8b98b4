package exchange

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// ErrBudgetSpent means that a provider's daily budget allows no further request.
var ErrBudgetSpent = errors.New("the budget is spent")

// budgets counts the money that the journal does not show yet, because its exchanges are still open.
type budgets struct {
	mu      sync.Mutex
	charges []*Charge
	settled chan struct{} // closed when a request in flight ends; nil while nobody waits for that
}

// Charge is one request's share of its provider's daily budget.
type Charge struct {
	x        *Exchange
	provider string
	dollars  float64
	inFlight bool // dollars is the most that it may cost, not yet what it did cost
}

// Reserve sets aside the most that a request may cost, if today's spending leaves any of the budget. While the requests
// in flight might use up the rest, it waits to learn what they did cost. So requests that come together overrun a
// budget no more than they would one by one. The caller must settle the charge.
func (x *Exchange) Reserve(provider string, budget, most float64) (charge *Charge, spent float64, err error) {
	b := &x.ledger.budgets
	for {
		b.mu.Lock()
		spent, reserved := b.count(provider)
		spent += x.ledger.Journal.SpentToday(provider)
		switch {
		case spent >= budget:
			b.mu.Unlock()
			return nil, spent, ErrBudgetSpent
		case spent+reserved < budget:
			charge = &Charge{x: x, provider: provider, dollars: most, inFlight: true}
			b.charges, x.charged = append(b.charges, charge), true
			b.mu.Unlock()
			return charge, spent, nil
		case b.settled == nil:
			b.settled = make(chan struct{})
		}
		settled := b.settled
		b.mu.Unlock()

		select {
		case <-settled:
		case <-x.Ctx.Done():
			return nil, spent, context.Cause(x.Ctx)
		}
	}
}

func (b *budgets) count(provider string) (paid, reserved float64) {
	for _, charge := range b.charges {
		switch {
		case charge.provider != provider:
		case charge.inFlight:
			reserved += charge.dollars
		default:
			paid += charge.dollars
		}
	}
	return paid, reserved
}

// Settle replaces what was reserved with what the request cost.
func (c *Charge) Settle(dollars float64) {
	b := &c.x.ledger.budgets
	b.mu.Lock()
	defer b.mu.Unlock()
	c.dollars, c.inFlight = dollars, false
	if b.settled != nil {
		close(b.settled)
		b.settled = nil
	}
}

// enterInJournal hands the exchange's charges over to the journal in one step, so that none counts twice or not at all.
func (x *Exchange) enterInJournal() {
	if b := &x.ledger.budgets; x.charged {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.charges = slices.DeleteFunc(b.charges, func(charge *Charge) bool { return charge.x == x })
	}
	if x.Recorded {
		x.ledger.Journal.End(x.Record)
	}
}
