package journeys

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// chunk streams one delta of the Chat API as it stands, so that a reply can pause inside a call.
func chunk(delta string) fake.Step {
	return fake.Raw(`data: {"choices":[{"index":0,"delta":` + delta + `}]}` + "\n\n")
}

func argumentsChunk(name, piece string) fake.Step {
	return chunk(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"c1","function":{"name":%q,"arguments":%q}}]}`, name, piece))
}

// writesOrchard is an answer that pauses after 120 lines of a file, and again after 150.
func writesOrchard(first, second <-chan struct{}) []fake.Step {
	return []fake.Step{
		chunk(`{"content":"I will plant the trees."}`),
		argumentsChunk("apply_patch", `{"input":"*** Begin Patch\n*** Add File: farm/orchard.py\n`+strings.Repeat(`+print(\"tree\\n\")\n`, 120)),
		fake.Pause(first),
		argumentsChunk("", strings.Repeat(`+pass\n`, 30)),
		fake.Pause(second),
		argumentsChunk("", `*** End Patch"}`),
		fake.Raw(`data: {"choices":[{"index":0,"delta":{},"finish_reason":"tool_calls"}]}` + "\n\ndata: [DONE]\n\n"),
		fake.Cut(),
	}
}

// scriptedTurns gives the replies to a TUI's turn in order, and answers its request for a title whenever that comes.
func scriptedTurns(lab *fake.Chat, replies ...[]fake.Step) {
	queue := make(chan []fake.Step, len(replies))
	for _, reply := range replies {
		queue <- reply
	}
	close(queue)
	lab.Otherwise(func(r *fake.Request) []fake.Step {
		if r.Tool("exec_command").Name == "" {
			return []fake.Step{fake.Text(`{"title":"Trees"}`)}
		}
		return <-queue
	})
}

// statuses returns what app-server has said of reasoning items while they were open.
func statuses(server *harness.AppServer) (all string) {
	for _, params := range server.Notifications("item/reasoning/summaryTextDelta") {
		all += params.Get("delta").Str + "\n"
	}
	return all
}

func awaitStatus(server *harness.AppServer, part string) {
	server.Until("the status says "+part, func() bool { return strings.Contains(statuses(server), part) })
}

func TestTheTUIsStatusLineSaysWhatIsHappening(t *testing.T) {
	t.Parallel()
	for _, summaries := range []string{"auto", "none"} { // Codex reads different events for each
		t.Run(summaries, func(t *testing.T) { watchAnOrchardGrow(t, "--config=model_reasoning_summary="+summaries) })
	}
}

func watchAnOrchardGrow(t *testing.T, flag string) {
	w, lab := chatLab(t)
	answers, thinks, first, second, calls := make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan struct{})
	scriptedTurns(lab,
		append([]fake.Step{fake.Pause(answers), chunk(`{"reasoning_content":"Pears need room. "}`), fake.Pause(thinks)}, writesOrchard(first, second)...),
		[]fake.Step{fake.Text("Now I count them:"), fake.Pause(calls), fake.Call("exec_command", `{"cmd":"until [ -e counted ]; do sleep 0.1; done"}`)},
		[]fake.Step{fake.Text("The orchard stands.")},
	)
	// An older Codex shows no thinking on its status line, and leaves a status's empty comment in front of a thought.
	isRecent := hasFeature(t, w, "defer_goal_tools")
	ui := w.TUI("-m", labModel, flag)
	ui.Submit("Plant an orchard.")
	// The timer in brackets is only ever on the status line.
	ui.WaitFor("Waiting for " + labModel + " (")
	close(answers)
	if isRecent {
		ui.WaitFor("Pears need room. (")
	}
	close(thinks)
	wantIn(t, "the screen", ui.WaitFor("Writing orchard.py, 120 lines so far ("), "I will plant the trees.")
	close(first)
	ui.WaitFor("Writing orchard.py, 150 lines so far (")
	close(second)
	ui.WaitFor("Waiting for the model to go on from “Now I count them:” (") // this server is silent until its call is whole
	close(calls)
	ui.WaitFor("Working (")
	w.Write("counted", "")

	wantNotIn(t, "the screen", ui.WaitFor("The orchard stands."), "so far", "Waiting")
	ui.Press("C-t")
	transcript := ui.WaitFor("150 +pass")
	ui.Press(slices.Repeat([]string{"PageUp"}, 8)...)
	transcript += ui.WaitFor("Pears need room.")
	wantNotIn(t, "the transcript", transcript, "so far", "Waiting")
	if isRecent {
		wantNotIn(t, "the transcript", transcript, "<!--")
	}
	if lines := strings.Count(w.Read("farm/orchard.py"), "\n"); lines != 150 {
		t.Errorf("the file has %d lines", lines)
	}
}

func TestAMessageThatPausesIsShownAndStoredOnce(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"full screen": nil, "inline": {"--no-alt-screen"}} {
		t.Run(name, func(t *testing.T) {
			w, lab := chatLab(t)
			sentence, word, ends := make(chan struct{}), make(chan struct{}), make(chan struct{})
			scriptedTurns(lab,
				[]fake.Step{fake.Text("Otters swim.\n\nThey hunt."), fake.Pause(sentence), fake.Text(" They dive and"), fake.Pause(word), fake.Text(" fish."), fake.Pause(ends)},
				[]fake.Step{fake.Text("That is all.")},
			)
			ui := w.TUI(append([]string{"-m", labModel}, flags...)...)
			wantOnce := func(what, text string) {
				t.Helper()
				if n := strings.Count(text, "Otters swim."); n != 1 {
					t.Errorf("%s has the message %d times:\n%s", what, n, text)
				}
			}
			ui.Submit("Tell me.")
			wantOnce("the screen in the first pause", ui.WaitFor("They hunt.” ("))
			close(sentence)
			wantOnce("the screen in the second pause", ui.WaitFor("They dive and” ("))
			close(word)
			ui.WaitFor("They hunt. They dive and fish.")
			wantOnce("the screen as the message goes on", ui.WaitFor("• Otters swim."))
			close(ends)
			wantOnce("the last screen", ui.WaitFor("Worked for"))
			ui.Submit("Go on.")
			ui.WaitFor("That is all.")
			next := lab.Turns()[slices.IndexFunc(lab.Turns(), func(r *fake.Request) bool { return r.Last().Text == "Go on." })]
			if said := next.Get(`messages.#(role=="assistant")#.content`).Raw; said != `["Otters swim.\n\nThey hunt. They dive and fish."]` {
				t.Errorf("the model reads its answer as %s", said)
			}
		})
	}
}

// Codex would show a withdrawn message twice in plan mode. Once the thread has left that mode, a pause has its status again.
func TestAPauseInPlanModeWithdrawsNothing(t *testing.T) {
	w, lab := chatLab(t)
	planned, answered := make(chan struct{}), make(chan struct{})
	lab.Reply(fake.Text("Otters swim."), fake.Pause(planned), fake.Text(" They dive."))
	lab.Reply(fake.Text("Beavers build."), fake.Pause(answered), fake.Text(" They gnaw."))
	server := w.AppServer()
	thread := server.Thread(labModel)
	thread.BeginPlan("Plan it.")
	lab.Turn(0)

	// A second thread, which pauses later, shows when the first has waited long enough for a status.
	other := server.Thread(labModel)
	other.Begin("Tell me.")
	awaitStatus(server, "from “Beavers build.”")
	close(planned)
	close(answered)
	other.Wait().Want("Beavers build. They gnaw.")
	if events := fmt.Sprint(thread.Wait().Want("Otters swim. They dive.").Events); strings.Count(events, `"delta":"Otters swim."`) != 1 {
		t.Errorf("the message was not streamed once: %s", events)
	}

	goesOn := make(chan struct{})
	lab.Reply(fake.Text("I dig."), fake.Pause(goesOn), fake.Text(" Done."))
	server.Request("turn/start", harness.Params{
		"threadId": thread.ID, "input": []harness.Params{{"type": "text", "text": "Do it."}},
		"collaborationMode": harness.Params{"mode": "default", "settings": harness.Params{"model": labModel}},
	})
	awaitStatus(server, "from “I dig.”")
	close(goesOn)
	thread.Wait().Want("I dig. Done.")

	w.ChatGPT.Reply(fake.Text(gptAnswer))
	thread.Model = codeModeGPT
	thread.Ask("And you?").Want(gptAnswer)
	if n := strings.Count(lastTurn(w.ChatGPT.Server).Text(), "I dig."); n != 1 {
		t.Errorf("GPT reads the message %d times", n)
	}
}

func TestAStatusLeavesNothingBehind(t *testing.T) {
	w, lab := chatLab(t)
	first, second, answers := make(chan struct{}), make(chan struct{}), make(chan struct{})
	lab.Reply(writesOrchard(first, second)...)
	lab.Reply(fake.Pause(answers), fake.Text("The orchard stands."))
	lab.Reply(fake.Text("It still stands."))
	w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(gptAnswer)} })

	server := w.AppServer()
	thread := server.Thread(labModel)
	thread.Begin("Plant an orchard.")
	awaitStatus(server, "**Writing orchard.py, 120 lines so far**")
	close(first)
	close(second)
	awaitStatus(server, "**Waiting for "+labModel+"**")
	close(answers)
	turn := thread.Wait().Want("The orchard stands.")

	words := []string{"lines so far", "Waiting for " + labModel, "<!-- -->"}
	wantNotIn(t, "the finished items", fmt.Sprint(turn.Items), words...)
	if started, completed := len(server.Notifications("item/started")), len(server.Notifications("item/completed")); started != completed {
		t.Errorf("%d items were started and %d completed", started, completed)
	}
	server.Close()

	server = w.AppServer()
	thread = server.Resume(thread.ID, labModel)
	wantNotIn(t, "the resumed thread", server.Request("thread/read", harness.Params{"threadId": thread.ID, "includeTurns": true}).Raw, words...)
	thread.Ask("And now?").Want("It still stands.")
	earlier, later := lab.Turn(1).Get("messages").Raw, lab.Turn(2).Get("messages").Raw
	if !strings.HasPrefix(later, strings.TrimSuffix(earlier, "]")) {
		t.Errorf("the prompt did not just grow:\n%s\n%s", earlier, later)
	}
	wantIn(t, "the model's own answer", lab.Turn(1).Get(`messages.#(role=="assistant")`).Raw, "I will plant the trees.", "tool_calls")
	w.MustRun("threads", "allow-gpt", thread.ID)
	thread.Model = codeModeGPT
	thread.Ask("And you?").Want(gptAnswer) // the strict fake refuses an item of the adapter's
	server.Close()
	wantUnseen(t, "the provider", lab.Server, words...)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, words...)
	wantNotIn(t, "the session file", w.Read(sessionFile(t, w, thread.ID)), words...)

	w.MustRun("threads", "detach", thread.ID)
	wantNotIn(t, "the detached session file", w.Read(sessionFile(t, w, thread.ID)), envelopeMark)
	wantIn(t, "plain Codex's request", wantResumesOnGPT(t, w, thread.ID), "The orchard stands.")
}

func TestExecPrintsNoStatus(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"plain": nil, "json": {"--json"}} {
		t.Run(name, func(t *testing.T) {
			w, lab := chatLab(t)
			// The adapter pauses for 2 s and then 5 s, which is long enough for a status.
			lab.Reply(fake.HTTPError(http.StatusTooManyRequests, `{"error":{"message":"Slow down."}}`))
			lab.Reply(fake.HTTPError(http.StatusTooManyRequests, `{"error":{"message":"Slow down."}}`))
			lab.Reply(fake.Text("At last."))
			result := w.RunCodex(append(append([]string{"exec", "--skip-git-repo-check"}, flags...), "-m", labModel, "Hello.")...)
			if result.Code != 0 || !strings.Contains(result.Stdout, "At last.") || flags == nil && result.Stdout != "At last.\n" {
				t.Errorf("exec exited with %d and printed %q", result.Code, result.Stdout)
			}
			wantNotIn(t, "the output", result.Output(), "Waiting", "Reconnecting", `"type":"reasoning"`)
		})
	}
}

func TestAStatusDoesNotStopAFallback(t *testing.T) {
	w, lab := chatLab(t)
	w.MustRun("models", "set", labModel, "fallback="+fake.Alias)
	fails, answers := make(chan struct{}), make(chan struct{})
	lab.Reply(fake.Pause(fails), fake.HTTPError(http.StatusServiceUnavailable, `{"error":{"message":"down"}}`))
	w.Runtime.Reply(fake.Pause(answers), fake.Text("In its place."))
	server := w.AppServer()
	thread := server.Thread(labModel)
	thread.Begin("Hello.")
	awaitStatus(server, "Waiting for "+labModel)
	close(fails)
	awaitStatus(server, "Falling back to "+fake.Alias+", because "+labModel+" failed")
	close(answers)
	thread.Wait().Want("In its place.")
}

func TestARateLimitIsWaitedOutOnTheStatusLine(t *testing.T) {
	w, lab := chatLab(t)
	limited := []fake.Step{fake.HTTPError(http.StatusTooManyRequests, `{"error":{"message":"Slow down."}}`)}
	scriptedTurns(lab, limited, limited, []fake.Step{fake.Text("At last.")})
	ui := w.TUI("-m", labModel)
	ui.Submit("Hello.")
	ui.WaitFor(" s for lab's rate limit (")
	wantNotIn(t, "the screen", ui.WaitFor("At last."), "rate limit", "Reconnecting")
}

func TestTheStatusLineNamesASearch(t *testing.T) {
	w, lab := chatLab(t)
	found := make(chan struct{})
	engine := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		select {
		case <-found:
		case <-r.Context().Done():
		}
		fmt.Fprint(reply, `{"results":[{"title":"Pears","url":"https://example.com/pears","content":"Five metres apart."}]}`)
	}))
	t.Cleanup(engine.Close)
	w.EditSettings(func(s *settings.Settings) { s.Search = settings.Search{Backend: "searxng", URL: engine.URL} })
	w.MustRun("models")
	lab.Reply(fake.Call("web_search", `{"query":"pear\nspacing"}`))
	lab.Reply(fake.Text("Five metres."))

	server := w.AppServer()
	thread := server.Thread(labModel)
	thread.Begin("How far apart?")
	awaitStatus(server, "**Searching the web for pear spacing**")
	close(found)
	thread.Wait().Want("Five metres.")
}

func TestLlamaSaysHowMuchOfThePromptItHasRead(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	llama, _ := url.Parse(strings.TrimSuffix(startLlama(t, w, fake.FreePort(t), tinyModel(tinyAnswer), "-c", "32768", "-np", "1", "-b", "128"), "/v1"))

	// The tiny model reads too quickly to be watched, so the server's events are held back from a third of the way.
	percent, goOn := make(chan int64, 1), make(chan struct{})
	slow := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(llama) },
		ModifyResponse: func(response *http.Response) error {
			if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
				response.Body = &heldEvents{ReadCloser: response.Body, lines: bufio.NewReader(response.Body), percent: percent, goOn: goOn}
			}
			return nil
		},
	})
	t.Cleanup(slow.Close)
	w.MustRun("provider", "add", "llama.cpp", "--url", slow.URL+"/v1")

	server := w.AppServer()
	thread := server.Thread("llama.cpp/tiny")
	thread.Begin(strings.Repeat("Read this. ", 1000))
	awaitStatus(server, "Reading the prompt, ")
	server.Until("the status has caught up", func() bool {
		shown := regexp.MustCompile(`Reading the prompt, (\d+)%\*\*\s+<!-- -->\n$`).FindStringSubmatch(statuses(server))
		if shown == nil || len(percent) == 0 {
			return false
		}
		held := <-percent
		percent <- held
		return shown[1] == strconv.FormatInt(held, 10)
	})
	close(goOn)
	thread.Wait().Want(tinyAnswer)
}

// heldEvents passes llama.cpp's events on until a third of a long prompt has been read, and the rest once goOn is closed.
type heldEvents struct {
	io.ReadCloser
	lines   *bufio.Reader
	percent chan<- int64
	goOn    <-chan struct{}
	pending []byte
	holding bool
}

func (h *heldEvents) Read(p []byte) (n int, err error) {
	if len(h.pending) == 0 {
		if h.holding {
			<-h.goOn
		}
		if h.pending, err = h.lines.ReadBytes('\n'); err != nil {
			return 0, err
		}
		report := gjson.GetBytes(bytes.TrimPrefix(h.pending, []byte("data: ")), "prompt_progress")
		cached := report.Get("cache").Int()
		done, total := report.Get("processed").Int()-cached, report.Get("total").Int()-cached
		if !h.holding && total > 1000 && done*3 >= total {
			h.holding, h.pending = true, append(h.pending, '\n')
			select {
			case h.percent <- done * 100 / total:
			default:
			}
		}
	}
	n = copy(p, h.pending)
	h.pending = h.pending[n:]
	return n, nil
}

// Codex clears its status line when the user enters a message during a turn.
func TestTheStatusReturnsAfterAMessageInMidTurn(t *testing.T) {
	w, lab := chatLab(t)
	scriptedTurns(lab, []fake.Step{fake.Text("Otters swim."), fake.Hang()})
	ui := w.TUI("-m", labModel)
	ui.Submit("Tell me.")
	ui.WaitFor("from “Otters swim.” (")
	ui.Submit("And of beavers.")
	ui.WaitFor("↳ And of beavers.")
	ui.WaitFor("from “Otters swim.” (")
}
