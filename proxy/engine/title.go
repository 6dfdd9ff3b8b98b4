package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/display"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

const (
	// titleTokens is a title's output limit. It leaves a little room for a model whose thinking cannot be turned off.
	titleTokens = 512

	longestTitle = 36 // characters, as in Codex's schema

	// Codex asks for a title just before or after it sends the turn, and waits 30 s for it.
	turnsHeadStart = 300 * time.Millisecond
	titlePatience  = 15 * time.Second
)

// awaitSlotForTitle waits until a title would not delay the thread's turn at a local server. It reports false if the
// server has one slot: whenever the model wrote it, the title would take the thread's place in the cache.
func (j *job) awaitSlotForTitle() bool {
	route := j.engine.peek(j.x, j.models[0])
	if route == nil || !route.Provider.RunsItself(route.Model) {
		return true
	}
	switch slots := provider.NewClient(route.Provider, j.engine.Transport()).Slots(j.x.Ctx, route.Model); {
	case slots == 1:
		j.x.Record.AddCost(0, false)
		return false
	case slots > 1:
		wait(j.x.Ctx, nil, turnsHeadStart)
		j.engine.traffic.awaitQuiet(j.x.Ctx, route.ID, titlePatience)
	}
	return true
}

// writeTitle has the model name the thread.
func (j *job) writeTitle(prompt *turn.Prompt) (turn.Outcome, error) {
	outcome, err := j.streamAnswer(prompt)
	if err == nil && j.output.reply.OpenText().IsBlank() {
		return j.titleFromPrompt(outcome), nil // the model thought until its limit, or made a call
	}
	return outcome, err
}

// keepTitleShort sets up the attempt of a model that is to write a title.
func (a *attempt) keepTitleShort(request *turn.Request) {
	a.limitOutput(titleTokens)
	// A model that lacks "none" gets its weakest effort, but Anthropic's think only when they are sent one.
	request.Effort = "none"
	if a.route.Provider.Preset.Dialect == "anthropic" && !slices.Contains(a.target.Efforts, "none") {
		request.Effort = ""
	}
	if a.target.Quirks.TemplateVariables { // such a server lists no efforts
		a.target.Body = withoutTemplateThinking(a.target.Body)
	}
}

// withoutTemplateThinking turns thinking off among the chat template's arguments, and keeps the user's other ones.
func withoutTemplateThinking(body []dialect.Field) []dialect.Field {
	const name = "chat_template_kwargs"
	arguments := rawjson.ParseObject("")
	if i := slices.IndexFunc(body, func(field dialect.Field) bool { return field.Name == name }); i >= 0 {
		arguments = rawjson.ParseObject(string(body[i].Value))
		body = slices.Concat(body[:i], body[i+1:])
	}
	arguments.Set("enable_thinking", "false")
	return append(slices.Clip(body), dialect.Field{Name: name, Value: turn.JSON(arguments.String())})
}

// titleFromPrompt names the thread by the first words that the user wrote.
func (j *job) titleFromPrompt(spent turn.Outcome) turn.Outcome {
	title := cmp.Or(firstWords(j.engine.Quoted(j.x)), "Untitled")
	j.output.reply.Add(turn.Event{Type: turn.EventText, Text: turn.Escape(`{"title":` + turn.Quote(title) + `}`)})
	return turn.Outcome{Stop: turn.StopFinished, Usage: spent.Usage}
}

// firstWords returns as many whole words as a title has room for, on one line. It cuts a word only if that fills half of it.
func firstWords(text string) string {
	letters := []rune(display.Text(strings.Join(strings.Fields(text), " ")))
	if len(letters) > longestTitle {
		end := longestTitle
		for end > longestTitle/2 && letters[end] != ' ' {
			end--
		}
		if letters[end] != ' ' {
			end = longestTitle
		}
		letters = letters[:end]
	}
	return strings.TrimRight(string(letters), " .,:;")
}
