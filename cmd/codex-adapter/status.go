package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/health"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/logfile"
)

var configColors = map[string]color{"current": green, "outdated": red, "direct": yellow, "absent": yellow, "invalid": red}

// judgedStatus is a status with a health report. Only a running adapter has one.
type judgedStatus struct {
	install.Status
	Health *health.Report `json:"health,omitempty"`
}

func statusCommand() *cobra.Command {
	return report(&cobra.Command{
		Use:     "status",
		Short:   "Show whether the adapter is running, Codex uses it, and each provider works",
		Long:    "Show whether the adapter is running, Codex uses it, and each provider works. The exit status is 1 if it is not running.",
		Example: "  codex-adapter status\n  codex-adapter status --json",
	}, func(s session) error {
		status := judgedStatus{Status: s.Status(s.ctx)}
		if status.Adapter != nil {
			e := health.Evidence{Home: s.Home, Settings: s.Served(), Adapter: *status.Adapter}
			e.Config, e.ConfigErr = s.Config()
			if s.Broken != nil { // the adapter may not have read the edit yet
				e.Adapter.SettingsError = s.Broken.Error()
			}
			status.Health = new(health.Judge(e))
		}
		if !s.asJSON {
			s.printStatus(status)
		} else if err := s.json(status); err != nil {
			return err
		}
		if !status.Running {
			return exitStatus(1)
		}
		return nil
	})
}

func (s session) printStatus(status judgedStatus) {
	adapter := cell{status.Error, red}
	var details [][]cell
	switch a := status.Adapter; {
	case a != nil:
		adapter = cell{fmt.Sprintf("running for %s, version %s, pid %d", time.Since(a.Started).Round(time.Second), a.Version, a.PID), green}
		details = append(healthRows(*status.Health), field("Requests in flight", a.ActiveRequests, ""))
	case status.Error == control.ErrHung.Error(): // the error has no advice to kill the process, so a restart can end it
		adapter.text += `; run "codex-adapter restart"`
	case status.Config != "absent": // without our lines, the config.toml row already advises setup
		adapter.text += `; run "codex-adapter start"`
	}
	for _, problem := range status.Problems {
		details = append(details, field("Problem", problem, red))
	}
	s.table(append([][]cell{
		{{"Adapter", bold}, adapter},
		field("Port", status.Port, ""),
		field("Service", describeService(s.Service), ""),
		field("Codex home", status.Home, ""),
		field("config.toml", health.ConfigWords[status.Config], configColors[status.Config]),
		field("Default model", cmp.Or(status.Model, "Codex's own choice"), ""),
	}, details...))
}

func healthRows(report health.Report) [][]cell {
	rows := [][]cell{field("Health", report.Verdict(), map[bool]color{true: green, false: yellow}[report.Healthy])}
	for _, p := range report.Providers {
		tone := green
		if p.Failing {
			tone = red
		} else if p.Doubtful {
			tone = yellow
		}
		rows = append(rows, field(p.Title, p.State, tone))
		for sentence := range strings.SplitAfterSeq(p.Fix, ". ") {
			if sentence != "" {
				rows = append(rows, cells("", "", sentence))
			}
		}
		for _, warning := range p.Warnings {
			rows = append(rows, cells(yellow, "", warning.Text), cells("", "", warning.Fix))
		}
	}
	return rows
}

func logsCommand() *cobra.Command {
	const recent = 200
	cmd := &cobra.Command{Use: "logs", Short: "Show the end of the adapter's log", Example: "  codex-adapter logs\n  codex-adapter logs -f"}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep showing new lines, until Ctrl-C")
	return command(cmd, func(s session) error {
		log := logfile.Reader{Path: s.Home.Log()}
		lines, err := log.Next()
		if err != nil {
			return err
		}
		show := func(line string) { s.say("%s", line) }
		for _, line := range lines[max(0, len(lines)-recent):] {
			show(line)
		}
		if *follow {
			return log.Follow(s.ctx, show)
		}
		if len(lines) == 0 {
			s.say("Nothing has been logged to %s yet.", log.Path)
		}
		return nil
	})
}
