package configtoml

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/tomledit"
)

// The keys of Codex's default sub-agent.
const (
	agentsKey       = "agents"
	workerModelKey  = agentsKey + ".default_subagent_model"
	workerEffortKey = agentsKey + ".default_subagent_reasoning_effort"
)

// agentSwitches are the values that a GPT parent needs, if the user has set these keys at all. The other value
// turns sub-agents off, or selects the tools whose tasks OpenAI encrypts.
var agentSwitches = map[string]string{
	agentsKey + ".enabled":            "true",
	"features.multi_agent":            "true",
	"features.multi_agent_v2":         "false",
	"features.multi_agent_v2.enabled": "false",
}

func workerKeys() []string {
	return append([]string{workerModelKey, workerEffortKey}, slices.Sorted(maps.Keys(agentSwitches))...)
}

// Workers is a routed model that is to be Codex's default sub-agent.
type Workers struct {
	Model string

	// Effort returns the model's effort that is nearest to the chosen one, or "" if it has none.
	Effort func(chosen string) string

	// SetsV1 means that the caller changes multi_agent in settings.toml for these workers. Result.EndsV1 later reminds it.
	SetsV1 bool
}

// Agents is what config.toml says of sub-agents.
type Agents struct {
	// Model and Effort are the default sub-agent's. An absent one is the zero Entry.
	Model, Effort tomledit.Entry

	// Obstacles are the keys whose values keep a GPT parent from giving a task to any routed sub-agent.
	Obstacles []Foreign
}

// workersReceipt is what it takes to undo SetWorkers, and to redo it after a pause.
type workersReceipt struct {
	Lines     map[string]override `json:"lines,omitempty"`      // by key
	MadeTable bool                `json:"made_table,omitempty"` // nothing was set under agentsKey, or only roles
	SetV1     bool                `json:"set_v1,omitempty"`
}

// override is one value that we changed. Both fields hold TOML, and an empty Earlier means that the key was absent.
type override struct {
	Earlier string `json:"earlier,omitempty"`
	Ours    string `json:"ours"`
}

// SetWorkers makes a routed model Codex's default sub-agent. It also changes those values of the user's with which
// Codex could not start that model for a GPT parent, and lists their keys in Result.Displaced.
func SetWorkers(home settings.Home, workers Workers, routed Routed) (Result, error) {
	return update(home, func(c *config) error { return c.setWorkers(workers, routed) })
}

// ClearWorkers undoes SetWorkers.
func ClearWorkers(home settings.Home, routed Routed) (Result, error) {
	return update(home, func(c *config) error {
		c.endWorkers(routed)
		c.afterwards = func(r *receipt) { r.Workers = nil }
		return nil
	})
}

func (c *config) agents() Agents {
	agents := Agents{Model: c.entry(workerModelKey), Effort: c.entry(workerEffortKey)}
	for _, key := range workerKeys() {
		if e := c.entry(key); isObstacle(key, e) {
			agents.Obstacles = append(agents.Obstacles, Foreign{key, e.Line})
		}
	}
	return agents
}

func isObstacle(key string, e tomledit.Entry) bool {
	_, isBool := e.Value().(bool)
	return isBool && agentSwitches[key] != "" && e.Raw != agentSwitches[key]
}

func (c *config) setWorkers(workers Workers, routed Routed) error {
	switch {
	case c.paused():
		return errors.New(`the adapter is stopped and Codex talks to OpenAI directly; run "codex-adapter start" first`)
	case !c.present():
		return errors.New(`the adapter is not set up for this Codex home; run "codex-adapter setup" first`)
	}
	if c.receipt.Workers == nil {
		c.receipt.Workers = &workersReceipt{}
	}
	c.restoreWorkerLines(routed) // what the new model needs is judged by the user's own values
	c.result.Restored, c.result.Workers = nil, ""

	wanted := map[string]string{workerModelKey: tomledit.Quote(workers.Model)}
	if e := c.entry(workerEffortKey); e.Raw != "" {
		switch effort := workers.Effort(e.Text()); effort {
		case "":
			line, _ := c.found.Find(path(workerEffortKey))
			return fmt.Errorf("%s:%d: %s has no reasoning effort like %.40q, so Codex would refuse to start it; remove that line, or choose another model",
				c.home.Config(), line.Line, workers.Model, e.Text())
		case e.Text():
		default:
			wanted[workerEffortKey] = tomledit.Quote(effort)
		}
	}
	for _, obstacle := range c.agents().Obstacles {
		wanted[obstacle.Key] = agentSwitches[obstacle.Key]
	}
	c.receipt.Workers.SetV1 = c.receipt.Workers.SetV1 || workers.SetsV1
	c.writeWorkers(wanted)
	return nil
}

// writeWorkers sets the wanted values, which are TOML, and notes what they replace.
func (c *config) writeWorkers(wanted map[string]string) {
	w := c.receipt.Workers
	w.Lines = map[string]override{}
	_, hadTable := c.doc.Find(path(agentsKey))
	for _, key := range workerKeys() {
		if wanted[key] == "" {
			continue
		}
		line := override{Earlier: c.entry(key).Raw, Ours: wanted[key]}
		if w.Lines[key] = line; line.Earlier != "" && line.Earlier != line.Ours {
			c.result.Displaced = append(c.result.Displaced, key)
		}
		c.doc.Set(path(key), line.Ours)
		c.doc.Tag(path(key), tag, true)
	}
	if _, hasTable := c.doc.Find(path(agentsKey)); hasTable && !hadTable {
		w.MadeTable = true
	}
}

// restoreWorkerLines gives back what our values replaced. A value that the user has changed since stays, unless it is
// another routed model, with which Codex could start no sub-agent once the adapter is gone.
func (c *config) restoreWorkerLines(routed Routed) {
	for _, key := range workerKeys() {
		line, changed := c.receipt.Workers.Lines[key]
		if !changed {
			continue
		}
		c.doc.Tag(path(key), tag, false)
		e := c.entry(key)
		isRouted := key == workerModelKey && e.Text() != "" && routed(e.Text())
		if e.Raw == line.Earlier || e.Raw != line.Ours && !isRouted {
			continue
		}
		if key == workerModelKey {
			c.result.Workers = e.Text()
		}
		if c.put(key, line.Earlier); line.Earlier != "" {
			c.result.Restored = append(c.result.Restored, key)
		}
	}
}

// liftWorkers takes the workers' lines out, with the table that was made for them if it holds nothing else.
func (c *config) liftWorkers(routed Routed) {
	if c.receipt.Workers == nil {
		return
	}
	c.restoreWorkerLines(routed)
	entries := c.doc.Entries
	isHeader := func(e tomledit.Entry) bool { return e.Raw == "" && slices.Equal(e.Key, path(agentsKey)) }
	if at := slices.IndexFunc(entries, isHeader); at >= 0 && c.receipt.Workers.MadeTable {
		rest := entries[at+1:]
		if next := slices.IndexFunc(rest, func(e tomledit.Entry) bool { return e.Key != nil }); next < 0 || rest[next].Raw == "" {
			c.doc.RemoveLines(isHeader)
		}
	}
}

// endWorkers is liftWorkers for good.
func (c *config) endWorkers(routed Routed) {
	c.result.EndsV1 = c.receipt.Workers != nil && c.receipt.Workers.SetV1
	if !c.paused() { // the pause has lifted them, and any equal value is the user's
		c.liftWorkers(routed)
	}
}

// pauseWorkers lifts the workers' lines, and remembers for resumeWorkers those that were still in effect.
func (c *config) pauseWorkers(routed Routed) {
	if c.receipt.Workers == nil {
		return
	}
	before := map[string]string{}
	for key := range c.receipt.Workers.Lines {
		before[key] = c.entry(key).Raw
	}
	c.liftWorkers(routed)
	maps.DeleteFunc(before, func(key, raw string) bool { return c.entry(key).Raw == raw })
	c.receipt.Paused.Workers = before
}

// resumeWorkers puts back what a pause lifted, unless the user has chosen another default sub-agent meanwhile.
func (c *config) resumeWorkers() {
	w := c.receipt.Workers
	if w == nil {
		return
	}
	wanted := maps.Clone(c.receipt.Paused.Workers)
	maps.DeleteFunc(wanted, func(key, _ string) bool { return c.entry(key).Raw != w.Lines[key].Earlier })
	if c.entry(workerModelKey).Raw != w.Lines[workerModelKey].Earlier {
		wanted = nil
	}
	_, hasTable := c.doc.Find(path(agentsKey))
	w.MadeTable = w.MadeTable && !hasTable
	c.writeWorkers(wanted)
}

// rebuildWorkers stands in for the workers' part of a lost receipt. It knows our lines by their comments, and takes
// what they replaced from a copy of config.toml that lacks them.
func (c *config) rebuildWorkers(before *config) {
	text, lines := strings.Split(string(c.old), "\n"), map[string]override{}
	for _, key := range workerKeys() {
		switch e, earlier := c.entry(key), before.entry(key).Raw; {
		case e.Raw == "":
		case strings.Contains(text[e.Line-1], tag):
			lines[key] = override{Earlier: earlier, Ours: e.Raw}
		case key == workerModelKey: // in an inline table it has no comment, so it is lifted only if it is routed
			lines[key] = override{Earlier: earlier}
		}
	}
	if _, hadTable := before.doc.Find(path(agentsKey)); len(lines) > 0 {
		c.receipt.Workers = &workersReceipt{Lines: lines, MadeTable: !hadTable}
	}
}

// dropWorkerKeys removes the keys that SetWorkers may change from a decoded config.toml.
func dropWorkerKeys(values map[string]any) {
	for _, key := range workerKeys() {
		table, parts := values, path(key)
		for _, part := range parts[:len(parts)-1] {
			table, _ = table[part].(map[string]any)
		}
		if _, isTable := table[parts[len(parts)-1]].(map[string]any); !isTable {
			delete(table, parts[len(parts)-1])
		}
	}
	if agents, isTable := values[agentsKey].(map[string]any); isTable && len(agents) == 0 {
		delete(values, agentsKey)
	}
}
