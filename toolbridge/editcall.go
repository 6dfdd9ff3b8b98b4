package toolbridge

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

func patchCall(patch string) turn.ToolCall {
	return turn.ToolCall{Type: turn.ItemCustomCall, Name: patchTool, Arguments: patch}
}

// editCall turns a call of an edit tool, whose arguments have been fitted to it, into a patch.
func (b *Toolbox) editCall(target *tool, arguments string) (turn.ToolCall, error) {
	made, err := b.editPatch(target, arguments)
	call := patchCall(made.patch)
	call.Note, call.Absorbs = made.note, made.absorbs
	return call, err
}

func (b *Toolbox) editPatch(target *tool, arguments string) (editPatch, error) {
	if target == writeTool {
		if err := checkArguments(arguments, target, true); err != nil {
			return editPatch{}, err
		}
		values := gjson.GetMany(arguments, "path", "content")
		return b.drafts.overwrite(values[0].Str, values[1].Str)
	}
	path, substitutions, err := readSubstitutions(arguments)
	if err != nil {
		return editPatch{}, err
	}
	return b.drafts.replace(path, substitutions)
}

// editLists are the arguments, after fold, in which other harnesses' edit tools take several edits.
var editLists = []string{"edits", "edit", "replacements"}

// readSubstitutions reads the arguments of edit_file, which hold one edit or a list of edits of one file.
func readSubstitutions(arguments string) (path string, substitutions []substitution, err error) {
	edits, err := splitEdits(arguments)
	if err != nil {
		return "", nil, err
	}
	for i, edit := range edits {
		if err := checkArguments(edit, editTool, true); err != nil {
			return "", nil, err
		}
		values := gjson.GetMany(edit, "path", "old_string", "new_string", "replace_all")
		if i > 0 && values[0].Str != path {
			return "", nil, wrongArguments(editTool, slipArgumentsWrong, "its edits name several files, and each file needs a call of its own")
		}
		path, substitutions = values[0].Str, append(substitutions, substitution{values[1].Str, values[2].Str, values[3].Bool()})
	}
	return path, substitutions, nil
}

// splitEdits returns the arguments of each edit in a call. Those beside a list, such as the path, hold for all of it.
func splitEdits(arguments string) (edits []string, err error) {
	shared := rawjson.ParseObject(arguments)
	i := slices.IndexFunc(shared.Keys, func(key string) bool { return slices.Contains(editLists, fold(key)) })
	if i < 0 {
		return []string{arguments}, nil
	}
	list := gjson.Parse(shared.Take(shared.Keys[i]))
	if list.Type == gjson.String && isJSON(list.Str) { // some servers leave every value a string
		list = gjson.Parse(list.Str)
	}
	if len(list.Array()) == 0 {
		return []string{shared.String()}, nil
	}
	for _, entry := range list.Array() {
		if !entry.IsObject() || repeatsKey(entry.Raw) || hasHalfPair(entry.Raw) {
			return nil, wrongArguments(editTool, slipArgumentsWrong, "its list holds something that is not one valid edit")
		}
		edit := rawjson.ParseObject(fitArguments(entry.Raw, jsonObject, editTool, new(repairs)))
		for key, value := range shared.Members {
			if cmp.Or(edit.Values[key], value) != value && key != "replace_all" {
				return nil, wrongArguments(editTool, slipArgumentsWrong, "it gives "+turn.Quote(key)+" both in its list and beside it")
			}
			edit.Set(key, cmp.Or(edit.Values[key], value))
		}
		edits = append(edits, edit.String())
	}
	return edits, nil
}

// patchCall restores a call of apply_patch, to which models also send the arguments of an edit tool.
func (b *Toolbox) patchCall(arguments string, form argumentForm, done *repairs) (turn.ToolCall, error) {
	if form == jsonObject && !strings.Contains(arguments[:min(len(arguments), 40)], beginPatch) {
		for _, meant := range []*tool{editTool, writeTool} {
			if fitted := fitArguments(arguments, form, meant, new(repairs)); b.canOnlyMean(meant, fitted) {
				done.note(repairPatchEdit)
				return b.editCall(meant, fitted)
			}
		}
	}
	patch, err := b.drafts.restorePatch(arguments, form, "", done)
	return patchCall(patch), err
}

// canOnlyMean reports whether arguments that were sent to apply_patch are certainly those of an edit tool. Content
// for a file that exists is not: it may as well be a piece of the file, or a diff of some other kind.
func (b *Toolbox) canOnlyMean(meant *tool, arguments string) bool {
	if meant == editTool {
		_, _, err := readSubstitutions(arguments)
		return err == nil
	}
	if checkArguments(arguments, meant, true) != nil || looksLikePatch(gjson.Get(arguments, "content").Str) {
		return false
	}
	_, err := b.drafts.read(gjson.Get(arguments, "path").Str)
	return errors.Is(err, fs.ErrNotExist)
}
