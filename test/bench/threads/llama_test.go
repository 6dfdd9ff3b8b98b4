//go:build linux

package threads

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const (
	llamaWindow    = 65536
	llamaPartBytes = 1000 // about 500 of the tiny model's tokens, since a real server's time grows with every token
)

// forgetfulTemplate has Qwen's rule: unless preserve_thinking is set, the reasoning before the user's last message is
// dropped. Its last lines choose the tiny model's reply.
const forgetfulTemplate = `{% set seen = namespace(user=0, code=false) %}
{%- for message in messages %}{% if message.role == "user" %}{% set seen.user = loop.index0 %}{% endif %}{% endfor %}
{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}{% if tool.function.name == "exec" %}{% set seen.code = true %}{% endif %}{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role + "\n" }}
{%- if message.reasoning_content and (loop.index0 > seen.user or preserve_thinking is defined and preserve_thinking) -%}
<think>{{ message.reasoning_content }}</think>{% endif %}{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% set last = messages[-1].content or "" %}
{%- if "` + adapterSummaryCue + `" in last or "` + peerSummaryCue + `" in last %}` + fake.SummaryCue + `
{%- elif "` + lastPartCue + `" in last %}` + fake.Tally + `
{%- elif seen.code %}` + fake.Tally + fake.Tally + `{% endif %}{% endif %}`

func tinyStep(codeMode bool) string {
	tool, arguments := callFor(stepCommand, codeMode)
	return fmt.Sprintf("<think>I will read the next part with %s.</think><tool_call>\n{\"name\": %[1]q, \"arguments\": %s}\n</tool_call>", tool, arguments)
}

// serveLlama starts the real llama-server with one slot, behind a relay that enters the server's own counts in the bill.
func serveLlama(t *testing.T, w *harness.World, job *job) server {
	job.setPart(prose(llamaPartBytes))
	w.Write("tiny.gguf", fake.TinyModel(forgetfulTemplate, tinyStep(false), "<think>No part is left.</think>"+finalAnswer, tinyStep(true)))
	port := strconv.Itoa(fake.FreePort(t))
	origin := &url.URL{Scheme: "http", Host: "127.0.0.1:" + port}
	w.Spawn(w.Command(harness.Need(t, "llama-server"), "-m", "tiny.gguf", "--alias", "tiny", "--jinja", "--threads", "1",
		"-np", "1", "-c", strconv.Itoa(llamaWindow), "--host", "127.0.0.1", "--port", port)).Until("llama-server is healthy", func() bool {
		response, err := http.Get(origin.JoinPath("health").String())
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})

	relay := httputil.NewSingleHostReverseProxy(origin)
	meter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" {
			relay.ServeHTTP(w, r)
			return
		}
		request, _ := io.ReadAll(r.Body) // llama-server refuses a short body
		r.Body = io.NopCloser(bytes.NewReader(request))
		reply := httptest.NewRecorder()
		relay.ServeHTTP(reply, r)
		if reply.Code == http.StatusOK {
			job.enterLlamas(request, reply.Body.String())
		}
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // the turn fails if the proxy has left
	}))
	t.Cleanup(meter.Close)
	return server{url: meter.URL + "/v1", model: "tiny", preset: "llama.cpp", dialect: "chat", window: llamaWindow}
}

// enterLlamas adds a request to the bill, by the counts at the end of llama-server's reply.
func (j *job) enterLlamas(request []byte, reply string) {
	j.Lock()
	defer j.Unlock()
	const field = `"timings":`
	at := strings.LastIndex(reply, field)
	if at < 0 {
		j.t.Errorf("llama-server counted no tokens in %.300q", reply)
		return
	}
	timings := gjson.Parse(reply[at+len(field):])
	anew, cached := int(timings.Get("prompt_n").Int()), int(timings.Get("cache_n").Int())
	if gjson.GetBytes(request, "max_tokens").Int() == 1 {
		j.bill.uncached += anew // a warm-up is read too, but is not the prompt that the next request goes on from
		return
	}
	messages := gjson.GetBytes(request, "messages").Array()
	last := messages[len(messages)-1]
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Get("role").Str == "tool" {
			j.received(messages[i].Get("content").Str)
			break
		}
	}
	// The server reuses all that two prompts share, so that is what it has cached.
	j.bill.add(charge{input: anew + cached, read: cached}, cached, asksForSummary(last.Get("content").Raw))
}
