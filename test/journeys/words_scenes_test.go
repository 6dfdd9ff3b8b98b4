package journeys

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// These are the scenes of TestCodexWords.

func playRoutedTurn(e *evidence) {
	gitRepository(e.t, e.w)
	e.w.AddMCP("sums")
	e.w.Write("photo.png", string(fake.Picture()))
	e.w.Write(".agents/skills/burrow/SKILL.md", "---\nname: burrow\ndescription: Digs.\n---\nDig deep.\n")
	e.w.ChatGPT.Reply(
		fake.Call(codexwords.ToolShell, fmt.Sprintf(`{%q:"seq 1000",%q:50}`, codexwords.ArgCommand, codexwords.ArgOutputLimit)),
		fake.Call(codexwords.ToolShell, fmt.Sprintf(`{%q:"sleep 60",%q:250}`, codexwords.ArgCommand, codexwords.ArgWait)),
		fake.Call(codexwords.ToolImage, `{}`),
		fake.Call("no_such_tool", `{}`),
		fake.Item(`{"type":"tool_search_call","call_id":"call_search","execution":"client","arguments":{"query":"add numbers"}}`),
	)
	e.w.Exec("-m", fake.Big, "-c", "tools.update_plan.enabled=true", "Go.", "--image", "photo.png")
}

func playGPTTurn(e *evidence) {
	e.w.ChatGPT.Reply(fake.CustomCall(codexwords.ToolScript, `text(await tools.web__run({search_query: [{q: "otters"}]}))`))
	e.w.Exec("-m", codeModeGPT, "Go.")
}

func playApproval(e *evidence) {
	e.w.ChatGPT.Reply(fake.Call(codexwords.ToolShell, fmt.Sprintf(`{%q:"true",%q:%q,%q:"Needed."}`,
		codexwords.ArgCommand, codexwords.ArgPermissions, codexwords.PermissionsEscalated, codexwords.ArgJustification)))
	e.w.ChatGPT.Reply(fake.Text(`{"outcome":"deny","rationale":"No."}`))
	sandboxed := []string{"-c", "approval_policy=on-request", "-c", "sandbox_mode=workspace-write"}
	e.w.AppServer(append(sandboxed, "-c", "approvals_reviewer=auto_review")...).Thread(fake.Big).Ask("Go.")
	e.w.AppServer(sandboxed...).Thread(fake.Big).Ask("Go.")
}

func playLongThread(e *evidence) {
	e.w.Write("photo.png", string(fake.Picture()))
	server := e.w.AppServer("-c", "model_reasoning_effort=high")
	thread := server.Thread(fake.Big)
	thread.Begin("Go.", e.w.Path("photo.png"))
	thread.Wait()
	for _, thread.Model = range []string{fake.Small, codeModeGPT} {
		thread.Ask("Go on.")
	}
	thread.Compact()
	server.Request("thread/name/set", harness.Params{"threadId": thread.ID, "name": "A name"})
	old := server.Thread(fake.Big)
	old.Ask("Go.")
	server.Request("thread/archive", harness.Params{"threadId": old.ID})
	server.Close()

	server = e.w.AppServer() // it stays open, and so holds its locks
	server.Resume(thread.ID, "").Ask("Go on.")
	server.Fork(thread.ID, "").Ask("Go on.")
}

// Codex compacts in this way for any provider but its built-in one.
func playCompactionWithoutLogin(e *evidence) {
	e.w.Write("AGENTS.md", "Mind the wombat.")
	provider := fmt.Sprintf(`model_providers.own={name="own",base_url=%q,requires_openai_auth=true}`, e.w.ChatGPT.BackendURL())
	thread := e.w.AppServer("-c", provider, "-c", "model_provider=own").Thread(fake.Big)
	thread.Ask("Go.")
	thread.Compact()
	thread.Ask("Go on.")
}

func playOlderSessionFile(e *evidence) {
	server := e.w.AppServer()
	id := server.Request("thread/start", harness.Params{"historyMode": codexwords.HistoryModeLegacy}).Get("thread.id").Str
	server.Request("turn/start", harness.Params{"threadId": id, "input": []harness.Params{{"type": "text", "text": "Go."}}})
	server.Until("the turn ends", func() bool { return len(server.Notifications("turn/completed")) > 0 })
	server.Close()
}

func playSubAgent(e *evidence) {
	e.w.ChatGPT.Otherwise(family{v2: true, child: fake.Small, message: e.w.ChatGPT.Encrypt(childTask)}.script)
	server := e.w.AppServer("--enable", "multi_agent_v2")
	server.Thread(codeModeGPT).Ask("Delegate.")
	server.Close()
}

const editorsContext = "The open files"

func playTitles(e *evidence) {
	e.w.ChatGPT.Otherwise(func(r *fake.Request) []fake.Step {
		switch isTitle := r.Get("text.format").Exists(); {
		case isTitle && strings.Contains(r.Text(), gptAnswer):
			return []fake.Step{fake.Text(`{"title":"The second title"}`)}
		case isTitle:
			return []fake.Step{fake.Text(`{"title":"The first title"}`)}
		}
		return []fake.Step{fake.Text(gptAnswer)}
	})
	ui := e.w.TUI("-m", fake.Big, editorsContext+"\n"+codexwords.EditorRequest+"\nA wombat")
	ui.WaitFor(gptAnswer)
	fake.Eventually(e.t, "the thread has a title", func() bool { return len(titleLines.texts(e)) > 0 })
	ui.Submit("/rename")
	ui.WaitFor("The second title")
}

// cutsTheTitlesQuote finds the word in the prompt, provided that the request for a title left out all that stood before it.
var cutsTheTitlesQuote = look{where: "as the end of an editor's context", finds: func(e *evidence, word string) bool {
	return userParts.hasIn(editorsContext+"\n%s\n").finds(e, word) && slices.ContainsFunc(userParts.texts(e), func(text string) bool {
		return strings.HasSuffix(text, "A wombat") && !strings.Contains(text, editorsContext)
	})
}}

func playSpentQuota(e *evidence) {
	spendPlan(e.w)
	// A running adapter would copy the reserve from OpenAI's list. Here it takes the first model's place.
	catalog, err := sjson.Set(e.w.Read(e.w.CodexHome.Catalog()), "models.0.slug", codexwords.ReserveModel)
	if err != nil {
		e.t.Fatal(err)
	}
	e.w.Write(e.w.CodexHome.Catalog(), catalog)
	ui := movedToReserve(e.t, e.w)
	ui.Submit("Go.")
	ui.WaitFor(gptAnswer)
}

func playRecap(e *evidence) {
	thread := e.w.Exec("A wombat").Thread
	e.w.ChatGPT.Reply(fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"Out of order."}}`))
	e.w.Exec("resume", thread, "A burrow")
	signRecaps(e.w)
	wantRecap(e.t, e.w.TUI("resume", thread), "GPT")
}

func playSideChat(e *evidence) {
	e.w.TUI("resume", e.w.Exec("Go.").Thread).Submit("/side An aside.")
	e.w.ChatGPT.Turn(1)
}

func playThreadTools(e *evidence) {
	if !hasThreadTools(e.w) {
		return
	}
	other := e.w.Exec("Go.").Thread
	runScript(e.w, e.w.TUI(), listThreads+readThread(other)+messageThread(other, otherGPT))
	fake.Eventually(e.t, "the other thread has the message", func() bool { return e.w.ChatGPT.Saw("</input>") })
}

// threadToolResults holds the JSON texts in the results that the script printed.
var threadToolResults = inputItems.at("output.#.text").at("content.0.text")

func playTextWithoutTurn(e *evidence) {
	server := e.w.AppServer()
	thread := server.Thread("")
	reviewIn(server, thread)
	runInShell(server, thread)
	thread.Ask("Go.")
}

func playPlanMode(e *evidence) {
	thread := e.w.AppServer().Thread(fake.Big)
	thread.BeginPlan("Go.")
	thread.Wait()
}

func playGoal(e *evidence) {
	server := e.w.AppServer()
	thread := server.Thread(fake.Big)
	thread.SetGoal("Go.")
	thread.Wait()
	server.Close() // nothing ends the goal
}

func playClearedContext(e *evidence) {
	implementInAFreshThread(e.t, e.w, e.w.ChatGPT.Server, e.w.Exec("Go.").Thread).WaitFor(gptAnswer)
}

func playVoice(e *evidence) {
	calls := make(chan string, 1)
	refuse := func(reply http.ResponseWriter, call *http.Request) {
		body, _ := io.ReadAll(call.Body)
		calls <- call.URL.RawQuery + "\n" + gjson.GetBytes(body, "session.instructions").Str
		reply.WriteHeader(http.StatusBadRequest) // so that Codex goes no further
	}
	for _, path := range []string{"/chatgpt/codex/realtime/", "/chatgpt/codex/live", "/backend-api/codex/"} {
		e.w.ChatGPT.Handle("POST "+path, refuse)
	}
	call := func(version string, flags ...string) {
		server := e.w.AppServer(flags...)
		defer server.Close()
		thread := server.Thread("")
		thread.Ask("Go.")
		server.Request("thread/realtime/start", harness.Params{
			"threadId": thread.ID, "outputModality": "audio", "version": version, "transport": harness.Params{"type": "webrtc", "sdp": "v=0\r\n"},
		})
		server.Until("OpenAI gets the call", func() bool { return len(calls) > 0 })
		e.voice = append(e.voice, <-calls)
	}
	e.w.Exec("An earlier question.")
	asChatGPT := fmt.Sprintf("--config=experimental_realtime_webrtc_call_base_url=%q", e.w.ChatGPT.URL+"/backend-api/codex")
	call("v1")
	call("v3")
	call("v1", asChatGPT)
}

func playMemories(e *evidence) {
	server := e.w.AppServer()
	server.Thread("").Ask("An earlier question.")
	server.Close()
	ageThreads(e.t, e.w)
	e.w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step {
		return []fake.Step{fake.Text(`{"raw_memory":"A memory.","rollout_summary":"A summary.","rollout_slug":"earlier"}`)}
	})
	server = e.w.AppServer("--enable", "memories")
	server.Thread("").Ask("Go.")
	// The four are the two turns above, the summary of the first, and the merging of the summaries.
	server.Until("Codex merges its memories", func() bool { return len(e.w.ChatGPT.Turns()) >= 4 })
}
