// Command codex-adapter lets Codex use any model, beside GPT.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"codex-adapter/internal/app/install"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/version"
)

// exitStatus ends the program with that status, and prints nothing, because the command has already reported the problem.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	cobra.MousetrapHelpText = "" // or Windows would refuse to run the program when Explorer starts it
	err := rootCommand().Execute()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		home, _ := settings.FindHome() // an error is ignored: we only want the secrets, to redact the message
		newOutput(os.Stderr, install.Open(home).Settings.Redact).say("codex-adapter: %v", err)
		os.Exit(1)
	}
}

// rootCommand sets none of cobra's templates. One would link text/template, whose reflection keeps every unused
// method in the binary: 4 MB more on disk and in memory.
func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "codex-adapter",
		Short: "Use any model in Codex, beside GPT",
		Long: `codex-adapter puts hosted and local models into Codex's model picker.
GPT keeps working as before.`,
		Example: `  codex-adapter run                      try it once, with no setup
  codex-adapter setup                    install it as a background service
  codex-adapter provider add deepseek    add a provider's models
  codex-adapter models fallback ID       keep working when GPT's quota is spent
  codex-adapter models workers ID        run sub-agents on a cheaper model
  codex-adapter doctor                   find out what is wrong`,
		Version:       version.Adapter,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	addSection(root, "Get started:", runCommand(), setupCommand())
	addSection(root, "Choose models:", providerCommand(), modelsCommand(), useCommand(false), aliasCommand(), refreshCatalogCommand())
	addSection(root, "See what happened, and what it cost:",
		statusCommand(), dashboardCommand(), usageCommand(), threadsCommand(), requestsCommand(), explainCommand())
	addSection(root, "Fix a problem:", doctorCommand(), logsCommand())
	addSection(root, "Control the background service:", startCommand(), stopCommand(), restartCommand(), uninstallCommand())
	root.AddCommand(serveCommand(), watchCommand())
	return root
}

// addSection adds subcommands that the help lists together under a title.
func addSection(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		parent.AddCommand(cmd)
	}
}
