package journeys

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/codexwords"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// TestRandomWalk drives the real Codex through random steps of a user's, and fails on a leak and on a wrong refusal.
// This file has the steps. walk_user_test.go knows what the user chose, and judges each outcome.
//
// TEST_WALKS sets the number of walks, whose seeds count from 1, and TEST_WALK_STEPS the steps of each. Repeat one walk
// with -run 'TestRandomWalk/^seed_7$'. TEST_WALK_ADAPTER names another build of the adapter, such as an older release.
func TestRandomWalk(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs Codex")
	}
	t.Parallel()
	for seed := range numberFromEnv(t, "TEST_WALKS", 3) {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			k := newWalk(t, uint64(seed+1))
			for k.steps < numberFromEnv(t, "TEST_WALK_STEPS", 50) {
				if k.randomStep() {
					k.checkForLeaks()
					k.steps++
				}
			}
			t.Logf("%d steps; outcomes: %v", k.steps, k.outcomes)
		})
	}
}

func numberFromEnv(t *testing.T, name string, standard int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(standard)))
	if err != nil {
		t.Fatalf("%s must be a number: %v", name, err)
	}
	return n
}

// The models of a walk. The fallback is never picked, so an answer shows in whose place it was given.
var (
	walkRouted = []string{fake.Alias, fake.Small}
	walkGPTs   = []string{codeModeGPT, otherGPT}
	walkModels = slices.Concat(walkRouted, walkGPTs)
)

const failingPrompt = "Fail."

type walk struct {
	user
	w       *harness.World
	random  *rand.Rand
	program string

	adapter      *harness.Process
	server       *harness.AppServer // nil while none runs
	defaultModel string
	quotaSpent   atomic.Bool
}

func newWalk(t *testing.T, seed uint64) *walk {
	t.Parallel()
	w := harness.New(t)
	k := &walk{user: newUser(t, w.ChatGPT), w: w, random: rand.New(rand.NewPCG(seed, 0)), defaultModel: walkGPTs[0]}
	k.program = cmp.Or(os.Getenv("TEST_WALK_ADAPTER"), harness.Adapter(t))
	w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
		if strings.HasSuffix(r.Last().Text, failingPrompt) {
			return []fake.Step{fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"`+providerFailure+`"}}`)}
		}
		return []fake.Step{fake.Text(r.Model)}
	})
	w.ChatGPT.Otherwise(func(r *fake.Request) []fake.Step {
		// The adapter's own request for a handoff has no metadata. It is spared, so that no routed turn fails for it.
		if k.quotaSpent.Load() && r.Get(codexwords.ClientMetadata).Exists() {
			return []fake.Step{spentQuota(1)}
		}
		return []fake.Step{fake.Text(gptAnswer)}
	})
	w.ChatGPT.AddModel(codexwords.ReserveModel)
	w.EditSettings(fallBackToBig)
	w.Configure(fmt.Sprintf("model = %q", k.defaultModel))
	k.run("setup", "--no-service")
	k.startAdapter()
	return k
}

func choose[T any](k *walk, among []T) T { return among[k.random.IntN(len(among))] }

func (k *walk) oneIn(n int) bool { return k.random.IntN(n) == 0 }

// randomStep takes one step. It reports false if the step that it drew is not possible now.
func (k *walk) randomStep() bool {
	var steps []func() bool
	for _, step := range []struct {
		weight int
		take   func() bool
	}{
		{2, k.start}, {5, k.execAgain}, {5, k.reopen}, {6, k.ask}, {3, k.switchModel}, {1, k.moveToReserve}, {1, k.compact}, {1, k.allow},
		{2, k.changeDefault}, {1, k.toggleQuota}, {3, k.endCodex}, {1, k.restartAdapter}, {1, k.loseRecords},
	} {
		steps = append(steps, slices.Repeat([]func() bool{step.take}, step.weight)...)
	}
	return choose(k, steps)()
}

// recent returns one of the last few threads that fits, or nil. Going back to the same few makes long stories.
func (k *walk) recent(fits func(*walkThread) bool) *walkThread {
	const few = 4
	fitting := slices.DeleteFunc(slices.Clone(k.threads[max(len(k.threads)-few, 0):]), func(th *walkThread) bool { return !fits(th) })
	if len(fitting) == 0 {
		return nil
	}
	return choose(k, fitting)
}

func isOpen(th *walkThread) bool  { return th.open != nil }
func isSaved(th *walkThread) bool { return !th.unsaved }

func (k *walk) appServer() *harness.AppServer {
	if k.server == nil {
		k.server = k.w.AppServer()
	}
	return k.server
}

// prompt returns what the user types next in a thread that is set to model.
func (k *walk) prompt(th *walkThread, model string) string {
	switch {
	case slices.Contains(walkRouted, model) && k.oneIn(6):
		return k.newPrompt(th) + " " + failingPrompt
	case !slices.Contains(walkRouted, model) && th.refused && k.oneIn(4):
		return useGPT
	}
	return k.newPrompt(th)
}

func (k *walk) start() bool {
	model, th := choose(k, slices.Concat(walkRouted, walkModels)), k.newThread(nil)
	if k.oneIn(2) {
		k.note(th, "exec starts it on %s", model)
		return k.exec(th, model, false, "-m", model)
	}
	k.note(th, "app-server starts it on %s", model)
	k.opened(th, k.appServer().Thread(model), false).begunHere = true
	return k.askIn(th)
}

// execAgain resumes or forks a thread with codex exec, mostly without naming a model.
func (k *walk) execAgain() bool {
	th, verb := k.recent(isSaved), "resume"
	if th == nil {
		return false
	}
	id := th.id
	if isOpen(th) || k.oneIn(5) { // only one Codex can have a thread open
		th, verb = k.newThread(th), "fork"
	}
	if model := choose(k, walkModels); k.oneIn(3) {
		k.note(th, "exec %s -m %s", verb, model)
		return k.exec(th, model, true, verb, id, "-m", model)
	}
	k.note(th, "exec %s, on the default %s", verb, k.defaultModel)
	return k.exec(th, k.defaultModel, false, verb, id)
}

func (k *walk) exec(th *walkThread, model string, named bool, args ...string) bool {
	prompt := k.prompt(th, model)
	turn := k.w.Exec(append(args, prompt)...)
	th.id = turn.Thread
	k.judgeTurn(th, &walkOpening{named: named}, model, prompt, turn)
	return true
}

// reopen resumes or forks a thread in app-server, now and then while the adapter is down.
func (k *walk) reopen() bool {
	th := k.recent(isSaved)
	if th == nil {
		return false
	}
	server, id, model := k.appServer(), th.id, ""
	if k.oneIn(4) {
		model = choose(k, walkModels)
	}
	how, open := "resumes it", func() *harness.Thread { return server.Resume(id, model) }
	switch fork := isOpen(th) || k.oneIn(6); {
	case fork && k.oneIn(4):
		th, model, how, open = k.newThread(th), "", "forks it unsaved", func() *harness.Thread { return server.ForkUnsaved(id) }
		th.unsaved = true
	case fork:
		th, how, open = k.newThread(th), "forks it", func() *harness.Thread { return server.Fork(id, model) }
	case k.oneIn(2):
		model, how, open = "", "resumes it with an effort", func() *harness.Thread { return resumeOnTheDefault(server, id) }
	}
	if k.oneIn(4) {
		k.stopAdapter()
		k.opened(th, whileDown(server, open), model != "")
		k.startAdapter()
	} else {
		k.opened(th, open(), model != "")
	}
	k.note(th, "app-server %s, on %s (named: %t)", how, th.open.Model, model != "")
	return k.oneIn(4) || k.askIn(th)
}

func (k *walk) askIn(th *walkThread) bool {
	prompt := k.prompt(th, th.open.Model)
	k.judgeTurn(th, th.open, th.open.Model, prompt, th.open.Ask(prompt))
	return true
}

func (k *walk) ask() bool {
	th := k.recent(isOpen)
	return th != nil && k.askIn(th)
}

func (k *walk) switchModel() bool {
	th, model := k.recent(isOpen), choose(k, walkModels)
	if th == nil || model == th.open.Model {
		return false
	}
	k.note(th, "the user picks %s", model)
	th.open.Model, th.open.picked = model, true
	return k.askIn(th)
}

// moveToReserve does what the TUI does when the quota is spent, for one turn.
func (k *walk) moveToReserve() bool {
	th := k.recent(isOpen)
	if th == nil {
		return false
	}
	before := th.open.Model
	th.open.Model = codexwords.ReserveModel
	defer func() { th.open.Model = before }()
	return k.askIn(th)
}

func (k *walk) compact() bool {
	th := k.recent(isOpen)
	if th != nil {
		k.judgeCompaction(th, th.open.Compact())
	}
	return th != nil
}

func (k *walk) allow() bool {
	th := k.recent(func(th *walkThread) bool { return th.private && !th.unsaved })
	if th == nil || k.oneIn(2) {
		return false
	}
	k.run("threads", "allow-gpt", th.id)
	k.allowed(th)
	return true
}

func (k *walk) changeDefault() bool {
	model := choose(k, slices.Concat(walkGPTs, walkModels))
	if model == k.defaultModel {
		return false
	}
	config := k.w.Read(k.w.CodexHome.Config())
	k.w.Write(k.w.CodexHome.Config(), strings.Replace(config, fmt.Sprintf("model = %q", k.defaultModel), fmt.Sprintf("model = %q", model), 1))
	k.defaultModel = model
	k.note(nil, "the default becomes %s", model)
	return true
}

func (k *walk) toggleQuota() bool {
	if !k.quotaSpent.Load() && k.oneIn(2) {
		return false
	}
	k.quotaSpent.Store(!k.quotaSpent.Load())
	k.note(nil, "the quota is spent: %t", k.quotaSpent.Load())
	return true
}

func (k *walk) endCodex() bool {
	if k.server == nil {
		return false
	}
	if k.oneIn(2) {
		k.note(nil, "app-server is killed")
		k.server.Kill()
	} else {
		k.note(nil, "app-server ends")
		k.server.Close()
	}
	k.server = nil
	k.codexEnded()
	return true
}

func (k *walk) restartAdapter() bool {
	k.stopAdapter()
	k.startAdapter()
	return true
}

func (k *walk) loseRecords() bool {
	records, _ := filepath.Glob(filepath.Join(k.w.CodexHome.File("threads"), "*"))
	torn := k.oneIn(3)
	for _, path := range records {
		if torn {
			k.w.Write(path, `{"mod`)
		} else if err := os.Remove(path); err != nil {
			k.t.Fatal(err)
		}
	}
	k.note(nil, "the records are lost (torn: %t)", torn)
	k.recordsLost()
	return true
}

func (k *walk) run(args ...string) {
	if result := k.w.Spawn(k.w.Command(k.program, args...)).Wait(); result.Code != 0 {
		k.t.Fatalf("codex-adapter %v: %s", args, result.Output())
	}
}

func (k *walk) stopAdapter() {
	if k.oneIn(2) {
		k.run("stop")
	}
	k.adapter.Kill()
	k.note(nil, "the adapter stops")
}

func (k *walk) startAdapter() {
	k.adapter = k.w.Spawn(k.w.Command(k.program, "start"))
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	k.adapter.Until("the adapter serves", func() bool {
		response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d%s", k.w.Port, control.HelloPath))
		return err == nil && response.Body.Close() == nil
	})
	k.adapterStarted()
}
