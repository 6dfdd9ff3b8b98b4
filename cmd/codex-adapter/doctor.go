package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"codex-adapter/doctor"
	"codex-adapter/internal/display"
)

const desktopNote = `Older builds of the Desktop app hide routed models. Update it, or make one the default with "codex-adapter use ID".`

var levelColors = map[doctor.Level]color{doctor.OK: green, doctor.Warning: yellow, doctor.Failed: red}

func doctorCommand() *cobra.Command {
	var options doctor.Options
	var all bool
	cmd := &cobra.Command{
		Use:   "doctor [--live [MODEL]]",
		Short: "Find out what is wrong, and how to fix it",
		Long: `Check Codex, the adapter and the providers, and show each problem with its fix.
The exit status is 1 only if a problem stops the default model from working, or a --live check fails.`,
		Example: `  codex-adapter doctor
  codex-adapter doctor --fix
  codex-adapter doctor --live ollama/qwen3:8b`,
		Args:              takes(0, 1, "at most one argument, a model's id"),
		ValidArgsFunction: completeModel(false),
	}
	cmd.Flags().BoolVar(&all, "all", false, "also list the checks that passed")
	cmd.Flags().BoolVar(&options.Fix, "fix", false, "repair what is safe to repair")
	cmd.Flags().BoolVar(&options.Live, "live", false, "also ask a routed model to call a tool and write a patch, which spends a few tokens")
	return report(cmd, func(s session) (err error) {
		if len(s.args) > 0 && !options.Live {
			return errors.New(`a model is named only with --live, as in "codex-adapter doctor --live MODEL"`)
		}
		options.Home, options.Model = s.Home, s.arg("")
		options.Dir, _ = os.Getwd() // if the folder is unknown, doctor checks no project's config
		findings := doctor.Run(s.ctx, options)
		works := !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Failed })
		if s.asJSON {
			err = s.json(struct {
				OK       bool             `json:"ok"`
				Findings []doctor.Finding `json:"findings"`
				Note     string           `json:"note"`
			}{works, findings, display.Line(desktopNote)})
		} else {
			printFindings(s.output, findings, all)
		}
		if err == nil && !works {
			return exitStatus(1)
		}
		return err
	})
}

// printFindings shows problems, repairs and the results of --live. Unless all is set, one line stands for the other checks.
func printFindings(out output, findings []doctor.Finding, all bool) {
	var rows [][]cell
	passed := 0
	for _, f := range findings {
		if f.Level == doctor.OK && !f.Repaired && !f.Live && !all {
			passed++
			continue
		}
		level := cell{string(f.Level), levelColors[f.Level]}
		if f.Repaired {
			level.text = "repaired"
		}
		if f.Level != doctor.Skipped {
			rows = append(rows, []cell{level, {f.Check, dim}, {text: f.Message}})
		}
		if f.Fix != "" {
			rows = append(rows, []cell{{}, {}, {"fix: " + f.Fix, bold}})
		}
	}
	out.table(rows)
	switch {
	case passed == len(findings):
		out.say(`No problems: all %d checks passed. "codex-adapter doctor --all" lists them.`, passed)
	case passed > 0:
		out.say(`%s passed. "codex-adapter doctor --all" lists every check.`, display.Many(passed, "other check"))
	}
	if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Skipped }) {
		out.say("\nSome checks were skipped. They can run once the problems above are fixed.")
	}
	if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Repairable }) {
		out.say("\n\"codex-adapter doctor --fix\" can repair some of this.")
	}
	if all && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Check == "picker" && f.Level != doctor.Skipped }) {
		out.say("\n%s", desktopNote)
	}
}
