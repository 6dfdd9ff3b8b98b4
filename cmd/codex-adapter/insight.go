package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cli/browser"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/dashboard"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/journal"
)

const noRequests = "no request has been recorded yet; ask Codex something first"

var outcomeColors = map[journal.Outcome]color{journal.Completed: green, journal.Incomplete: yellow, journal.Failed: red}

// filterFlags gives a command the flags that choose requests.
func filterFlags(cmd *cobra.Command) *journal.Query {
	query, flags := &journal.Query{}, cmd.Flags()
	flags.StringVar(&query.Since, "since", "", "only requests from this `time` on: today, yesterday, week (today and the six days before), an age such as 90m or 7d, or a date such as 2027-01-31")
	flags.StringVar(&query.Until, "until", "", "only requests before this `time`; a day or a date means the midnight at which it begins")
	flags.StringVar(&query.Model, "model", "", "only requests of the model with this `ID`")
	flags.StringVar(&query.Outcome, "outcome", "", "only requests that ended in this `way`: completed, incomplete, failed or cancelled")
	flags.StringVar(&query.Thread, "thread", "", "only requests of the thread whose id has this `part`")
	flags.StringVar(&query.Search, "search", "", "only requests with these `words` in their row or details, such as a model, \"HTTP 429\" or \"cache break\"")
	oneOf := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	times := oneOf("today", "yesterday", "week", "7d")
	for flag, complete := range map[string]cobra.CompletionFunc{
		"since": times, "until": times, "thread": oneOf(), "search": oneOf(), "outcome": oneOf("completed", "incomplete", "failed", "cancelled"),
		"model": completeEach(func(in *install.Installation, _ []string) []string {
			return install.KnownIDs(in.Home, in.Settings, false)
		}),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // it fails only for a flag that does not exist
	}
	return query
}

// sayNone says that a query chose no request.
func (s session) sayNone(query journal.Query, filter journal.Filter) {
	switch query {
	case journal.Query{}:
		s.say(noRequests)
	case journal.Query{Since: query.Since}:
		s.say("no request since %s", filter.Since.Local().Format(time.DateTime))
	default:
		s.say(`no request matches these filters; without any, "codex-adapter usage" lists the ids of the models that were used`)
	}
}

func requestsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "requests [N]",
		Short: "List the latest requests to models, newest first",
		Example: `  codex-adapter requests              the last 10
  codex-adapter requests 50 --json
  codex-adapter requests --outcome failed --since yesterday --until today`,
		Args: takes(0, 1, "at most one argument, a number of requests"),
	}
	query := filterFlags(cmd)
	return report(cmd, func(s session) error {
		n, err := strconv.Atoi(s.arg("10"))
		if err != nil || n < 1 {
			return fmt.Errorf("%q is not a number of requests; give one such as 20", s.args[0])
		}
		filter, err := query.Filter(time.Now(), explain.Text)
		if err != nil {
			return err
		}
		s.redact = s.Settings.Redactor() // built once, because there may be thousands of rows
		records, err := journal.Matching(s.Home.Journal(), filter, n)
		switch {
		case err != nil:
			return err
		case s.asJSON:
			return s.json(records)
		case len(records) == 0:
			s.sayNone(*query, filter)
			return nil
		}
		rows := [][]cell{cells(bold, "ID", "BEGAN", "MODEL", "OUTCOME", "FIRST TOKEN", "TOTAL", "IN", "CACHED", "OUT", "COST", "")}
		for _, r := range records {
			row := explain.List(r)
			if len(row.Tags) > 0 {
				row.Model += " (" + strings.Join(row.Tags, ", ") + ")"
			}
			rows = append(rows, slices.Concat(
				[]cell{{row.ID, dim}, {text: row.Began}, {text: row.Model}, {string(row.Outcome), outcomeColors[row.Outcome]}},
				figureCells(row.Wait, row.Total, row.Input, row.Cached, row.Output, row.Cost), cells(yellow, row.Note)))
		}
		s.table(rows)
		return nil
	})
}

func figureCells(figures ...string) []cell {
	row := cells("", figures...)
	for i := range row {
		if row[i].text == explain.None {
			row[i].color = dim
		}
	}
	return row
}

func explainCommand() *cobra.Command {
	return report(&cobra.Command{
		Use:     "explain [ID|latest]",
		Short:   "Show what happened in one request: its attempts, cost, cache and any failure's cause",
		Example: "  codex-adapter explain         the newest request\n  codex-adapter explain 7kq2    the start of an id is enough",
		Args:    takes(0, 1, "at most one argument, a request's id"),
	}, func(s session) error {
		id := s.arg(journal.Latest)
		record, err := journal.Find(s.Home.Journal(), id)
		switch {
		case errors.Is(err, journal.ErrNotFound) && id == journal.Latest:
			return errors.New(noRequests)
		case errors.Is(err, journal.ErrNotFound):
			return fmt.Errorf(`the journal has no request %q; "codex-adapter requests" lists the ids`, id)
		case err != nil:
			return err
		}
		explanation := explain.Request(s.ctx, record, s.Settings)
		if s.asJSON {
			return s.json(explanation)
		}
		var rows [][]cell
		for _, fact := range explanation.Facts {
			rows = append(rows, []cell{{fact.Label, dim}, {text: fact.Text}})
		}
		s.table(rows)
		return nil
	})
}

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum up requests, tokens, cost and time to first token by model",
		Example: `  codex-adapter usage                all that the journal holds
  codex-adapter usage --since 7d
  codex-adapter usage --since yesterday --until today`,
	}
	query := filterFlags(cmd)
	return report(cmd, func(s session) error {
		now := time.Now()
		filter, err := query.Filter(now, explain.Text)
		if err != nil {
			return err
		}
		history, err := journal.Read(s.Home.Journal())
		if err != nil {
			return err
		}
		usage := history.Usage(filter)
		var quota *journal.Quota
		if usage.All.PlanRequests > 0 {
			if quota = history.Quota(); quota != nil && quota.Lapsed(now) {
				quota = nil
			}
		}
		switch {
		case s.asJSON:
			return s.json(struct {
				journal.Usage
				Quota *journal.Quota `json:"quota,omitempty"`
			}{usage, quota})
		case len(usage.Models) == 0:
			s.sayNone(*query, filter)
			return nil
		}
		s.printUsage(usage)
		if quota != nil {
			s.say("ChatGPT: %s.", explain.Quota(*quota, now))
		}
		return nil
	})
}

func (s session) printUsage(usage journal.Usage) {
	row := func(name cell, sum journal.Sum) []cell {
		f := explain.Spell(sum)
		return append([]cell{name}, figureCells(f.Requests, f.Failed, f.Input, f.Cached, f.Output, f.Cost)...)
	}
	rows := [][]cell{cells(bold, "MODEL", "REQUESTS", "FAILED", "IN", "CACHED", "OUT", "COST", "FIRST TOKEN", "95TH PERCENTILE")}
	for _, t := range usage.Models {
		rows = append(rows, append(row(cell{text: t.Model}, t.Sum), figureCells(explain.Wait(t.MedianMS), explain.Wait(t.SlowMS))...))
	}
	if len(usage.Models) > 1 {
		rows = append(rows, row(cell{"Total", bold}, usage.All.Sum))
	}
	s.table(rows)
	s.say("\n%s", strings.Join(explain.Notes(usage), "\n"))
}

func dashboardCommand() *cobra.Command {
	return report(&cobra.Command{
		Use:   "dashboard",
		Short: "Open a page with the adapter's health, costs, failures and requests",
		Long: `Prints the dashboard's link and, in a terminal, opens it. The link holds a read-only token, so keep it
to yourself.`,
		Example: "  codex-adapter dashboard\n  codex-adapter dashboard --json    only print the link",
	}, func(s session) error {
		// The page's script reads the token from the link, so first make sure that our adapter is what serves the page.
		client := s.Client()
		if err := client.Hello(s.ctx); errors.Is(err, control.ErrNotRunning) {
			return fmt.Errorf(`%w; run "codex-adapter start"`, err)
		} else if err != nil {
			return fmt.Errorf(`%w; run "codex-adapter doctor"`, err)
		}
		link := dashboard.Link(client.Port, client.Token)
		s.redact = func(text string) string { return text } // this is the one place where the token is shown
		if s.asJSON {
			return s.json(map[string]string{"url": link})
		}
		s.say("%s", link)
		if !term.IsTerminal(int(os.Stdout.Fd())) {
			return nil
		}
		if page := s.Home.File("dashboard.html"); dashboard.WriteOpener(page, link) == nil {
			_ = browser.OpenFile(page) // even if this succeeds, a sandboxed browser may be unable to read the file
		}
		s.say("If no page opens, paste that link into a browser.")
		return nil
	})
}
