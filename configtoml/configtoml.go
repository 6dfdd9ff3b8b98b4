// Package configtoml keeps the adapter's lines in Codex's config.toml.
//
// Each command needs one call:
//
//	setup           Check, before it starts anything; then Apply, once the catalog exists and the adapter answers
//	stop --direct   Pause
//	start           Resume
//	use             SetModel
//	models workers  SetWorkers, or ClearWorkers
//	uninstall       Remove
//	status, doctor  Read
//
// The lines sit between two comments, but Codex writes between those and deletes them. So the package owns single
// keys, and knows them by their values. What they replaced is kept in a receipt in the adapter's folder.
//
// Every call that writes holds a lock, changes only our keys and the default models, keeps a backup, and writes nothing
// if it fails or has nothing to change. Only the config.toml of the given home is ever written.
package configtoml

import "codex-adapter/internal/settings"

// ProviderID names our table under model_providers. Threads made without a login record it, so it never changes.
const ProviderID = "codex-adapter"

// Routed reports whether a model id works only through the adapter. It is never given an empty id.
type Routed func(id string) bool

// State is what config.toml says now.
type State struct {
	// Present means that some of our lines are there. Current means that all are, with the values that the
	// settings call for, and that nothing foreign overrides them.
	Present, Current bool

	// Paused means that Pause lifted the lines and Resume will put them back.
	Paused bool

	// BaseURL and Catalog are the values of our lines, or empty. BaseURL holds the secret.
	BaseURL, Catalog string

	// LoginFree means that model_provider selects our table.
	LoginFree bool

	// OwnVoice means that VoiceKey names a server of the user's own.
	OwnVoice bool

	// Model is Codex's default, or empty.
	Model string

	Agents Agents

	// NPM means that the npm adapter's block is there. Apply takes it over.
	NPM bool

	// Foreign lists what Apply would refuse to replace without force.
	Foreign []Foreign
}

// Foreign is another tool's value for a key that we need. The value is left out, since it may hold a credential.
type Foreign struct {
	Key  string
	Line int
}

// Result says what a call did.
type Result struct {
	// Changed means that config.toml was written or removed. Backup is then the copy of the old file, if there was one.
	Changed bool
	Backup  string

	// TookOver means that the npm adapter's block was removed, for good.
	TookOver bool

	// Displaced lists the keys whose foreign values were replaced, and Restored those that got them back.
	Displaced, Restored []string

	// Model is the routed default that was lifted, or put back after a pause.
	Model string

	// Workers is the routed default sub-agent that was lifted. EndsV1 means that multi_agent in settings.toml was set
	// only for the workers, so the caller now takes it away.
	Workers string
	EndsV1  bool

	// KeptWorkers is a routed default sub-agent that Pause or Remove left, because the user wrote it.
	KeptWorkers string

	// RemovedTable means that our provider table is gone, and threads made without a login cannot resume until it is
	// back. KeptTable means that it stays, unused, because the user added keys to it.
	RemovedTable, KeptTable bool

	// Invalid is the fault in a config.toml from which Pause or Remove lifted our lines all the same. What they
	// displaced comes back only when the call is repeated on the corrected file.
	Invalid error
}

// Read describes config.toml. A missing file is an empty one. The only errors are an unreadable file, a newer receipt and
// invalid TOML, whose message names the line.
func Read(home settings.Home, s settings.Settings) (State, error) {
	c, err := load(home, false)
	if err != nil {
		return State{}, err
	}
	return c.state(s)
}

// Check returns the error that Apply would refuse with, and writes nothing. The settings need no secret yet.
func Check(home settings.Home, s settings.Settings, force bool) error {
	c, err := load(home, false)
	if err != nil {
		return err
	}
	s.Secret = "unset"
	if err := c.apply(s, force); err != nil {
		return err
	}
	_, err = c.verified()
	return err
}

// Apply points Codex at the adapter and its catalog, through our provider table if s.LoginFree. It updates lines that
// are out of date, takes over the npm adapter's block and ends a pause. The default model stays.
// Foreign values cause a refusal, unless force displaces them.
func Apply(home settings.Home, s settings.Settings, force bool) (Result, error) {
	return update(home, func(c *config) error { return c.apply(s, force) })
}

// Pause lets Codex talk to OpenAI directly. It lifts what Remove lifts, and remembers it for Resume.
func Pause(home settings.Home, routed Routed) (Result, error) {
	return leave(home, routed, func(c *config) error { return c.pause(routed) })
}

// Resume puts back what Pause lifted, except a default model that the user has changed since.
// Without a pause it does nothing, and does not even parse config.toml.
func Resume(home settings.Home, s settings.Settings) (Result, error) {
	if r, err := readReceipt(home); err != nil || r.Paused == nil {
		return Result{}, err
	}
	return update(home, func(c *config) error {
		if c.receipt.Paused == nil { // an uninstall got the lock first
			return nil
		}
		return c.apply(s, false)
	})
}

// Remove lifts our lines for good and restores what they displaced. A routed default model, with its effort, gives
// way to the user's earlier default. A config.toml that Apply created is removed if nothing else is in it.
// Call it before deleting the catalog or the adapter's folder.
func Remove(home settings.Home, routed Routed) (Result, error) {
	return leave(home, routed, func(c *config) error { return c.remove(routed) })
}

// SetModel makes id Codex's default. Toward a routed model the effort stays, since the adapter clamps it. Back toward
// GPT the earlier effort returns, since GPT may refuse the routed model's. A routed id is refused unless our lines
// are present, because Codex would send its threads to OpenAI.
func SetModel(home settings.Home, id string, routed Routed) (Result, error) {
	return update(home, func(c *config) error { return c.setModel(id, routed) })
}
