package journeys

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// These journeys follow text that enters a routed thread without a turn, and requests that quote a thread without naming it.

// signRecaps makes each side sign its recaps. An ordinary answer has several paragraphs, and a message before it.
func signRecaps(w *harness.World) {
	for name, server := range map[string]*fake.Server{"the runtime": w.Runtime.Server, "GPT": w.ChatGPT.Server} {
		server.Otherwise(func(r *fake.Request) []fake.Step {
			if strings.Contains(r.Last().Text, "next_action") {
				return []fake.Step{fake.Text(`{"summary":"Recap by ` + name + `.","next_action":null}`)}
			}
			return []fake.Step{fake.Text("An answer of " + name + ".\n\nUser: a line that looks like a prompt.")}
		})
	}
}

func wantRecap(t *testing.T, ui *harness.TUI, author string) {
	t.Helper()
	ui.Submit("/recap")
	wantIn(t, "the screen", ui.WaitFor("Recap by "), "Recap by "+author)
}

func TestARecapStaysOnItsThreadsSide(t *testing.T) {
	t.Parallel()
	t.Run("a fork on the default model", func(t *testing.T) {
		w := twoSides(t)
		signRecaps(w)
		w.Up()
		thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
		w.Exec("resume", thread, "-m", fake.Alias, "Go on.")
		ui := w.TUI("fork", thread)
		ui.Submit("Another secret.")
		ui.WaitFor(keptFromOpenAI)
		w.Exec("Go on.")
		wantRecap(t, ui, "the runtime")
		wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, "Another secret")
	})
	t.Run("a fork that was handed over", func(t *testing.T) {
		w := twoSides(t)
		signRecaps(w)
		w.Up()
		fork := w.Exec("fork", w.Exec("-m", fake.Alias, privatePrompt).Thread, "Go on.").Thread
		w.Exec("resume", fork, "use GPT")
		wantRecap(t, w.TUI("resume", fork), "GPT")
	})
	t.Run("a thread of GPT's", func(t *testing.T) {
		w := twoSides(t)
		signRecaps(w)
		adapter := w.Up()
		w.Exec("-m", fake.Alias, "Go on.")
		thread := w.Exec(strings.Repeat("A long question. ", 4000)).Thread
		w.ChatGPT.Reply(fake.Text("<proposed_plan>\n# A plan\n\n- Count the otters.\n</proposed_plan>"))
		server := w.AppServer()
		planner := server.Resume(thread, "")
		planner.BeginPlan("Go on.")
		planner.Wait()
		server.Close()
		adapter.Kill()
		w.Start()
		wantRecap(t, w.TUI("resume", thread), "GPT")
	})
}

func reviewIn(server *harness.AppServer, thread *harness.Thread) {
	server.Request("review/start", harness.Params{"threadId": thread.ID, "target": harness.Params{"type": "custom", "instructions": "Look."}})
	thread.Wait()
}

func runInShell(server *harness.AppServer, thread *harness.Thread) {
	server.Request("thread/shellCommand", harness.Params{"threadId": thread.ID, "command": "echo '" + routedAnswer + "'"})
	thread.Wait()
}

func setPausedGoal(server *harness.AppServer, thread *harness.Thread) {
	server.Request("thread/goal/set", harness.Params{"threadId": thread.ID, "objective": routedAnswer, "status": "paused"})
}

func TestTextThatEntersWithoutATurnIsTheThreadsModels(t *testing.T) {
	t.Parallel()
	for name, add := range map[string]func(*harness.AppServer, *harness.Thread){"a review": reviewIn, "a command": runInShell, "a goal": setPausedGoal} {
		for _, beganOnGPT := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, began on GPT: %t", name, beganOnGPT), func(t *testing.T) {
				w := twoSides(t)
				w.Up()
				server := w.AppServer()
				routed := server.Thread(fake.Alias)
				if beganOnGPT {
					routed = server.Resume(w.Exec("A question for GPT.").Thread, fake.Alias)
				}
				add(server, routed)
				server.Close()
				if name != "a goal" { // an unsaved fork has no goal
					wantKept(t, w.Exec("--ephemeral", "fork", routed.ID, "Go on."))
				}
				wantKept(t, w.Exec("resume", routed.ID, "Go on."))
				wantUnseen(t, "OpenAI", w.ChatGPT.Server, routedAnswer)

				server = w.AppServer()
				native := server.Thread("")
				add(server, native)
				server.Close()
				wantCompleted(t, w.Exec("resume", native.ID, "Go on."), gptAnswer)
			})
		}
	}
}

// Codex gives a review's findings an id of its own, which must not be taken for an answer of GPT's.
func TestAnUnsavedForkAfterAReviewNeedsConsent(t *testing.T) {
	w := twoSides(t)
	adapter := w.Up()
	server := w.AppServer()
	thread := server.Thread(fake.Alias)
	thread.Ask(privatePrompt)
	reviewIn(server, thread)
	adapter.Kill()
	fork := whileDown(server, func() *harness.Thread { return server.ForkUnsaved(thread.ID) })
	w.Start()
	wantKept(t, fork.Ask("Go on."))
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestARoutedReviewInAnOpenGPTThread(t *testing.T) {
	w := twoSides(t)
	w.Up()
	server := w.AppServer()
	thread := server.Resume(w.Exec("A question for GPT.").Thread, "")
	gpt := thread.Model
	thread.Ask("Go on.").Want(gptAnswer)
	server.Request("thread/settings/update", harness.Params{"threadId": thread.ID, "model": fake.Alias})
	reviewIn(server, thread)
	server.Request("thread/settings/update", harness.Params{"threadId": thread.ID, "model": gpt})
	thread.Compact()
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, routedAnswer)
	wantCompleted(t, thread.Ask("Mend what was found."), gptAnswer) // going back with /model needs nothing more
}

// The reviewer of a sub-agent is also shown the messages of the user's thread.
func TestTheReviewerOfAGPTSubAgentStaysOnItsRootsSide(t *testing.T) {
	t.Parallel()
	for root, reviewer := range map[string]string{fake.Alias: "the runtime", "": "GPT"} {
		t.Run(reviewer, func(t *testing.T) {
			w := twoSides(t)
			parent := family{v2: true, child: codeModeGPT, message: childTask}
			if root == "" {
				parent.message = w.ChatGPT.Encrypt(childTask)
			}
			for name, server := range map[string]*fake.Server{"the runtime": w.Runtime.Server, "GPT": w.ChatGPT.Server} {
				server.Otherwise(func(r *fake.Request) []fake.Step {
					switch {
					case strings.Contains(r.Text(), `"outcome"`):
						return []fake.Step{fake.Text(`{"outcome":"deny","rationale":"Refused by ` + name + `."}`)}
					case strings.Contains(r.Text(), "Delegate.") || len(r.Results) > 0:
						return parent.script(r)
					}
					return []fake.Step{fake.CustomCall("exec", `text(await tools.exec_command({cmd: "true", sandbox_permissions: "require_escalated", justification: "Needed."}))`)}
				})
			}
			w.Up()
			server := w.AppServer("--enable", "multi_agent_v2", "-c", "approval_policy=on-request", "-c", "sandbox_mode=workspace-write", "-c", "approvals_reviewer=auto_review")
			thread := server.Thread(root)
			if root == "" { // a fork of GPT's does not follow its parent to a routed model
				origin := thread
				w.ChatGPT.Reply(fake.Text(gptAnswer))
				origin.Ask("A question for GPT.")
				thread, origin.Model = server.Fork(origin.ID, ""), fake.Alias
				w.Runtime.Reply(fake.Text(routedAnswer))
				origin.Ask("Another secret.")
			}
			wantCompleted(t, thread.Ask("Delegate. "+privatePrompt), "Heard back.")
			if !w.ChatGPT.Saw("Refused by "+reviewer) || w.ChatGPT.Saw(privatePrompt) != (root == "") {
				t.Errorf("want a review by %s; OpenAI saw the thread: %t", reviewer, w.ChatGPT.Saw(privatePrompt))
			}
		})
	}
}

// With this feature, Codex has a GPT model read the session file's lines, in a request that names only its parent.
func TestAnUnknownHelperOfARoutedThreadStaysWithItsModel(t *testing.T) {
	w := twoSides(t)
	if !strings.Contains(w.RunCodex("features", "list").Stdout, "guardianv3") {
		t.Skip("this test needs a Codex with the feature guardianv3")
	}
	w.Up()
	w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"true","sandbox_permissions":"require_escalated","justification":"Needed."}`))
	w.Runtime.Reply(fake.Text(`{"outcome":"deny","rationale":"No."}`))
	server := w.AppServer("--enable", "guardianv3", "-c", "approval_policy=on-request", "-c", "sandbox_mode=workspace-write", "-c", "approvals_reviewer=auto_review")
	server.Thread(fake.Alias).Ask(privatePrompt)
	quotesFile := func(r *fake.Request) bool { return strings.Contains(string(r.Body), `\"payload\":`) }
	server.Until("the helper has asked a model", func() bool {
		return slices.ContainsFunc(slices.Concat(w.Runtime.Turns(), w.ChatGPT.Turns()), quotesFile)
	})
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt)
}

func TestUseGPTHandsOverASideChatAlone(t *testing.T) {
	w := twoSides(t)
	w.Up()
	thread := w.Exec("-m", fake.Alias, privatePrompt).Thread
	ui := w.TUI("fork", thread)
	ui.Submit("/side An aside.")
	ui.WaitFor("This thread uses")
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, "An aside")
	ui.Submit("use GPT")
	ui.WaitFor(gptAnswer)
	wantKept(t, w.Exec("fork", thread, "Go on."))
}
