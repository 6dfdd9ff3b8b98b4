package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/codex"
	"codex-adapter/internal/tomledit"
	"codex-adapter/internal/version"
)

func (e *exam) checkCodex(ctx context.Context) []Finding {
	path, err := codex.Find(e.Settings.Codex)
	if err != nil {
		return one(fail(err.Error(), `install it, or run "codex-adapter setup --codex PATH"`))
	}
	found, err := codex.Version(ctx, path)
	if err != nil {
		return one(fail(err.Error(), "reinstall Codex"))
	}
	switch e.codex = path; {
	case version.Compare(found, version.OldestCodex) < 0:
		return one(warn(fmt.Sprintf("Codex %s is older than the oldest tested, %s", found, version.OldestCodex), "upgrade Codex"))
	case version.Compare(found, version.NewestCodex) > 0:
		return one(warn(fmt.Sprintf("Codex %s is newer than the newest tested, %s", found, version.NewestCodex), "if something goes wrong, upgrade codex-adapter"))
	}
	return pass("%s at %s", found, path)
}

func (e *exam) checkCatalog(ctx context.Context) []Finding {
	data, err := os.ReadFile(e.Home.Catalog())
	if err == nil {
		err = codex.CheckCatalog(ctx, e.codex, data)
	}
	if err != nil {
		return one(fail("Codex cannot start with this catalog: "+err.Error(), runRefresh).repairedBy(e.refresh))
	}
	return pass("Codex accepts it; models: %d", gjson.GetBytes(data, "models.#").Int())
}

func (e *exam) checkCatalogUpdates(context.Context) []Finding {
	if e.status.CatalogError != "" {
		return one(warn(e.status.CatalogError, "correct that error, then "+runRefresh).repairedBy(e.refresh))
	}
	return pass("the adapter keeps the catalog fresh")
}

func (e *exam) refresh(ctx context.Context) error {
	view, err := install.RefreshModels(ctx, e.Home, e.served)
	if err == nil && view.CatalogError != "" {
		err = errors.New(view.CatalogError)
	}
	return err
}

func (e *exam) checkConfig(context.Context) (findings []Finding) {
	for _, foreign := range e.config.Foreign {
		findings = append(findings, fail(fmt.Sprintf("%s:%d: %s is set to something else, so routed models do not work", e.Home.Config(), foreign.Line, foreign.Key),
			`remove that line, or run "codex-adapter setup --force" to replace it until you uninstall`))
	}
	switch {
	case e.unread != nil:
		return one(fail(e.unread.Error(), "correct that error; earlier copies are in "+e.Home.File("backups")))
	case e.config.NPM:
		return one(fail("the npm adapter's lines are in "+e.Home.Config(), "stop that adapter, then "+runSetup))
	case len(findings) == 0 && !e.config.Current:
		return one(fail("the adapter's lines in "+e.Home.Config()+" are missing or out of date", runSetup).repairedBy(e.applyConfig))
	}
	return orPass(findings, "Codex is pointed at the adapter")
}

// applyConfig never points Codex at an address or a file that is not there.
func (e *exam) applyConfig(ctx context.Context) error {
	_, err := os.Stat(e.Home.Catalog())
	if err = errors.Join(err, e.Client().Hello(ctx)); err == nil {
		_, err = configtoml.Apply(e.Home, e.served, false)
	}
	return err
}

// checkOverrides looks for files that override the adapter's keys in config.toml. A project's config can override only the
// catalog, because Codex ignores the other keys there.
func (e *exam) checkOverrides(context.Context) (findings []Finding) {
	ours := []string{e.config.BaseURL, e.config.Catalog, filepath.ToSlash(e.Home.Catalog()), configtoml.ProviderID, "openai"}
	look := func(path, when string, keys ...string) {
		data, _ := os.ReadFile(path) // a missing file sets nothing
		doc, err := tomledit.Parse(path, data)
		if err != nil {
			findings = append(findings, warn(err.Error(), "correct that error, or Codex cannot start "+when))
			return
		}
		for _, key := range keys {
			if entry, ok := doc.Find(tomledit.Key{key}); ok && !slices.Contains(ours, entry.Text()) {
				findings = append(findings, warn(fmt.Sprintf("%s:%d: %s overrides the adapter's %s", path, entry.Line, key, when), "remove that line to use routed models there"))
			}
		}
	}
	profiles, _ := fs.Glob(os.DirFS(string(e.Home)), "*.config.toml")
	for _, name := range profiles {
		look(filepath.Join(string(e.Home), name), "with --profile "+strings.TrimSuffix(name, ".config.toml"), "openai_base_url", "model_provider", "model_catalog_json")
	}
	for _, dir := range projectDirs(e.options.Dir) {
		if path := filepath.Join(dir, ".codex", "config.toml"); path != e.Home.Config() {
			look(path, "in this project, once it is trusted", "model_catalog_json")
		}
	}
	return orPass(findings, "no profile or project overrides the adapter")
}

// projectDirs lists dir and its parents up to the repository's root. Outside a repository it lists only dir.
func projectDirs(dir string) []string {
	for dirs := []string{dir}; ; {
		top := dirs[len(dirs)-1]
		if _, err := os.Stat(filepath.Join(top, ".git")); err == nil {
			return dirs
		} else if top == filepath.Dir(top) {
			return dirs[:1]
		}
		dirs = append(dirs, filepath.Dir(top))
	}
}

// checkLogin checks that config.toml is set up for a login if Codex has one, and for none if it does not.
func (e *exam) checkLogin(ctx context.Context) []Finding {
	switch signedIn, known := codex.SignedIn(ctx, e.codex, string(e.Home)); {
	case !known:
		return pass("Codex does not say whether it is signed in")
	case signedIn && e.served.AwaitsLogin:
		return one(warn("you have signed in to OpenAI since setup, but GPT is still hidden", runSetup+" to bring GPT back"))
	case signedIn && e.served.LoginFree:
		return pass(`signed in, but GPT is hidden as you chose; "codex-adapter setup --login-free=false" brings it back`)
	case signedIn:
		return pass("signed in to OpenAI")
	case e.served.LoginFree:
		return pass(`none is needed; for GPT, run "codex login" and then setup`)
	}
	return one(warn("Codex is not signed in, so GPT does not work, and Codex stops at its sign-in screen", `run "codex login", or `+runSetup+" to use Codex without a login"))
}

// checkPicker finds a Codex daemon that started before the catalog last changed, and so has an old list of models.
// --fix does not restart it, because that would interrupt the user's threads.
func (e *exam) checkPicker(ctx context.Context) []Finding {
	started, _, running := codex.Daemon{Path: e.codex, Home: string(e.Home)}.Started(ctx)
	if written, err := os.Stat(e.Home.Catalog()); running && err == nil && written.ModTime().After(started) {
		return one(warn("Codex's daemon is older than the catalog, so its picker is stale", `run "codex app-server daemon restart", then reopen Codex`))
	}
	return pass("no running Codex daemon has an outdated list of models")
}
