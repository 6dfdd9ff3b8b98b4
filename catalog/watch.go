package catalog

import (
	"context"
	"errors"
	"os"
	"time"

	"codex-adapter/internal/codex"
	"codex-adapter/internal/heap"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/turn"
)

// tick is how often Watch looks at its files' dates, and retries a local provider that is down.
const tick = 2 * time.Second

// Watch keeps the routes and the file fresh until ctx ends.
func (c *Catalog) Watch(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var last round
	var login *credentials
	for ctx.Err() == nil {
		last, login = c.catchUp(ctx, last, login), nil
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case route := <-c.served:
			c.measure(ctx, route)
		case noted := <-c.credentials:
			login = &noted
		}
	}
}

// round is what Watch last worked from.
type round struct {
	at    time.Time
	files string
	table *table
}

// catchUp does those steps of Refresh whose inputs have changed or grown old.
func (c *Catalog) catchUp(ctx context.Context, last round, login *credentials) round {
	// The files' dates are read before the work, so that a change during it is not missed.
	// Our own writes therefore cause one more round, which writes nothing.
	program, _ := codex.Find(c.table.Load().settings.Codex)
	files := safefile.Stamp(codex.Program(program), c.codexCache(), c.home.File(memoryFile), c.home.File(nativeFile), c.home.Catalog())
	// Some changes touch none of those files, so the work is also redone after a while: a version manager may
	// upgrade Codex behind an unchanged launcher, and a full disk may have been emptied.
	patience := 10 * time.Minute
	if c.Err() != nil {
		patience = 30 * time.Second
	} else if _, err := os.Stat(c.home.Catalog()); err != nil {
		patience = 0 // the file was also missing when the dates were last read, so they show no change
	}
	if login != nil || files != last.files || time.Since(last.at) >= patience {
		last = round{at: time.Now(), files: files}
		c.remember((*memory).forgetOldWindows) // this also takes in what a command wrote, or mends the file
		c.updateNative(ctx, login)
	}
	if due := c.dueProviders(); len(due) > 0 {
		c.discover(ctx, due)
	}
	if t := c.table.Load(); t != last.table {
		last.table = t
		c.writeFile()
		heap.Release() // a build passes through several megabytes, and is mostly followed by idleness
	}
	return last
}

func (c *Catalog) dueProviders() (due []provider.Provider) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, p := range c.table.Load().providers {
		last, interval := c.lastDiscovery[name], 6*time.Hour
		failed := last.err != nil && !errors.Is(last.err, provider.ErrTooMany)
		switch {
		case last.err != nil && len(p.KeyCommand) > 0 && provider.CauseOf(last.err) != turn.CauseUnreachable:
			interval = 5 * time.Minute // each try may run the command, which may prompt the user
		case p.Local && failed:
			interval = tick / 2
		case p.Local:
			interval = 10 * time.Second
		case failed:
			interval = 5 * time.Minute
		}
		if time.Since(last.at) > interval {
			due = append(due, p)
		}
	}
	return due
}
