//go:build linux

package threads

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/harness"
)

const providerName, providerKey = "lab", "bench-provider-key"

// server is what a user would tell a proxy about a model's server.
type server struct {
	url, model, dialect string
	preset              string // the adapter's name for this kind of server
	window              int    // the peer is told it, and the adapter finds it out
}

func (s server) modelInCodex() string { return providerName + "/" + s.model }

func startAdapter(_ *testing.T, w *harness.World, s server) *harness.Process {
	w.EditSettings(func(all *settings.Settings) {
		all.Providers[providerName] = settings.Provider{Preset: s.preset, URL: s.url, Dialect: s.dialect, Key: providerKey}
	})
	return w.Up()
}

const peerConfig = `{"port":%d,"defaultProvider":%[2]q,"providers":{%[2]q:
	{"adapter":%q,"baseUrl":%q,"apiKey":%q,"allowPrivateNetwork":true,"models":[%q],"contextWindow":%d}}}`

// startPeer starts opencodex, which writes its own address and catalog into the world's Codex home.
func startPeer(t *testing.T, w *harness.World, s server) *harness.Process {
	if !harness.Isolated() {
		t.Fatal("the peer knows outside hosts, so it runs only where the harness can make a network namespace")
	}
	kind, url := "openai-chat", s.url
	if s.dialect == "anthropic" {
		kind, url = "anthropic", strings.TrimSuffix(s.url, "/v1")
	}
	w.Write(filepath.Join(w.Home, ".opencodex", "config.json"), fmt.Sprintf(peerConfig, w.Port, providerName, kind, url, providerKey, s.model, s.window))
	w.Env["OCX_TELEMETRY"] = "0"
	modules := filepath.Join(*peerFolder, "node_modules")
	peer := w.Spawn(w.Command(filepath.Join(modules, "bun/bin/bun.exe"), filepath.Join(modules, "@bitkyc08/opencodex/src/cli/index.ts"), "start"))
	peer.Until("the peer has set Codex up", func() bool {
		config := w.Read(w.CodexHome.Config())
		return strings.Contains(config, fmt.Sprintf(":%d/", w.Port)) && strings.Contains(config, "model_catalog_json")
	})
	return peer
}

// peakMiB returns the most memory that a process has held.
func peakMiB(t *testing.T, p *harness.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	var kibibytes float64
	if _, rest, _ := strings.Cut(string(status), "VmHWM:"); err == nil {
		_, err = fmt.Sscan(rest, &kibibytes)
	}
	if err != nil {
		t.Fatalf("reading the memory of %s: %v", p, err)
	}
	return kibibytes / 1024
}
