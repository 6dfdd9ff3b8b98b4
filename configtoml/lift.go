package configtoml

import (
	"slices"

	"codex-adapter/internal/tomledit"
)

func (c *config) pause(routed Routed) error {
	if !c.present() {
		return nil
	}
	if err := c.takeOver(); err != nil {
		return err
	}
	earlier := c.receipt.Earlier
	if id := (tomledit.Entry{Raw: earlier[modelKey]}).Text(); id != "" && routed(id) && earlier[providerKey]+earlier[baseURLKey] == "" {
		delete(earlier, modelKey) // restoring this routed id without the adapter would send its threads to OpenAI
	}
	c.receipt.Paused = &pause{Table: c.ours(tableURLKey)}
	if c.routedDefault(routed) {
		c.receipt.Paused.Model, c.receipt.Paused.Effort = c.entry(modelKey).Raw, c.entry(effortKey).Raw
	}
	c.pauseWorkers(routed)
	c.lift(routed)
	return nil
}

func (c *config) remove(routed Routed) error {
	c.afterwards = func(r *receipt) { *r = receipt{} }
	if c.present() {
		if err := c.takeOver(); err != nil { // the npm adapter may have been set up on top of us
			return err
		}
	}
	c.endWorkers(routed)
	switch {
	case c.present():
		c.lift(routed)
	case c.paused():
		c.result.RemovedTable = c.receipt.Paused.Table && !c.ours(tableURLKey)
	case c.receipt.Version != 0: // our lines were deleted by hand, but the values that they replaced must still be restored
		c.lift(routed)
	}
	return nil
}

// lift takes our lines out. A value that someone else has since changed stays, without our trailing comment.
func (c *config) lift(routed Routed) {
	if c.routedDefault(routed) && c.entry(modelKey).Raw != c.receipt.Earlier[modelKey] {
		c.result.Model = c.entry(modelKey).Text()
		for _, key := range defaultKeys {
			c.put(key, c.receipt.Earlier[key])
		}
	}
	if id := c.entry(workerModelKey).Text(); id != "" && routed(id) {
		c.result.KeptWorkers = id
	}
	for _, key := range append(slices.Clone(ownedKeys), tableKey, tableNameKey, socketsKey) {
		c.doc.Tag(path(key), tag, false)
	}
	for _, key := range ownedKeys {
		switch earlier := c.receipt.Earlier[key]; {
		case earlier != "" && (c.ours(key) || c.entry(key).Raw == "" && key != tableURLKey):
			c.put(key, earlier)
			c.result.Restored = append(c.result.Restored, key)
		case !c.ours(key):
		case key == tableURLKey:
			c.liftTable()
		default:
			c.doc.Delete(path(key))
		}
	}
	c.doc.RemoveLines(isMarker)
}

func (c *config) liftTable() {
	c.result.KeptTable = slices.ContainsFunc(c.doc.Entries, func(e tomledit.Entry) bool {
		return e.Key.Within(path(tableKey)) && !slices.Contains([]string{tableKey, tableNameKey, tableURLKey, socketsKey}, e.Key.String())
	})
	if c.result.RemovedTable = !c.result.KeptTable; c.result.RemovedTable {
		c.doc.Delete(path(tableKey))
	}
}
