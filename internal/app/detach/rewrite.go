package detach

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/configtoml"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// skippedItem is of a type that Codex loads and never sends. An item cannot simply go, since others count positions.
const skippedItem = `{"type":"other"}`

// rewrite takes the envelopes out of a thread's history, and moves a tied thread to GPT. The first part is the thread's
// own file. It checks every part before it writes one.
func (d *Detacher) rewrite(parts []survey, tied bool) error {
	locked := map[string]bool{}
	var edits []edit
	for i, part := range parts {
		if i > 0 && !part.sealed {
			continue
		}
		if owner := part.file.Thread; !locked[owner] {
			unlock, err := d.lockThread(owner)
			if err != nil {
				return err
			}
			defer unlock()
			locked[owner] = true
		}
		planned, err := d.plan(part.stretch, i == 0 && tied)
		if err != nil {
			return err
		}
		edits = append(edits, planned)
	}
	if tied {
		if err := safefile.Write(d.unfinished(parts[0].file.Thread), nil, 0o600); err != nil {
			return err
		}
	}
	for _, planned := range edits {
		if err := d.apply(planned); err != nil {
			return err
		}
	}
	return nil
}

// edit is a file's content, as it is stored, before and after.
type edit struct {
	path          string
	before, after []byte
}

func (d *Detacher) plan(part stretch, toGPT bool) (e edit, err error) {
	e.path = part.file.Path
	if e.before, err = os.ReadFile(e.path); err != nil {
		return e, err
	}
	text := slices.Clone(e.before)
	if part.file.Compressed() {
		if text, err = zstd.DecodeTo(nil, e.before); err != nil {
			return e, fmt.Errorf("unpacking %s: %w", e.path, err)
		}
	}
	number := 0
	for line := range bytes.Lines(text[:min(int64(len(text)), part.end)]) {
		number++
		if needsRewriting(line) && !rewriteLine(bytes.TrimRight(line, "\r\n")) {
			return e, unknownFormat(part.file, number)
		}
	}
	if toGPT {
		if text, err = moveToGPT(text, d.gpt); err != nil {
			return e, fmt.Errorf("editing %s: %w", e.path, err)
		}
	}
	e.after = text
	if part.file.Compressed() {
		e.after = zstd.EncodeTo(nil, text)
	}
	return e, nil
}

func (d *Detacher) apply(e edit) error {
	info, err := os.Stat(e.path)
	if err != nil || bytes.Equal(e.before, e.after) {
		return err
	}
	backup := filepath.Join(Backups(d.home), time.Now().Format("20060102-150405.000000"), filepath.Base(e.path))
	if err := safefile.Write(backup, e.before, 0o600); err != nil {
		return err
	}
	if err := safefile.Swap(e.path, e.before, e.after); err != nil {
		return err
	}
	// Codex sorts threads by this time. The extra second tells sync tools that the file has changed.
	return os.Chtimes(e.path, time.Time{}, info.ModTime().Add(time.Second))
}

// moveToGPT changes the provider in the file's first line, and repeats the thread's last settings with GPT in them.
// They go at the end because GPT's id may be longer than the routed one.
func moveToGPT(text []byte, gpt string) ([]byte, error) {
	var settings, turnContext []byte
	var ordinal gjson.Result
	for line := range bytes.Lines(text) {
		switch kind := gjson.GetBytes(line, "type").Str; {
		case !gjson.ValidBytes(line):
			continue
		case kind == codexwords.LineMeta:
			const key = `"` + codexwords.MetaProvider + `":"`
			ours, builtIn := key+configtoml.ProviderID+`"`, key+codexwords.BuiltInProvider+`"`
			copy(line, strings.Replace(string(line), ours, fmt.Sprintf("%-*s", len(ours), builtIn), 1))
		case kind == codexwords.LineTurn:
			turnContext = line
		case threads.IsSettings(line):
			settings = line
		}
		ordinal = gjson.GetBytes(line, codexwords.LineOrdinal)
	}
	line, at, model, effort := settings, "payload."+codexwords.Settings+".", codexwords.SettingsModel, codexwords.SettingsEffort
	if settings == nil { // an older Codex wrote none
		line, at, model, effort = turnContext, "payload.", codexwords.TurnModel, codexwords.TurnEffort
	}
	if line == nil {
		return text, nil
	}
	// The routed model's effort may be one that GPT does not have.
	changes := [][2]string{
		{at + model, turn.Quote(gpt)}, {at + codexwords.ModeModel, turn.Quote(gpt)},
		{at + effort, "null"}, {at + codexwords.ModeEffort, "null"},
		{at + codexwords.SettingsProvider, turn.Quote(codexwords.BuiltInProvider)}, {codexwords.LineOrdinal, strconv.FormatInt(ordinal.Int()+1, 10)},
	}
	added := strings.TrimSpace(string(line))
	for _, change := range changes {
		if gjson.Get(added, change[0]).Exists() {
			var err error
			if added, err = sjson.SetRaw(added, change[0], change[1]); err != nil {
				return nil, err
			}
		}
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return append(text, added+"\n"...), nil
}

// lockThread takes the lock that Codex holds while it has a thread open.
func (d *Detacher) lockThread(id string) (unlock func(), err error) {
	dir := filepath.Join(string(d.home), codexwords.LocksFolder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Codex deletes unheld lock files under this lock, and a lock on a deleted file would keep nobody out.
	coordination := flock.New(filepath.Join(dir, codexwords.LocksGuard))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if _, err := coordination.TryRLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w; close Codex and try again", coordination.Path(), err)
	}
	defer coordination.Close()
	lock := flock.New(filepath.Join(dir, id+".lock"))
	switch held, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !held:
		return nil, fmt.Errorf(`thread %s is open in Codex; close it, run "codex app-server daemon restart" if you use Codex in a terminal, and try again`, id)
	}
	return func() { _ = lock.Close() }, nil
}

// needsRewriting reports whether a line holds an envelope, in an item or at the end of a summary.
func needsRewriting(line []byte) bool {
	if holdsEnvelope(line) {
		return true
	}
	return turn.HasEnvelope(line) && gjson.GetBytes(line, "type").Str == codexwords.LineCompacted && gjson.ValidBytes(line) &&
		lowerSummaries(string(line)) != string(line)
}

// lowerSummaries writes out the kept steps of each summary in a JSON value that was made without a login.
func lowerSummaries(value string) string {
	switch {
	case !turn.HasEnvelope([]byte(value)):
		return value
	case strings.HasPrefix(value, `"`+codexwords.SummaryOpening):
		summary, kept := turn.CutKept(turn.Text(value[1 : len(value)-1]))
		return string(slices.Concat(summary, toolbridge.StepsAsText(kept)).Append(nil))
	case value[0] == '"':
		return value
	}
	return rawjson.MapValues(value, func(_, member string) string { return lowerSummaries(member) })
}

// rewriteLine takes the envelopes out of a line, in place, and reports whether it could. The line keeps its length,
// because Codex's index and the thread's forks point into the file by byte.
func rewriteLine(line []byte) bool {
	if !gjson.ValidBytes(line) { // Codex skips a line that a crash has torn, but it must not count as attached for ever
		copy(line, strings.ReplaceAll(string(line), `"encrypted_content":`, `"abandoned_content":`))
		return true
	}
	if kind := gjson.GetBytes(line, "type").Str; kind != codexwords.LineItem && kind != codexwords.LineCompacted {
		return false
	}
	lowered, err := lowerItems(lowerSummaries(string(line)))
	if err != nil || len(lowered) > len(line) {
		return false
	}
	copy(line, lowered+strings.Repeat(" ", len(line)-len(lowered)))
	return true
}

// lowerItems replaces each item in a JSON value that has an envelope.
func lowerItems(value string) (lowered string, err error) {
	if !holdsEnvelope([]byte(value)) {
		return value, nil
	}
	if sealed := turn.Text(gjson.Get(value, "encrypted_content").Str); turn.IsEnvelope(sealed) {
		return lowerItem(value, sealed)
	}
	return rawjson.MapValues(value, func(_, member string) string {
		member, failed := lowerItems(member)
		err = cmp.Or(err, failed)
		return member
	}), err
}

// lowerItem returns what the adapter would send OpenAI in the item's place, without our words around it if room is short.
func lowerItem(item string, sealed turn.Text) (string, error) {
	envelope, readable := turn.Open(sealed)
	if !readable {
		return "", errors.New("the envelope is damaged or newer than this program")
	}
	request, err := toolbridge.ForNative([]byte(`{"input":[` + item + `]}`))
	if err != nil {
		return "", err
	}
	lowered := gjson.GetBytes(request, "input.0")
	if len(lowered.Raw) > len(item) {
		return fmt.Sprintf(`{"type":"message","role":%s,"content":[{"type":%s,"text":%s}]}`,
			lowered.Get("role").Raw, lowered.Get("content.0.type").Raw, slices.Concat(envelope.Text, toolbridge.StepsAsText(envelope.Kept)).Append(nil)), nil
	}
	return cmp.Or(lowered.Raw, skippedItem), nil
}
