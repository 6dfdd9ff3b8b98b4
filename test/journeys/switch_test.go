package journeys

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// codeModeGPT runs its tools from JavaScript through exec, and has the v2 sub-agent tools.
const codeModeGPT = "gpt-6-sol"

func TestSwitchingBackAndForth(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"one socket", "HTTP"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			w, claude := harness.New(t), fake.NewAnthropic(t)
			w.EditSettings(func(s *settings.Settings) {
				s.Providers = map[string]settings.Provider{"signing": {URL: claude.BaseURL(), Dialect: "anthropic"}}
			})
			w.Up()
			if transport == "HTTP" {
				withoutWebSockets(t, w)
			}
			thread := w.AppServer().Thread(codeModeGPT)
			var known []string // what every later model must be able to read
			for i, model := range []string{codeModeGPT, fake.Alias, codeModeGPT, "signing/" + fake.Coder, fake.Small, codeModeGPT, "signing/" + fake.Coder} {
				command, query, answer := fmt.Sprintf("echo result=$((%d+100))", i), fmt.Sprint("query ", i), fmt.Sprint("Answer ", i)
				server, calls := w.Runtime.Server, []fake.Step{searchFor(query),
					fake.Call("apply_patch", fmt.Sprintf(`{"input":"*** Begin Patch\n*** Add File: %d.txt\n+text\n*** End Patch"}`, i)),
					fake.Call("exec_command", fmt.Sprintf(`{"cmd":%q}`, command))}
				if model == codeModeGPT {
					server, calls = w.ChatGPT.Server, []fake.Step{fake.Item(`{"type":"web_search_call","status":"completed","action":{"type":"search","query":"hosted"}}`),
						fake.CustomCall("exec", fmt.Sprintf(`text((await tools.exec_command({cmd: %q})).output)`, command))}
				} else if known = append(known, fake.HitFor(query).Text); strings.HasPrefix(model, "signing/") {
					server = claude.Server
				}
				server.Reply(append([]fake.Step{fake.Thought("Musing of " + model)}, calls...)...)
				server.Reply(fake.Text(answer))
				thread.Model = model
				thread.Ask("Next.").Want(answer)

				last := server.Turn(len(server.Turns()) - 1)
				known = append(known, fmt.Sprint("result=", i+100))
				wantIn(t, fmt.Sprintf("turn %d, by %s,", i, model), last.Text(), known...)
				known = append(known, answer)
				wantOnlyItsOwn(t, model, last)
				if model == codeModeGPT && last.WebSocket != (transport == "one socket") {
					t.Errorf("turn %d changed transport", i)
				}
			}
		})
	}
}

// wantOnlyItsOwn checks that a model got its own instructions, tools and reasoning, and no other's.
func wantOnlyItsOwn(t *testing.T, model string, r *fake.Request) {
	t.Helper()
	isGPT := model == codeModeGPT
	if hasExec := slices.ContainsFunc(r.Tools, func(tool fake.Tool) bool { return tool.Name == "exec" }); hasExec != isGPT {
		t.Errorf("%s is offered exec: %t", model, hasExec)
	}
	if instructed := strings.Contains(r.Text(), "You are Codex, an agent based on GPT"); instructed != isGPT {
		t.Errorf("%s has GPT's instructions: %t", model, instructed)
	}
	for _, message := range r.Messages {
		if message.Thought != "" && message.Thought != "Musing of "+model {
			t.Errorf("%s was handed the reasoning %q", model, message.Thought)
		}
	}
}

// Codex drops an item whose type it does not know itself, so this one is of a type that only GPT makes.
func TestItemOfAnUnknownTypeBecomesANote(t *testing.T) {
	const item = `{"type":"image_generation_call","status":"completed","revised_prompt":"a cat","result":"aW1hZ2UtYnl0ZXM="}`
	const note = `[An item of type "image_generation_call" was left out`
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		responses, chat, claude := fake.NewResponses(t), fake.NewChat(t), fake.NewAnthropic(t)
		w.EditSettings(func(s *settings.Settings) {
			s.Providers = map[string]settings.Provider{
				"responses": {URL: responses.BaseURL(), Dialect: "responses"},
				"chat":      {URL: chat.BaseURL(), Dialect: "chat"},
				"anthropic": {URL: claude.BaseURL(), Dialect: "anthropic"},
			}
		})
		w.Up()
		w.ChatGPT.Reply(fake.Item(item), fake.Text("Drawn."))
		ask(codeModeGPT, "Draw a cat.").Want("Drawn.")

		for model, server := range map[string]*fake.Server{
			fake.Alias: w.Runtime.Server, "responses/" + fake.Coder: responses.Server, "chat/" + fake.Coder: chat.Server, "anthropic/" + fake.Coder: claude.Server,
		} {
			server.Reply(fake.Text("Seen by " + model))
			if turn := ask(model, "What was that?"); turn.Answer != "Seen by "+model { // not Want: exec warns of any switch
				t.Fatalf("the turn of %s is %s with error %q", model, turn.Status, turn.Error)
			}
			wantIn(t, "the history of "+model, server.Turn(0).Text(), note, "Drawn.")
			wantNotIn(t, "the request to "+model, string(server.Turn(0).Body), "aW1hZ2UtYnl0ZXM=")
		}
	})
}

func TestChangeOfEffortOnGPTDoesNotStopARoutedModel(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	needFeature(t, w, "reasoning_effort_override")
	w.ChatGPT.Reply(fake.Text("Low."))
	w.ChatGPT.Reply(fake.Text("High."))
	w.Runtime.Reply(fake.Text("Routed."))
	w.Up()
	server := w.AppServer()
	thread := server.Thread("")
	thread.Ask("One.").Want("Low.")
	server.Request("turn/start", harness.Params{"threadId": thread.ID, "effort": "xhigh", "input": []harness.Params{{"type": "text", "text": "Two."}}})
	thread.Wait().Want("High.")
	thread.Model = fake.Small
	thread.Ask("Three.").Want("Routed.")
	wantIn(t, "GPT's second request", string(w.ChatGPT.Turn(1).Body), "configuration_update")
	wantIn(t, "the history", w.Runtime.Turn(0).Text(), "Low.", "High.")
}
