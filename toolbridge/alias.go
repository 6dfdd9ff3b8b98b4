package toolbridge

import (
	"slices"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/rawjson"
)

// The names that other harnesses give their tools, after fold.
var (
	shellAliases = []string{"bash", "sh", "shell", "exec", "terminal", "execute", "executebash", "executecommand", "runcommand", "runshell",
		"runshellcommand", "runterminalcmd", "runterminalcommand", "runinterminal", "shellcommand", "localshell", "containerexec"}
	editAliases  = []string{"editfile", "edit", "strreplace", "replace", "searchreplace", "replacestringinfile", "strreplacefile", "multiedit"}
	writeAliases = []string{"writefile", "write", "createfile", "writetofile"}
	patchAliases = []string{"patch", "applydiff", "patchfile"}

	// editorAliases name one tool whose "command" says what to do.
	editorAliases = []string{"strreplaceeditor", "strreplacebasededittool", "texteditor", "fileeditor"}
)

// choose returns the tool that a call means, and the arguments that are meant for it.
func (b *Toolbox) choose(name, arguments string, form argumentForm, done *repairs) (*tool, string, error) {
	if found := b.find(name); found != nil && (found.tool != scriptTool || name == found.flat) {
		if found.flat != name {
			done.note(repairName)
		}
		return found.tool, arguments, nil
	}
	if form == jsonObject {
		if meant, rest := b.alias(fold(bareName(name)), arguments); meant != nil {
			done.note(repairAlias)
			return meant, rest, nil
		}
	}
	return nil, "", b.unknownTool(name)
}

// Knows reports whether a name is that of a tool, in any spelling, or that of another harness's for the same job.
func (b *Toolbox) Knows(name string) bool {
	meant, _ := b.alias(fold(bareName(name)), "{}")
	return meant != nil || b.find(name) != nil || lookupKindOf(bareName(name)) != 0 && b.has(shellIdentity)
}

// alias returns the tool that does what another harness's does, or nil. The arguments are checked strictly later.
func (b *Toolbox) alias(name, arguments string) (*tool, string) {
	if slices.Contains(editorAliases, name) {
		o := rawjson.ParseObject(arguments)
		name = map[string]string{"str_replace": "edit", "create": "write"}[rawjson.Unquote(o.Take("command"))]
		arguments = o.String()
	}
	switch {
	case slices.Contains(shellAliases, name) && b.has(shellIdentity):
		return b.entries[b.byIdentity[shellIdentity]].tool, arguments
	case !b.has(patchIdentity):
	case slices.Contains(editAliases, name):
		return editTool, arguments
	case slices.Contains(writeAliases, name):
		return writeTool, arguments
	case slices.Contains(patchAliases, name):
		return b.entries[b.byIdentity[patchIdentity]].tool, arguments
	}
	return nil, ""
}

func (b *Toolbox) unknownTool(name string) *Slip {
	var names []string
	for _, e := range b.entries[:min(len(b.entries), maxTools)] {
		names = append(names, e.flat)
	}
	if len(names) == 0 {
		return slipf(slipUnknownTool, "There is no tool named %.80q, nor any other. Answer in text.", name)
	}
	slip := slipf(slipUnknownTool, "There is no tool named %.80q. The tools are: %s.", name, strings.Join(names, ", "))
	if b.has(shellIdentity) {
		slip.Note += ` To read, list or search files, call ` + codexwords.ToolShell + `, as with {"` + codexwords.ArgCommand + `":"cat FILE"}.`
	}
	if b.has(searchIdentity) {
		slip.Note += " " + codexwords.ToolSearch + " loads further tools."
	}
	return slip
}
