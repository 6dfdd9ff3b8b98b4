package provider

import (
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
)

func TestEffortsInTheSettingsAreReadInAnyCaseOrRefused(t *testing.T) {
	listed := Model{Name: "m", Efforts: []string{"low", "deep"}}
	m, err := Provider{}.Merge(listed, settings.Model{Efforts: []string{"Deep", "HIGH", "Low", "high"}})
	if err != nil || !slices.Equal(m.Efforts, []string{"low", "high", "deep"}) {
		t.Errorf("got %q, %v", m.Efforts, err)
	}
	m, err = Provider{}.Merge(listed, settings.Model{Window: 9000, Efforts: []string{"hihg"}})
	if err == nil || !strings.Contains(err.Error(), "medium, high") || m.Window != 9000 || !slices.Equal(m.Efforts, listed.Efforts) {
		t.Errorf("got %+v, %v", m, err)
	}
}
