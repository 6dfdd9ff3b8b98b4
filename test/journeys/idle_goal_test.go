package journeys

import (
	"fmt"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestAGoalThatTheModelEndsOnlyInWordsIsStopped(t *testing.T) {
	w, lab := chatLab(t)
	needFeature(t, w, "defer_goal_tools")
	talk := func(turns int) {
		for i := range turns {
			lab.Reply(fake.Text(fmt.Sprint("The goal is achieved, as I have said ", i, " times.")))
		}
	}
	talk(3)
	lab.Reply(fake.Call("exec_command", `{"cmd":"true"}`)) // work begins the count again
	talk(1 + 10)
	server := w.AppServer()
	thread := server.Thread(labModel)
	thread.SetGoal("Count the otters")
	for range 3 + 1 + 10 {
		if turn := thread.Wait(); turn.Status != "completed" {
			t.Fatalf("a turn is %s after %d requests: %s", turn.Status, len(lab.Turns()), turn.Error)
		}
	}
	thread.Wait().WantFailure("/goal resume")
	fake.Eventually(t, "the goal is blocked", func() bool { return thread.GoalStatus() == "blocked" })

	lab.Reply(fake.Call("update_goal", `{"status":"complete"}`))
	lab.Reply(fake.Text("Achieved."))
	server.Request("thread/goal/set", harness.Params{"threadId": thread.ID, "status": "active"})
	wantCompleted(t, thread.Wait(), "Achieved.")
}
