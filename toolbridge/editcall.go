package toolbridge

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func patchCall(patch string) turn.ToolCall {
	return turn.ToolCall{Type: turn.ItemCustomCall, Name: patchTool, Arguments: patch}
}

func (b *Toolbox) editCall(target *tool, arguments string) (turn.ToolCall, error) {
	if target == editTool && gjson.Get(arguments, "edits").Exists() {
		return turn.ToolCall{}, slipf(slipArgumentsWrong, `edit_file was not run: it takes no list of edits. Call it once for each, `+
			`with "path", "old_string" and "new_string". Those calls may all be in one answer.`)
	}
	if err := checkArguments(arguments, target, true); err != nil {
		return turn.ToolCall{}, err
	}
	makeEdit := b.drafts.replace
	if target == writeTool {
		makeEdit = b.drafts.overwrite
	}
	made, err := makeEdit(arguments)
	call := patchCall(made.patch)
	call.Note, call.Absorbs = made.note, made.absorbs
	return call, err
}

// patchCall restores a call of apply_patch, to which models also send the arguments of an edit tool.
func (b *Toolbox) patchCall(arguments string, form argumentForm, done *repairs) (turn.ToolCall, error) {
	if form == jsonObject && !strings.Contains(arguments[:min(len(arguments), 40)], beginPatch) {
		for _, meant := range []*tool{editTool, writeTool} {
			fitted := fitArguments(arguments, form, meant, new(repairs))
			if checkArguments(fitted, meant, true) == nil && (meant == editTool || b.createsFile(fitted)) {
				done.note(repairPatchEdit)
				return b.editCall(meant, fitted)
			}
		}
	}
	patch, err := b.drafts.restorePatch(arguments, form, "", done)
	return patchCall(patch), err
}

// createsFile reports whether write_file's arguments can only mean a new file. Sent to a tool that patches, content
// for a file that exists may as well be a piece of it, or a diff of some other kind.
func (b *Toolbox) createsFile(arguments string) bool {
	_, err := b.drafts.read(gjson.Get(arguments, "path").Str)
	return errors.Is(err, fs.ErrNotExist) && !looksLikePatch(gjson.Get(arguments, "content").Str)
}
