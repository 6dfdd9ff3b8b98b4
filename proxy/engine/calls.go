package engine

import (
	"errors"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// restoredCall is a call of the model's that the adapter does not serve: one for Codex to run, a slip, or an
// edit that a later call's patch includes.
type restoredCall struct {
	written  turn.Call
	forCodex turn.ToolCall
	slip     *toolbridge.Slip
	result   string // what the adapter answers; empty if the call goes to Codex
}

func (c restoredCall) goesToCodex() bool { return c.result == "" }

// absorb keeps this edit from Codex, because a later call's patch includes it.
func (c *restoredCall) absorb() {
	c.written.Name, c.written.Arguments = c.forCodex.Written.Name, c.forCodex.Written.Arguments
	c.result = strings.TrimSpace(toolbridge.Joined + " " + c.forCodex.Note)
	c.forCodex = turn.ToolCall{}
}

// slipsError means that none of an answer's calls could be run. The thread already tells the model why.
type slipsError struct{ *turn.Fault }

func (e slipsError) Unwrap() error { return e.Fault }

// alreadyTold is the remedy for a slipsError.
func alreadyTold(*job, error) bool { return true }

// handleCalls runs the calls that the adapter serves, answers the slips, and hands Codex the others. The job is
// finished unless the model is waiting for the adapter's results alone.
func (j *job) handleCalls(outcome turn.Outcome) (finished bool, err error) {
	// The calls of an unfinished answer may be cut off, so none is delivered.
	if outcome.Stop != turn.StopFinished || len(outcome.Calls) == 0 {
		return true, nil
	}
	served, restored, err := j.sortCalls(outcome.Calls)
	if err != nil {
		return false, err
	}
	j.thread.answered = false
	if len(served) > 0 {
		j.search(served, len(restored) == 0)
	}
	if err := j.x.Ctx.Err(); err != nil {
		return false, err
	}

	// When Codex has calls to run, it sends the next request itself, with the adapter's results in its history.
	finished = slices.ContainsFunc(restored, restoredCall.goesToCodex)
	for i, call := range restored {
		if call.goesToCodex() {
			j.output.reply.Call(call.forCodex)
			j.x.Record.Calls++
			continue
		}
		j.output.reply.Note(turn.Envelope{
			Tool: call.written.Name, Arguments: turn.Escape(call.written.Arguments), State: call.written.State,
			Text: turn.Escape(call.result), EndsRound: !finished && i == len(restored)-1,
		})
		if call.slip != nil {
			addOnce(&j.x.Record.Recoveries, call.slip.Name)
		}
	}
	for _, search := range j.round.toolbox.Loads() {
		j.output.reply.Call(search)
	}
	if !finished && len(restored) > 0 {
		return false, slipsError{unusableCall(restored[0])}
	}
	return finished, nil
}

// sortCalls separates the calls that the adapter serves from the others.
func (j *job) sortCalls(calls []turn.Call) (served []turn.Call, restored []restoredCall, err error) {
	for _, call := range calls {
		if own, ok := j.round.toolbox.Served(call); ok {
			served = append(served, own)
			continue
		}
		forCodex, repairs, err := j.round.toolbox.Restore(call)
		slip, slipped := errors.AsType[*toolbridge.Slip](err)
		if err != nil && !slipped {
			return nil, nil, err
		}
		if slipped && j.plain() {
			var whole bool
			if forCodex, whole = j.round.toolbox.Unchecked(call, slip); !whole {
				return nil, nil, unusableCall(restoredCall{written: call, slip: slip})
			}
			slip = nil
		}
		if forCodex.Absorbs > 0 {
			restored[len(restored)-forCodex.Absorbs].absorb()
		}
		made := restoredCall{written: call, forCodex: forCodex, slip: slip}
		if slip != nil {
			made.result = slip.Note
		}
		restored = append(restored, made)
		j.x.Record.Repairs = append(j.x.Record.Repairs, repairs...)
	}
	return served, restored, nil
}

func unusableCall(call restoredCall) *turn.Fault {
	return turn.Faultf(turn.FaultPassing, "the model made no call that could be run. Tell it how to go on, or switch model. Its last, of %.64s, was answered: %.400s",
		call.written.Name, call.slip.Note).Because(turn.CauseBadCall)
}
