package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

func modelsSearchCommand() *cobra.Command {
	return report(&cobra.Command{
		Use:               "search [WORDS...]",
		Short:             "Search all the models that your providers serve",
		Example:           "  codex-adapter models search qwen coder",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(s session) error {
		inventory, err := s.Inventory(s.ctx, func(string) bool { return true })
		if err != nil {
			return err
		}
		s.redact = s.Settings.Redactor() // built once, because there may be thousands of cells
		found := inventory.Search(s.args)
		if s.asJSON {
			inventory.Models = found
			return s.json(inventory)
		}
		switch near := inventory.Nearest(strings.Join(s.args, "-")); {
		case len(found) > 0:
			s.printServed(found)
		case len(near) > 0:
			s.say("No model's id has those words. The nearest are %s.", strings.Join(near, ", "))
		default:
			s.say(`No provider lists a model. "codex-adapter provider add" shows the providers that you can add.`)
		}
		for _, failure := range inventory.Failures {
			s.notes.say("warning: %s was not searched: %s", failure.Name, failure.Error)
		}
		return nil
	})
}

func (s session) printServed(models []install.ServedModel) {
	answer := func(fact *bool) string {
		switch {
		case fact == nil:
			return "unknown"
		case *fact:
			return "yes"
		}
		return "no"
	}
	rows := [][]cell{cells(bold, "MODEL", "WINDOW", priceHeading, "IMAGES", "TOOLS", "")}
	for _, m := range models {
		row := cells("", m.ID, windowText(m.Window), catalog.PriceText(m.Price), answer(m.Images), answer(m.Tools))
		if m.InPicker {
			row = append(row, cell{"in the picker", green})
		}
		rows = append(rows, row)
	}
	s.table(rows)
	if slices.ContainsFunc(models, func(m install.ServedModel) bool { return !m.InPicker && answer(m.Tools) != "no" }) {
		s.say(`Put one into Codex's picker with "codex-adapter models add ID".`)
	} else if slices.ContainsFunc(models, func(m install.ServedModel) bool { return !m.InPicker }) {
		s.say("A model that cannot call tools is left out of the picker, because Codex needs them.")
	}
}

func modelsAddCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:               "add ID...",
		Short:             "Put a provider's model into Codex's picker",
		Example:           "  codex-adapter models add openrouter/qwen/qwen3-coder",
		Args:              takes(1, manyArgs, `the ids of models; "codex-adapter models search WORDS" finds them`),
		ValidArgsFunction: completeEach(addableIDs),
	}, func(s session) error {
		added, err := s.AddModels(s.ctx, s.args)
		return s.afterEdit(err, func(s session, view install.ModelView) error {
			view = view.Only(func(m install.Model) bool {
				return slices.ContainsFunc(added, func(a install.ServedModel) bool { return a.Provider == m.Provider.Name && a.Name == m.Name })
			})
			s.printModels(view, "Added. It appears once its provider can be used.")
			s.advise(view)
			return nil
		})
	})
}

// addableIDs asks only the providers that need no key command, which might prompt in the middle of a completion.
func addableIDs(in *install.Installation, _ []string) (ids []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	inventory, _ := in.Inventory(ctx, func(name string) bool { return len(in.Settings.Providers[name].KeyCommand) == 0 })
	for _, m := range inventory.Models {
		if !m.InPicker && (m.Tools == nil || *m.Tools) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func modelsRemoveCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:               "remove ID...",
		Short:             "Take a model out of Codex's picker",
		Example:           "  codex-adapter models remove ollama/llama3.2:3b",
		Args:              takes(1, manyArgs, `the ids of models; "codex-adapter models" lists them`),
		ValidArgsFunction: completeEach(routedIDs),
	}, func(s session) error {
		return s.afterEdit(s.RemoveModels(s.ctx, s.args), func(s session, view install.ModelView) error {
			s.say("Removed %s from the picker.", strings.Join(s.args, ", "))
			s.adviseAfterRemoval(view)
			return nil
		})
	})
}

func modelsSetCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:   "set ID KEY=VALUE...",
		Short: "Change a model's settings, or the name that the picker shows",
		Long: "Change a model's settings. They override what its provider says about it.\n" +
			"KEY= with no value removes a setting, and commas separate a list.\n\nKeys:" + modelKeysHelp(),
		Example: `  codex-adapter models set lab/coder name="Lab coder" window=128000 efforts=low,high
  codex-adapter models set azure/my-deployment family=claude
  codex-adapter models set lab/coder body.temperature=0.6 headers.X-Team=blue
  codex-adapter models set lab/coder body.chat_template_kwargs.enable_thinking=false`,
		Args:              takes(2, manyArgs, "a model's id and at least one KEY=VALUE"),
		ValidArgsFunction: completeAssignment,
	}, func(s session) error {
		id, err := s.SetModel(s.ctx, s.args[0], s.args[1:])
		return s.afterEdit(err, func(s session, view install.ModelView) error {
			view = view.Only(func(m install.Model) bool { return m.ID == id })
			s.printModels(view, `Saved. The model is not in the picker; "codex-adapter models add ID" puts it there.`)
			s.advise(view)
			return nil
		})
	})
}

func completeAssignment(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	key, _, hasKey := strings.Cut(typed, "=")
	choices, directive := completeEach(func(in *install.Installation, args []string) (choices []string) {
		values := map[string][]string{
			"edits": {"patch", "replace"}, "modalities": {"text", "text,image"}, "family": provider.FamilyNames(), "dialect": settings.Dialects(),
		}[key]
		switch {
		case len(args) == 0:
			return routedIDs(in, args)
		case !hasKey:
			for _, key := range settings.ModelKeys() {
				choices = append(choices, key+"=")
			}
		case key == "fallback" || key == "vision" || key == "reviewer":
			values = routedIDs(in, args)
		}
		for _, value := range values {
			choices = append(choices, key+"="+value)
		}
		return choices
	})(cmd, args, typed)
	if len(args) > 0 && !hasKey {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return choices, directive
}

func modelsFallbackCommand() *cobra.Command {
	var off bool
	cmd := &cobra.Command{
		Use:   "fallback [ID...]",
		Short: "Choose the models that take over when GPT's quota is spent",
		Long: "Choose the routed models that continue GPT threads while GPT's quota is spent. They are tried in order.\n" +
			"Their provider gets the whole thread, so there is no fallback by default. Without an id, show the current choice.\n\n" +
			"The Desktop app may disable Send for every model once the quota is spent. Codex in a terminal keeps working,\n" +
			`and "codex-adapter setup --login-free" is reported to unlock Desktop for routed models.`,
		Example:           "  codex-adapter models fallback deepseek/deepseek-v4-pro",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: completeEach(routedIDs),
	}
	cmd.Flags().BoolVar(&off, "off", false, "remove the fallback, so that GPT threads stop while the quota is spent")
	return command(cmd, func(s session) (err error) {
		switch {
		case off && len(s.args) > 0:
			return errors.New("give either ids or --off")
		case off || len(s.args) > 0:
			err = s.SetGPTFallback(s.ctx, s.args)
		}
		return s.afterEdit(err, func(s session, _ install.ModelView) error {
			s.sayFallback()
			return nil
		})
	})
}

func (s session) sayFallback() {
	if ids := s.Settings.Native.Fallback; len(ids) > 0 {
		s.say("While GPT's quota is spent, GPT threads go on with %s. A fallback's provider gets the whole thread.", strings.Join(ids, ", then "))
	} else {
		s.say(`GPT has no fallback. "codex-adapter models fallback ID" sets one.`)
	}
}

// manyArgs limits the number of arguments for a command that takes a list.
const manyArgs = 1000

// afterEdit refreshes the models after an edit of the settings, and then runs report. If the edit failed with err, it
// returns that instead.
func (s session) afterEdit(err error, report func(session, install.ModelView) error) error {
	if err != nil {
		return err
	}
	s.Reread()
	return withModels(report)(s)
}

func routedIDs(in *install.Installation, _ []string) (ids []string) {
	for _, route := range catalog.Open(in.Home, in.Settings, nil).Routes() {
		ids = append(ids, route.ID)
	}
	return ids
}

// completeEach is completeFirst for a command that takes any number of arguments.
func completeEach(choices func(in *install.Installation, args []string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeFirst(func(in *install.Installation) []string { return choices(in, args) })(cmd, nil, typed)
	}
}
