package journeys

import (
	"slices"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// withPool has the runtime offer an alias whose one endpoint reasons while the other sees, and a model without tools.
func withPool(t *testing.T) *harness.World {
	t.Helper()
	w := harness.New(t)
	efforts := []string{"low", "high"}
	w.Runtime.SetModels(
		fake.Model{ID: fake.Alias, Window: 128000, Alias: true, Images: true, Efforts: efforts, Pool: []fake.Model{{ID: "thinker", Efforts: efforts}, {ID: "seer", Images: true}}},
		fake.Model{ID: "acme/talker", Window: 128000, NoTools: true},
	)
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Done.")} })
	w.Up()
	return w
}

func TestPoolGetsNoReasoningForTheEffortNone(t *testing.T) {
	w := withPool(t)
	w.Exec("-m", fake.Alias, "-c", `model_reasoning_effort="none"`, "Go.").Want("Done.")
	if sent := w.Runtime.Turn(0).Get("reasoning"); sent.Exists() {
		t.Errorf("sent %s", sent)
	}
}

func TestPoolKeepsTheImageAndGivesUpTheEffort(t *testing.T) {
	w := withPool(t)
	w.Write("photo.png", string(fake.Picture()))
	w.Runtime.ExpectRefusal("no endpoint")
	turn := w.Exec("-i", w.Path("photo.png"), "-m", fake.Alias, "-c", `model_reasoning_effort="high"`, "Look.").Want("Done.")
	if taken := lastTurn(w.Runtime.Server); len(taken.Images) != 1 || taken.Effort != "" {
		t.Errorf("the runtime took %d images and the effort %q", len(taken.Images), taken.Effort)
	}
	wantIn(t, "the turn", shown(turn, "agent_message"), "goes without the reasoning effort")
	w.Exec("-m", fake.Alias, "-c", `model_reasoning_effort="high"`, "Think.").Want("Done.")
	if effort := lastTurn(w.Runtime.Server).Effort; effort != "high" {
		t.Errorf("another thread has the effort %q", effort)
	}
}

func TestPoolWithoutToolsIsNotOffered(t *testing.T) {
	offered, _ := withPool(t).AppServer().Models()
	if !slices.Contains(offered, fake.Alias) || slices.Contains(offered, "acme/talker") {
		t.Errorf("Codex offers %q", offered)
	}
}
