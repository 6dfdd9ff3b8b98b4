// Package install sets the adapter up for a Codex home, starts and stops it, and takes it away again. It also changes
// the home's providers and default model, which takes effect in a running adapter and works without one.
//
// Codex cannot start while config.toml names a catalog that is missing, and cannot work while it names a port that is
// dead. So our lines are the last thing to go in and the first to come out, and one command at a time changes a home.
// A command that is killed half way can simply be run again.
package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"slices"

	"github.com/tidwall/gjson"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Installation is the adapter of one Codex home.
type Installation struct {
	Home     settings.Home
	Settings settings.Settings
	Service  service.Service

	// Broken is why settings.toml, or a variable, cannot be used. Settings are then what could be salvaged.
	Broken error

	// Say tells the user what is being waited for.
	Say func(format string, args ...any)

	flags settings.Flags // set by Setup
}

// Open reads a home's state. Broken settings do not stop it, since they must not stop GPT or an uninstall.
func Open(home settings.Home) *Installation {
	in := &Installation{Home: home, Say: func(string, ...any) {}}
	in.Reread()
	return in
}

// Reread reads the settings again after a change.
func (in *Installation) Reread() {
	if in.Settings, in.Broken = settings.LoadWith(in.Home, in.flags); in.Broken != nil {
		in.Settings = settings.Salvage(in.Home)
	}
	in.Service = service.Installed(in.Home, in.Settings.Port)
}

// Config returns what Codex's config.toml says now.
func (in *Installation) Config() (configtoml.State, error) {
	return configtoml.Read(in.Home, in.Served())
}

// Absent reports whether the adapter has left nothing in this home, and has no service for it.
func (in *Installation) Absent() bool {
	config, err := in.Config()
	return err == nil && !config.Present && !config.NPM && !exists(in.Home.Dir()) && in.Service.Kind == ""
}

// commandLock is what a command holds while it changes the home.
const commandLock = "command"

// lock keeps other commands from changing the home, and reads the settings again in case one just did.
func (in *Installation) lock() (unlock func(), err error) {
	if unlock, err = safefile.Lock(in.Home.File(commandLock)); err == nil {
		in.Reread()
	}
	return unlock, err
}

// lockIfAble is like lock, but goes on if the lock cannot be taken. Stopping and uninstalling must always work.
func (in *Installation) lockIfAble() (unlock func()) {
	defer in.Reread()
	return safefile.LockIfAble(in.Home.File(commandLock))
}

// addSecrets fills in the secrets that the file lacks.
func (in *Installation) addSecrets(file *settings.Settings) error {
	file.Secret, file.Token = cmp.Or(file.Secret, rand.Text()), cmp.Or(file.Token, rand.Text())
	return nil
}

// routed returns a test of whether a model id works only through the adapter. A routed default left in config.toml would
// send new threads to OpenAI. So the test also reads the catalog, in case the remembered ids are wrong.
func (in *Installation) routed() func(id string) bool {
	known := catalog.Open(in.Home, in.Settings, nil)
	picker, _ := os.ReadFile(in.Home.Catalog())
	offered := gjson.GetBytes(picker, "models.#(codex_adapter)#.slug").Array()
	return func(id string) bool {
		return known.Routed(id) || slices.ContainsFunc(offered, func(slug gjson.Result) bool { return slug.Str == id })
	}
}

// WriteCatalog asks the providers for their models from this process, and writes the catalog of home.
// If only the writing fails, models is returned along with the error.
func WriteCatalog(ctx context.Context, home settings.Home, s settings.Settings) (models *catalog.Catalog, changed bool, err error) {
	transport, err := outbound.NewTransport(s.Getenv)
	if err != nil {
		return nil, false, err
	}
	models = catalog.Open(home, s, transport)
	changed, err = models.Refresh(ctx)
	return models, changed, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
