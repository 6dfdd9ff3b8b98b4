package configtoml

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
)

func workersOn(model string) Workers {
	return Workers{Model: model, SetsV1: true, Effort: func(string) string { return "high" }}
}

func (f fixture) expectWorkers(model, effort string) {
	f.Helper()
	agents := f.state(normal).Agents
	if agents.Model.Text() != model || agents.Effort.Text() != effort || len(agents.Obstacles) > 0 {
		f.Fatalf("want the workers %q at %q, and no obstacle, in:\n%s", model, effort, f.text())
	}
}

func TestEachWayOfEndingWorkersGivesBackTheSameBytes(t *testing.T) {
	files := map[string]string{
		"own table":    "[agents]\nmax_depth = 2\n\n[tui]\n",
		"empty table":  "[agents] # later\n",
		"only roles":   "[agents.reader]\nconfig_file = 'r.toml'",
		"inline":       "agents = { max_depth = 2 }\n",
		"empty inline": "agents = {}\n",
		"dotted":       "agents.max_depth = 2\r\n[tui]\r\n",
		"own default":  "[agents]\ndefault_subagent_model='gpt-6-luna' # cheap\ndefault_subagent_reasoning_effort = 'max'\n",
		"switches":     "[features]\nmulti_agent = false\nmulti_agent_v2=true # new\n[agents]\nenabled = false\n",
		"v2 as table":  "[features.multi_agent_v2]\nenabled = true\nusage_hint_enabled = true\n",
	}
	maps.Copy(files, validFiles)
	delete(files, "routed already") // a pause drops that default for good, since its threads would go to OpenAI
	endings := map[string]func(f fixture, setUp string){
		"uninstall": func(fixture, string) {},
		"off": func(f fixture, setUp string) {
			if !f.must(ClearWorkers(f.home, routed)).EndsV1 {
				f.Error("the setting is not given back")
			}
			f.expect(setUp)
		},
		"pause": func(f fixture, _ string) { f.must(Pause(f.home, routed)) },
		"pause and resume": func(f fixture, _ string) {
			f.must(Pause(f.home, routed))
			if strings.Contains(f.text(), "acme/b") {
				f.Errorf("the pause left:\n%s", f.text())
			}
			f.must(Resume(f.home, loginFree))
			f.expectWorkers("acme/b", f.state(normal).Agents.Effort.Text())
		},
		"lost receipt": func(f fixture, _ string) { f.check(os.Remove(f.home.File(receiptName))) },
	}
	for name, text := range files {
		for how, end := range endings {
			t.Run(name+"/"+how, func(t *testing.T) {
				f := with(t, text)
				f.must(Apply(f.home, loginFree, true))
				setUp := f.text()
				f.must(SetWorkers(f.home, workersOn("acme/a"), routed))
				f.must(SetWorkers(f.home, workersOn("acme/b"), routed))
				f.expectWorkers("acme/b", map[string]string{"own default": "high"}[name])
				if f.must(SetWorkers(f.home, workersOn("acme/b"), routed)).Changed || f.must(Apply(f.home, loginFree, false)).Changed {
					t.Errorf("a repeated command changed the file:\n%s", f.text())
				}
				end(f, setUp)
				f.must(Remove(f.home, routed))
				f.expect(text)
			})
		}
	}
}

func TestTheUsersLaterChangesOutliveTheWorkers(t *testing.T) {
	for _, c := range []struct{ old, edited, want string }{
		{`"acme/a"`, `"gpt-6-luna"`, "a = 1\n\n[agents]\ndefault_subagent_model = \"gpt-6-luna\"\n"},
		{`"acme/a"`, `"acme/other"`, "a = 1\n"},
		{"[agents]\n", "[agents]\nmax_depth = 2\n", "a = 1\n\n[agents]\nmax_depth = 2\n"},
	} {
		f := with(t, "a = 1\n")
		f.must(Apply(f.home, normal, false))
		f.must(SetWorkers(f.home, workersOn("acme/a"), routed))
		f.replace(c.old, c.edited)
		f.must(Remove(f.home, routed))
		f.expect(c.want)
	}

	f := with(t, "")
	f.must(Apply(f.home, normal, false))
	f.must(SetWorkers(f.home, workersOn("acme/a"), routed))
	f.must(Pause(f.home, routed))
	const own = "[agents]\ndefault_subagent_model = 'gpt-6-luna'\n"
	f.write(own)
	f.must(Resume(f.home, normal))
	f.expectWorkers("gpt-6-luna", "")
	f.must(Remove(f.home, routed))
	f.expect(own)
}

func TestWorkersThatCannotWorkAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[agents]\ndefault_subagent_reasoning_effort = 'max'\n": `config.toml:7: acme/a has no reasoning effort like "max"`,
		"agents = 1\n": "cannot be edited safely",
	} {
		f := with(t, text)
		workers := Workers{Model: "acme/a", Effort: func(string) string { return "" }}
		if _, err := SetWorkers(f.home, workers, routed); !strings.Contains(fmt.Sprint(err), "not set up") {
			t.Errorf("before setup: %v", err)
		}
		f.must(Apply(f.home, normal, false))
		setUp := f.text()
		if _, err := SetWorkers(f.home, workers, routed); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		f.expect(setUp)
	}
}
