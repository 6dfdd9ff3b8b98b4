package engine

import (
	"maps"
	"strings"
)

const (
	mostSearchRounds = 6
	keptAllowances   = 64 // turns
)

// allowance is what one model has used of its searches and remedies. When a job fails, Codex asks again with a new
// request, and that job goes on from the same allowance. Only a step that the model completes renews it, since a turn
// of hundreds of steps could not get by on one.
type allowance struct {
	searchRounds int
	urgedFor     *earlyStop // why the model has been asked to go on, or nil

	// paidRemedies counts, by name, the remedies for answers that were paid for and of no use. The remedies for a
	// refusal are not counted here: a refusal costs nothing, and a retry must be free to mend it again.
	paidRemedies map[string]int
}

// turnAllowances holds the allowance of each model that has failed in a turn. It is replaced, not changed.
type turnAllowances map[string]allowance

func (j *job) turnAllowances() turnAllowances {
	return j.engine.allowances.Get(j.x.Meta.Turn)
}

// resumeAllowance begins an attempt with what its model has already used in this step of the turn.
func (j *job) resumeAllowance() {
	a := &j.attempt
	a.used = j.turnAllowances()[j.models[0]]
	a.used.paidRemedies, a.remedied = maps.Clone(a.used.paidRemedies), maps.Clone(a.used.paidRemedies)
}

// keepAllowance remembers what the model that has just failed has used.
func (j *job) keepAllowance() {
	if j.x.Meta.Turn == "" || j.attempt.route == nil {
		return
	}
	all := turnAllowances{}
	maps.Copy(all, j.turnAllowances())
	all[strings.Clone(j.models[0])] = j.attempt.used
	j.engine.allowances.Set(strings.Clone(j.x.Meta.Turn), all)
}

// countRemedy notes one use of a remedy.
func (a *attempt) countRemedy(name string, paid bool) {
	count := func(uses *map[string]int) {
		if *uses == nil {
			*uses = map[string]int{}
		}
		(*uses)[name]++
	}
	if count(&a.remedied); paid {
		count(&a.used.paidRemedies)
	}
}
