package configtoml

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/tomledit"
)

const (
	backupsName = "backups"
	maxBackups  = 10
	maxAttempts = 5
)

// config is config.toml and its receipt during one edit. Its methods do no I/O.
type config struct {
	home settings.Home
	old  []byte // the file; nil if there is none

	// doc is the edited text, and found is the original that it is checked against. In found, the npm adapter's lines are blanked, not
	// removed, so that errors name the lines that the user sees.
	found, doc *tomledit.Doc

	// An edit adds to the receipt at once, but takes from it only in afterwards, which runs when config.toml has been
	// written. So if the process dies at any point, the receipt can still undo what is in the file.
	receipt    receipt
	afterwards func(*receipt)

	leaving  bool // the edit takes our lines out, and so goes on without a backup or a receipt if it must
	npmModel bool // the default model stood in the npm adapter's block
	result   Result
}

func load(home settings.Home, leaving bool) (*config, error) {
	r, err := readReceipt(home)
	if err != nil && !leaving {
		return nil, err
	}
	old, err := safefile.Read(home.Config())
	if err != nil {
		return nil, err
	}
	c, err := open(home, old, r)
	if err != nil {
		return nil, err
	}
	if r.Version == 0 && c.present() {
		c.rebuildReceipt()
	}
	c.leaving = leaving
	return c, nil
}

func open(home settings.Home, old []byte, r receipt) (*config, error) {
	c := &config{home: home, old: old, receipt: r, afterwards: func(*receipt) {}}
	return c, c.parse(old, old)
}

func (c *config) parse(found, edited []byte) (err error) {
	if c.found, err = tomledit.Parse(c.home.Config(), found); err == nil {
		c.doc, err = tomledit.Parse(c.home.Config(), edited)
	}
	return err
}

// verified returns the edited text, if it is valid and differs only in our keys.
func (c *config) verified() ([]byte, error) {
	text, editErr := c.doc.Bytes()
	if editErr == nil && bytes.Equal(text, c.old) {
		return text, nil
	}
	before, err := othersKeys(c.found)
	if err != nil {
		return nil, err
	}
	if after, err := othersKeys(c.doc); editErr != nil || err != nil || after != before {
		return nil, c.cannotEdit()
	}
	return text, nil
}

func (c *config) cannotEdit() error {
	return fmt.Errorf("%s cannot be edited safely, so it is untouched; make sure that %s, %s, %s and %s are plain "+
		"strings and that model_providers and agents are tables", c.home.Config(), modelKey, baseURLKey, catalogKey, providerKey)
}

// othersKeys renders a file's content without our keys, to compare before and after an edit. It returns text
// because decoded values that hold a NaN would never compare equal.
func othersKeys(doc *tomledit.Doc) (string, error) {
	values := map[string]any{}
	if err := doc.Decode(&values); err != nil {
		return "", err
	}
	for _, key := range slices.Concat(ownedKeys, defaultKeys) {
		if _, isTable := values[key].(map[string]any); !isTable {
			delete(values, key)
		}
	}
	dropWorkerKeys(values)
	if providers, ok := values["model_providers"].(map[string]any); ok {
		if delete(providers, ProviderID); len(providers) == 0 {
			delete(values, "model_providers")
		}
	}
	return fmt.Sprintf("%#v", values), nil
}

// update applies an edit to config.toml.
func update(home settings.Home, edit func(*config) error) (Result, error) {
	unlock, err := safefile.Lock(home.File("config"))
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	return retry(home, false, edit)
}

func retry(home settings.Home, leaving bool, edit func(*config) error) (Result, error) {
	for attempt := 1; ; attempt++ {
		c, err := load(home, leaving)
		if err != nil {
			return Result{}, err
		}
		if err := edit(c); err != nil {
			return Result{}, err
		}
		// Codex does not take our lock. If it wrote meanwhile, start again from what it wrote.
		if err := c.commit(); err == nil {
			return c.result, nil
		} else if !errors.Is(err, safefile.ErrChanged) || attempt == maxAttempts {
			return Result{}, err
		}
	}
}

// commit writes the backup, the receipt, config.toml and the receipt again, in that order.
func (c *config) commit() error {
	text, err := c.verified()
	if err != nil {
		return err
	}
	if c.present() || c.receipt.Paused != nil {
		c.receipt.Version = receiptVersion
	}
	if c.result.Changed = !bytes.Equal(text, c.old); c.result.Changed {
		if c.result.Backup, err = backUp(c.home, c.old); err != nil && !c.leaving {
			return err
		}
		if err := c.saveReceipt(); err != nil {
			return err
		}
		replace := safefile.Swap
		if c.leaving {
			replace = safefile.Shrink
		}
		if err := replace(c.home.Config(), c.old, text); err != nil {
			return err
		}
	}
	if c.receipt.Created && c.old != nil && len(bytes.TrimSpace(text)) == 0 {
		if file, err := filepath.EvalSymlinks(c.home.Config()); err == nil {
			os.Remove(file) // if this fails, an empty file does no harm
		}
	}
	c.afterwards(&c.receipt)
	return c.saveReceipt()
}

func (c *config) saveReceipt() error {
	if err := c.receipt.save(c.home); !c.leaving {
		return err
	}
	return nil
}

// backUp keeps a copy of the file. Of earlier copies it keeps the newest, and the first, which is from before setup.
func backUp(home settings.Home, old []byte) (string, error) {
	if old == nil {
		return "", nil
	}
	dir := home.File(backupsName)
	backup := filepath.Join(dir, "config-"+time.Now().UTC().Format("20060102-150405.000000")+".toml")
	if err := safefile.Write(backup, old, 0o600); err != nil {
		return "", err
	}
	copies, _ := os.ReadDir(dir) // sorted by name, and so by age
	copies = slices.DeleteFunc(copies, func(e os.DirEntry) bool {
		return !strings.HasPrefix(e.Name(), "config-") || e.Name() == filepath.Base(backup)
	})
	for i := 1; i <= len(copies)+1-maxBackups; i++ {
		os.Remove(filepath.Join(dir, copies[i].Name()))
	}
	return backup, nil
}
