package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/display"
	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

// The live task takes two requests, as in Codex: the model calls a function, reads its result and writes a patch.
// Nothing is run and no file is written.
const (
	liveRequest = `{"model":%s,"stream":true,"store":false,"tool_choice":"auto","prompt_cache_key":%q,
		"instructions":"You are a coding agent. Act by calling your tools.","input":[%s],"tools":[
		{"type":"function","name":"read_note","description":"Returns the text of a note.",
		 "parameters":{"type":"object","properties":{"title":{"type":"string"}},"required":["title"]}},
		{"type":"custom","name":"` + codexwords.ToolPatch + `","description":"Edits files by applying a patch."}]}`
	liveTask = `{"type":"message","role":"user","content":[{"type":"input_text","text":
		"Read the note titled greeting with read_note. When you have its text, use ` + codexwords.ToolPatch + ` to add a file named hello.txt that holds that text."}]}`
	liveResult = `{"type":"function_call_output","call_id":%s,"output":%q}`
	liveNote   = "Good morning from the lighthouse"

	seeExplain = `run "codex-adapter explain" for the cause and its fix`
	otherModel = "pick a model that was trained for tool use, and check that its server has tool calling turned on"
)

// liveThread is the conversation of the live checks.
type liveThread struct {
	id, model string
	items     []string
}

func (e *exam) checkLiveTool(ctx context.Context) []Finding {
	model := e.options.Model
	if route := e.catalog.DefaultRoute(false); model == "" && e.catalog.Routed(e.config.Model) {
		model = e.config.Model
	} else if model == "" && route != nil {
		model = route.ID
	}
	if model == "" || e.catalog.Native(model) {
		return one(fail("a live check needs a routed model, because only Codex has your OpenAI login", `run "codex-adapter doctor --live ID" with a model that "codex-adapter models" lists`))
	}
	e.live = liveThread{id: rand.Text(), model: model, items: []string{liveTask}}
	output, wait, err := e.ask(ctx)
	if err != nil {
		return one(fail(err.Error(), seeExplain))
	}
	for _, item := range output {
		// Any other call is left out of the thread, since it will get no result.
		if kind := turn.ItemType(item.Get("type").Str); kind == turn.ItemMessage || kind == turn.ItemReasoning {
			e.live.items = append(e.live.items, item.Raw)
		} else if item.Get("name").Str == "read_note" && gjson.Get(item.Get("arguments").Str, "title").Str != "" {
			e.live.items = append(e.live.items, item.Raw, fmt.Sprintf(liveResult, item.Get("call_id").Raw, liveNote))
			return pass("%s called a tool; first token after %s", model, wait)
		}
	}
	return one(fail(fmt.Sprintf("%s answered after %s, but did not call the tool with its argument", model, wait), otherModel))
}

func (e *exam) checkLivePatch(ctx context.Context) []Finding {
	output, wait, err := e.ask(ctx)
	if err != nil {
		return one(fail(err.Error(), seeExplain))
	}
	if !slices.ContainsFunc(output, isWantedPatch) {
		return one(fail(e.live.model+" did not write the patch that it was asked for", otherModel))
	}
	return pass("%s wrote a patch; first token after %s", e.live.model, wait)
}

func isWantedPatch(item gjson.Result) bool {
	patch := strings.TrimSpace(item.Get("input").Str)
	return item.Get("name").Str == codexwords.ToolPatch && strings.HasPrefix(patch, codexwords.PatchBegin+"\n"+codexwords.PatchAdd) &&
		strings.Contains(patch, "hello.txt\n+") && strings.Contains(patch, liveNote) && strings.HasSuffix(patch, "\n"+codexwords.PatchEnd)
}

// ask sends the thread to the adapter's base URL. It returns the answer's items and the time to the first of them.
func (e *exam) ask(ctx context.Context) (output []gjson.Result, wait string, err error) {
	body := fmt.Sprintf(liveRequest, turn.Quote(e.live.model), e.live.id, strings.Join(e.live.items, ","))
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, e.served.BaseURL()+"/responses", strings.NewReader(body))
	request.Header = http.Header{
		"Content-Type":            {"application/json"},
		codexwords.HeaderSession:  {e.live.id},
		codexwords.HeaderMetadata: {`{"` + codexwords.KeyThread + `":"` + e.live.id + `"}`},
	}
	began := time.Now()
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		return nil, "", fmt.Errorf("the adapter answered %s: %s", response.Status, refusal)
	}
	events := sse.NewReader(response.Body, 16<<20)
	defer events.Release()
	for {
		data, err := events.Next()
		if err != nil || events.Unended {
			return nil, "", errors.New("the answer broke off")
		}
		event := gjson.ParseBytes(data)
		switch event.Get("type").Str {
		case "response.output_item.added", "response.output_item.done":
			if wait == "" {
				wait = display.Span(time.Since(began).Seconds() * 1000)
			}
		case "response.completed":
			if output = event.Get("response.output").Array(); len(output) == 0 {
				return nil, "", errors.New("the answer was empty")
			}
			return output, wait, nil
		case "response.incomplete":
			return nil, "", fmt.Errorf("the answer was cut short (%s)", event.Get("response.incomplete_details.reason").Str)
		case "response.failed":
			return nil, "", errors.New(event.Get("response.error.message").Str)
		}
	}
}
