package toolbridge

import (
	"strings"

	"codex-adapter/toolbridge/diff"
)

// Codex starts a task for each call, and two calls that arrive together may run in either order. So the edits that
// one answer makes to a file become one patch, in the place of the last of them.

// Joined is the result of an edit that reaches Codex inside a later one's patch. An edit in between may have been
// refused, and the model must not take that refusal for this edit's result.
const Joined = "This edit is valid, and is applied together with your next valid edit of this file. That call's result holds for both."

const noteFinalBreak = "The file now ends with a line break, as every patched file does."

// editPatch is a patch that stands for a call of an edit tool.
type editPatch struct {
	patch   string
	note    string // how the file will differ from what the model asked for
	absorbs int    // as in turn.ToolCall
}

// joinedEdits are the edits of one file since the last call of any other tool.
type joinedEdits struct {
	revision
	call int // the last of them, as a count of the answer's calls
}

// endJoining is for a call of any other tool that Codex gets. That call must find the files with the edits that came
// before it, and without those that follow.
func (d *drafts) endJoining() {
	for name := range d.joined {
		d.settle(name)
	}
	clear(d.joined)
}

// join makes the present call the last edit of a file, and returns the patch for it and the edits before it.
func (d *drafts) join(path string, r revision) (made editPatch, err error) {
	name := d.resolve(path)
	if earlier := d.joined[name]; earlier != nil {
		r.changes = diff.Compose(earlier.changes, r.before.Text, r.changes)
		r.before, r.creates, r.whole = earlier.before, earlier.creates, earlier.whole || r.whole
		made.absorbs = d.calls - earlier.call
	}
	section, err := r.section(path)
	if err != nil {
		return editPatch{}, err
	}
	if d.joined == nil {
		d.joined = map[string]*joinedEdits{}
	}
	d.joined[name] = &joinedEdits{r, d.calls}
	d.write(path, r.after)
	made.patch = joinPatch(section)
	if r.after.Unterminated() {
		made.note = noteFinalBreak
	}
	return made, nil
}

// section returns the part of a patch that makes the revision.
func (r *revision) section(path string) ([]string, error) {
	if r.creates {
		section := []string{addFile + path}
		for _, line := range diff.Lines(r.after.Text) {
			section = append(section, "+"+line)
		}
		return section, nil
	}
	hunks, err := r.before.Hunks(r.changes)
	if err != nil {
		return nil, noPlace(path, err)
	}
	if r.whole && r.before.Text != "" {
		hunks = append(hunks, endOfFile) // lines that are appended meanwhile would otherwise outlive the new content
	}
	return append([]string{updateFile + path}, hunks...), nil
}

func joinPatch(body []string) string {
	return beginPatch + "\n" + strings.Join(body, "\n") + "\n" + endPatch + "\n"
}
