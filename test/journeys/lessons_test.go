package journeys

import (
	"net/http"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

func TestAnUnexplainedRefusalStaysInItsThread(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{Modalities: []string{"text", "image"}})
	w.Write("photo.png", string(fake.Picture()))
	lab.Reply(fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"Image aspect ratio is not supported"}}`))
	lab.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Done.")} })
	w.Up()
	codex := w.AppServer()
	refused, other := codex.Thread(labModel), codex.Thread(labModel)
	refused.Begin("Look.", w.Path("photo.png"))
	wantIn(t, "the refused turn", shown(refused.Wait().Want("Done."), "agentMessage"), "Attach the image again")
	wantNotIn(t, "its next turn", shown(refused.Ask("More.").Want("Done."), "agentMessage"), "[codex-adapter]")
	fake.Eventually(t, "explain to show the lesson", func() bool {
		return strings.Contains(w.Run("explain").Stdout, "an image was replaced by a note")
	})
	other.Begin("Look.", w.Path("photo.png"))
	wantNotIn(t, "the other thread", shown(other.Wait().Want("Done."), "agentMessage"), "[codex-adapter]")
	refused.Begin("Look again.", w.Path("photo.png"))
	refused.Wait().Want("Done.")

	for i, want := range []int{1, 0, 0, 1, 1} {
		if got := len(lab.Turn(i).Images); got != want {
			t.Errorf("request %d has %d images; want %d", i, got, want)
		}
	}
}

func TestCodexsEffortIsReadInAnyCase(t *testing.T) {
	w, lab := withLab(t, settings.Provider{}, settings.Model{Efforts: []string{"Low", "HIGH"}})
	lab.Reply(fake.Text("Done."))
	w.Up()
	w.Exec("-m", labModel, "-c", `model_reasoning_effort="High"`, "Go.").Want("Done.")
	w.Exec("-m", labModel, "-c", `model_reasoning_effort="hihg"`, "Go.").WantFailure("one of: low, high")
	w.Exec("-m", labModel, "-c", `model_reasoning_effort="3"`, "Go.").WantFailure("one of: low, high")
	if len(lab.Turns()) != 1 || lab.Turn(0).Effort != "high" {
		t.Errorf("%d requests, the first with the effort %q", len(lab.Turns()), lab.Turn(0).Effort)
	}
}
