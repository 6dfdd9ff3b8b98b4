package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"codex-adapter/internal/app/install"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/provider"
	"codex-adapter/websearch"
)

func setupCommand() *cobra.Command {
	var options install.Options
	var noService, loginFree bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Install the adapter and point Codex at it",
		Long: `Find local model servers, start the adapter as a user service, and point Codex at it.
Your default model does not change. If a provider's API key is in the environment, setup
offers to add that provider. It uses no such key unless you agree.

If you are not signed in to OpenAI, setup makes Codex work without a login, hides GPT, and
makes one of your other models the default. Run setup again after you sign in.

It is safe to run setup again: it keeps your earlier choices. Run it with a newer
codex-adapter to upgrade the service.`,
		Example: `  codex-adapter setup
  codex-adapter setup --login-free       never use an OpenAI login
  codex-adapter setup --no-service       then run "codex-adapter start" yourself
  codex-adapter setup --endpoint http://127.0.0.1:3458`,
	}
	flags := cmd.Flags()
	flags.BoolVar(&noService, "no-service", false, "install no service; --no-service=false undoes this")
	flags.BoolVar(&loginFree, "login-free", false, "use Codex without an OpenAI account, which hides GPT and the threads made while signed in; --login-free=false undoes this")
	flags.BoolVar(&options.Force, "force", false, "replace another tool's values in config.toml, until uninstall restores them")
	flags.BoolVar(&options.RotateSecret, "rotate-secret", false, "change the secret in the adapter's URL")
	flags.IntVar(&options.Port, "port", 0, "the loopback `port` to serve on (3460 unless you have chosen another)")
	flags.StringVar(&options.Codex, "codex", "", "the `path` of the Codex program")
	flags.StringVar(&options.Endpoint, "endpoint", "", "the `URL` of the role-model runtime, in place of ROLE_MODEL_ENDPOINT")
	return command(cmd, func(s session) error {
		if flags.Changed("port") && (options.Port < 1 || options.Port > 65535) {
			return errors.New("--port must be a number from 1 to 65535")
		}
		if flags.Changed("no-service") {
			options.NoService = &noService
		}
		if flags.Changed("login-free") {
			options.LoginFree = &loginFree
		}
		if loginFree && !s.acceptsHiddenThreads() || !s.acceptsTrackedFiles() {
			return errors.New("nothing was changed")
		}
		wasLoginFree := s.Settings.LoginFree
		outcome, err := s.Setup(s.ctx, options)
		if err != nil {
			return err
		}
		s.describeSetup(outcome)
		if s.Settings.AwaitsLogin && !wasLoginFree && s.hasThreads() {
			s.sayThreadsAreHidden()
		}
		added := s.offerProviders()
		if added {
			if err := s.takeInProviders(&outcome); err != nil {
				return err
			}
		}
		if added || outcome.Config.Changed { // a user who has declined is not asked again at each upgrade
			s.offerFallback(outcome.Catalog)
		}
		s.adviseAfterSetup(outcome)
		return nil
	})
}

// acceptsTrackedFiles warns of secrets that git would commit. On a terminal, a first setup then asks whether to go on.
func (s session) acceptsTrackedFiles() bool {
	tracked := s.TrackedFiles(s.ctx)
	if len(tracked) == 0 {
		return true
	}
	for _, file := range tracked {
		s.notes.say("Warning: setup puts a secret into %s, which the git repository %s tracks.", file.Path, file.Repository)
	}
	s.notes.say(`Do not commit it. "Dotfiles" in docs/recipes.md keeps it out of git, and "codex-adapter setup --rotate-secret" replaces a secret that has leaked.`)
	config, _ := s.Config() // Setup reports a bad file
	return config.Present || !onTerminal() || s.confirm("Go on? [Y/n]")
}

func (s session) describeSetup(outcome install.Outcome) {
	config := cell{"already set up", ""}
	if outcome.Config.Changed {
		config = cell{"updated", green}
	}
	rows := [][]cell{
		field("Codex home", s.Home, ""),
		{{"config.toml", bold}, config},
		field("Service", describeService(s.Service), ""),
		field("Port", s.Settings.Port, ""),
		field("Web search", websearch.Describe(s.Settings.Search), ""),
	}
	s.table(append(rows, providerRows(outcome.Providers)...))
	s.say("")
	if outcome.Restored {
		s.say("settings.toml had lost its secrets. They are back, with your providers and keys, from its last good copy.")
	}
	if outcome.Separated {
		s.say("This home was a copy of another, and now has its own port, secret and adapter.")
		s.say(`Any keys that were copied with it are still in its settings; "codex-adapter provider remove NAME" removes one.`)
	}
	s.sayKeysCopied(outcome.CopiedKeys...)
	if outcome.Exempted {
		s.say("Added 127.0.0.1 to NO_PROXY in %s, or Codex would call the adapter through your proxy. uninstall removes that line.", s.Home.DotEnv())
	}
	if outcome.Config.TookOver {
		s.say("Took over from the npm adapter.")
	}
	s.sayIf("Replaced your values for %s; uninstall restores them.", strings.Join(outcome.Config.Displaced, ", "))
	s.sayIf("The old config.toml is kept as %s.", outcome.Config.Backup)
	for _, warning := range outcome.Catalog.Warnings() {
		s.say("Warning: %s", warning)
	}
}

func (s session) adviseAfterSetup(outcome install.Outcome) {
	for _, p := range outcome.Providers {
		if p.Error != "" && !p.NeedsChoice {
			s.say("The models of %s will arrive once it answers.", p.Name)
		}
	}
	for _, p := range outcome.Unreached {
		s.say("Warning: %s answers this terminal, but not the service: %s", p.Name, p.Error)
	}
	s.sayWithoutTools(outcome.Catalog.WithoutTools())
	if len(outcome.Catalog.Routes()) == 0 {
		if outcome.Catalog.Awaits(provider.RoleModel) && len(outcome.Providers) == 0 {
			s.say(`No local model server is running. After you start one, such as Ollama, run "codex-adapter setup" again.`)
		}
		s.say(`There are no routed models yet. "codex-adapter provider add NAME" adds a provider.`)
	}
	s.adviseOnLogin(outcome)
	if wsl := s.WSL(); wsl.Fix != "" {
		s.say("%s. To fix that, %s.", wsl.State, wsl.Fix)
	} else {
		s.sayIf("%s.", wsl.State)
	}
	s.sayLingering(outcome.Lingering)
	s.sayIfUnwatched()
	switch {
	case s.Service.Kind == service.Detached:
		s.say(`There is no service manager here, so after a crash or a reboot Codex waits for "codex-adapter start".`)
	case !outcome.Serving:
		s.say(`Codex now needs the adapter: run "codex-adapter start" and leave it running.`)
	}
	if outcome.Config.Changed || outcome.CatalogChanged || outcome.Exempted || outcome.ChosenModel != "" {
		s.offerCodexRestart()
	} else {
		s.say(`"codex-adapter models" lists what Codex's picker offers.`)
	}
}

func (s session) adviseOnLogin(outcome install.Outcome) {
	state, _ := s.Config()
	routed := outcome.Catalog.Routed(state.Model)
	switch {
	case s.Settings.AwaitsLogin:
		s.say(`You are not signed in to OpenAI, so Codex is set up to need no login, and GPT is hidden.`)
		s.say(`To add GPT, run "codex login" and then "codex-adapter setup".`)
	case outcome.GPTIsBack && routed:
		s.say(`GPT is back in the picker. Your default is still %s; "codex-adapter use ID" changes it.`, state.Model)
	case outcome.GPTIsBack:
		s.say("GPT is back in the picker.")
	}
	s.sayIf(`The default model is now %s; "codex-adapter use ID" changes it.`, outcome.ChosenModel)
	s.sayIf(`It was %[1]s, which needs a login. Once GPT is back, "codex-adapter use %[1]s" restores it, and so does uninstall.`, outcome.FormerModel)
	if state.LoginFree && !routed && len(outcome.Catalog.Routes()) > 0 {
		s.say(`GPT needs a login, so choose another default: "codex-adapter models", then "codex-adapter use ID".`)
	}
}

func describeService(s service.Service) string {
	return cmp.Or(map[service.Kind]string{
		service.Systemd:    "systemd user service " + s.Name(),
		service.Launchd:    "launchd agent " + s.Name(),
		service.Windows:    "Windows startup app " + s.Name(),
		service.Detached:   "a detached process",
		service.Foreground: `none; "codex-adapter setup --no-service=false" installs one`,
	}[s.Kind], "none")
}

func providerRows(providers []provider.Health) (rows [][]cell) {
	for _, p := range providers {
		state := cell{fmt.Sprintf("%d models", p.Models), green}
		if p.Error != "" {
			state = cell{p.Error, yellow}
		} else if p.Models == 1 {
			state.text = "1 model"
		}
		rows = append(rows, []cell{{p.Name, bold}, state})
	}
	return rows
}
