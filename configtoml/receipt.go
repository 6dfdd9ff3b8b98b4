package configtoml

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

const (
	receiptName    = "config-receipt.json"
	receiptVersion = 1
)

// receipt is what it takes to undo our edits. Earlier and Paused hold TOML, exactly as it was written.
type receipt struct {
	// Version is zero when there is no receipt.
	Version int `json:"version"`

	// Created means that there was no config.toml.
	Created bool `json:"created,omitempty"`

	// Earlier holds, by key, the values that ours displaced, and the user's own default model and effort.
	Earlier map[string]string `json:"earlier,omitempty"`

	// NPMModel is the id that the npm adapter made the default. It counts as routed even if role-model has never answered.
	NPMModel string `json:"npm_model,omitempty"`

	// Voice is the address that we gave VoiceKey.
	Voice string `json:"voice,omitempty"`

	Workers *workersReceipt `json:"workers,omitempty"`

	Paused *pause `json:"paused,omitempty"`
}

// pause is what Resume puts back, beyond the lines that the settings call for.
type pause struct {
	Model  string `json:"model,omitempty"`
	Effort string `json:"effort,omitempty"`
	Table  bool   `json:"table,omitempty"`

	Workers map[string]string `json:"workers,omitempty"` // by key
}

// readReceipt returns an empty receipt if the file is missing or damaged. The only error is a newer format.
func readReceipt(home settings.Home) (r receipt, err error) {
	path := home.File(receiptName)
	data, _ := safefile.Read(path)
	damage := json.Unmarshal(data, &r)
	if r.Version > receiptVersion {
		err = fmt.Errorf("%s is from a newer codex-adapter; upgrade this one", path)
	}
	if damage != nil || !r.usable() {
		r = receipt{}
	}
	if r.Earlier == nil {
		r.Earlier = map[string]string{}
	}
	return r, err
}

// save writes the receipt if it differs from the file's, and removes the file if there is to be none.
func (r receipt) save(home settings.Home) error {
	path := home.File(receiptName)
	if r.Version == 0 {
		return os.RemoveAll(path)
	}
	safefile.ClearFolder(path)
	maps.DeleteFunc(r.Earlier, func(_, raw string) bool { return raw == "" })
	data, _ := json.MarshalIndent(r, "", "  ") // strings and booleans cannot fail
	return safefile.Update(path, append(data, '\n'), 0o600)
}
