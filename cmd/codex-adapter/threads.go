package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/threads"
)

const (
	listedThreads = 20
	longestTitle  = 60 // characters
)

func threadsCommand() *cobra.Command {
	cmd := report(&cobra.Command{
		Use:   "threads [N]",
		Short: "List recent threads with their titles, models and cost, or hand one to GPT",
		Example: `  codex-adapter threads                 the last 20
  codex-adapter threads allow-gpt ID    let a routed thread go to GPT
  codex-adapter threads detach --all    make threads work without the adapter`,
		Args: takes(0, 1, "at most one argument: a number of threads, allow-gpt or detach"),
	}, listThreads)
	cmd.AddCommand(allowGPTCommand(), detachCommand())
	return cmd
}

// listedThread is a row of the list. Its sums and models include those of its sub-agents.
type listedThread struct {
	journal.Thread
	SubAgents  int  `json:"sub_agents,omitempty"`
	GPTAllowed bool `json:"gpt_allowed,omitempty"`

	// These are read from Codex's files, and are empty if it has none for the thread.
	Title  string `json:"title,omitempty"`
	Folder string `json:"folder,omitempty"`
}

func listThreads(s session) error {
	n, err := strconv.Atoi(s.arg(strconv.Itoa(listedThreads)))
	if err != nil || n < 1 {
		return fmt.Errorf(`%q is neither a number of threads, nor allow-gpt or detach; see "codex-adapter threads --help"`, s.args[0])
	}
	recent, err := recentThreads(s.Installation)
	if err != nil {
		return err
	}
	known, files := openThreads(s.Installation), threads.NewIndex(s.Home)
	list := withSubAgents(recent, files.Root)
	list = list[:min(n, len(list))]
	for _, thread := range list {
		if len(thread.Models) == 0 { // every request of this thread was refused, to keep it from OpenAI
			thread.Models = []string{cmp.Or(known.Privacy(thread.ID, "").Model, "unknown")}
		}
		record, _ := known.Record(thread.ID)
		thread.GPTAllowed = record.Allowed && record.Handed.IsZero()
		thread.Title, thread.Folder = s.shorten(files.Title(thread.ID), longestTitle), files.Folder(thread.ID)
	}
	switch {
	case s.asJSON:
		return s.json(list)
	case len(list) == 0:
		s.say(noRequests)
	default:
		s.table(threadRows(list))
	}
	return nil
}

// withSubAgents counts each sub-agent's requests with the user's thread that started it. The list stays newest first.
func withSubAgents(recent []journal.Thread, rootOf func(id string) string) []*listedThread {
	list, byID := []*listedThread{}, map[string]*listedThread{}
	for _, thread := range recent {
		id := rootOf(thread.ID)
		root := byID[id]
		if root == nil {
			root = &listedThread{Thread: journal.Thread{ID: id, Last: thread.Last}}
			list, byID[id] = append(list, root), root
		}
		root.Add(&thread.Sum)
		first, rest := thread.Models, root.Models // the thread's own models come before its sub-agents'
		if thread.ID == id {
			root.Purpose = thread.Purpose
		} else {
			root.SubAgents++
			first, rest = rest, first
		}
		root.Models = slices.Concat(first, slices.DeleteFunc(slices.Clone(rest), func(model string) bool { return slices.Contains(first, model) }))
	}
	return list
}

func threadRows(list []*listedThread) [][]cell {
	rows := [][]cell{cells(bold, "THREAD", "LAST USED", "REQUESTS", "COST", "MODELS", "FOLDER", "TITLE")}
	for _, thread := range list {
		models := strings.Join(thread.Models, ", ")
		if thread.SubAgents > 0 {
			models += " (" + display.Many(thread.SubAgents, "sub-agent") + ")"
		}
		row := []cell{
			{thread.ID, dim}, {text: thread.Last.Local().Format("Jan 02 15:04")}, {text: strconv.Itoa(thread.Requests)}, {text: thread.Price()},
			{text: models}, {text: cmp.Or(withTilde(thread.Folder), "-")}, {text: cmp.Or(thread.Title, "-")},
		}
		if thread.GPTAllowed {
			row = append(row, cell{"GPT allowed", yellow})
		}
		rows = append(rows, row)
	}
	return rows
}

// shorten makes outside text one line of at most limit characters. It redacts first, since a cut could leave part of a secret.
func (o output) shorten(text string, limit int) string {
	letters := []rune(display.Words(o.clean(text)))
	if len(letters) <= limit {
		return string(letters)
	}
	return strings.TrimSpace(string(letters[:limit-1])) + "…"
}

// withTilde writes the user's home folder as "~".
func withTilde(path string) string {
	if home, err := os.UserHomeDir(); err == nil {
		if below, err := filepath.Rel(home, path); err == nil && filepath.IsLocal(below) {
			return filepath.Join("~", below)
		}
	}
	return path
}

func recentThreads(in *install.Installation) ([]journal.Thread, error) {
	history, err := journal.Read(in.Home.Journal())
	if err != nil {
		return nil, err
	}
	// Codex also makes a thread for each title, approval review and round of memories, and a user never opens those.
	return slices.DeleteFunc(history.Threads(journal.Filter{}), func(thread journal.Thread) bool {
		return slices.Contains([]string{"title", codexwords.SourceReviewer, codexwords.SourceMemories}, thread.Purpose)
	}), nil
}

func recentThreadIDs(in *install.Installation) (ids []string) {
	recent, _ := recentThreads(in) // Codex's session files name the threads too
	for _, thread := range recent {
		ids = append(ids, thread.ID)
	}
	return ids
}

func openThreads(in *install.Installation) *threads.Threads {
	return threads.Open(in.Home, catalog.Open(in.Home, in.Settings, nil).Native)
}

func allowGPTCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:   "allow-gpt ID",
		Short: "Let a routed thread, and forks of it, go to GPT",
		Long: `Codex often resumes or forks a routed thread on GPT without being asked. That would send the
thread's history to OpenAI, so the adapter refuses unless you allow it.

The quickest way to allow it is to reply "use GPT" in the thread. This command also allows the
thread's forks, its sub-agents and OpenAI's voice. The permission ends when the thread returns
from GPT to a routed model.`,
		Example:           "  codex-adapter threads allow-gpt 01a2d76e-853d",
		Args:              takes(1, 1, "one argument, a thread's id or the start of one"),
		ValidArgsFunction: completeFirst(recentThreadIDs),
	}, func(s session) error {
		known := openThreads(s.Installation)
		id, err := known.Resolve(s.args[0], recentThreadIDs(s.Installation)...)
		if err != nil {
			return err
		}
		if _, recordedRouted := known.RoutedRecord(id); known.Privacy(id, "").Owner == threads.GPT && !recordedRouted {
			s.say("Thread %s is already a GPT thread.", id)
			return nil
		}
		if err := known.Allow(id); err != nil {
			return err
		}
		s.say("Thread %s may now go to GPT. OpenAI gets its whole history at its next GPT turn.", id)
		return nil
	})
}
