package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"codex-adapter/internal/app/detach"
	"codex-adapter/internal/display"
)

func detachCommand() *cobra.Command {
	var all bool
	cmd := command(&cobra.Command{
		Use:   "detach {ID | --all}",
		Short: "Make threads resumable with plain Codex, on GPT",
		Long: `Move threads to GPT, and remove from their session files the data that only the adapter can read.
Only threads that the adapter served are moved, and they are listed first.
OpenAI gets a detached thread's whole history at its next turn. The old files are kept.`,
		Example:           "  codex-adapter threads detach 01a2d76e-853d\n  codex-adapter threads detach --all",
		Args:              takes(0, 1, "a thread's id, or --all"),
		ValidArgsFunction: completeFirst(recentThreadIDs),
	}, func(s session) error {
		if all == (len(s.args) == 1) {
			return errors.New("detach takes a thread's id, or --all")
		}
		detacher := detach.New(s.Home, s.Settings)
		defer detacher.Close()
		if all {
			return detachThreads(s, detacher, detacher.Attached(s.ctx))
		}
		id, err := openThreads(s.Installation).Resolve(s.args[0])
		if err != nil {
			return err
		}
		thread, err := detacher.Find(id)
		if err != nil {
			return err
		}
		return detachThreads(s, detacher, []*detach.Thread{thread})
	})
	cmd.Flags().BoolVar(&all, "all", false, "detach every thread that needs the adapter")
	return cmd
}

func detachThreads(s session, detacher *detach.Detacher, list []*detach.Thread) (failure error) {
	if len(list) == 0 {
		s.say("No thread needs the adapter.")
		return nil
	}
	s.say("Detaching %s:", display.Many(len(list), "thread"))
	for _, thread := range list {
		s.say("  %s  %s", thread.ID, cmp.Or(s.shorten(detacher.Title(thread), longestTitle), "(no title)"))
	}
	detacher.Detach(s.ctx, list...)
	var detached []string
	for _, thread := range list {
		switch {
		case thread.Err != nil:
			s.notes.say("codex-adapter: %s is not detached: %v", thread.ID, thread.Err)
			failure = exitStatus(1)
		case thread.Changed:
			detached = append(detached, thread.ID)
		default:
			s.say("%s does not need the adapter.", thread.ID)
		}
	}
	if len(detached) == 0 {
		return failure
	}
	if len(detached) == 1 {
		s.say("Detached %s.", detached[0])
	} else {
		s.say("Detached %s.", display.Many(len(detached), "thread"))
	}
	s.say("A detached thread resumes on GPT, which hands its whole history to OpenAI at its next turn.")
	s.say("Any session file that was edited is kept as it was in %s.", detach.Backups(s.Home))
	return failure
}
