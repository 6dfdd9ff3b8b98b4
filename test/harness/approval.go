package harness

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// AwaitPatchApproval waits until Codex asks the user about a patch in the turn that has begun. It returns the changes
// that the user is shown, each with its "path", "kind" and "diff", and a function that accepts them.
func (th *Thread) AwaitPatchApproval() (changes []gjson.Result, accept func()) {
	a := th.server
	a.t.Helper()
	request := a.await("Codex asks to apply a patch", th.from, func(m gjson.Result) bool {
		return m.Get("method").Str == "item/fileChange/requestApproval" && m.Get("params.threadId").Str == th.ID
	})
	started := a.await("Codex shows the patch", th.from, func(m gjson.Result) bool {
		return m.Get("method").Str == "item/started" && m.Get("params.item.id").Str == request.Get("params.itemId").Str
	})
	return started.Get("params.item.changes").Array(), func() {
		a.t.Helper()
		_, err := fmt.Fprintf(a.input, `{"id":%s,"result":{"decision":"accept"}}`+"\n", request.Get("id").Raw)
		must(a.t, err)
	}
}
