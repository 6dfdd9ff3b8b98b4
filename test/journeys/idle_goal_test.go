package journeys

import (
	"fmt"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestAGoalThatTheModelEndsOnlyInWordsIsStopped(t *testing.T) {
	onRoutedAndFallback(t, talkInsteadOfEndingAGoal)
}

func talkInsteadOfEndingAGoal(t *testing.T, w *harness.World, thread *harness.Thread) {
	talk := func(turns int) {
		for i := range turns {
			w.Runtime.Reply(fake.Text(fmt.Sprint("The goal is achieved, as I have said ", i, " times.")))
		}
	}
	talk(3)
	w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"true"}`)) // work begins the count again
	talk(1 + 10)
	thread.SetGoal("Count the otters")
	for range 3 + 1 + 10 {
		if turn := thread.Wait(); turn.Status != "completed" {
			t.Fatalf("a turn is %s after %d requests: %s", turn.Status, len(w.Runtime.Turns()), turn.Error)
		}
	}
	thread.Wait().WantFailure("/goal resume")
	fake.Eventually(t, "the goal is blocked", func() bool { return thread.GoalStatus() == "blocked" })

	w.Runtime.Reply(fake.Call("update_goal", `{"status":"complete"}`))
	w.Runtime.Reply(fake.Text("Achieved."))
	thread.ResumeGoal()
	wantCompleted(t, thread.Wait(), "Achieved.")
}
