package exchange

import (
	"strings"
	"sync"
	"time"

	"codex-adapter/internal/bounded"
)

// These are variables so that tests need not wait for them.
var (
	// QuietOutage is how long a turn waits for the network before the user is told.
	QuietOutage = 3 * time.Second

	// OutagePause is the time between two tries to connect.
	OutagePause = time.Second
)

// AwaitNetwork pauses after an outage (see outbound.IsOutage), and reports whether to try again. If not, the caller
// ends the reply with a passing fault that names the cause.
//
// It is for requests whose status line the adapter cannot use: GPT's, whose reply must be OpenAI's own from its first
// header, and those of "codex exec". Plain Codex waits for the network without limit, and says so. It says nothing while
// the adapter waits, and gives up after a few faults. So a turn's first request ends in a fault, which Codex shows as
// it retries, and the retry waits for ever.
func (x *Exchange) AwaitNetwork() (again bool) {
	if !x.Recorded || x.Meta.Turn == "" || x.Meta.IsTitle() {
		return false // Codex waits only for turns
	}
	if x.waitingSince.IsZero() {
		x.waitingSince = time.Now()
	}
	if !x.ledger.outages.keepsWaiting(x) {
		return false
	}
	select {
	case <-x.Ctx.Done():
		return false
	case <-time.After(OutagePause):
		return true
	}
}

// outages remembers the turns that are waiting for the network, from one request of theirs to the next.
type outages struct {
	once   sync.Once
	faults bounded.Store[string, int] // how many Codex has been sent, by the turn's id
}

func (o *outages) keepsWaiting(x *Exchange) bool {
	const keptTurns = 1024
	o.once.Do(func() { o.faults = bounded.ByCount[string, int](keptTurns) })

	needed := 1
	if x.Record.Transport == "websocket" {
		needed = 2 // Codex hides its first retry there
	}
	faults := o.faults.Get(x.Meta.Turn)
	waits := faults >= needed || faults == 0 && time.Since(x.waitingSince) < QuietOutage
	if !waits {
		faults++
	}
	o.faults.SetFor(strings.Clone(x.Meta.Turn), faults, time.Minute)
	return waits
}
