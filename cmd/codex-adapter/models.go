package main

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/install"
)

// withModels wraps a command's body, so that the models are refreshed before it runs.
func withModels(body func(session, install.ModelView) error) func(session) error {
	return func(s session) error {
		if s.Broken != nil {
			return s.Broken
		}
		view, err := install.RefreshModels(s.ctx, s.Home, s.Served())
		if err != nil {
			return err
		}
		return body(s, view)
	}
}

func (s session) printModels(view install.ModelView, whenNone string) {
	if len(view.Models) == 0 {
		s.say("%s", whenNone)
		return
	}
	rows := [][]cell{cells(bold, "MODEL", "WINDOW", priceHeading, "INPUT", "EFFORTS", "")}
	for _, m := range view.Models {
		label, input, note := m.ID, "text", cell{}
		if m.DisplayName != "" {
			label += " (" + m.DisplayName + ")"
		}
		if m.TakesImages() {
			input = "text, image"
		}
		switch {
		case m.Default:
			note = cell{"default", green}
		case m.Hidden:
			note = cell{"not in the picker", dim}
		case m.Recommended:
			note = cell{text: "recommended"}
		}
		rows = append(rows, append(cells("", label, windowText(m.Window), catalog.PriceText(m.Price), input, cmp.Or(strings.Join(m.Efforts, ", "), "-")), note))
	}
	s.table(rows)
}

func windowText(tokens int) string {
	if tokens == 0 {
		return "unknown"
	}
	return strconv.Itoa(tokens)
}

const priceHeading = "IN/OUT PER 1M"

// sayWithoutTools explains why models that the user has downloaded are missing from a list.
func (s session) sayWithoutTools(ids []string) {
	s.sayIf("Left out, because Codex needs a model that can call tools: %s.", strings.Join(ids, ", "))
}

// adviseAfterRemoval is advise for a command that took models away.
func (s session) adviseAfterRemoval(view install.ModelView) {
	if id := view.Config.Model; view.Catalog.Routed(id) && !slices.ContainsFunc(view.Models, func(m install.Model) bool { return m.Default }) {
		s.notes.say("warning: Codex's default model is still %s; %s", id, view.Catalog.Instead(view.Catalog.Known(id)))
	}
	if id := view.Config.Agents.Model.Text(); view.Catalog.Routed(id) && !slices.ContainsFunc(view.Models, func(m install.Model) bool { return m.ID == id }) {
		s.notes.say(`warning: Codex's default sub-agent is still %s; run "codex-adapter models workers" with another id, or with --off`, id)
	}
	// Keep only the warnings that a removal can cause: another model's settings still name the removed one.
	view.Warnings = slices.DeleteFunc(view.Warnings, func(w catalog.Warning) bool {
		return !slices.Contains([]string{"unknown-fallback", "unknown-reviewer", "unknown-vision"}, w.Code)
	})
	s.advise(view)
}

// advise prints what is wrong, and how to make Codex see a change.
func (s session) advise(view install.ModelView) {
	for _, p := range view.Providers {
		if p.Error != "" {
			s.notes.say("warning: %s: %s", p.Name, p.Error)
		}
	}
	for _, warning := range view.Warnings {
		s.notes.say("warning: %s", warning)
	}
	switch {
	case view.CatalogError != "":
		s.notes.say("warning: Codex's picker was not updated: %s", view.CatalogError)
	case view.Changed && view.Config.Present:
		s.offerCodexRestart()
	case view.Changed && !view.Config.Paused:
		s.say(`Codex does not use the adapter yet: run "codex-adapter setup", or try it with "codex-adapter run".`)
	}
}

func modelsCommand() *cobra.Command {
	list := withModels(func(s session, view install.ModelView) error {
		if s.asJSON {
			return s.json(view)
		}
		s.printModels(view, `No routed models yet. "codex-adapter setup" finds local servers, and "codex-adapter provider add NAME" adds any provider.`)
		s.sayWithoutTools(view.WithoutTools)
		s.advise(view)
		return nil
	})
	cmd := report(&cobra.Command{
		Use:     "models",
		Short:   `List, search and adjust models; "models fallback" and "models workers" give them jobs`,
		Long:    `A routed model is any model that the adapter serves in place of GPT. Without a subcommand, list them.`,
		Example: "  codex-adapter models\n  codex-adapter models --json",
	}, list)
	cmd.Args = cobra.NoArgs // its error names an unknown subcommand
	// "provider list" and "alias list" lead people to expect this spelling too.
	cmd.AddCommand(report(&cobra.Command{Use: "list", Short: "List the routed models", Example: "  codex-adapter models list", Hidden: true}, list))
	picker := []*cobra.Command{modelsSearchCommand(), modelsAddCommand(), modelsRemoveCommand(), modelsSetCommand()}
	jobs := []*cobra.Command{modelsFallbackCommand(), modelsWorkersCommand()}
	addSection(cmd, "Choose what Codex's picker offers:", picker...)
	addSection(cmd, "Give a model a job beside GPT:", jobs...)
	for _, sub := range slices.Concat(picker, jobs) {
		cmd.Example += "\n" + sub.Example
	}
	return cmd
}

func useCommand(aliasOnly bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "use ID",
		Short: "Make a routed or GPT model Codex's default",
		Long: `Make a routed or GPT model the default for new Codex threads. A part of an id is enough
if only one model in the picker has it. Otherwise the matching models are listed.`,
		Example:           "  codex-adapter use ollama/qwen3:8b\n  codex-adapter use flash",
		Args:              takes(1, 1, `one argument, a model's id; "codex-adapter models" lists them`),
		ValidArgsFunction: completeModel(aliasOnly),
	}
	if aliasOnly {
		cmd.Short, cmd.Long, cmd.Example = "Make an alias Codex's default model", "", "  codex-adapter alias use baseline.remote-only"
	}
	return command(cmd, withModels(func(s session, view install.ModelView) error {
		id, err := view.Use(s.ctx, s.Home, s.args[0], aliasOnly)
		if err != nil {
			return err
		}
		s.say("New Codex threads now use %s.", id)
		switch native := view.Catalog.Native(id); {
		case native && view.Config.LoginFree:
			s.notes.say(`warning: GPT needs a login; sign in to Codex, then run "codex-adapter setup --login-free=false"`)
		case native && !slices.Contains(view.Catalog.NativeIDs(), id):
			s.notes.say("warning: OpenAI's list does not have %s; check the spelling, because a GPT id must be given in full", id)
		}
		s.advise(view.Only(func(m install.Model) bool { return m.ID == id }))
		return nil
	}))
}

func completeModel(aliasOnly bool) cobra.CompletionFunc {
	return completeFirst(func(in *install.Installation) []string { return install.KnownIDs(in.Home, in.Settings, aliasOnly) })
}

func refreshCatalogCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:     "refresh-catalog",
		Short:   "Ask every provider for its models now, and update Codex's catalog",
		Example: "  codex-adapter refresh-catalog",
	}, withModels(func(s session, view install.ModelView) error {
		s.sayWithoutTools(view.WithoutTools)
		if view.CatalogError != "" {
			return errors.New(view.CatalogError)
		}
		s.say("The catalog is up to date. GPT models: %d. Routed models: %d.", len(view.Catalog.NativeIDs()), len(view.Models))
		view.Changed = true // the running adapter may have changed it since Codex started
		s.advise(view)
		return nil
	}))
}

func aliasCommand() *cobra.Command {
	sub := func(name, short string, body func(session) error) *cobra.Command {
		return command(&cobra.Command{Use: name, Short: short, Example: "  codex-adapter alias " + name}, body)
	}
	list := sub("list", "List the aliases", withModels(func(s session, view install.ModelView) error {
		view = view.Only(func(m install.Model) bool { return m.Alias })
		s.printModels(view, `No aliases. Start role-model, then run "codex-adapter provider add role-model".`)
		s.advise(view)
		return nil
	}))
	recommended := sub("recommended", "Print the alias that role-model recommends", withModels(func(s session, view install.ModelView) error {
		id, err := view.Recommended()
		s.sayIf("%s", id)
		return err
	}))
	current := sub("current", "Print Codex's default model", func(s session) error {
		config, err := s.Config()
		if err == nil {
			s.say("%s", cmp.Or(config.Model, "none: Codex uses its own default"))
		}
		return err
	})
	return group("alias", "List and choose role-model's aliases", list, recommended, current, useCommand(true))
}
