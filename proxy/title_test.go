package proxy

import (
	"fmt"
	"strings"
	"testing"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

const titleMetadata = `{"model":"gpt-6","thread_source":"thread_title","turn_id":"title"}`

func titleOf(prompt string) string { return request(gpt, "Write a title.\n\nUser prompt:\n"+prompt) }

func TestTitleFollowsItsPrompt(t *testing.T) {
	r := newRig(t)
	private := strings.Repeat("private <words> ", 100)

	// The title overtakes the routed turn, and quotes only the start of its prompt.
	titles := r.dial(titleMetadata)
	titles.turn(request(gpt, "", `"generate":false`))
	titles.send(frame(titleOf(private[:600])))
	r.acme.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Routed.")} })
	r.post(request(routed, "Open files: a.go\n## My request for Codex:\n"+private), codexwords.HeaderMetadata, `{"turn_id":"1"}`)
	titles.until("response.completed").wantText(t, "Routed.")
	rename := request(gpt, "Write a title.\n\nRecent conversation messages:\n<message role=\"user\">"+strings.Repeat("private &lt;words&gt; ", 9)+"</message>")
	r.post(rename, codexwords.HeaderMetadata, titleMetadata).events().wantText(t, "Routed.")
	r.post(request(gpt, "A request of a new form about private things"), codexwords.HeaderMetadata, titleMetadata)
	if seen := r.openAI.Requests(); len(seen) > 0 {
		t.Fatalf("OpenAI got %v", seen)
	}

	r.openAI.Reply(fake.Text("Native."))
	r.post(request(gpt, "public"), codexwords.HeaderMetadata, `{"turn_id":"2"}`)
	r.openAI.Reply(fake.Text("Title."))
	r.dial(titleMetadata).turn(titleOf("public")).wantText(t, "Title.")
}

func TestRenameNeedsEveryQuotedPromptInOneThread(t *testing.T) {
	r := newRig(t)
	r.acme.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Routed.")} })
	r.openAI.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Native.")} })
	for _, sent := range [][4]string{ // thread, turn, model, prompt
		{"a", "1", routed, "a routed task of many words"}, {"a", "2", routed, "yes"},
		{"b", "3", gpt, "a native task of many words"}, {"b", "3", gpt, "added meanwhile"}, {"b", "4", gpt, "yes"},
	} {
		r.post(request(sent[2], sent[3]), codexwords.HeaderMetadata, fmt.Sprintf(`{"thread_id":%q,"turn_id":%q}`, sent[0], sent[1]))
	}
	rename := func(prompts ...string) reply {
		quoted := `<message role="user">` + strings.Join(prompts, `</message><message role="user">`) + "</message>"
		return r.post(request(gpt, "Write a title.\n\nRecent conversation messages:\n"+quoted), codexwords.HeaderMetadata, titleMetadata)
	}
	rename("a routed task of", "yes").events().wantText(t, "Routed.")
	rename("a native task of", "added meanwhile", "yes").events().wantText(t, "Native.")
	rename("a forgotten task", "yes")
	if r.openAI.Saw("forgotten") || r.acme.Saw("forgotten") {
		t.Error("a thread was taken for another that ends in the same word")
	}
}

func TestTitleGoesNowhereWhenItsModelCannotServe(t *testing.T) {
	r := newRig(t)
	r.Catalog.Configure(settings.Settings{}) // the last provider is removed, and Codex still has its model
	r.openAI.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Native.")} })
	for model, cause := range map[string]string{routed: "no longer configured", "never/seen": "no model is called"} {
		r.post(request(model, "private words for "+model), codexwords.HeaderMetadata, fmt.Sprintf(`{"turn_id":%q}`, model))
		if got := r.post(titleOf("private words for "+model), codexwords.HeaderMetadata, titleMetadata); !strings.Contains(got.body, cause) {
			t.Errorf("%s: the title got %s", model, got.body)
		}
	}
	if r.openAI.Saw("private") {
		t.Error("OpenAI got the prompt")
	}
}

func TestRenameReachesGPTOnlyWithGPTsOwnReply(t *testing.T) {
	r := newRig(t)
	r.openAI.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(" GPT's <answer> at some length")} })
	r.post(request(gpt, "one task for two models"), codexwords.HeaderMetadata, `{"thread_id":"a","turn_id":"1"}`)
	rename := func(answer string) reply {
		quoted := `<message role="user">one task for two models</message><message role="assistant">` + answer + "</message>"
		return r.post(request(gpt, "Write a title.\n\nRecent conversation messages:\n"+quoted), codexwords.HeaderMetadata, titleMetadata)
	}
	rename("GPT's &lt;answer&gt; at").events().wantText(t, " GPT's <answer> at some length")
	rename("A private answer, from before the adapter's last start")
	if r.openAI.Saw("private") {
		t.Error("a routed thread was taken for a GPT thread with the same prompt")
	}
}

func TestAWaitingTitleSeesItsSocketEnd(t *testing.T) {
	for name, end := range map[string]func(client){
		"hang-up":   func(c client) { _ = c.CloseNow() },
		"interrupt": func(c client) { c.send(`{"type":"response.interrupt"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			titles := r.dial(titleMetadata)
			titles.send(frame(titleOf("a prompt that never comes")))
			end(titles)
			const wholeWaitMS = 25_000 // after that the title gives up by itself
			if got := r.records(1)[0]; got.Outcome != journal.Cancelled || got.TotalMS >= wholeWaitMS {
				t.Errorf("recorded %+v", got)
			}
		})
	}
}
