package journeys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const otterSchema = `{"type":"object","properties":{"otters":{"type":"integer"}},"required":["otters"],"additionalProperties":false}`

func countOtters(w *harness.World, schema string) harness.Result {
	w.Write("schema.json", schema)
	return w.RunCodex("exec", "--skip-git-repo-check", "-m", labModel, "--output-schema", "schema.json", "-o", "last.json", "Count.")
}

func TestAWrongAnswerGoesBackAndTheRightOneIsUnwrapped(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		lab.Reply(fake.Text("I will look."), fake.Call("exec_command", `{"cmd":"echo 7"}`))
		lab.Reply(fake.Text(`{"otters":"seven"}`))
		lab.Reply(fake.Text("Sorry. Here it is:\n```json\n"), fake.Text(`{"otters":7}`+"\n```"))
		result := countOtters(w, otterSchema)
		if result.Code != 0 || result.Stdout != `{"otters":7}`+"\n" || w.Read("last.json") != `{"otters":7}` {
			t.Errorf("exec exited with %d and printed %q", result.Code, result.Stdout)
		}
		wantIn(t, "the commentary", result.Stderr, "I will look.")
		wantIn(t, "the note to the model", lab.Turn(2).Last().Text, `{"otters":"seven"}`, "integer")
	})
}

func TestCodexCutsNothingOutOfACheckedAnswer(t *testing.T) {
	w, lab := chatLab(t)
	for _, note := range []string{"an <oai-mem-citation> tag", "<oai-mem-citation>a</oai-mem-citation> <b>", `\<proposed_plan>`} {
		lab.Reply(fake.Text(fmt.Sprintf(`{"note":%q}`, note)))
		if printed := countOtters(w, `{"type":"object"}`).Stdout; !gjson.Valid(printed) || gjson.Get(printed, "note").Str != note {
			t.Errorf("for the note %q, exec printed %q", note, printed)
		}
	}
}

func TestAThirdWrongAnswerFailsTheTurn(t *testing.T) {
	w, lab := chatLab(t)
	lab.Reply(fake.Text("I will look."), fake.Call("exec_command", `{"cmd":"echo 7"}`))
	lab.Reply(fake.Text(" "))
	lab.Reply(fake.Text("There are seven."))
	lab.Reply(fake.Text(`{"otters":7,"beavers":2}`))
	result := countOtters(w, otterSchema)
	if result.Code == 0 || strings.TrimSpace(result.Stdout+w.Read("last.json")) != "" {
		t.Errorf("exec exited with %d, printed %q and wrote %q", result.Code, result.Stdout, w.Read("last.json"))
	}
	wantIn(t, "the error", result.Stderr, "does not follow the output schema", "beavers")
}

func TestASchemaThatCannotBeCheckedCostsNoRequest(t *testing.T) {
	w, lab := chatLab(t)
	result := countOtters(w, `{"type":"object","properties":{"otters":{"$ref":"`+lab.URL+`/otters.json"}}}`)
	if result.Code == 0 || len(lab.Turns()) > 0 || lab.Saw("otters.json") {
		t.Errorf("exec exited with %d after the requests %v", result.Code, lab.Requests())
	}
	wantIn(t, "the error", result.Stderr, "output schema", "$defs")
}
