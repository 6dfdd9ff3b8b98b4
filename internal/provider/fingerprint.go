package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Fingerprint identifies the settings that could cure a model's failure with this cause. It changes when one of them
// does, and not with any other setting. It has only 16 bits, so that it gives nothing of a key away.
func Fingerprint(s settings.Settings, name, model string, cause turn.Cause) string {
	p, m := s.Providers[name], s.Models[model]
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", []any{p.Preset, p.URL, p.Dialect, p.Key, p.KeyCommand, p.Headers, p.Query, m.Headers, m.Dialect})
	// Only stored variables count, because a command's shell may have other values than the running adapter.
	variable := KeyVariable(name, p)
	fmt.Fprintf(hash, "%q", []string{variable, s.Env[variable], s.DotEnv[variable]})
	switch cause {
	case turn.CauseRefused, turn.CauseNoTools, turn.CauseBadReply, turn.CauseBadCall, turn.CauseNoAnswer:
		fmt.Fprintln(hash, m.Family, m.Body, m.Efforts, m.Modalities, m.Window, m.OutputLimit, m.Edits)
	}
	return hex.EncodeToString(hash.Sum(nil)[:2])
}
