package install

import (
	"maps"
	"os"
	"slices"
	"strings"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// adoptEnvironment copies this shell's variables into the settings, and returns the names of those that hold a key or a
// password. Without a service, the adapter gets its keys from the shell that starts it. A key is then stored only to replace
// one that was stored before.
func adoptEnvironment(file *settings.Settings, flags settings.Flags, forService bool) (copied []string, err error) {
	stored, search := maps.Clone(file.Env), file.Search
	if err := file.AdoptEnvironment(flags); err != nil {
		return nil, err
	}
	for _, variable := range keyVariables(*file) {
		switch value := os.Getenv(variable); {
		case value == "" || value == stored[variable]:
		case forService || stored[variable] != "":
			file.Env[variable], copied = value, append(copied, variable)
		default:
			delete(file.Env, variable)
		}
	}
	switch {
	case file.Search.Key == search.Key:
	case forService || search.Key != "":
		copied = append(copied, "ROLE_MODEL_CODEX_TAVILY_API_KEY")
	default:
		file.Search.Backend, file.Search.Key = search.Backend, ""
	}
	for name, value := range file.Env {
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") && strings.Contains(value, "@") && value != stored[name] {
			copied = append(copied, name)
		}
	}
	slices.Sort(copied)
	return copied, nil
}

// keyVariables lists the variables from which providers take their keys.
func keyVariables(s settings.Settings) (variables []string) {
	for name, p := range s.Providers {
		if variable := provider.KeyVariable(name, p); variable != "" && len(p.KeyCommand) == 0 {
			variables = append(variables, variable)
		}
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// UnstoredKeys lists the variables whose key in this shell is not the one that the service has.
func (in *Installation) UnstoredKeys() []string {
	return slices.DeleteFunc(keyVariables(in.Settings), func(variable string) bool {
		value, stored := os.Getenv(variable), in.Settings.Env[variable]
		return value == "" || value == stored || stored == "" && !in.Service.Background()
	})
}

// UsesKeyVariable reports whether a configured provider takes its key from the variable.
func (in *Installation) UsesKeyVariable(variable string) bool {
	return slices.Contains(keyVariables(in.Settings), variable)
}

// PresetsWithKeys returns the hosted presets that are not set up, although their usual key variable is set.
func (in *Installation) PresetsWithKeys() []provider.Preset {
	return slices.DeleteFunc(provider.Presets(), func(preset provider.Preset) bool {
		for name, p := range in.Settings.Providers {
			if name == preset.Name || p.Preset == preset.Name {
				return true
			}
		}
		return preset.Local || preset.KeyEnv == "" || strings.TrimSpace(in.Settings.Getenv(preset.KeyEnv)) == "" || in.UsesKeyVariable(preset.KeyEnv)
	})
}
