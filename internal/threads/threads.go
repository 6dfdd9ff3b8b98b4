// Package threads knows which of Codex's threads are routed.
//
// It has two sources. Codex's session files (session.go) tell which model had each turn, whichever adapter served it.
// The adapter's own records (records.go) add what the user allowed, and stand in for a session file that is missing.
// Start at Threads.Privacy.
package threads

import (
	"cmp"
	"sync"

	"codex-adapter/internal/bounded"
	"codex-adapter/internal/settings"
)

// Threads is safe for concurrent use, and shares its files with other adapters and commands.
type Threads struct {
	home   settings.Home
	native func(model string) bool

	// OnError, if set, is told of a record that could not be written. That record stays in memory.
	OnError func(error)

	mu      sync.Mutex // makes checking and removing an unsaved record one step
	unsaved bounded.Store[string, Record]
	writers sync.WaitGroup

	writing sync.Mutex // held by the one writer that is at work, and guards saves
	saves   int
}

// Open returns the threads of a home. It reads nothing yet. native reports whether a model is OpenAI's.
func Open(home settings.Home, native func(model string) bool) *Threads {
	return &Threads{home: home, native: native, unsaved: bounded.ByCount[string, Record](keptRecords)}
}

// Owner says whose a thread's history is.
type Owner uint8

// The owners.
const (
	Unknown Owner = iota // neither a session file nor a record tells
	GPT                  // it never had a routed turn, or it has been handed to GPT since the last one
	Routed               // its last turn, or the last that it inherited, was a routed model's
)

// Privacy is what the disk says about whether a thread's text may go to OpenAI.
type Privacy struct {
	Owner Owner

	// Model is the model of a routed thread. It is empty if that is not known.
	Model string

	// Allowed means that the user ran "threads allow-gpt" for the thread, or for one whose routed turn it inherits.
	Allowed bool

	// Secondhand means that nothing is known of the thread itself, and that this describes the one that it came from.
	Secondhand bool

	// Picked is a routed model to which the thread is set, whether or not that model has had a turn yet.
	Picked string
}

// Routed reports whether the thread is known to be routed.
func (p Privacy) Routed() bool { return p.Owner == Routed }

// Privacy looks a thread up. forkedFrom is the thread that Codex says it was forked from, and may be empty.
func (t *Threads) Privacy(id, forkedFrom string) Privacy { return t.privacy(id, forkedFrom, 0) }

// maxOrigins bounds a chain of threads that are each judged by the one before.
const maxOrigins = 8

func (t *Threads) privacy(id, forkedFrom string, depth int) Privacy {
	record, recorded := t.Record(id)
	s, _ := t.session(id)
	if !s.continues {
		s.copiedFrom = cmp.Or(s.copiedFrom, forkedFrom)
	}
	mayInherit := s.copiedFrom != "" || s.planPrompt != "" || record.Inherited

	switch {
	case s.routed != "":
		if s.copiedFrom != "" && !record.hasOwnTurn() {
			s.holders = append(s.holders, holder{thread: s.copiedFrom, forked: MadeAt(id)})
		}
		return t.privacyOfRoutedTurn(s)
	case s.gptAnswered || !record.Handed.IsZero() || s.hasTurn && !mayInherit:
		return Privacy{Owner: GPT, Picked: s.picked}
	}

	origin := t.privacyOfOrigin(id, s, depth)
	if recorded {
		allowed := record.Allowed || origin.Allowed && !record.hasOwnTurn()
		return Privacy{Owner: Routed, Model: cmp.Or(record.Model, origin.Model), Allowed: allowed}
	}
	origin.Secondhand, origin.Picked = true, s.picked
	return origin
}

// privacyOfRoutedTurn finds what the user has allowed since the last routed turn of a session.
func (t *Threads) privacyOfRoutedTurn(s session) Privacy {
	privacy := Privacy{Owner: Routed, Model: s.routed}
	for _, holder := range s.holders {
		record, _ := t.Record(holder.thread)
		handedSince := record.Handed.After(s.routedAt)
		// Handing a thread to GPT does not hand over the forks that were made of it earlier.
		if handedSince && (holder.forked.IsZero() || record.Handed.Before(holder.forked)) {
			return Privacy{Owner: GPT, Picked: s.picked}
		}
		privacy.Allowed = privacy.Allowed || record.Allowed && (handedSince || record.Handed.IsZero())
	}
	return privacy
}

// privacyOfOrigin looks up the thread from which a session took its history or its plan.
func (t *Threads) privacyOfOrigin(id string, s session, depth int) Privacy {
	switch {
	case depth == maxOrigins:
		return Privacy{Owner: Routed}
	case s.copiedFrom != "":
		record, _ := t.Record(s.copiedFrom)
		if forked := MadeAt(id); record.Model != "" && !forked.IsZero() && record.Handed.After(forked) {
			return Privacy{Owner: Routed, Model: record.Model, Allowed: record.Allowed}
		}
		return t.privacy(s.copiedFrom, "", depth+1)
	case s.planPrompt != "":
		return t.privacyOfPlan(s.planPrompt, depth+1)
	}
	return Privacy{}
}

// NeverRouted reports whether a thread's session files show that it holds nothing of a routed thread's.
func (t *Threads) NeverRouted(id string) bool {
	s, readable := t.session(id)
	if !readable || s.everRouted {
		return false
	}
	return s.copiedFrom == "" && s.planPrompt == "" || !t.Privacy(id, "").Routed()
}
