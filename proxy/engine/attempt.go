package engine

import (
	"slices"
	"strconv"

	"codex-adapter/catalog"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/turn"
	"codex-adapter/internal/workspace"
	"codex-adapter/toolbridge"
	"codex-adapter/websearch"
)

// attempt is the part of a job that belongs to one model. A fallback begins a new one.
type attempt struct {
	route     *catalog.Route // nil until the model has been looked up
	target    dialect.Target // the route's, without what the server has refused
	options   toolbridge.Options
	leaveLane func() // nil unless the attempt is counted in its provider's traffic

	lessons lessons
	queue   chan struct{} // if set, requests wait in it for their turn at the server

	lackingAPIs []string   // the dialects in which the server has shown that it does not serve the model
	cut         *cutAnswer // the answer that the next one goes on from, or nil

	searches *websearch.Session
	summary  summaryForm
	used     allowance
	remedied map[string]int // how often each remedy has been used, after refusals too
}

// round is one request to a provider.
type round struct {
	prompt  *turn.Prompt // as it was sent
	toolbox *toolbridge.Toolbox
	server  dialect.Server
	images  []sentImage // oldest first
	notices []string    // for the user, if the provider takes the request

	usage               turn.Usage
	bodySize            int
	tokens, fixedTokens int // estimates for the prompt, made only if it failed

	queued     bool // it had the server to itself
	accepted   bool // the provider took the request
	progressed bool // the model began to answer, so the request is paid for
	streamed   bool // Codex has been shown some of the answer
}

// beginAttempt looks up the model that is next, unless its attempt has begun.
func (j *job) beginAttempt() error {
	if j.attempt.route != nil {
		return nil
	}
	j.attempt.close()
	if !j.kind.givesWay() {
		j.output.status.say("Waiting for the model to warm up")
		j.attempt.leaveLane = j.engine.traffic.enter(j.x.Ctx, j.models[0], j.x.Meta.Thread)
	}
	j.output.status.say(loadingModel)
	route, err := j.engine.Route(j.x, j.models[0])
	if err != nil {
		return err
	}
	if j.first.route == nil {
		j.first.route = route
	}
	j.output.reply.Maker, j.x.Record.Provider = route.ID, route.Provider.Name

	a := &j.attempt
	a.route, a.target, a.options = route, route.Target, j.bridgeOptions(route)
	a.summary.budget = route.Window * 4 / 5 // the rest is for the summary
	a.adopt(j.engine.lessons.recall(route), j.thread.lessons[route.ID])
	j.resumeAllowance()
	switch j.kind {
	case kindTitle:
		a.keepTitleShort(j.thread.request)
	case kindWarmUp:
		a.limitOutput(1)
		a.queue = nil // the user's request must not queue behind a warm-up
	}
	j.thread.leaveOutRefusedMessages(route.ID)
	j.thread.disownReasoning(route.ID, j.thread.staleBefore[route.ID])
	return nil
}

func (j *job) bridgeOptions(route *catalog.Route) toolbridge.Options {
	options := toolbridge.Options{
		Maker:        route.ID,
		Instructions: route.Instructions,
		Search:       websearch.Functions,
		HostedSearch: j.x.Settings.Search.Mode == "hosted",
		EditTools:    !route.PatchOnly && !j.plain(),
		WarmedUp:     route.Provider.Preset.Local && !route.Provider.Pools(),
	}
	if j.x.From.MaySpend(j.x.Settings) { // only a caller with the secret may have the user's files read
		options.Files = workspace.Of(j.thread.request)
	}
	return options
}

// close ends the attempt, and leaves it empty for the next model.
func (a *attempt) close() {
	if a.leaveLane != nil {
		a.leaveLane()
	}
	*a = attempt{}
}

// flattening returns the attempt's options, with what is known by now of the images that the model takes.
func (a *attempt) flattening() toolbridge.Options {
	options := a.options
	options.HostedSearch = options.HostedSearch && a.route.Provider.API.HostsSearch() // a lesson may change the API
	options.Images, options.MaxImages = a.sees() || a.route.Vision != "", a.maxImages()
	if a.used.searchRounds >= mostSearchRounds { // the model must now answer without them
		options.Search, options.HostedSearch = nil, false
	}
	return options
}

// limitOutput lowers the attempt's output limit, also where the user's body fields name one.
func (a *attempt) limitOutput(tokens int) {
	a.target.OutputLimit, a.target.LargerOutputLimit = lowest(a.target.OutputLimit, tokens), 0
	a.target.Body = slices.Clone(a.target.Body)
	for i, field := range a.target.Body {
		if slices.Contains(dialect.OutputLimitFields, field.Name) {
			a.target.Body[i].Value = strconv.AppendInt(nil, int64(a.target.OutputLimit), 10)
		}
	}
}
