package provider

import (
	"slices"
	"testing"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/settings"
)

func TestSettingsAcceptExactlyTheDialectsThatExist(t *testing.T) {
	if accepted, existing := settings.Dialects(), dialect.Names(); !slices.Equal(accepted, existing) {
		t.Errorf("the settings accept %v, but the dialects are %v", accepted, existing)
	}
}
