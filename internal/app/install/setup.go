package install

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/codex"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/version"
)

// Options are setup's flags. A zero field keeps what the last setup chose.
type Options struct {
	NoService, LoginFree *bool
	Force, RotateSecret  bool
	Port                 int
	Codex                string
	Endpoint             string // role-model's
}

// Outcome says what Setup did. The Installation holds the rest.
type Outcome struct {
	Config         configtoml.Result
	Catalog        *catalog.Catalog
	CatalogChanged bool
	Providers      []provider.Health
	Serving        bool

	Restored    bool     // the settings had lost their secrets, and have them back
	Separated   bool     // the home was a copy, and now has a port and secrets of its own
	CopiedKeys  []string // the variables whose keys were written to disk
	ChosenModel string   // the default that a user without a login was given
	FormerModel string   // the GPT default that ChosenModel replaced
	Exempted    bool     // Codex's .env now keeps its calls to the adapter away from a proxy
	GPTIsBack   bool     // there is a login now

	Lingering service.Lingering
	Unreached []provider.Health // the providers that answer this command, but not the adapter
}

// unfinishedFile exists from a setup's first change to its success. If a setup is killed, the file tells the next one to
// restart the adapter. Otherwise it would assume that the adapter already runs the program and settings on disk.
const unfinishedFile = "setup-unfinished"

// setup is one run of the command, with what it needs to go back.
type setup struct {
	*Installation
	options Options
	outcome Outcome
	kind    service.Kind

	before       Installation
	beforeText   []byte // of settings.toml; nil if there was none
	wasRunning   bool
	resuming     bool // the last setup did not finish
	revertBinary func() error
	replaced     bool // the running adapter or its service has been touched
}

// Setup makes Codex work through the adapter. If it fails, config.toml is untouched and what served before serves on.
func (in *Installation) Setup(ctx context.Context, options Options) (Outcome, error) {
	in.flags = settings.Flags{Endpoint: options.Endpoint} // lock reads the settings again, and applies these flags
	unlock, err := in.lock()
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	restored := errors.Is(in.Broken, settings.ErrLostSecrets)
	if restored {
		if err := settings.Restore(in.Home); err != nil {
			return Outcome{}, err
		}
		in.Reread()
	}
	if err := in.retireFormerService(ctx); err != nil {
		return Outcome{}, err
	}
	if in.Service.Managed() && in.homeGone() { // the service of a home that was deleted a moment ago still holds the port
		if err := in.Service.Stop(ctx); err != nil {
			return Outcome{}, err
		}
	}
	s := &setup{Installation: in, options: options, outcome: Outcome{Restored: restored}, before: *in, wasRunning: in.running(), resuming: exists(in.Home.File(unfinishedFile))}
	s.before.Settings.Port = in.Served().Port // this shell's variables may name a different port
	s.before.Service.Port = s.before.Settings.Port
	if err := s.check(ctx); err != nil {
		return Outcome{}, err
	}
	if s.beforeText, err = safefile.Read(in.Home.Settings()); err != nil {
		return Outcome{}, err
	}
	if err = s.prepare(ctx); err == nil {
		defer in.holdSignals()()
		err = s.activate(ctx)
	}
	if err != nil {
		if failed := s.rollBack(ctx); failed != nil {
			err = fmt.Errorf("%w\nundoing the setup failed too: %w\n\"codex-adapter stop --direct\" lets Codex work without the adapter", err, failed)
		}
	}
	return s.outcome, err
}

// check finds all that setup can refuse before it changes anything.
func (s *setup) check(ctx context.Context) (err error) {
	if s.Broken != nil && s.options.Endpoint != "" {
		return fmt.Errorf("%w (--endpoint stands for ROLE_MODEL_ENDPOINT)", s.Broken)
	} else if s.Broken != nil {
		return s.Broken
	}
	if err := s.checkWSL(); err != nil {
		return err
	}
	wanted := s.Settings
	if wanted.Codex, err = FindCodex(s.options.Codex, wanted.Codex); err != nil {
		return err
	}
	if s.options.Codex != "" { // the path is stored, so check it now rather than fail at some later time
		if _, err := codex.Version(ctx, wanted.Codex); err != nil {
			return err
		}
	}
	s.outcome.Separated = s.CopyOfOrigin() || !s.wasRunning && !canListen(wanted.Port) && s.isTwinServing(ctx)
	if s.outcome.Separated {
		wanted.Port = nextFreePort(wanted.Port)
		s.before.Service.Kind = "" // the copied files name the original home's service, which must be left alone
	}
	wanted.Port = cmp.Or(s.options.Port, wanted.Port)
	if s.options.LoginFree != nil {
		wanted.LoginFree, wanted.AwaitsLogin = *s.options.LoginFree, false
	} else {
		FollowLogin(ctx, s.Home, &wanted)
	}
	s.outcome.GPTIsBack = s.Settings.LoginFree && !wanted.LoginFree
	if err := s.checkPort(ctx, wanted.Port); err != nil {
		return err
	}
	s.Settings = wanted
	return configtoml.Check(s.Home, wanted, s.options.Force)
}

// prepare writes the files that the service needs. The running adapter and config.toml are not touched yet.
func (s *setup) prepare(ctx context.Context) (err error) {
	_ = safefile.Write(s.Home.File(unfinishedFile), nil, 0o600) // if this write fails, the next ones fail too and report it
	s.kind = s.chooseKind(ctx)
	if err := s.storeSettings(ctx); err != nil {
		return err
	}
	s.outcome.Catalog, s.outcome.CatalogChanged, err = WriteCatalog(ctx, s.Home, s.Settings)
	if err == nil {
		s.outcome.Providers = s.outcome.Catalog.Health()
	}
	return err
}

// activate starts the service, and then points Codex at it.
func (s *setup) activate(ctx context.Context) (err error) {
	if err := s.installService(ctx); err != nil {
		return err
	}
	s.outcome.Serving = s.serving(ctx)
	if s.outcome.Serving {
		status, err := s.Client().Reload(ctx)
		if err != nil {
			return err
		}
		s.outcome.Unreached = slices.DeleteFunc(status.Providers, func(served provider.Health) bool {
			answersHere := func(p provider.Health) bool { return p.Name == served.Name && p.Error == "" }
			return served.Error == "" || !slices.ContainsFunc(s.outcome.Providers, answersHere)
		})
	}
	if ReadCodexProxy(s.Home).CatchesAdapter() {
		if err := ExemptFromProxy(s.Home); err != nil {
			return err
		}
		s.outcome.Exempted = true
	}
	if s.outcome.Config, err = configtoml.Apply(s.Home, s.Settings, s.options.Force); err != nil {
		return err
	}
	s.outcome.ChosenModel, s.outcome.FormerModel = s.ChooseDefault(s.outcome.Catalog)
	s.rememberOrigin()
	s.outcome.Lingering = s.Service.BeginLingering(ctx)
	_ = os.Remove(s.Home.File(unfinishedFile)) // at worst the next setup restarts the adapter
	return nil
}

// ChooseDefault gives a routed default to a user who has no login, and whose default is GPT or Codex's own,
// which is GPT too. A user who asked for login-free mode keeps a default that they have set.
// It returns the new default and the one before it, or nothing if it changed nothing.
func (in *Installation) ChooseDefault(models *catalog.Catalog) (chosen, former string) {
	route := models.DefaultRoute(false)
	config, err := in.Config()
	unusable := config.Model == "" || in.Settings.AwaitsLogin && !models.Routed(config.Model)
	if err != nil || !unusable || !in.Settings.LoginFree || route == nil {
		return "", ""
	}
	if roomy := slices.IndexFunc(models.Routes(), func(r *catalog.Route) bool { return !r.Hidden && !r.WindowTooSmall() }); roomy >= 0 {
		route = models.Routes()[roomy]
	}
	if _, err := configtoml.SetModel(in.Home, route.ID, models.Routed); err != nil {
		return "", "" // setup's advice then names the command that chooses a default
	}
	return route.ID, config.Model
}

// storeSettings writes down all that the service has to know, since it will have neither our flags nor our shell.
func (s *setup) storeSettings(ctx context.Context) error {
	wanted := s.Settings
	found, err := LocalProviders(ctx, wanted)
	if err != nil {
		return err
	}
	err = settings.Edit(s.Home, func(file *settings.Settings) error {
		for _, name := range found {
			file.Providers[name] = settings.Provider{}
		}
		if s.outcome.CopiedKeys, err = adoptEnvironment(file, s.flags, s.kind != service.Foreground); err != nil {
			return err
		}
		file.Port, file.Codex, file.LoginFree, file.AwaitsLogin = wanted.Port, wanted.Codex, wanted.LoginFree, wanted.AwaitsLogin
		if s.outcome.Separated {
			file.Secret, file.Token = "", ""
		}
		if s.options.RotateSecret {
			file.Secret = rand.Text()
		}
		return s.addSecrets(file)
	})
	if err != nil {
		return err
	}
	s.Settings, err = settings.LoadWith(s.Home, s.flags)
	s.Settings.Port = wanted.Port // the flag overrides the variable
	return err
}

func (s *setup) chooseKind(ctx context.Context) service.Kind {
	noService := s.Service.Kind == service.Foreground
	if s.options.NoService != nil {
		noService = *s.options.NoService
	}
	switch {
	case noService:
		return service.Foreground
	case s.Service.Managed(): // keep an installed service, even if this login cannot reach systemd or launchd
		return s.Service.Kind
	}
	return service.Detect(ctx)
}

// installService leaves the chosen kind of service running this program with these settings, and no other kind.
func (s *setup) installService(ctx context.Context) (err error) {
	kind := s.kind
	if kind != service.Foreground {
		if s.revertBinary, err = service.CopyBinary(s.Home); err != nil {
			return err
		}
	}
	if kind != s.Service.Kind && (kind != service.Foreground || s.Service.Background()) {
		s.replaced = true
		if err := s.removeService(ctx); err != nil {
			return err
		}
	}
	s.Service = service.Service{Kind: kind, Home: s.Home, Port: s.Settings.Port}
	if err := s.Service.Remember(); err != nil || kind == service.Foreground || s.upToDate(ctx) {
		return err
	}
	s.replaced = true
	return s.launch(ctx)
}

func (s *setup) upToDate(ctx context.Context) bool {
	status, err := s.Client().Status(ctx)
	sameProgram := !s.resuming && s.revertBinary == nil && status.Version == version.Adapter && !status.HomeGone
	sameService := s.Service.Current() && (!s.Service.Managed() || s.Service.Active(ctx))
	return err == nil && sameProgram && sameService && status.Port == s.Settings.Port && maps.Equal(s.Settings.Env, s.before.Settings.Env)
}

// rollBack brings back the settings, the program and the service that config.toml still relies on.
func (s *setup) rollBack(ctx context.Context) error {
	before := &s.before
	if s.replaced && s.Service.Kind != before.Service.Kind {
		_ = errors.Join(s.halt(ctx), s.Service.Forget(ctx)) // errors are ignored, since this service is usually what has just failed
	}
	var failures []error
	if config, _ := s.Config(); s.outcome.Exempted && !config.Present {
		failures = append(failures, removeProxyExemption(s.Home))
	}
	if s.beforeText == nil {
		_ = errors.Join(settings.ForgetLastGood(s.Home), os.Remove(s.Home.Settings())) // if this fails, the new files do no harm
	} else if text, _ := safefile.Read(s.Home.Settings()); !bytes.Equal(text, s.beforeText) {
		failures = append(failures, safefile.Write(s.Home.Settings(), s.beforeText, 0o600))
		settings.KeepLastGood(s.Home)
	}
	if before.Service.Kind != "" {
		failures = append(failures, before.Service.Remember())
	}
	if s.revertBinary != nil {
		failures = append(failures, s.revertBinary())
	}
	if s.replaced && (s.wasRunning || before.Service.Background()) {
		if !before.Service.Background() {
			before.Service.Kind = service.Detached // the adapter that ran in a terminal has exited, so bring it back in the background
		}
		failures = append(failures, before.launch(ctx))
	}
	return errors.Join(failures...)
}
