package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/codexwords"
)

// sayThreadsAreHidden explains a cost of login-free mode: Codex lists only the threads of its current model provider,
// and that mode uses a different model provider from the one that a signed-in user has.
func (s session) sayThreadsAreHidden() {
	s.say("Without a login, Codex's list of threads hides those that you made while signed in. They are not deleted:")
	s.say(`  codex resume ID                         opens one; the ids are in the file names under %s`, s.sessionsFolder())
	s.say(`  codex-adapter setup --login-free=false  lists them again, once you are signed in`)
}

func (s session) sessionsFolder() string {
	return filepath.Join(string(s.Home), codexwords.SessionsFolder)
}

func (s session) hasThreads() bool {
	entries, _ := os.ReadDir(s.sessionsFolder()) // a new home has no such folder
	return len(entries) > 0
}

// acceptsHiddenThreads warns the user before a switch to login-free mode. On a terminal it asks whether to go on.
func (s session) acceptsHiddenThreads() bool {
	if s.Settings.LoginFree || !s.hasThreads() {
		return true
	}
	s.sayThreadsAreHidden()
	return !onTerminal() || s.confirm("Go on? [Y/n]")
}

// offerProviders names the presets whose keys are in the environment. On a terminal it adds those that the user
// accepts, and elsewhere it prints the commands. No key is sent anywhere before the user says yes.
func (s session) offerProviders() (added bool) {
	for _, preset := range s.PresetsWithKeys() {
		switch {
		case s.UsesKeyVariable(preset.KeyEnv): // the user has just accepted another preset with the same variable
		case !onTerminal() || preset.URL == "":
			s.say("%s is set. To use %s in Codex, run: %s", preset.KeyEnv, preset.About, preset.AddCommand())
		case isYes(s.ask("%s is set. Add %s (%s) with that key? [y/N]", preset.KeyEnv, preset.Name, preset.About)):
			copied, err := s.AddProvider(s.ctx, preset.Name, install.ProviderChange{})
			if err != nil { // the setup itself has worked, so go on
				s.notes.say("Warning: %v", err)
				continue
			}
			s.Reread()
			s.say("Added %s.", preset.Name)
			s.sayKeysCopied(copied...)
			added = true
		}
	}
	return added
}

// takeInProviders puts the models of newly added providers into the picker, and brings outcome up to date.
func (s session) takeInProviders(outcome *install.Outcome) error {
	view, err := install.RefreshModels(s.ctx, s.Home, s.Served())
	if err != nil {
		return err
	}
	outcome.Catalog, outcome.Providers, outcome.CatalogChanged = view.Catalog, view.Providers, true
	if outcome.ChosenModel == "" {
		outcome.ChosenModel, outcome.FormerModel = s.ChooseDefault(view.Catalog)
	}
	s.table(providerRows(view.Providers))
	return nil
}

// offerFallback lets the user choose the model that takes over when GPT's quota is spent. The default is none,
// because that model's provider gets whole GPT threads.
func (s session) offerFallback(models *catalog.Catalog) {
	routes := slices.DeleteFunc(slices.Clone(models.Routes()), func(r *catalog.Route) bool { return r.Hidden || r.WindowTooSmall() })
	if s.Settings.LoginFree || len(s.Settings.Native.Fallback) > 0 || len(routes) == 0 {
		return
	}
	const later = `To keep working when GPT's quota is spent, choose a fallback model: codex-adapter models fallback ID`
	if !onTerminal() {
		s.say(later)
		return
	}
	s.say("\nWhen GPT's quota is spent, another model can continue your GPT threads. Its provider then gets the whole thread.")
	const mostListed = 20
	listed := routes[:min(len(routes), mostListed)]
	var rows [][]cell
	for i, r := range listed {
		rows = append(rows, []cell{{"  " + strconv.Itoa(i+1), bold}, {text: r.ID}, {models.Description(r), dim}})
	}
	s.table(rows)
	if more := len(routes) - len(listed); more > 0 {
		s.say(`  and %d more, which "codex-adapter models" lists`, more)
	}
	for {
		id := s.ask("Type a fallback's number or id, or press Enter for none:")
		if id == "" || abbreviates(id, "none") {
			s.say(later)
			return
		}
		if n, err := strconv.Atoi(id); err == nil && 1 <= n && n <= len(listed) {
			id = listed[n-1].ID
		}
		if err := s.SetGPTFallback(s.ctx, []string{id}); err != nil {
			s.notes.say("%v", err)
			continue
		}
		s.Reread()
		s.sayFallback()
		return
	}
}
