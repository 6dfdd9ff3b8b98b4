package toolbridge

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
	"unicode"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge/diff"
)

// The edit tools are the adapter's own. Codex gets each call of one as a patch.
var (
	editTool = ownTool("edit_file", "Replace text in a file. old_string must match exactly, white space included, and only once unless replace_all is true.",
		`{"type":"object","properties":{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}},`+
			`"required":["path","old_string","new_string"]}`)
	writeTool = ownTool("write_file", "Create a file and its folders, or replace all of its content.",
		`{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}`)
)

const preferEditTools = "Prefer edit_file to change a file and write_file to create one. Use " + codexwords.ToolPatch + " to move or delete files."

func ownTool(name, description, parameters string) *tool {
	return &tool{
		identity: identity{kind: turn.ItemFunctionCall, name: name},
		function: turn.Function{Name: name, Description: turn.Escape(description), Parameters: turn.JSON(parameters)},
	}
}

// substitution is one replacement that a call of edit_file asks for.
type substitution struct {
	old, replacement string
	all              bool
}

// revision is what one call does to a file.
type revision struct {
	before, after diff.File
	changes       []diff.Change // that lead from before to after
	creates       bool          // the file does not exist yet
	whole         bool          // the call gives all of the file's text
}

func (r *revision) apply(changes ...diff.Change) {
	r.changes, r.after = diff.Compose(r.changes, r.after.Text, changes), r.after.Apply(changes)
}

// replace makes the substitutions one after the other, and returns their patch. If one fails, none is made.
func (d *drafts) replace(path string, substitutions []substitution) (editPatch, error) {
	if err := checkPath(path); err != nil {
		return editPatch{}, err
	}
	file, err := d.read(path)
	r := revision{before: file, after: file, creates: errors.Is(err, fs.ErrNotExist) && substitutions[0].old == ""}
	if err != nil && !r.creates {
		return editPatch{}, unreadable(path, err)
	}
	for i, s := range substitutions {
		if slip := r.substitute(path, s); slip != nil {
			if len(substitutions) > 1 {
				slip = slipf(slip.Name, "Nothing was changed, because edit %d of %d failed: %s", i+1, len(substitutions), strings.TrimPrefix(slip.Note, "Nothing was changed: "))
			}
			return editPatch{}, slip
		}
	}
	if r.after.Unterminated() && r.after.Text+"\n" == file.Text {
		return editPatch{}, slipf(slipEditSame, "Nothing was changed: a patch cannot remove the line break that ends %s. Use a command if that matters.", path)
	}
	return d.join(path, r)
}

const maxReplacements = 1 << 20

// substitute makes one substitution. The file keeps its own line ends, whichever the model wrote.
func (r *revision) substitute(path string, s substitution) *Slip {
	oldText, oldErr := diff.Parse(s.old)
	newText, newErr := diff.Parse(s.replacement)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return unspellable(err)
	}
	old, replacement := r.spelling(oldText), r.spelling(newText)
	switch {
	case old == replacement:
		return slipf(slipEditSame, "Nothing was changed: old_string and new_string are the same, apart from line ends or a byte order mark, which only a command can change.")
	case old == "" && r.after.Text == "":
		return r.fill(path, newText)
	case old == "":
		return slipf(slipEditNoMatch, "Nothing was changed: old_string is empty, but %s is not. Quote the text to replace, or a line to insert beside.", path)
	}
	// A model cannot see that the last line lacks its line break, and Codex is about to add one anyway.
	if end := len(r.after.Text); r.after.Unterminated() && strings.HasSuffix(old, "\n") && strings.HasSuffix(r.after.Text+"\n", old) {
		r.apply(diff.Change{Start: end, End: end, Text: "\n"})
	}
	switch count, lines := r.after.Places(old); {
	case count == 0:
		return slipf(slipEditNoMatch, "Nothing was changed: old_string has no match in %s (0 matches). Copy it exactly, white space included. %s", path, r.after.Mismatch(old))
	case count > 1 && !s.all:
		return slipf(slipEditSeveral, "Nothing was changed: old_string has %d matches in %s, at lines %s. "+
			"Quote more of the text around the one that you mean, or set replace_all to true.", count, path, lines)
	case count > maxReplacements || len(r.after.Text)+count*len(replacement) > maxDraftBytes:
		return slipf(slipEditTooLarge, "Nothing was changed: %d replacements in %s are too much for a patch. Use a command.", count, path)
	}
	r.apply(r.after.Occurrences(old, replacement)...)
	return nil
}

// spelling returns a model's text as the file would hold it. A file with a byte order mark keeps that one and needs no other.
func (r *revision) spelling(text diff.File) string {
	if r.before.BOM {
		return text.Text
	}
	return text.WithBOM()
}

// fill replaces all of the file's text.
func (r *revision) fill(path string, content diff.File) *Slip {
	if (content.CRLF || content.Mixed()) && !r.before.CRLF {
		return slipf(slipArgumentsWrong, "Nothing was changed: the text has CRLF line ends, but a patch can only give %s LF ones. "+
			"Send it with LF, and then convert the file with a command if it needs CRLF.", path)
	}
	r.whole = true
	r.apply(diff.Change{End: len(r.after.Text), Text: r.spelling(content)})
	return nil
}

// overwrite returns the patch for a call of write_file.
func (d *drafts) overwrite(path, content string) (editPatch, error) {
	if err := checkPath(path); err != nil {
		return editPatch{}, err
	}
	file, err := d.toReplace(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		slip := unreadable(path, err)
		if mayBeNew(err) {
			slip.Note += ` If the file is new, create it with ` + codexwords.ToolPatch + ` and "` + strings.TrimSpace(addFile) + `". ` + patchReminder
		}
		return editPatch{}, slip
	}
	r, err := rewrite(path, file, content)
	if err != nil {
		return editPatch{}, err
	}
	r.creates = missing
	return d.join(path, r)
}

// rewrite gives a file new content. A file that exists is updated rather than added, so that it keeps its byte order
// mark and line ends, and the user is shown what is lost.
func rewrite(path string, file diff.File, content string) (revision, error) {
	text, err := diff.Parse(content)
	if err != nil {
		return revision{}, unspellable(err)
	}
	r := revision{before: file, after: file}
	if slip := r.fill(path, text); slip != nil {
		return revision{}, slip
	}
	return r, nil
}

// checkPath refuses a path that a patch cannot spell. A line break in it would begin another part of the patch.
func checkPath(path string) error {
	if path == "" || path != strings.TrimSpace(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return slipf(slipArgumentsWrong, "Nothing was changed: the path %.200q is empty, or has a control character or white space at an end.", path)
	}
	if strings.HasPrefix(path, "~/") { // Codex would make a folder of that name
		return slipf(slipArgumentsWrong, "Nothing was changed: no shell expands the ~ in %.200q. Give the full path.", path)
	}
	return nil
}

func unspellable(why error) *Slip {
	return slipf(slipArgumentsWrong, "Nothing was changed: a patch cannot carry this text, because %v. Use a command.", why)
}
