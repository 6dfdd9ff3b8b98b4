package toolbridge

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
)

const patchDescription = `Create, change, move or delete files. Put one patch in "input", as plain text. It is not a unified diff. An example:

*** Begin Patch
*** Update File: src/shop.py
@@ def total(items):
     amount = 0
     for item in items:
-        amount += item.price
+        amount += item.price * item.count
     return amount
@@
 def is_empty(items):
-    return items == []
+    return not items
*** Add File: docs/prices.md
+# Prices
+
+A total counts every piece.
*** Delete File: src/old_shop.py
*** End Patch

- The first and last lines are exactly as shown, with nothing before or after them on the line. Use no code fence.
- Paths are relative to the working directory.
- Update File: begin each change with a line "@@", without line numbers. After "@@ " you may quote one earlier line of the file, such as the function's first, to say where to look.
- Each line of a change begins with a space (unchanged), "-" (removed) or "+" (added). Copy unchanged and removed lines exactly from the file, and give about three unchanged lines on each side, so that only one place fits. List a file's changes from top to bottom.
- Add File: every line of the new file begins with "+", empty lines too.
- To rename a file as you change it, put "*** Move to: new/path" right after its Update File line.`

// patchReminder is the format in brief.
const patchReminder = `A patch looks like this:
*** Begin Patch
*** Update File: PATH
*** Move to: NEW PATH (only to rename)
@@
 an unchanged line, copied exactly; give enough that only one place fits
-a removed line
+an added line
*** Add File: PATH
+every line
*** Delete File: PATH
*** End Patch`

// shortPatchDescription is enough beside the edit tools.
var shortPatchDescription = turn.Escape("Change, move or delete files. " + patchReminder)

const (
	beginPatch = codexwords.PatchBegin
	endPatch   = codexwords.PatchEnd
	addFile    = codexwords.PatchAdd
	updateFile = codexwords.PatchUpdate
	deleteFile = codexwords.PatchDelete
	moveTo     = codexwords.PatchMove
	endOfFile  = codexwords.PatchEndOfFile
)

var (
	// A wrapper opens with a fence, a heredoc, a tag or a sentence that announces the patch. A command that does
	// more, such as changing directory first, is no mere wrapper.
	wrapperStart = lazy.Regexp("^(```+\\w*|(apply_?patch *)?(<<-? *['\"]?\\w+['\"]?)?|<\\w+>|\\pL[\\pL ,']*:)$")
	wrapperEnd   = lazy.Regexp("^(```+|[A-Z_]+|</\\w+>|)\\s*$")

	directoryKey = lazy.Regexp(`(?i)(cwd|dir|directory)$`)
)

// restorePatch finds the patch in a call's arguments, repairs it, and places its hunks. Text that cannot be made a
// whole patch without guessing gives a *Slip. directory is where its paths begin, if not in the working directory.
func (d *drafts) restorePatch(arguments string, form argumentForm, directory string, done *repairs) (string, error) {
	text := arguments
	if form != bareText {
		text = unwrapJSON(arguments, done)
	}
	lines := strings.Split(text, "\n")
	var made repairs
	inner, closed := unwrapLines(lines, &made)
	body, whole := patchBody(inner, closed || form != bareText, &made)
	switch {
	case whole:
	case form == bareText && firstByte(text) != "{" && hasMarker(lines, beginPatch) && !hasMarker(lines, endPatch):
		return "", brokeOff(patchTool) // nothing shows that the model finished
	default:
		return "", slipf(slipPatchInvalid, `Nothing was changed: "input" must hold exactly one whole patch, with no command or directory beside it. %s`, patchReminder)
	}
	body, err := d.repairSections(inDirectory(body, directory), &made)
	if err != nil {
		return "", err
	}
	if len(made) == 0 {
		return text, nil
	}
	for _, name := range made {
		done.note(name)
	}
	return joinPatch(body), nil
}

// inDirectory puts a directory before each relative path of a patch.
func inDirectory(body []string, directory string) []string {
	if directory == "" {
		return body
	}
	for i, line := range body {
		if words, path, named := strings.Cut(marker(line), ": "); named {
			body[i] = words + ": " + joinPaths(directory, path)
		}
	}
	return body
}

func joinPaths(directory, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(directory, path)
}

// unwrapJSON returns the one string in a JSON value that holds a patch, however it is named or nested.
func unwrapJSON(arguments string, done *repairs) string {
	o := rawjson.ParseObject(arguments)
	if input := o.Values["input"]; len(o.Keys) == 1 && strings.HasPrefix(input, `"`) {
		arguments = rawjson.Unquote(input) // as the tool declares it
	}
	if !isJSON(arguments) {
		return arguments
	}
	if patch, ok := withFileMarker(gjson.Parse(arguments)); ok {
		done.note(repairPatchWrapper)
		return patch
	}
	patches, elsewhere := findPatches("", gjson.Parse(arguments), 0)
	if len(patches) != 1 || elsewhere {
		return arguments
	}
	done.note(repairPatchWrapper)
	return patches[0]
}

// withFileMarker makes a patch of arguments that name the file beside its hunks, as those of the patch tool in
// OpenAI's API do: {"operation": {"type": "update_file", "path": ..., "diff": ...}}.
func withFileMarker(arguments gjson.Result) (string, bool) {
	if operation := arguments.Get("operation"); operation.IsObject() && len(arguments.Map()) == 1 {
		arguments = operation
	}
	header, path, hunks := updateFile, "", ""
	for key, value := range arguments.ForEach {
		switch name := fold(key.Str); {
		case name == "type" || name == "operation":
			header = markers[fold(value.Str)]
		case path == "" && (name == "path" || synonyms[name] == "path"):
			path = value.Str
		case hunks == "" && slices.Contains([]string{"diff", "patch", "input", "content"}, name):
			hunks = strings.TrimSuffix(value.Str, "\n")
		default:
			return "", false
		}
	}
	fits := header == updateFile && strings.HasPrefix(hunks, "@@") || header == addFile && strings.HasPrefix(hunks, "+") || header == deleteFile && hunks == ""
	if !fits || checkPath(path) != nil {
		return "", false
	}
	return beginPatch + "\n" + strings.TrimSuffix(header+path+"\n"+hunks, "\n") + "\n" + endPatch, true
}

func looksLikePatch(text string) bool {
	return strings.HasPrefix(text, "***") || strings.HasPrefix(text, "@@") || strings.Contains(text, "\n@@") || strings.Contains(text, beginPatch)
}

// findPatches lists the strings that hold any part of a patch. elsewhere is true if the arguments also name a
// working directory, since the patch's paths would then mean other files.
func findPatches(key string, value gjson.Result, depth int) (patches []string, elsewhere bool) {
	if value.Type == gjson.JSON && depth < schema.MaxDepth {
		for key, member := range value.ForEach {
			more, moved := findPatches(key.Str, member, depth+1)
			patches, elsewhere = append(patches, more...), elsewhere || moved
		}
		return patches, elsewhere
	}
	text := value.Str
	if strings.HasPrefix(text, "***") || strings.Contains(text, "\n**") || strings.Contains(text, "\n@@") {
		return []string{text}, false
	}
	return nil, directoryKey().MatchString(key) && text != "" && text != "."
}

// unwrapLines drops the lines that only wrap the patch, and reports whether one of them closed it.
func unwrapLines(lines []string, made *repairs) (inner []string, closed bool) {
	for ; len(lines) > 0 && wrapperStart().MatchString(strings.TrimSpace(lines[0])); lines = lines[1:] {
		if strings.TrimSpace(lines[0]) != "" {
			made.note(repairPatchWrapper)
		}
	}
	// A lone space may be the unchanged empty line that ends a unified diff.
	for last := len(lines) - 1; last >= 0 && lines[last] != " " && wrapperEnd().MatchString(lines[last]); last-- {
		if strings.TrimSpace(lines[last]) != "" {
			made.note(repairPatchWrapper)
			closed = true
		}
		lines = lines[:last]
	}
	return lines, closed
}

// patchBody returns the lines between the first and last markers, if they are exactly one whole patch.
// finished is true if the text is known to end where the model meant it to.
func patchBody(lines []string, finished bool, made *repairs) ([]string, bool) {
	begun := len(lines) > 0 && marker(strings.TrimSpace(lines[0])) == beginPatch
	body := lines
	if begun {
		body = body[1:]
	}
	ends := 0
	for ; len(body) > 0 && marker(strings.TrimSpace(body[len(body)-1])) == endPatch && (ends == 0 || body[len(body)-1][0] == '*'); ends++ {
		body = body[:len(body)-1]
	}
	if len(body) == 0 || begun && ends == 0 && !finished || hasMarker(body, beginPatch) || hasMarker(body, endPatch) {
		return nil, false
	}
	// A diff has no end marker, and one that is cut within a line or between hunks looks whole.
	if converted, ok := fromUnifiedDiff(body); ok && (finished || ends > 0) {
		made.note(repairPatchUnified)
		return converted, true
	}
	if !isFileMarker(marker(body[0])) && (!begun || startsFile(body) || gitHeader().MatchString(body[0])) {
		return nil, false
	}
	// An end marker with a "+" may be the patch's or the file's.
	if last := body[len(body)-1]; ends == 0 && (!finished || last != "" && marker(last[1:]) == endPatch) {
		return nil, false
	}
	if ends != 1 || strings.TrimSpace(lines[0]) != beginPatch || strings.TrimSpace(lines[len(lines)-1]) != endPatch {
		made.note(repairPatchMarkers)
	}
	return body, true
}

// markers holds the proper spelling of each marker, keyed by the words that models write for it, after fold.
var markers = map[string]string{
	"beginpatch": beginPatch, "endpatch": endPatch, "endofpatch": endPatch, "endoffile": endOfFile,
	"addfile": addFile, "createfile": addFile, "newfile": addFile,
	"updatefile": updateFile, "modifyfile": updateFile, "editfile": updateFile,
	"deletefile": deleteFile, "removefile": deleteFile, "moveto": moveTo,
}

// marker returns the proper spelling of a marker line, or "" for any other line. Content begins with a space, "+"
// or "-", so it is never taken for one.
func marker(line string) string {
	if !strings.HasPrefix(line, "**") {
		return ""
	}
	words, path, _ := strings.Cut(line, ":")
	proper := markers[fold(words)]
	// A line with only two stars may be bold Markdown in a new file whose lines lack their "+".
	isBold := !strings.HasPrefix(line, "***") && proper != beginPatch && proper != endPatch
	if proper == "" || isBold {
		return ""
	}
	path = strings.TrimSpace(path)
	if strings.HasSuffix(path, "**") {
		path = strings.TrimSpace(strings.TrimRight(path, "*"))
	}
	return proper + path
}

func hasMarker(lines []string, wanted string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return marker(line) == wanted })
}

func isFileMarker(proper string) bool {
	return strings.HasPrefix(proper, addFile) || strings.HasPrefix(proper, updateFile) || strings.HasPrefix(proper, deleteFile)
}

func repairMarkers(written []string, made *repairs) []string {
	lines := slices.Clone(written)
	for i, line := range lines {
		if proper := marker(line); proper != "" {
			if lines[i] = proper; proper != strings.TrimSpace(line) {
				made.note(repairPatchMarkers)
			}
		}
	}
	return lines
}
