package oneshot

import (
	"strings"
	"testing"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

func TestChosenModel(t *testing.T) {
	for line, want := range map[string]string{
		"exec -m a/b hello": "a/b", "-ma/b": "a/b", "-m=a/b": "a/b", "--model a/b": "a/b", "exec --model=a/b": "a/b",
		`-c model="a/b"`: "a/b", "--config=model='a/b'": "a/b", "-c model=a/b:8b": "a/b:8b", "-m a/b -c model=c/d": "a/b",
		"exec -- -m a/b": "", "-c model_provider=a/b": "", "exec -m": "", "sandbox python -m a/b": "",
	} {
		if got := chosenModel(strings.Fields(line)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestEveryPresetIsAddedOrNamesItsCommand(t *testing.T) {
	for _, preset := range provider.Presets() {
		s := settings.Settings{Providers: map[string]settings.Provider{}, DotEnv: map[string]string{preset.KeyEnv: "a-key"}}
		added, err := addPreset(s, preset.Name+"/acme/big")
		if preset.URL == "" {
			if added || err == nil || !strings.Contains(err.Error(), "provider add "+preset.Name+" --url ") {
				t.Errorf("%s has no usual address, but got %v", preset.Name, err)
			}
			continue
		}
		p, err := provider.Resolve(preset.Name, s)
		if !added || err != nil || len(s.Providers) != 1 || (p.Key != "") != (preset.KeyEnv != "") {
			t.Errorf("%s: got the providers %v and the error %v", preset.Name, s.Providers, err)
		}
		if again, _ := addPreset(s, preset.Name+"/other"); again {
			t.Errorf("%s replaced a configured provider", preset.Name)
		}
	}
}
