//go:build linux

package threads

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// The sizes in a hosted model's thread, in tokens.
const (
	hostedWindow  = 1_000_000
	resultTokens  = 2000
	thoughtTokens = 150
	summaryTokens = 2000
)

// hosted is a provider's model, and how the provider bills for it.
type hosted struct {
	model, preset, dialect string
	read                   func(body []byte) prompt
	charge                 func(*cache, prompt) charge
}

var (
	claude        = hosted{"claude-opus-4-8", "anthropic", "anthropic", readMessages, (*cache).claude}
	claudeGateway = hosted{"claude-opus-4-8", "litellm", "chat", dropsThoughts.readChat, (*cache).claude}
	qwen          = hosted{"qwen3.7-max", "qwen", "chat", dropsOldThoughts.readChat, (*cache).qwen}
	deepSeek      = hosted{"deepseek-v4-pro", "deepseek", "chat", keepsThoughts.readChat, (*cache).deepSeek}
)

func (h hosted) newFake(t *testing.T) (server fake.Provider) {
	switch {
	case h.dialect == "anthropic":
		server = fake.NewAnthropic(t).Provider
	case h.preset == "litellm":
		server = fake.NewGateway(t, false)
	default:
		server = fake.NewChat(t).Provider
	}
	server.SetModels(fake.Model{ID: h.model, Window: hostedWindow, OutputLimit: 128_000, Efforts: []string{"low", "medium", "high", "xhigh", "max"}})
	return server
}

// serve starts a stand-in whose model thinks and reads a part in each step, until the task has no more parts.
func (h hosted) serve(t *testing.T, _ *harness.World, job *job) server {
	job.setPart(prose(resultTokens * bytesPerToken))
	provider, cache := h.newFake(t), newCache()
	provider.BeLenient() // the rules would refuse opencodex, where these providers do not
	var previous prompt
	provider.Otherwise(func(r *fake.Request) []fake.Step {
		provider.Forget()
		job.Lock()
		defer job.Unlock()
		p := h.read(r.Body)
		if p.tokens() > hostedWindow {
			return []fake.Step{fake.HTTPError(http.StatusBadRequest,
				fmt.Sprintf(`{"error":{"message":"prompt is too long: %d tokens > %d maximum"}}`, p.tokens(), hostedWindow))}
		}
		if len(r.Results) > 0 {
			job.received(r.Results[len(r.Results)-1].Text)
		}
		c, forSummary := h.charge(cache, p), asksForSummary(r.Last().Text)
		var reply []fake.Step
		reply, c.output = answer(r, job, forSummary)
		job.bill.add(c, p.tokensIn(p.sharedWith(previous)), forSummary)
		previous = p
		return append(reply, fake.Usage(c.input, c.read, c.output))
	})
	return server{url: provider.BaseURL(), model: h.model, preset: h.preset, dialect: h.dialect, window: hostedWindow}
}

func answer(r *fake.Request, job *job, forSummary bool) (reply []fake.Step, tokens int) {
	thought := fake.Thought(fmt.Sprintf("Thought %d. %s", job.delivered, prose(thoughtTokens*bytesPerToken)))
	switch {
	case forSummary:
		return []fake.Step{thought, fake.Text(prose(summaryTokens * bytesPerToken))}, thoughtTokens + summaryTokens
	case job.delivered >= job.wanted:
		return []fake.Step{thought, fake.Text(finalAnswer)}, thoughtTokens + len(finalAnswer)/bytesPerToken
	}
	tool, arguments := callFor(fmt.Sprintf("%s # part %d", stepCommand, job.delivered+1), r.Tool("exec_command").Name == "")
	return []fake.Step{thought, fake.Call(tool, arguments)}, thoughtTokens + len(arguments)/bytesPerToken
}

// callFor returns the call that runs a command. The peer puts Codex in code mode, where a model writes a script
// instead. This one prints only the command's output, which is the cheapest way.
func callFor(command string, codeMode bool) (tool, arguments string) {
	if codeMode {
		return "exec", fmt.Sprintf(`{"input": "text((await tools.exec_command({cmd: '%s'})).output)"}`, command)
	}
	return "exec_command", fmt.Sprintf(`{"cmd": %q}`, command)
}

// asksForSummary knows the last message of the adapter's request for a summary, and of the peer's.
func asksForSummary(message string) bool {
	return strings.Contains(message, adapterSummaryCue) || strings.Contains(message, peerSummaryCue)
}

const (
	adapterSummaryCue = "Answer with the notes alone."
	peerSummaryCue    = "CHECKPOINT COMPACTION"
)
