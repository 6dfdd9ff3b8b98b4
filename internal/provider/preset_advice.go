package provider

import "strings"

// PresetOfID returns the preset that a model id of the form PRESET/MODEL names.
func PresetOfID(id string) (Preset, bool) {
	name, model, _ := strings.Cut(id, "/")
	for _, preset := range presets() {
		if preset.Name == name && model != "" {
			return preset, true
		}
	}
	return Preset{}, false
}

// AddCommand returns the command that sets the preset up as a provider.
func (p Preset) AddCommand() string {
	command := "codex-adapter provider add " + p.Name
	if p.URLForm != "" {
		command += " --url " + p.URLForm
	}
	if p.NoList {
		command += " --model MODEL"
	}
	return command
}
