package oneshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// chosenModel returns the model that Codex's arguments name, or "". As in Codex, -m beats -c model=….
func chosenModel(args []string) (model string) {
	if slices.Contains(commandTakers, subcommand(args)) {
		return ""
	}
	if models := flagValues(args, "-m", "--model"); len(models) > 0 {
		return models[len(models)-1]
	}
	for _, override := range flagValues(args, "-c", "--config") {
		if key, value, _ := strings.Cut(override, "="); strings.TrimSpace(key) == "model" {
			parsed := struct{ Model string }{strings.TrimSpace(value)}
			_ = toml.Unmarshal([]byte(override), &parsed) // Codex takes a value that is not TOML as plain text
			model = parsed.Model
		}
	}
	return model
}

// flagValues returns each value that args give to a flag, in any of its spellings.
func flagValues(args []string, short, long string) (values []string) {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if arg := args[i]; arg == short || arg == long {
			if i++; i < len(args) {
				values = append(values, args[i])
			}
		} else if value, found := strings.CutPrefix(arg, long+"="); found {
			values = append(values, value)
		} else if value, found := strings.CutPrefix(arg, short); found {
			values = append(values, strings.TrimPrefix(value, "="))
		}
	}
	return values
}

// addPreset adds the preset with which id begins to s, unless s has a provider of that name. Naming the model is the
// user's request to use the preset's key, so no other key in the environment is touched.
func addPreset(s settings.Settings, id string) (added bool, err error) {
	preset, found := provider.PresetOfID(id)
	if _, configured := s.Providers[preset.Name]; !found || configured {
		return false, nil
	}
	switch {
	case preset.URL == "":
		return false, fmt.Errorf("%s needs your own address, so it must be set up first; run %q", preset.Name, preset.AddCommand())
	case !preset.Local && preset.KeyEnv != "" && strings.TrimSpace(s.Getenv(preset.KeyEnv)) == "":
		return false, fmt.Errorf("%s needs an API key; set %s for this run, or store a key with %q", preset.Name, preset.KeyEnv, preset.AddCommand())
	}
	var config settings.Provider
	if !preset.Local { // a hosted provider may have no list, or one that is too long to be offered whole
		config.Include = []string{strings.TrimPrefix(id, preset.Name+"/")}
	}
	s.Providers[preset.Name] = config
	return true, nil
}
