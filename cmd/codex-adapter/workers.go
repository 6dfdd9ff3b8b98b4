package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"codex-adapter/internal/app/install"
)

func modelsWorkersCommand() *cobra.Command {
	var off bool
	cmd := &cobra.Command{
		Use:   "workers [ID]",
		Short: "Make a routed model Codex's default sub-agent",
		Long: "Make a routed model Codex's default sub-agent, so that GPT can plan while a cheaper model works.\n" +
			"Its provider then gets each sub-agent's task, and what the sub-agent reads. Without an id, show the current choice.",
		Example:           "  codex-adapter models workers deepseek/deepseek-flash",
		Args:              takes(0, 1, `at most one argument, a model's id; "codex-adapter models" lists them`),
		ValidArgsFunction: completeFirst(func(in *install.Installation) []string { return routedIDs(in, nil) }),
	}
	cmd.Flags().BoolVar(&off, "off", false, "run sub-agents on their parent's model again, and undo the related settings")
	return command(cmd, func(s session) error {
		switch {
		case off && len(s.args) > 0:
			return errors.New("give either an id or --off")
		case off:
			return clearWorkers(s)
		case len(s.args) > 0:
			return withModels(setWorkers)(s)
		}
		config, err := s.Config()
		if err == nil {
			s.sayWorkers(config.Agents.Model.Text())
		}
		return err
	})
}

func setWorkers(s session, view install.ModelView) error {
	route, result, err := s.SetWorkers(s.ctx, view.Catalog, s.args[0])
	return s.afterEdit(err, func(s session, view install.ModelView) error {
		s.say("In new threads, sub-agents now run on %s, unless the parent or an agent role names another model.", route.ID)
		s.say("%s then gets each sub-agent's task, your AGENTS.md, and the files and command output that the sub-agent reads. "+
			"When a parent forks its context into a sub-agent, it gets that whole thread too.", route.Provider.Name)
		s.say("GPT now uses Codex's v1 sub-agent tools, because OpenAI encrypts the tasks of v2.")
		s.sayIf("These values in config.toml were replaced: %s.", strings.Join(result.Displaced, ", "))
		s.say(`"codex-adapter models workers --off" undoes this.`)
		view.Changed = view.Changed || result.Changed
		s.advise(view.Only(func(m install.Model) bool { return m.ID == route.ID }))
		return nil
	})
}

func clearWorkers(s session) error {
	result, err := s.ClearWorkers()
	return s.afterEdit(err, func(s session, view install.ModelView) error {
		s.sayIf("Your earlier values are back: %s.", strings.Join(result.Restored, ", "))
		model := view.Config.Agents.Model
		s.sayWorkers(model.Text())
		if view.Catalog.Routed(model.Text()) {
			s.say("That is your own setting, at %s:%d. Remove the line to end it.", s.Home.Config(), model.Line)
		}
		view.Changed = view.Changed || result.Changed
		s.advise(view.Only(func(install.Model) bool { return false }))
		return nil
	})
}

func (s session) sayWorkers(id string) {
	if id == "" {
		s.say(`Sub-agents run on their parent's model. "codex-adapter models workers ID" chooses another.`)
		return
	}
	s.say("Sub-agents run on %s.", id)
}
