package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/detach"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/app/oneshot"
	"codex-adapter/internal/app/service"
)

const (
	needsAdapter = `Codex now needs "codex-adapter start", or "codex-adapter stop --direct" to reach OpenAI without the adapter.`
	restartCodex = `Restart open Codex windows, and run "codex app-server daemon restart" if you use Codex in a terminal.`
)

func startCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:   "start",
		Short: "Start the adapter",
		Long: `Start the service, or serve in this terminal after "setup --no-service".
This also restores the lines that "stop --direct" removed from config.toml.`,
		Example: "  codex-adapter start",
	}, func(s session) error { return s.start(false) })
}

func restartCommand() *cobra.Command {
	return command(&cobra.Command{
		Use:     "restart",
		Short:   "Start a new adapter, while the old one finishes its requests",
		Example: "  codex-adapter restart",
	}, func(s session) error { return s.start(true) })
}

func (s session) start(restart bool) error {
	started, err := s.Start(s.ctx, restart)
	if err != nil {
		return err
	}
	ctx := s.untilSignal()
	if started.Already {
		s.say("The adapter is already serving %s on port %d.", s.Home, s.Settings.Port)
	} else {
		s.say("Serving %s on port %d.", s.Home, s.Settings.Port)
	}
	s.sayIfUnwatched()
	if s.Broken != nil {
		s.say("The last good settings are in use, because of %v", s.Broken)
	}
	if started.Config.Changed {
		s.say("Codex goes through the adapter again.")
		s.sayIf("Its default model is %s again.", started.Config.Model)
		s.offerCodexRestart()
	} else if state, err := s.Config(); err == nil && !state.Current {
		s.say(`Codex is not set to use this adapter; run "codex-adapter setup".`)
	}
	if started.Server == nil {
		return nil
	}
	if err := started.Server.Run(ctx, os.Stderr); err != nil {
		return err
	}
	s.sayStopped("Stopped.")
	return nil
}

// untilSignal returns a context that ends at the first signal, so that the adapter can finish its requests in flight. A
// second signal ends the program at once.
func (s session) untilSignal() context.Context {
	ctx, cancel := context.WithCancel(s.ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		s.say("Finishing the requests in flight. Press Ctrl-C again to end them now.")
		cancel()
		<-signals
		s.say(needsAdapter)
		os.Exit(1)
	}()
	return ctx
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: service.Command, Short: "Serve as the background service", Hidden: true}
	port := cmd.Flags().Int("port", 0, "the port to serve on")
	standIn := cmd.Flags().Bool(service.StandInFlag, false, "serve until the service can be started")
	return command(cmd, func(s session) error {
		ctx, release := signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
		defer release()
		return s.Serve(ctx, cmp.Or(*port, s.Settings.Port), *standIn)
	})
}

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Stop the adapter; requests in flight still finish",
		Long: `Stop the adapter. Requests in flight get a minute to finish. Codex then waits until the adapter
is back: config.toml still points at the adapter, so that no routed thread goes to OpenAI by accident.`,
		Example: `  codex-adapter stop
  codex-adapter stop --direct    and let Codex reach OpenAI by itself`,
	}
	direct := cmd.Flags().Bool("direct", false, "also remove the adapter's lines and a routed default model from config.toml")
	return command(cmd, func(s session) error {
		stopped, err := s.Stop(s.ctx, *direct)
		if stopped.Config.Changed {
			s.say(`Codex now talks to OpenAI directly. "codex-adapter start" puts the adapter back.`)
			s.say("Routed threads need the adapter: do not resume them without it.")
			if stopped.Config.RemovedTable {
				s.say(`Threads made without a login need the provider table that "codex-adapter start" writes.`)
			}
			s.sayLifted(stopped.Config)
		}
		s.sayLeftOver(stopped)
		switch {
		case err != nil:
			return err
		case stopped.WasRunning:
			s.sayStopped("Stopped.")
		default:
			s.sayStopped("The adapter was not running.")
		}
		return nil
	})
}

func (s session) sayStopped(message string) {
	s.say("%s", message)
	if state, _ := s.Config(); state.Present {
		s.say(needsAdapter)
	}
}

// sayDependentThreads says how many threads Codex cannot resume without the adapter. all is false if there were too many
// threads to check every one.
func (s session) sayDependentThreads(n int, all bool) {
	count := strconv.Itoa(n)
	if !all {
		count += " of the newest, and the older ones were not checked"
	}
	if n > 0 || !all {
		s.say(`Threads that need the adapter: %s. "codex-adapter threads detach --all" makes them resumable with plain Codex, on GPT.`, count)
	}
}

// sayLeftOver names what a stop or an uninstall could not finish at once.
func (s session) sayLeftOver(stopped install.Stopped) {
	if fault := stopped.Config.Invalid; fault != nil {
		s.say("Codex cannot start because of %v. Then run this command again, to restore any values that setup replaced.", fault)
	}
	if stopped.Draining {
		s.say("The requests in flight have up to a minute to finish in the background.")
	}
}

// sayLifted says what else changed when the adapter's lines were taken out of config.toml.
func (s session) sayLifted(config configtoml.Result) {
	s.sayIf("%s is no longer the default model.", config.Model)
	s.sayIf("%s is no longer the default sub-agent.", config.Workers)
	s.sayIf("Your own default_subagent_model in config.toml is still %s, which needs the adapter. Remove that line, or Codex cannot start sub-agents.", config.KeptWorkers)
	s.sayIf("Your earlier values are back: %s.", strings.Join(config.Restored, ", "))
	if config.KeptTable {
		s.say("[model_providers.%s] stays in config.toml, unused, because it holds keys of yours.", configtoml.ProviderID)
	}
	s.say(restartCodex)
}

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the service, and the adapter's lines from config.toml",
		Example: `  codex-adapter uninstall
  codex-adapter uninstall --purge    and delete settings, keys, caches and backups`,
	}
	purge := cmd.Flags().Bool("purge", false, "also delete settings, keys, caches, the journal and backups")
	return command(cmd, func(s session) error {
		if s.Absent() {
			s.say("Nothing is installed in %s.", s.Home)
			return nil
		}
		dependent, counted := detach.Count(s.Home, s.Settings) // count first, because a purge deletes the list of routed ids
		stopped, err := s.Uninstall(s.ctx, *purge)
		if stopped.Config.Changed {
			s.say("Removed the adapter's lines from %s.", s.Home.Config())
			s.sayLifted(stopped.Config)
		}
		s.sayDependentThreads(dependent, counted)
		s.sayLeftOver(stopped)
		s.sayLingering(stopped.Lingering)
		switch {
		case err != nil:
			return err
		case stopped.NothingStored:
			s.say("Uninstalled. %s was already gone.", s.Home.Dir())
		case *purge:
			s.say("Uninstalled, and deleted %s.", s.Home.Dir())
		default:
			s.say("Uninstalled. Settings, keys and caches stay in %s; --purge deletes them.", s.Home.Dir())
		}
		return nil
	})
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [--codex PATH] [-- CODEX ARGS]",
		Short: "Run Codex once with your models, without installing anything",
		Long: `Run Codex once, with a private adapter on a free port. config.toml and your settings do not change.
It uses the providers that you have added, or else the local servers that are running.

To try a provider that you have not added, set its key variable and name a model with
-m PRESET/MODEL. The key is not stored. "codex-adapter provider add" lists the presets
and their variables.

Input, output, signals and the exit status are Codex's.`,
		Example: `  codex-adapter run
  codex-adapter run -- exec -m ollama/qwen3 "explain this repository"
  DEEPSEEK_API_KEY=… codex-adapter run -- -m deepseek/deepseek-flash`,
		Args: cobra.ArbitraryArgs,
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf(`%w; Codex's own flags go after --, as in "codex-adapter run -- -m ID"`, err)
	})
	cmd.Flags().SetInterspersed(false) // everything after the first argument that is not a flag goes to Codex
	codex := cmd.Flags().String("codex", "", "the `path` of the Codex program")
	return command(cmd, func(s session) error {
		if s.Broken != nil {
			return s.Broken
		}
		status, err := oneshot.Run(s.ctx, oneshot.Options{Home: s.Home, Settings: s.Settings, Codex: *codex, Args: s.args, Warn: s.notes.say})
		return cmp.Or[error](err, exitStatus(status))
	})
}
