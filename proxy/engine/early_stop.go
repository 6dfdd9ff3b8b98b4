package engine

import (
	"errors"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge/markup"
)

// earlyStop is a way in which a model stops before it is done. The model gets one request to go on.
type earlyStop struct {
	problem string // for the user, if the model stops again
	note    string // for the model

	// wordsStand means that the answer had text, which ends the turn if the model has nothing to add.
	wordsStand bool
}

func (e *earlyStop) Error() string { return e.problem }

func (e *earlyStop) Unwrap() error {
	return turn.Faultf(turn.FaultPermanent, "%s", e.problem).Because(turn.CauseNoAnswer)
}

var (
	errBlank = &earlyStop{
		problem: "the model answered with nothing; if it meant to call a tool, check that its server has a tool-call parser for it",
		note:    "Your reply was empty. Go on now: call a tool, or give the user your answer.",
	}
	errOnlyReasoning = &earlyStop{
		problem: "the model gave only reasoning and no answer. If that reasoning reads like the answer, its server's reasoning parser does not suit " +
			"the model or its chat template: correct or remove it (vLLM: --reasoning-parser; llama.cpp: --reasoning-format)",
		note: "Your reply held only reasoning. Go on now, outside your reasoning: call a tool, or give the user your answer.",
	}
	errAttempted = &earlyStop{
		problem: "the model wrote a call as text, in a form that cannot be run",
		note: "Your reply ends in a tool call or a patch written as text, and nothing was run. Make it a proper call now, " +
			"whole, and with the exact name of a tool that you were given. If you only meant to show it, say no more.",
		wordsStand: true,
	}
	errAnnounced = &earlyStop{
		problem: "the model announced a step and did not take it",
		note: "You announced a step but called no tool, so nothing has happened. Make that call now. " +
			"If the work is finished, or you need the user, give your final answer instead.",
		wordsStand: true,
	}
)

// checkEnding judges an answer that has no calls, and so would end Codex's turn.
func (j *job) checkEnding(prompt *turn.Prompt, said *speech) error {
	urgedFor := j.attempt.used.urgedFor
	switch {
	case said.hasText:
		mayCall := len(prompt.Functions) > 0 && prompt.ToolChoice != "none" && prompt.Format == nil
		// role-model's users are promised an adapter that only translates the protocol, so its answers' text is not judged.
		protocolOnly := j.plain() || j.attempt.route.Provider.Preset.Dialect == provider.RoleModel
		if !mayCall || urgedFor != nil || protocolOnly {
			return nil
		}
		return stepNotTaken(j.output.reply.OpenText(), j.round.toolbox.Knows, j.thread.usersRequest)
	case j.thread.answered && urgedFor != nil && urgedFor.wordsStand:
		return nil
	case said.hasThought:
		return errOnlyReasoning
	case j.thread.answered:
		if j.x.Meta.Trigger == codexwords.TriggerExec && j.thread.noticeIsLast {
			j.output.reply.EmptyAnswer() // exec prints the turn's last message as its answer
		}
		return nil
	}
	return errBlank
}

// stepNotTaken returns the fault of an answer that ends where a call was meant, or nil.
func stepNotTaken(answer turn.Text, isTool func(name string) bool, usersRequest func() string) error {
	switch {
	case markup.EndsInAttempt(answer, isTool) && !asksToSeeMarkup(usersRequest()):
		return errAttempted
	case announcesStep(answer.String(), usersRequest):
		return errAnnounced
	}
	return nil
}

// urge asks a model that stopped early to go on, unless it has been asked before.
func (j *job) urge(err error) bool {
	stop, stopped := errors.AsType[*earlyStop](err)
	if !stopped || j.attempt.used.urgedFor != nil {
		return false
	}
	j.attempt.used.urgedFor = stop
	j.thread.answered = j.thread.answered || stop.wordsStand
	j.output.note(stop.note)
	return true
}
