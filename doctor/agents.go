package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/tomledit"
)

// subAgent is a model that Codex is configured to give sub-agents: by default, or in an agent role.
type subAgent struct {
	file          string
	model, effort tomledit.Entry
	isRole        bool
}

// checkSubAgents finds the routed sub-agents that a parent could not use. Codex gives the reason to the parent model, but
// not to the user.
func (e *exam) checkSubAgents(context.Context) (findings []Finding) {
	var usable []subAgent
	for _, agent := range e.subAgents() {
		id := agent.model.Text()
		if id == "" || e.catalog.Native(id) {
			continue
		}
		if finding, broken := e.judgeSubAgent(agent); broken {
			findings = append(findings, finding)
		} else {
			usable = append(usable, agent)
		}
	}
	if len(usable) == 0 || e.served.LoginFree { // without a login there is no GPT parent
		return orPass(findings, "no sub-agent is set to a routed model that cannot be used")
	}
	first := usable[0]
	where := fmt.Sprintf("%s, set at %s:%d", first.model.Text(), first.file, first.model.Line)
	if e.served.Native.MultiAgent != install.PlainTasks {
		fix := fmt.Sprintf(`set multi_agent = %q under [native] in %s, then restart Codex`, install.PlainTasks, e.Home.Settings())
		if !first.isRole && first.file == e.Home.Config() {
			fix = fmt.Sprintf(`run "codex-adapter models workers %s"`, first.model.Text())
		}
		findings = append(findings, warn("OpenAI encrypts the tasks that GPT gives to sub-agents, so the routed sub-agent "+where+", cannot read them", fix))
	}
	for _, obstacle := range e.config.Agents.Obstacles {
		findings = append(findings, warn(fmt.Sprintf("%s:%d: %s keeps a GPT parent from using the routed sub-agent %s", e.Home.Config(), obstacle.Line, obstacle.Key, where),
			"remove that line"))
	}
	return orPass(findings, "a GPT parent can use the routed sub-agent "+where)
}

// judgeSubAgent reports whether Codex would refuse to start the sub-agent, for any parent.
func (e *exam) judgeSubAgent(agent subAgent) (finding Finding, broken bool) {
	id, routes := agent.model.Text(), e.catalog.Routes()
	i := slices.IndexFunc(routes, func(r *catalog.Route) bool { return id == r.ID || agent.isRole && id == r.SecondID })
	if i < 0 {
		fix := `run "codex-adapter models workers ID" with a model that "codex-adapter models" lists`
		if agent.isRole || agent.file != e.Home.Config() {
			fix = `change that line to a model that "codex-adapter models" lists`
		}
		return warn(fmt.Sprintf("%s:%d: the sub-agent's model, %s, is not in Codex's list", agent.file, agent.model.Line, id), fix), true
	}
	if effort := agent.effort.Text(); effort != "" && !slices.Contains(routes[i].Efforts, effort) {
		return warn(fmt.Sprintf("%s:%d: the sub-agent's model, %s, has no effort %q", agent.file, agent.effort.Line, id, effort),
			`remove that line, or name an effort that "codex-adapter models" lists`), true
	}
	return Finding{}, false
}

// subAgents reads the user's configuration, and that of the project in which the user runs Codex.
func (e *exam) subAgents() []subAgent {
	agents := subAgentsIn(string(e.Home))
	for _, dir := range projectDirs(e.options.Dir) {
		if folder := filepath.Join(dir, ".codex"); folder != string(e.Home) {
			agents = append(agents, subAgentsIn(folder)...)
		}
	}
	return agents
}

// subAgentsIn reads a folder's config.toml, the files of the roles that it declares, and the roles under agents/.
func subAgentsIn(folder string) []subAgent {
	config := filepath.Join(folder, "config.toml")
	doc := readTOML(config)
	model, _ := doc.Find(tomledit.Key{"agents", "default_subagent_model"})
	effort, _ := doc.Find(tomledit.Key{"agents", "default_subagent_reasoning_effort"})
	agents := []subAgent{{file: config, model: model, effort: effort}}

	var roles []string
	for _, entry := range doc.Entries {
		if file := entry.Text(); len(entry.Key) == 3 && entry.Key[0] == "agents" && entry.Key[2] == "config_file" && file != "" {
			if !filepath.IsAbs(file) {
				file = filepath.Join(folder, file)
			}
			roles = append(roles, file)
		}
	}
	_ = fs.WalkDir(os.DirFS(folder), "agents", func(name string, _ fs.DirEntry, _ error) error { // an unreadable file or folder is skipped
		if filepath.Ext(name) == ".toml" {
			roles = append(roles, filepath.Join(folder, name))
		}
		return nil
	})
	slices.Sort(roles)
	for _, file := range slices.Compact(roles) {
		role := readTOML(file)
		model, _ := role.Find(tomledit.Key{"model"})
		effort, _ := role.Find(tomledit.Key{"model_reasoning_effort"})
		agents = append(agents, subAgent{file: file, model: model, effort: effort, isRole: true})
	}
	return agents
}

// readTOML returns the entries that come before a file's first fault. Codex reports the fault itself.
func readTOML(path string) *tomledit.Doc {
	data, _ := os.ReadFile(path)
	doc, _ := tomledit.Parse(path, data)
	return doc
}
