package journeys

import (
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestRoleModelsAnswersAreNotJudgedByTheirWording(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	thread := w.AppServer().Thread(fake.Big)
	for i, answer := range []string{"Let me write it now:", "好的我去执行"} {
		w.Runtime.Reply(fake.Text(answer))
		thread.Ask("Make the file.").Want(answer)
		if requests := len(w.Runtime.Turns()); requests != i+1 {
			t.Fatalf("after %q, role-model has had %d requests", answer, requests)
		}
	}
}
