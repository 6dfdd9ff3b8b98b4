package engine

import (
	"bytes"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
)

// Without an OpenAI login Codex compacts by itself: it sends the thread without its tools, and asks for a summary as
// plain text. Tools stand at the start of a prompt, so the server would read the whole thread again. That request is
// therefore lent the tools of the thread's last one.

const (
	keptOffers   = 8
	largestOffer = 256 << 10
)

// offer is the tools of a thread's last request.
type offer struct {
	tools    turn.JSON // shared, and never changed
	choice   string
	parallel bool
}

// chooseTools gives the request the tools that suit its kind.
func (j *job) chooseTools() {
	request, id := j.thread.request, j.x.Record.Thread
	if j.kind == kindTitle { // a title needs no tools, and GPT's would only confuse the model
		request.Tools = nil
		request.Items = slices.DeleteFunc(request.Items, func(item turn.Item) bool { return item.Type == turn.ItemAdditionalTools })
	}
	if !j.x.Settings.LoginFree || id == "" || len(request.Tools) > largestOffer {
		return
	}
	last := j.engine.offers.Get(id)
	switch {
	case j.kind == kindAnswer:
		if !bytes.Equal(last.tools, request.Tools) {
			last.tools = slices.Clone(request.Tools)
		}
		j.engine.offers.Set(id, offer{last.tools, strings.Clone(request.ToolChoice), request.ParallelCalls})
	case j.kind == kindCompaction && !request.Compacts() && last.tools != nil:
		request.Tools, request.ToolChoice, request.ParallelCalls = last.tools, last.choice, last.parallel
		j.thread.lentTools = true
	}
}

func failedWithLentTools(j *job, err error) bool {
	return j.thread.lentTools && toolsMayBeAtFault(j, err)
}

func (j *job) takeToolsBack(error) bool {
	j.thread.request.Tools, j.thread.lentTools = nil, false
	return true
}
