package proxy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

const (
	prewarm = `{"model":"spare/coder","generate":false,"input":[{"type":"message","role":"developer","content":[{"type":"input_text","text":"Work well."}]}]}`

	usersThread = `{"thread_id":"t","thread_source":"user","model":"spare/coder"}`
	titleThread = `{"thread_id":"u","thread_source":"thread_title"}`
)

// localRig makes the spare provider a server of a preset's kind, which answers each GET in pages with its JSON.
func localRig(t *testing.T, preset string, pages map[string]string) *rig {
	r := newRig(t, func(s *settings.Settings) {
		spare := s.Providers["spare"]
		spare.Preset = preset
		s.Providers["spare"] = spare
	})
	for path, page := range pages {
		r.spare.Handle("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	}
	return r
}

func llamaPages(slots int, state string) map[string]string {
	return map[string]string{"/props": fmt.Sprintf(`{"total_slots":%d}`, slots), "/slots": `[{"id":0,` + state + `}]`}
}

const unusedSlot = `"is_processing":false`

func TestATurnCancelsAWarmUpThatHangs(t *testing.T) {
	r := localRig(t, "llama.cpp", llamaPages(1, unusedSlot))
	r.spare.Reply(fake.Hang())
	r.spare.Reply(fake.Text("Hello."))
	codex := r.dial(usersThread)
	codex.turn(prewarm)
	warmUp := r.spare.Turn(0)
	if warmUp.System != "Work well." || warmUp.Get("max_tokens").Int() != 1 {
		t.Errorf("the warm-up is %s", warmUp.Body)
	}
	codex.turn(request(spare, "hi")).wantText(t, "Hello.")
	warmUp.WaitForHangUp()
	if _, begun := r.Activity(); begun != 2 || r.records(2)[0].Requests != 1 {
		t.Errorf("the warm-up was counted: %d requests began", begun)
	}
}

// Ollama never frees a slot whose client leaves between the last token and the end of the stream.
func TestAWarmUpIsReadToItsEnd(t *testing.T) {
	r := localRig(t, "vllm", nil)
	stayed := make(chan bool, 1)
	r.spare.Handle("POST /v1/chat/completions", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hello there."}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(300 * time.Millisecond)
		stayed <- request.Context().Err() == nil
	})
	r.dial(usersThread).turn(prewarm)
	if !<-stayed {
		t.Error("the adapter hung up at the first token")
	}
}

func TestAWarmUpThatPassesItsLimitIsCancelled(t *testing.T) {
	r := localRig(t, "vllm", nil)
	r.spare.Reply(append(slices.Repeat([]fake.Step{fake.Text("More. ")}, 100), fake.Hang())...)
	r.dial(usersThread).turn(prewarm)
	r.spare.Turn(0).WaitForHangUp()
}

func TestNoWarmUpWhereItCostsOrDisturbs(t *testing.T) {
	routerMode := llamaPages(1, unusedSlot)
	routerMode["/v1/models"] = `{"data":[{"id":"coder","status":{"value":"unloaded"}},{"id":"other","status":{"value":"loaded"}}]}`
	for name, c := range map[string]struct {
		preset, metadata string
		pages            map[string]string
	}{
		"an unknown kind of server": {"", usersThread, nil},
		"a hosted provider":         {"openrouter", usersThread, nil},
		"a sub-agent":               {"vllm", strings.Replace(usersThread, "user", "subagent", 1), nil},
		"a busy slot":               {"llama.cpp", usersThread, llamaPages(1, `"is_processing":true`)},
		"another model":             {"llama.cpp", usersThread, routerMode},
		"a proxy that swaps models": {"llama.cpp", usersThread, map[string]string{"/v1/models": `{"data":[{"id":"coder"},{"id":"other"}]}`}},
		"a resumed thread's cache": {
			"llama.cpp", `{"history_initialization":"cold_resume",` + usersThread[1:], llamaPages(1, unusedSlot+`,"id_task":7`),
		},
		"another model in LM Studio": {"lm-studio", usersThread, map[string]string{
			"/api/v1/models": `{"models":[{"key":"coder","loaded_instances":[]},{"key":"other","type":"llm","loaded_instances":[{}]}]}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := localRig(t, c.preset, c.pages)
			if ending := r.dial(c.metadata).turn(prewarm).last(); ending.Get("type").Str != "response.completed" && c.preset != "openrouter" {
				t.Fatalf("the prewarm ends with %s", ending.Raw)
			}
			time.Sleep(500 * time.Millisecond) // nothing marks a request that is not made
			if turns := r.spare.Turns(); len(turns) > 0 {
				t.Errorf("the server got %s", turns[0].Body)
			}
		})
	}
}

func (r *rig) askTitle(prompt string) events {
	return r.post(request(spare, "Write a title. User prompt:\n"+prompt), codexwords.HeaderMetadata, titleThread).events()
}

func TestTitleIsShortAndWithoutThinking(t *testing.T) {
	r := localRig(t, "vllm", nil)
	r.spare.Reply(fake.Text(`{"title":"Wombats"}`))
	r.spare.Reply(fake.Thought("Hm."), fake.Length())
	r.askTitle("Fix the wombat").wantText(t, `{"title":"Wombats"}`)
	if sent := r.spare.Turn(0); sent.Get("max_tokens").Int() != 512 || sent.Get("chat_template_kwargs.enable_thinking").Type != gjson.False {
		t.Errorf("the request is %s", sent.Body)
	}
	r.askTitle("Fix the wombat").wantText(t, `{"title":"Fix the wombat"}`)
}

func TestTitleKeepsTheUsersTemplateArguments(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) {
		server := s.Providers["spare"]
		server.Preset = "vllm"
		s.Providers["spare"] = server
		s.Models = map[string]settings.Model{spare: {Body: map[string]any{"chat_template_kwargs": map[string]any{"enable_thinking": true, "style": "terse"}}}}
	})
	r.spare.Reply(fake.Text(`{"title":"Wombats"}`))
	r.askTitle("Fix the wombat")
	if got := r.spare.Turn(0).Get("chat_template_kwargs.{enable_thinking,style}").Raw; got != `{"enable_thinking":false,"style":"terse"}` {
		t.Errorf("the template gets %s", got)
	}
}

func TestTitleLeavesASingleSlotAlone(t *testing.T) {
	r := localRig(t, "llama.cpp", llamaPages(1, unusedSlot))
	for prompt, want := range map[string]string{
		"Fix  the\n\t\"wombat\".":                              `Fix the \"wombat\"`,
		"Please make the importer accept files, even old ones": "Please make the importer accept",
		strings.Repeat("袋熊", 30):                               strings.Repeat("袋熊", 18),
		"...":                                                  "Untitled",
	} {
		r.askTitle(prompt).wantText(t, `{"title":"`+want+`"}`)
	}
	if len(r.spare.Turns()) > 0 {
		t.Error("the model was asked")
	}
}

func TestTitleWaitsForTheTurnOnSeveralSlots(t *testing.T) {
	r := localRig(t, "llama.cpp", llamaPages(4, unusedSlot))
	release := make(chan struct{})
	r.spare.Reply(fake.Pause(release), fake.Text("Hello."))
	r.spare.ReplyWith(func(*fake.Request) []fake.Step {
		select {
		case <-release:
			return []fake.Step{fake.Text("After.")}
		default:
			return []fake.Step{fake.Text("Too early.")}
		}
	})
	r.dial(usersThread).send(frame(request(spare, "hi")))
	r.spare.Turn(0)
	time.AfterFunc(700*time.Millisecond, func() { close(release) })
	r.askTitle("hi").wantText(t, "After.")
}
