package journeys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestThreadsShowsTitlesFoldersAndSubAgents(t *testing.T) {
	w := twoSides(t)
	w.Up()
	w.Write(w.Home+"/project/file", "")
	long := w.Exec("-C", w.Home+"/project", "-m", fake.Big, "Open files\n## My request for Codex:\nFix\nthe "+strings.Repeat("é", 100)).Thread
	server := w.AppServer()
	fork := server.Fork(long, fake.Big)
	fork.Ask("Go on.").Want(routedAnswer)
	w.Runtime.Otherwise(family{child: fake.Small, message: childTask}.script)
	parent := server.Thread(fake.Alias)
	parent.Ask("Delegate.").Want("Heard back.")
	for _, name := range []string{"An old title", "Otters at work"} {
		server.Request("thread/name/set", harness.Params{"threadId": parent.ID, "name": name})
	}
	w.MustRun("stop") // the journal is complete now

	cut := "Fix the " + strings.Repeat("é", 51) + "…"
	list := gjson.Get(w.MustRun("threads", "--json").Stdout, "#.[id,title,sub_agents,turns,models]").Raw
	want := fmt.Sprintf(`[[%q,"Otters at work",1,%d,[%q,%q]],[%q,%[6]q,1,[%[7]q]],[%[8]q,%[6]q,1,[%[7]q]]]`,
		parent.ID, len(w.Runtime.Turns())-2, fake.Alias, fake.Small, fork.ID, cut, fake.Big, long)
	if got := gjson.Get(list, "@ugly").Raw; got != want {
		t.Errorf("the threads are\n%s, want\n%s", got, want)
	}
	wantIn(t, "the table", w.MustRun("threads").Stdout, "(1 sub-agent)", w.Work, "Otters at work", "~/project", cut)
}
