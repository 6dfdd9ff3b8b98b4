package journeys

import (
	"fmt"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// delegate has a GPT parent start a sub-agent with these arguments, and returns what the parent then heard.
func delegate(w *harness.World, arguments string) string {
	var heard string
	w.ChatGPT.Reply(fake.NamespacedCall("multi_agent_v1", "spawn_agent", arguments))
	w.ChatGPT.ReplyWith(func(r *fake.Request) []fake.Step {
		return []fake.Step{fake.NamespacedCall("multi_agent_v1", "wait_agent", fmt.Sprintf(`{"targets":[%q]}`, agentID.FindString(r.Last().Text)))}
	})
	w.ChatGPT.Reply(fake.Text("Heard back."))
	server := w.AppServer()
	defer server.Close()
	server.Thread(codeModeGPT).Ask("A private plan.").Want("Heard back.")
	turns := w.ChatGPT.Turns()
	for _, result := range turns[len(turns)-1].Results {
		heard += result.Text
	}
	return heard
}

func answerAsChild(*fake.Request) []fake.Step { return []fake.Step{fake.Text(childAnswer)} }

func TestGPTPlansAndARoutedModelWorks(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Configure("[features.multi_agent_v2]\nenabled = true\n\n[agents]\ndefault_subagent_reasoning_effort = 'max' # mine")
	original := w.Read(w.CodexHome.Config())
	w.Runtime.Otherwise(answerAsChild)
	w.Up()
	w.MustRun("models", "set", fake.Big, "efforts=low,high")
	setUp, catalog := w.Read(w.CodexHome.Config()), w.Read(w.CodexHome.Catalog())
	wantIn(t, "the refusal", w.Run("models", "workers", codeModeGPT).Stderr, "only a routed model")

	said := w.MustRun("models", "workers", fake.Big).Stdout
	wantIn(t, "the command", said, "role-model then gets each sub-agent's task", "whole thread", "features.multi_agent_v2.enabled")
	wantIn(t, "doctor", w.Run("doctor", "--all").Stdout, "a GPT parent can use the routed sub-agent "+fake.Big)
	wantIn(t, "what the parent heard", delegate(w, fmt.Sprintf(`{"message":%q}`, childTask)), childAnswer)
	if child := w.Runtime.Turn(0); child.Model != fake.Big || child.Effort != "high" {
		t.Errorf("the sub-agent ran as %s at the effort %q", child, child.Effort)
	}
	wantIn(t, "the child's task", w.Runtime.Turn(0).Last().Text, childTask)
	wantUnseen(t, "the workers' provider", w.Runtime.Server, "A private plan.", fake.AccessToken)

	w.MustRun("models", "workers", "--off")
	if w.Read(w.CodexHome.Config()) != setUp || w.Read(w.CodexHome.Catalog()) != catalog {
		t.Errorf("--off left another catalog, or this config.toml:\n%s", w.Read(w.CodexHome.Config()))
	}
	w.MustRun("models", "workers", fake.Big)
	w.MustRun("uninstall")
	if got, version := w.Read(w.CodexHome.Config()), w.Settings().Native.MultiAgent; got != original || version != "" {
		t.Errorf("uninstall left multi_agent = %q, and this config.toml:\n%s", version, got)
	}
}

// Doctor must judge an agent role as Codex does.
func TestDoctorFindsARoleThatGPTCannotUse(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	role := string(w.CodexHome) + "/agents/counter.toml"
	definition := fmt.Sprintf("name = 'counter'\ndescription = 'Counts.'\ndeveloper_instructions = 'Count.'\nmodel = %q\n", fake.Small)
	task := fmt.Sprintf(`{"agent_type":"counter","message":%q}`, childTask)
	w.Write(role, definition)
	w.Runtime.Otherwise(answerAsChild)
	w.Up()
	wantIn(t, "doctor", w.Run("doctor").Stdout, "OpenAI encrypts", "counter.toml:4", `multi_agent = "v1"`)

	w.MustRun("models", "workers", fake.Big)
	wantNotIn(t, "doctor", w.Run("doctor").Stdout, "OpenAI encrypts", "counter.toml")
	wantIn(t, "what the parent heard", delegate(w, task), childAnswer)
	if child := w.Runtime.Turn(0); child.Model != fake.Small {
		t.Errorf("the role ran as %s", child)
	}

	w.Write(role, definition+"model_reasoning_effort = 'max'\n")
	wantIn(t, "doctor", w.Run("doctor").Stdout, "counter.toml:5", `no effort "max"`)
	wantIn(t, "what the parent heard", delegate(w, task), "`max` is not supported")
}

func TestUninstallNamesARoutedSubAgentThatTheUserWrote(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	w.Configure(fmt.Sprintf("[agents]\ndefault_subagent_model = %q", fake.Small))
	w.MustRun("models", "workers", fake.Big)
	wantIn(t, "uninstall", w.MustRun("uninstall").Stdout, "default_subagent_model", fake.Small+", which needs the adapter")
}
