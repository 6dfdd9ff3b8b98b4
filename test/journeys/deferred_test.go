package journeys

import (
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// onRoutedAndFallback runs a journey on a routed model, with and without a login, and on the model that answers for GPT
// while its quota is spent. In each, w.Runtime is the provider, and the MCP server "sums" is there.
func onRoutedAndFallback(t *testing.T, journey func(t *testing.T, w *harness.World, thread *harness.Thread)) {
	t.Parallel()
	for name, model := range map[string]string{"routed": fake.Big, "no login": fake.Big, "quota fallback": codeModeGPT} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			needFeature(t, w, "defer_goal_tools")
			w.AddMCP("sums")
			w.EditSettings(fallBackToBig)
			if model == codeModeGPT {
				w.ChatGPT.Reply(spentQuota(9000))
			}
			if name == "no login" {
				w.SignIn(harness.NoLogin)
				w.Up("--login-free")
			} else {
				w.Up()
			}
			journey(t, w, w.AppServer().Thread(model))
		})
	}
}

func wantListed(t *testing.T, r *fake.Request, name string) {
	t.Helper()
	if r.Tool(name).Name != name {
		t.Errorf("%s is not among the tools of %s", name, r)
	}
}

// lastResults returns the results of the last answer's calls.
func lastResults(r *fake.Request) (text string) {
	for i := len(r.Messages) - 1; i >= 0 && r.Messages[i].Role == "tool"; i-- {
		text = r.Messages[i].Text + "\n" + text
	}
	return text
}

func TestAGoalEndsAtTheFirstTry(t *testing.T) {
	onRoutedAndFallback(t, func(t *testing.T, w *harness.World, thread *harness.Thread) {
		w.Runtime.Reply(fake.Call("get_goal", `{}`))
		w.Runtime.Reply(fake.Call("update_goal", `{"status":"complete"}`))
		w.Runtime.Reply(fake.Text("Achieved."))
		thread.SetGoal("Count the otters")
		wantCompleted(t, thread.Wait(), "Achieved.")

		if status := thread.GoalStatus(); status != "complete" {
			t.Errorf("the goal is %s", status)
		}
		wantListed(t, w.Runtime.Turn(0), "update_goal")
		wantIn(t, "the result of get_goal", lastResults(w.Runtime.Turn(1)), "Count the otters")
		wantSameStart(t, w.Runtime.Turn(0), w.Runtime.Turn(1))
		wantSameStart(t, w.Runtime.Turn(1), w.Runtime.Turn(2))
	})
}

func TestPlanModeAsksItsQuestion(t *testing.T) {
	onRoutedAndFallback(t, func(t *testing.T, w *harness.World, thread *harness.Thread) {
		w.Runtime.Reply(fake.Text("Hello."))
		w.Runtime.Reply(fake.Call("request_user_input", `{"questions":[{"id":"store","header":"Store","question":"Which database?",`+
			`"options":[{"label":"SQLite","description":"One file."},{"label":"Postgres","description":"A server."}]}]}`))
		w.Runtime.Reply(fake.Text("Planned."))
		wantCompleted(t, thread.Ask("Hello."), "Hello.")
		thread.BeginPlan("Plan the app.")
		if question := thread.AnswerQuestion("Postgres"); question != "Which database?" {
			t.Errorf("the user was asked %q", question)
		}
		wantCompleted(t, thread.Wait(), "Planned.")

		if ordinary := w.Runtime.Turn(0); ordinary.Tool("request_user_input").Name+ordinary.Tool("_goal").Name != "" {
			t.Errorf("an ordinary prompt has the tools of a goal or a plan: %v", ordinary.Tools)
		}
		wantListed(t, w.Runtime.Turn(1), "request_user_input")
		wantIn(t, "the answer", lastResults(w.Runtime.Turn(2)), "Postgres")
		wantSameStart(t, w.Runtime.Turn(1), w.Runtime.Turn(2))
	})
}

func TestADeferredToolIsCalledWithoutASearch(t *testing.T) {
	onRoutedAndFallback(t, func(t *testing.T, w *harness.World, thread *harness.Thread) {
		w.Runtime.Reply(fake.Call("mcp__sums__add_numbers", `{"a":2,"b":3}`))
		w.Runtime.Reply(fake.Call("get_picture", `{}`)) // without its group, the tool is loaded first
		w.Runtime.Reply(fake.Call("get_picture", `{}`))
		w.Runtime.Reply(fake.Call("list_mcp_resources", `{}`))
		w.Runtime.Reply(fake.Text("Five."))
		wantCompleted(t, thread.Ask("Add them."), "Five.")

		wantIn(t, "the first result", lastResults(w.Runtime.Turn(1)), "sum=5")
		if loaded := w.Runtime.Turn(1).Tool("mcp__sums__add_numbers"); !loaded.Schema.Get("properties.a").Exists() {
			t.Errorf("the call loaded %v", loaded)
		}
		wantListed(t, w.Runtime.Turn(2), "mcp__sums__get_picture")
		wantIn(t, "the search's result", lastResults(w.Runtime.Turn(2)), "mcp__sums__get_picture", "call it now")
		last := w.Runtime.Turn(4)
		wantIn(t, "the list of resources", lastResults(last), `"resources"`)
		if len(last.Images) != 1 {
			t.Errorf("the model got %d pictures", len(last.Images))
		}
		wantNotIn(t, "the history", last.Text(), "no tool named", "unsupported call")
		wantSameStart(t, w.Runtime.Turn(2), last)
	})
}
