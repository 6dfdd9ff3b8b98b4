package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/turn"
	"codex-adapter/internal/version"
)

// send sends one prompt to the provider and decodes the reply.
func (j *job) send(prompt *turn.Prompt, emit func(turn.Event)) (outcome turn.Outcome, err error) {
	route := j.attempt.route
	j.round.prompt = prompt
	if j.first.prompt == nil {
		j.first.prompt = prompt
	}
	leave, err := j.waitInQueue()
	if err != nil {
		return outcome, err
	}
	defer leave()
	settle, err := j.reserveBudget(prompt)
	if err != nil {
		return outcome, err
	}
	defer settle()

	// This request has its own context, so that a fallback can still answer after it has been given up.
	ctx, giveUp := context.WithCancelCause(j.x.Ctx)
	defer giveUp(nil)
	j.output.pulse.watch(giveUp)
	defer j.output.pulse.watch(nil)
	j.output.status.say(j.whyAsking())

	if outcome, err = j.exchangeWithProvider(ctx, giveUp, prompt, emit); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		j.round.tokens, j.round.fixedTokens = prompt.Tokens(), prompt.FixedTokens()
		if exchange.AsFault(err).Cause == turn.CauseWindowBusy {
			j.engine.lessons.queueFor(route) // the queue also serves Codex's retry, which follows if this answer had begun
		}
		return outcome, j.hideKey(j.suggestModels(j.explainOverflow(prompt, err)))
	}
	j.round.usage = outcome.Usage
	j.accept()
	if err := j.confirmEnding(outcome); err != nil {
		return outcome, err
	}
	if j.kind != kindWarmUp {
		j.engine.traffic.noteAnswer(j.models[0])
	}
	j.engine.Catalog.Recheck(route)
	return outcome, nil
}

func (j *job) exchangeWithProvider(ctx context.Context, giveUp func(error), prompt *turn.Prompt, emit func(turn.Event)) (outcome turn.Outcome, err error) {
	api := j.attempt.route.Provider.API
	if err := j.checkRoom(prompt); err != nil {
		return outcome, err
	}
	if j.round.server, err = j.attempt.route.Provider.Authorize(ctx); err != nil {
		return outcome, turn.Faultf(turn.FaultPermanent, "%v", err).Because(turn.CauseBadKey)
	}
	body, err := j.x.Buffers.Take(len(j.x.Plain.Bytes) + len(j.x.Plain.Bytes)/16)
	if err != nil {
		return outcome, err
	}
	defer body.Release()
	request := api.Request(body.Bytes, j.round.server, prompt, j.attempt.target)
	body.Bytes, j.round.bodySize = request.Body, len(request.Body)

	// A request that is given up, or whose reply breaks off, is paid for all the same, once the provider has read it.
	written, sentBefore := 0, j.x.Record.Requests
	defer func() {
		abandoned := ctx.Err() != nil && j.x.Record.Requests > sentBefore && j.x.Record.Status <= http.StatusOK
		brokeOff := err != nil && j.x.Record.Status == http.StatusOK && exchange.AsFault(err).Cause == turn.CauseCutOff
		if err == nil || j.round.progressed || outcome.Usage.Input > 0 || abandoned || brokeOff {
			noteUsage(j.x, j.attempt.route, &outcome, prompt, written)
		}
	}()
	response, err := j.post(ctx, request, body)
	if err != nil {
		return outcome, err
	}
	defer response.Body.Close()
	closeDump := j.dump(body.Bytes, response)
	defer closeDump()
	if response.StatusCode != http.StatusOK {
		if !json.Valid(body.Bytes) { // Codex's strings were copied without a check, so a bad escape shows only now
			return outcome, turn.Faultf(turn.FaultPermanent, "the request is not valid JSON: a string holds a bad escape or a control character")
		}
		explanation, _ := io.ReadAll(io.LimitReader(response.Body, exchange.MaxErrorBody)) // the status alone still says enough
		return outcome, api.ReadError(response.StatusCode, response.Header, explanation)
	}

	outcome, err = api.Decode(watchedReply{response.Body, j.output, &j.round}, j.attempt.target, func(event turn.Event) {
		if written == 0 {
			j.x.NoteFirstToken()
			j.accept() // not at the status, since a gateway may send its refusal as the stream's first event
		}
		written += len(event.Text)
		if written > maxAnswer {
			giveUp(errEndless)
			return
		}
		emit(event)
	})
	if err == nil || j.round.progressed || outcome.Usage.Input > 0 {
		j.x.NoteFirstToken()
	}
	return outcome, err
}

// maxAnswer limits an answer's text and reasoning. It is ten times what any model can write.
const maxAnswer = 32 << 20

var errEndless = turn.Faultf(turn.FaultPermanent,
	"the answer passed %d MiB without ending; set an output limit for the model", maxAnswer>>20).Because(turn.CauseBadReply)

// post makes a dialect's request, whose body is in a buffer. None of Codex's headers goes along, except the session's id.
func (j *job) post(ctx context.Context, built dialect.Request, body *exchange.Buffer) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, built.URL, nil)
	if err != nil {
		return nil, turn.Faultf(turn.FaultPermanent, "the provider's url in settings.toml is not valid").Because(turn.CauseWrongAddress)
	}
	request.Header = built.Header
	if request.Header["User-Agent"] == nil { // the provider's own headers may hold one
		request.Header.Set("User-Agent", "codex-adapter/"+version.Adapter)
	}
	request.Header.Set("X-Client-Request-Id", j.x.Record.ID)
	if session := j.x.From.Header[codexwords.HeaderSession]; session != nil {
		request.Header[codexwords.HeaderSession] = session
	}
	for name, value := range j.attempt.route.Headers {
		request.Header.Set(name, value)
	}
	body.Attach(request)

	if j.x.Record.OverheadMS == 0 {
		j.x.Record.OverheadMS = j.x.ElapsedMS()
	}
	j.trace("upstream.forward")
	j.x.Record.Status = 0
	response, err := outbound.Send(j.engine.Transport(), request)
	if err != nil && !outbound.BrokeOff(err) {
		return nil, j.unreachable(request.URL, err)
	}
	j.x.Record.Requests++
	if err != nil {
		return nil, turn.Faultf(turn.FaultPassing, "the connection to %s broke before any reply: %v", request.URL.Host, err).Because(turn.CauseCutOff)
	}
	j.x.Record.Status = response.StatusCode
	j.x.Record.Decision = response.Header.Get("X-Role-Model-Routing-Decision-Id")
	j.x.Record.Endpoint = response.Header.Get("X-Role-Model-Endpoint-Id")
	j.trace("upstream.response")
	return response, nil
}

// watchedReply is a provider's reply as a dialect reads it.
type watchedReply struct {
	io.ReadCloser
	output *output
	round  *round
}

// Read runs when every event at hand has been translated, which is the moment to flush.
func (r watchedReply) Read(p []byte) (int, error) {
	if r.output.unflushed {
		r.output.flush()
	}
	return r.ReadCloser.Read(p)
}

var _ dialect.Watcher = watchedReply{}

func (r watchedReply) Progress() {
	r.round.progressed = true
	r.output.pulse.progress()
}

func (r watchedReply) Reading(done, total int) {
	r.output.pulse.progress()
	r.output.status.reading(done, total)
}

func (r watchedReply) Writing(position int, tool string, arguments turn.Text) {
	r.output.status.writing(subject{tool: tool, call: position}, arguments)
}

func (j *job) renewKey(error) bool {
	return j.round.server.Key != "" && j.attempt.route.Provider.RenewKey(j.x.Ctx, j.round.server)
}

// suggestModels adds what to use instead, if the provider does not know the model.
func (j *job) suggestModels(err error) error {
	fault, ok := errors.AsType[*turn.Fault](err)
	if !ok || fault.Cause != turn.CauseUnknownModel {
		return err
	}
	advised := *fault
	advised.Message += " If the model is gone, " + j.engine.Catalog.Instead(j.attempt.route) + "."
	return &advised
}

// hideKey removes a key that came from key_command from a provider's error. Settings.Redact hides all other keys, but does not know this one.
func (j *job) hideKey(err error) error {
	if len(j.attempt.route.Provider.KeyCommand) == 0 || j.round.server.Key == "" || !strings.Contains(err.Error(), j.round.server.Key) {
		return err
	}
	fault := exchange.AsFault(err)
	fault.Message = strings.ReplaceAll(fault.Message, j.round.server.Key, "[redacted]")
	return &fault
}
