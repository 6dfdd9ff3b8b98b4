package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"codex-adapter/internal/app/install"
	"codex-adapter/internal/settings"
)

// session is what a command's body works with. The embedded output writes to standard output.
type session struct {
	*install.Installation
	output
	notes  output // standard error
	ctx    context.Context
	args   []string
	asJSON bool
}

// command gives cmd its body. The command takes no arguments unless cmd.Args is set.
func command(cmd *cobra.Command, body func(session) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = takes(0, 0, "no arguments")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		home, err := settings.FindHome()
		if err != nil {
			return err
		}
		in := install.Open(home)
		redact := func(text string) string { return in.Settings.Redact(text) } // looked up each time, because setup makes new secrets
		asJSON, _ := cmd.Flags().GetBool("json")                               // false where there is no such flag
		s := session{in, newOutput(cmd.OutOrStdout(), redact), newOutput(cmd.ErrOrStderr(), redact), cmd.Context(), args, asJSON}
		in.Say = s.say
		return body(s)
	}
	return cmd
}

// report is a command that also takes --json.
func report(cmd *cobra.Command, body func(session) error) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return command(cmd, body)
}

// group returns a command with subcommands. If the user names none of them, it runs the first.
func group(name, short string, subs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: subs[0].RunE}
	for _, sub := range subs {
		cmd.AddCommand(sub)
		cmd.Example += sub.Example + "\n"
	}
	cmd.Example = strings.TrimRight(cmd.Example, "\n")
	return cmd
}

// arg returns the command's one argument, or else fallback.
func (s session) arg(fallback string) string { return append(s.args, fallback)[0] }

// takes checks the number of arguments. Its message repeats none of them, since one could be a key.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New(cmd.Name() + " takes " + what)
		}
		return nil
	}
}

// completeFirst completes a command's only argument.
func completeFirst(choices func(*install.Installation) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		home, err := settings.FindHome()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.DeleteFunc(choices(install.Open(home)), func(choice string) bool {
			return !strings.HasPrefix(choice, typed)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
