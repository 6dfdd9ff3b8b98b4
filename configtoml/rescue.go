package configtoml

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/tomledit"
)

// leave is update for an edit that takes our lines out. Nothing that is wrong with our own files stops it, since it is
// the user's way back to a Codex that works.
func leave(home settings.Home, routed Routed, edit func(*config) error) (Result, error) {
	defer safefile.LockIfAble(home.File("config"))()
	result, err := retry(home, true, edit)
	if err == nil {
		return result, nil
	}
	old, _ := safefile.Read(home.Config())
	if c, invalid := open(home, old, receipt{}); invalid == nil && c.takeOver() == nil {
		return result, err
	}
	// The file is not valid TOML. Our lines go by their text alone, and the receipt stays for when it has been corrected.
	text := withoutOurLines(old, routed)
	if len(text) == len(old) {
		return Result{Invalid: err}, nil
	}
	backup, _ := backUp(home, old)
	return Result{Changed: true, Backup: backup, Invalid: err}, safefile.Shrink(home.Config(), old, text)
}

// withoutOurLines reads each line before the first table as a document of its own. It drops ours, and a routed default.
func withoutOurLines(text []byte, routed Routed) []byte {
	var kept []byte
	inTable := false
	for line := range strings.Lines(string(text)) {
		inTable = inTable || strings.HasPrefix(strings.TrimSpace(line), "[")
		c, err := open("", []byte(line), receipt{})
		ours := err == nil && (c.present() || c.routedDefault(routed) || slices.ContainsFunc(c.doc.Entries, isMarker) ||
			c.entry(VoiceKey).Raw != "" && strings.Contains(line, tag))
		if inTable || !ours {
			kept = append(kept, line...)
		}
	}
	return kept
}

// rebuildReceipt stands in for a receipt that is lost. What our lines displaced is in the newest backup that lacks them.
func (c *config) rebuildReceipt() {
	dir := c.home.File(backupsName)
	copies, _ := os.ReadDir(dir) // sorted by name, and so by age
	for _, entry := range slices.Backward(copies) {
		text, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		before, err := open(c.home, text, receipt{Earlier: map[string]string{}})
		if errors.Join(readErr, err) != nil || before.takeOver() != nil || before.present() {
			continue
		}
		before.adoptDefault()
		c.receipt = before.receipt
		c.rebuildWorkers(before)
		for _, key := range ownedKeys {
			if raw := before.entry(key).Raw; raw != c.entry(key).Raw && (c.ours(key) || key == providerKey && c.entry(key).Text() == builtInProvider) {
				c.receipt.Earlier[key] = raw
			}
		}
		return
	}
}

// usable reports whether the receipt is one that we could have written: each value that it would put back is one value.
func (r receipt) usable() bool {
	var values []string
	for _, raw := range r.Earlier {
		values = append(values, raw)
	}
	if r.Paused != nil {
		values = append(values, r.Paused.Model, r.Paused.Effort)
		values = slices.AppendSeq(values, maps.Values(r.Paused.Workers))
	}
	if r.Workers != nil {
		for _, line := range r.Workers.Lines {
			values = append(values, line.Earlier)
		}
	}
	return r.Version == receiptVersion && !slices.ContainsFunc(values, func(raw string) bool {
		doc, err := tomledit.Parse("", []byte("v = "+raw))
		return raw != "" && (err != nil || len(doc.Entries) != 1)
	})
}
