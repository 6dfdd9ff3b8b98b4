package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"codex-adapter/catalog"
	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
	"codex-adapter/websearch"
)

// streamRouted answers an HTTP request for a routed model. Once the request has been read, every outcome travels
// in the stream, where Codex shows errors best.
func (x *exchange) streamRouted(c *fasthttp.RequestCtx, route *catalog.Route) error {
	request, err := x.readRouted()
	if err != nil {
		return err
	}
	if request.PreviousID != "" {
		return refusal(http.StatusBadRequest, "codex-adapter keeps no responses; send the whole input, without previous_response_id")
	}
	c.SetContentType("text/event-stream")
	x.stream(c, unknownLength, func(out *batch) error {
		x.runRouted(eventStream{out}, request, route)
		return nil
	})
	return nil
}

// answerRouted answers a frame for a routed model.
func (s *socket) answerRouted(x *exchange, route *catalog.Route) error {
	request, err := x.readRouted()
	switch {
	case err != nil:
		return err
	case request.Prewarm:
		return s.answerPrewarm()
	case request.PreviousID != "":
		return s.askForHistory(x)
	}
	x.runRouted(s, request, route)
	return nil
}

func (x *exchange) readRouted() (*turn.Request, error) {
	if x.sent != x.plain {
		x.sent.release()
	}
	if err := x.plain.charge(len(x.plain.bytes) + turn.ReadCost(x.plain.bytes)); err != nil {
		return nil, err
	}
	request, err := turn.Read(x.plain.bytes)
	if err != nil {
		return nil, refusal(http.StatusBadRequest, "%v", err)
	}
	if x.meta.isTitle() {
		// A title needs no tools, and those of a request that was meant for GPT would only confuse.
		request.Tools = nil
		request.Items = slices.DeleteFunc(request.Items, func(item turn.Item) bool { return item.Type == turn.ItemAdditionalTools })
	}
	return request, nil
}

// routedTurn is one answer of a routed model in the making.
type routedTurn struct {
	*exchange
	request *turn.Request
	out     sink
	reply   *turn.Reply
	pulse   *pulse

	spoke     bool // the model has said something, so no other model can take over
	unflushed bool
	prompt    *turn.Prompt // the first that was sent
}

// runRouted is the main path of a routed turn. Whatever happens, Codex gets exactly one ending.
func (x *exchange) runRouted(out sink, request *turn.Request, route *catalog.Route) {
	t := &routedTurn{exchange: x, request: request, out: out, reply: turn.NewReply(out, "resp_"+x.record.ID)}
	t.trace("hop.start")
	outcome, err := t.answerWithFallback(route)
	switch {
	case errors.Is(context.Cause(x.ctx), errInterrupted):
		x.record.Outcome = journal.Cancelled
		t.reply.Interrupt()
	case isFault(err, turn.FaultOverflow) && t.stuck():
		x.fail(err)
		t.reply.EndFull(max(route.Target.Window, catalog.CompactUnknownAt)) // the thread may have begun before the window was known
	case err != nil:
		x.report(t.reply, err)
	default:
		x.record.Outcome = journal.Completed
		if outcome.Stop != turn.StopFinished {
			x.record.Outcome = journal.Incomplete
		}
		t.reply.End(outcome.Stop, outcome.Usage)
	}
	out.Flush()

	// Codex has its answer, so what follows delays nothing.
	if t.prompt != nil && x.meta.thread != "" && !request.Compacts() {
		x.record.CacheBreak = x.prefixes.Compare(x.record.Thread, t.prompt)
	}
	t.traceEnd(route)
	x.offerCredentials(x.from)
}

// report ends a reply with an error.
func (x *exchange) report(reply *turn.Reply, err error) {
	x.fail(err)
	fault := asFault(err)
	fault.Message = display.Text(x.config.Redact(fault.Message))
	reply.Fail(fault)
}

// answerWithFallback asks the route's model and then, while none has said anything, the user's fallbacks.
func (t *routedTurn) answerWithFallback(route *catalog.Route) (turn.Outcome, error) {
	t.pulse = startPulse(t.out, t.cancel)
	defer t.pulse.stop()
	t.recoverContext()

	outcome, err := t.answer(route.ID)
	if err == nil {
		return outcome, nil
	}
	fault := t.blame(route.ID, err)
	for _, id := range route.Fallback {
		if t.spoke || t.ctx.Err() != nil || fault.Kind == turn.FaultOverflow { // an overflow is Codex's to mend
			break
		}
		if outcome, err = t.answer(id); err == nil {
			t.record.Fallback = id
			return outcome, nil
		}
		fault.Message += "\nThe fallback failed too. " + t.blame(id, err).Message
	}
	return turn.Outcome{}, &fault
}

// blame names the model in a fault. If the turn was cancelled, the reason for that is the real cause.
func (t *routedTurn) blame(id string, err error) turn.Fault {
	if t.ctx.Err() != nil {
		err = context.Cause(t.ctx)
	}
	fault := asFault(err)
	if first, _, _ := strings.Cut(fault.Message, " "); strings.TrimSuffix(first, ":") != id { // the catalog's begin with it
		fault.Message = id + ": " + fault.Message
	}
	return fault
}

// answer has one model answer the request: it asks, runs the model's web searches, and asks again.
func (t *routedTurn) answer(id string) (turn.Outcome, error) {
	route, err := t.usableRoute(id)
	if err != nil {
		return turn.Outcome{}, err
	}
	t.reply.Maker = route.ID
	options := t.bridgeOptions(route)
	if t.request.Compacts() {
		return t.compact(route, options)
	}

	var searches *websearch.Session
	for {
		alreadyShown := len(t.reply.Items())
		outcome, toolbox, err := t.ask(route, &options)
		if err != nil || outcome.Stop != turn.StopFinished {
			return outcome, err // the calls of an unfinished answer may be cut off, so none is delivered
		}
		served, delivered, err := t.sortCalls(toolbox, outcome.Calls)
		if err != nil {
			return outcome, err
		}
		if len(served) > 0 {
			if searches == nil {
				caller := t.searchCaller()
				caller.Live, caller.Filters = toolbox.LiveWeb(), toolbox.SearchFilters()
				searches = t.searcher().NewSession(caller, t.request.Items)
			}
			t.search(searches, served, len(delivered) == 0)
		}
		if err := t.ctx.Err(); err != nil {
			return outcome, err
		}
		for _, call := range delivered {
			t.reply.Call(call)
		}
		if len(served) == 0 || len(delivered) > 0 {
			return outcome, nil // with calls to run, Codex itself asks again, and the evidence is in its history
		}

		if err := t.continueFrom(t.reply.Items()[alreadyShown:]); err != nil {
			return outcome, err
		}
		if searches.Exhausted() {
			options.Search, options.HostedSearch = nil, false
		}
	}
}

func (t *routedTurn) bridgeOptions(route *catalog.Route) toolbridge.Options {
	return toolbridge.Options{
		Maker:        route.ID,
		Instructions: route.Instructions,
		Images:       route.Images,
		MaxImages:    route.Provider.Preset.MaxImages,
		Search:       websearch.Functions,
		HostedSearch: route.Provider.API.HostsSearch() && t.config.Search.Mode == "hosted",
	}
}

// sortCalls separates the calls that the adapter serves from those that go to Codex.
func (t *routedTurn) sortCalls(toolbox *toolbridge.Toolbox, calls []turn.Call) (served []turn.Call, delivered []turn.ToolCall, err error) {
	for _, call := range calls {
		if own, ok := toolbox.Served(call); ok {
			served = append(served, own)
			continue
		}
		restored, repairs, err := toolbox.Restore(call)
		if err != nil {
			return nil, nil, err
		}
		delivered = append(delivered, restored)
		t.record.Repairs = append(t.record.Repairs, repairs...)
	}
	t.record.Calls += len(delivered)
	return served, delivered, nil
}

// continueFrom adds the items that Codex was just shown to the history. They are read back from the very bytes
// that Codex will replay, so the next prompt is a prefix of the one that its next request gives.
func (t *routedTurn) continueFrom(shown []turn.JSON) error {
	for _, raw := range shown {
		item, err := turn.ReadItem(raw)
		if err != nil {
			return fmt.Errorf("reading back the answer so far: %w", err)
		}
		t.request.Items = append(t.request.Items, item)
	}
	return nil
}
