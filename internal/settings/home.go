package settings

import (
	"fmt"
	"os"
	"path/filepath"
)

// Home is Codex's home folder, as an absolute path. The adapter's own files are in a folder inside it.
type Home string

// FindHome returns the home that Codex would use.
func FindHome() (Home, error) {
	path := os.Getenv("CODEX_HOME")
	if path == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("finding Codex's home: %w; set CODEX_HOME", err)
		}
		path = filepath.Join(user, ".codex")
	}
	path, err := filepath.Abs(path)
	return Home(path), err
}

// Config is Codex's config.toml.
func (h Home) Config() string { return filepath.Join(string(h), "config.toml") }

// DotEnv is Codex's .env, whose variables beat those of its shell.
func (h Home) DotEnv() string { return filepath.Join(string(h), ".env") }

// LastHop describes the last role-model turn. Its folder is the npm adapter's too.
func (h Home) LastHop() string { return filepath.Join(string(h), "role-model", "last-bridge-hop.json") }

// Dir is the adapter's folder, which only its owner can read.
func (h Home) Dir() string { return filepath.Join(string(h), "codex-adapter") }

// File is a file or folder of the adapter's.
func (h Home) File(name string) string { return filepath.Join(h.Dir(), name) }

// Settings is settings.toml.
func (h Home) Settings() string { return h.File("settings.toml") }

// Catalog is the file that model_catalog_json names.
func (h Home) Catalog() string { return h.File("catalog.json") }

// Journal is the folder that holds one record for each turn.
func (h Home) Journal() string { return h.File("journal") }

// Log is the running adapter's log.
func (h Home) Log() string { return h.File("adapter.log") }
