package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/health"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/version"
)

// checks is in the order of the report and of repairs: as in setup, config.toml is written only after the
// adapter answers and the catalog exists. Scripts rely on the names.
var checks = []check{
	{name: "codex", run: (*exam).checkCodex},
	{name: "setup", run: (*exam).checkSetup},
	{name: "adapter", needs: []string{"setup"}, run: (*exam).checkAdapter},
	{name: "service", needs: []string{"adapter"}, run: (*exam).checkService},
	{name: "catalog", needs: []string{"setup", "codex"}, run: (*exam).checkCatalog},
	{name: "catalog-updates", needs: []string{"catalog", "adapter"}, run: (*exam).checkCatalogUpdates},
	{name: "config", needs: []string{"setup"}, run: (*exam).checkConfig},
	{name: "overrides", needs: []string{"config"}, run: (*exam).checkOverrides},
	{name: "picker", needs: []string{"catalog", "config"}, run: (*exam).checkPicker},
	{name: "login", needs: []string{"codex", "setup"}, run: (*exam).checkLogin},
	{name: "keys", needs: []string{"setup"}, run: (*exam).checkKeys},
	{name: "providers", needs: []string{"adapter"}, run: (*exam).checkProviders},
	{name: "models", needs: []string{"setup"}, run: (*exam).checkModels},
	{name: "sub-agents", needs: []string{"config"}, run: (*exam).checkSubAgents},
	{name: "proxy", needs: []string{"adapter"}, run: (*exam).checkProxy},
	{name: "openai", needs: []string{"adapter"}, run: (*exam).checkReach},
	{name: "cloudflare", needs: []string{"adapter"}, run: (*exam).checkCloudflare},
	{name: "permissions", needs: []string{"setup"}, run: (*exam).checkPermissions},
	{name: "wsl", needs: []string{"setup"}, run: (*exam).checkWSL},
	{name: "live-tool", needs: []string{"adapter"}, run: (*exam).checkLiveTool, live: true},
	{name: "live-patch", needs: []string{"live-tool"}, run: (*exam).checkLivePatch, live: true},
}

const (
	runSetup      = `run "codex-adapter setup"`
	runRefresh    = `run "codex-adapter refresh-catalog"`
	keepsSettings = "correct that error; the adapter keeps its last good settings meanwhile"
)

func (e *exam) checkSetup(context.Context) []Finding {
	e.served = e.Served()
	e.config, e.unread = configtoml.Read(e.Home, e.served)
	e.catalog = catalog.Open(e.Home, e.served, nil)
	switch {
	case errors.Is(e.Broken, settings.ErrLostSecrets):
		return one(warn(e.Broken.Error(), `run "codex-adapter doctor --fix"; the adapter keeps its last good settings meanwhile`).
			repairedBy(func(context.Context) error { return settings.Restore(e.Home) }))
	case e.Broken != nil && e.served.Token == "":
		return one(fail(e.Broken.Error(), "correct that error, then "+runSetup))
	case e.CopyOfOrigin():
		return one(fail(install.ErrCopy.Error(), runSetup))
	case e.config.Paused:
		return one(Finding{Level: Warning, Message: "Codex talks to OpenAI directly, so routed models do not work", Fix: `run "codex-adapter start"`, blocks: true})
	case e.served.Secret == "" || e.unread == nil && !e.config.Present && e.Service.Kind == "":
		return one(fail(fmt.Sprintf("the adapter is not set up for %s", e.Home), runSetup))
	case e.Broken != nil:
		return one(warn(e.Broken.Error(), keepsSettings))
	}
	return pass("set up for %s", e.Home)
}

func (e *exam) checkAdapter(ctx context.Context) (findings []Finding) {
	var err error
	switch e.status, err = e.Client().Status(ctx); {
	case errors.Is(err, control.ErrNotRunning):
		f := fail(err.Error(), `run "codex-adapter start", or "codex-adapter stop --direct" to use GPT without it`)
		if e.Service.Background() {
			f.repair = e.start
		}
		return one(f)
	case errors.Is(err, control.ErrTwin):
		return one(fail(install.ErrCopy.Error(), runSetup))
	case e.status.HomeGone && e.Broken == nil:
		return one(fail("this Codex home was moved, and the adapter still serves its old path", runSetup))
	case errors.Is(err, control.ErrHung) && e.CanEnd(ctx):
		return one(fail(err.Error(), `run "codex-adapter restart"`))
	case errors.Is(err, control.ErrHung):
		return one(fail(err.Error(), e.EndByForce()+`, then run "codex-adapter start"`))
	case err != nil:
		return one(fail(fmt.Sprintf("port %d: %v", e.served.Port, err),
			`stop the program on that port, or run "codex-adapter setup --port N"; if it is the service's own socket, see "codex-adapter logs"`))
	}
	if e.status.Version != version.Adapter {
		findings = append(findings, warn(fmt.Sprintf("the running adapter is %s, and this program is %s", e.status.Version, version.Adapter), runSetup+" with the newer one"))
	}
	if e.served.Port != e.Settings.Port {
		findings = append(findings, warn(fmt.Sprintf("the adapter serves port %d, but the settings now say %d", e.served.Port, e.Settings.Port), runSetup))
	} else if e.status.SettingsError != "" && e.Broken == nil {
		findings = append(findings, warn(e.status.SettingsError, keepsSettings))
	}
	if e.status.JournalError != "" {
		findings = append(findings, warn(e.status.JournalError, "free some disk space, or make "+e.Home.Journal()+" writable; models keep working meanwhile"))
	}
	return orPass(findings, fmt.Sprintf("version %s answers on port %d", e.status.Version, e.served.Port))
}

func (e *exam) start(ctx context.Context) error {
	_, err := e.Start(ctx, false)
	return err
}

func (e *exam) checkService(ctx context.Context) []Finding {
	switch s := e.Service; {
	case !s.Managed():
		return pass(`none, so run "codex-adapter start" after each login`)
	case !s.Current():
		return one(warn(fmt.Sprintf("the %s service's files are missing or out of date", s.Kind), runSetup))
	case !s.Reachable(ctx):
		return one(warn(s.WhyUnreachable()+", so nothing restarts the adapter", s.HowToReach()))
	case s.NeedsLingering(ctx):
		return one(warn("you are logged in by SSH, and the adapter will stop when your last login ends", runSetup+", or have an administrator run "+service.LingerCommand()))
	case !s.Active(ctx):
		return one(warn(fmt.Sprintf("%s is not running the adapter, so nothing restarts it", s.Kind), `run "codex-adapter restart"`))
	default:
		return pass("%s runs %s", s.Kind, s.Name())
	}
}

func (e *exam) checkKeys(context.Context) (findings []Finding) {
	for _, variable := range e.UnstoredKeys() {
		findings = append(findings, warn(variable+" in this shell is not the key that the adapter has stored", runSetup+" from the shell that has the right one"))
	}
	return orPass(findings, "this shell has no key that differs from a stored one")
}

// checkProviders judges the providers by the same rules as status and the dashboard.
func (e *exam) checkProviders(context.Context) (findings []Finding) {
	serving := journal.NativeProvider // the provider of the default model
	if i := slices.IndexFunc(e.catalog.Routes(), func(r *catalog.Route) bool { return r.ID == e.config.Model }); i >= 0 {
		serving = e.catalog.Routes()[i].Provider.Name
	}
	evidence := health.Evidence{Home: e.Home, Settings: e.served, Adapter: e.status, Config: e.config, ConfigErr: e.unread}
	evidence.Adapter.Challenged = false // it has a check of its own
	for _, p := range health.Judge(evidence).Providers {
		switch state := p.Title + ": " + p.State; {
		case p.Failing || p.Doubtful:
			findings = append(findings, warn(state, cmp.Or(p.Fix, `"codex-adapter doctor --live ID", or any request from Codex, tries it again`)).failsIf(p.Failing && p.Name == serving))
		default:
			findings = append(findings, pass("%s", state)...)
		}
	}
	return findings
}

func (e *exam) checkModels(context.Context) (findings []Finding) {
	id := e.config.Model
	offered := slices.ContainsFunc(e.catalog.Routes(), func(r *catalog.Route) bool {
		return id == r.ID || id == r.Provider.Name+"/"+r.ID
	})
	if id != "" && e.config.Present && len(e.config.Foreign) == 0 && !offered && !e.catalog.Native(id) {
		problem := "no provider offers the default model, " + id
		if lacking := e.catalog.WithoutTools(); slices.Contains(lacking, id) || slices.Contains(lacking, id+":latest") {
			problem = fmt.Sprintf("the default model, %s, cannot call tools, which Codex needs", id)
		} else if advice := catalog.SetUpAdvice(e.served, id); advice != "" {
			problem += ", because " + advice
		}
		findings = one(fail(problem, `run "codex-adapter use ID" with a model that "codex-adapter models" lists`))
	}
	for _, w := range e.catalog.Warnings() {
		findings = append(findings, warn(strings.Join(w.Models, ", ")+": "+w.Problem, w.Fix).
			failsIf(w.Code == "window-too-small" && slices.Contains(w.Models, id)))
	}
	return orPass(findings, "the default model is known, and no window is too small")
}

func (e *exam) checkCloudflare(context.Context) []Finding {
	if !e.status.Challenged {
		return pass("the adapter has seen no challenge from OpenAI")
	}
	return one(warn("Cloudflare answered the last GPT request with a challenge; signing in again does not help",
		`try another network, or use GPT without the adapter: "codex-adapter stop --direct"`).
		failsIf(e.config.Model == "" || e.catalog.Native(e.config.Model)))
}

func (e *exam) checkPermissions(context.Context) []Finding {
	private := []string{e.Home.Dir(), e.Home.Settings()}
	if safefile.Enterable(string(e.Home)) {
		private = append(private, e.Home.Config()) // it holds the URL's secret, and lies outside our owner-only folder
	}
	exposed := slices.DeleteFunc(private, func(path string) bool { return !safefile.Exposed(path) })
	if len(exposed) == 0 {
		return pass("only you can read the keys and the secret")
	}
	return one(warn("other users have access to "+strings.Join(exposed, ", "), safefile.HowToRestrict).
		repairedBy(func(context.Context) (err error) {
			for _, path := range exposed {
				err = errors.Join(err, safefile.Restrict(path))
			}
			return err
		}))
}
