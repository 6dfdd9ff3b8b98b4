package detach

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"codex-adapter/configtoml"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
)

// stretch is the start of a session file. A fork inherits that much of another thread's.
type stretch struct {
	file threads.File
	end  int64
}

// survey is what matters here of a stretch.
type survey struct {
	stretch
	sealed            bool   // it holds envelopes
	answered          bool   // it holds an answer that the adapter wrote
	answeredElsewhere bool   // it holds an answer that neither the adapter nor GPT wrote
	model, provider   string // as last set
	isAgent           bool   // it is a sub-agent's, which only its parent resumes

	basePart string // the file that it continues, if any
	baseEnd  int64
	err      error
}

func (d *Detacher) isAttached(parts []survey) bool {
	return d.isTied(parts[0]) || slices.ContainsFunc(parts, func(part survey) bool { return part.sealed })
}

// wasServed reports whether there is evidence that the adapter served the thread, or the history that it inherits.
// The model's id is none: Codex files the threads of any other base URL under its built-in provider too, and
// another tool may use the same ids.
func (d *Detacher) wasServed(parts []survey) bool {
	foreign := slices.ContainsFunc(parts, func(part survey) bool { return part.answeredElsewhere })
	return d.isUnfinished(parts[0].file.Thread) || slices.ContainsFunc(parts, func(part survey) bool {
		// The record speaks for a thread whose every turn failed, and for an older Codex, which notes no response ids.
		// It cannot outweigh another tool's answers, since the adapter also keeps a record of a thread that it refused.
		record, _ := d.records.Record(part.file.Thread)
		return part.sealed || part.answered || part.provider == configtoml.ProviderID || !foreign && d.models.Routed(record.Model)
	})
}

// isTied reports whether Codex would resume the thread on a model that is not OpenAI's, or on the adapter's provider.
func (d *Detacher) isTied(own survey) bool {
	isRouted := own.provider == codexwords.BuiltInProvider && own.model != "" && !d.models.Native(own.model)
	return d.isUnfinished(own.file.Thread) || !own.isAgent && (isRouted || own.provider == configtoml.ProviderID)
}

// history surveys a thread's own file, and then each stretch that it inherits. It always returns the first.
func (d *Detacher) history(file threads.File) ([]survey, error) {
	parts := []survey{d.survey(stretch{file, math.MaxInt64})}
	for {
		last := parts[len(parts)-1]
		if last.err != nil || last.basePart == "" {
			return parts, last.err
		}
		base, found := d.files.Part(last.basePart)
		if !found || len(parts) > threads.MaxForks {
			return parts, fmt.Errorf("%s continues a session file that is missing", last.file.Path)
		}
		parts = append(parts, d.survey(stretch{base, last.baseEnd}))
	}
}

func (d *Detacher) survey(of stretch) survey {
	s, known := d.surveys[of]
	if known {
		return s
	}
	s.stretch = of
	first := true
	err := of.file.EachLine(of.end, func(line []byte) bool {
		switch kind := gjson.GetBytes(line, "type").Str; {
		case first:
			first = false
			s.readOrigin(kind, gjson.GetBytes(line, "payload"))
		case kind == codexwords.LineTurn:
			s.model = gjson.GetBytes(line, "payload."+codexwords.TurnModel).Str
		case kind == codexwords.LineUsage:
			// The adapter ends its answers with an empty response id, and this sign outlasts the adapter's own files.
			id := gjson.GetBytes(line, "payload."+codexwords.UsageResponse)
			s.answered = s.answered || id.Raw == `""`
			s.answeredElsewhere = s.answeredElsewhere || id.Str != "" && !d.models.Native(s.model)
		case threads.IsSettings(line):
			applied := gjson.GetBytes(line, "payload."+codexwords.Settings)
			s.model, s.provider = applied.Get(codexwords.SettingsModel).Str, cmp.Or(applied.Get(codexwords.SettingsProvider).Str, s.provider)
		}
		s.sealed = s.sealed || needsRewriting(line)
		return true
	})
	s.err = cmp.Or(s.err, err)
	d.surveys[of] = s
	return s
}

func (s *survey) readOrigin(kind string, meta gjson.Result) {
	knownModes := []string{"", codexwords.HistoryModeLegacy, codexwords.HistoryModePaginated}
	if kind != codexwords.LineMeta || !slices.Contains(knownModes, meta.Get(codexwords.MetaHistoryMode).Str) {
		s.err = unknownFormat(s.file, 1)
	}
	s.provider = cmp.Or(meta.Get(codexwords.MetaProvider).Str, codexwords.BuiltInProvider)
	s.isAgent = meta.Get(codexwords.MetaSubagent).Exists()
	s.basePart, s.baseEnd = meta.Get(codexwords.MetaBaseThread).Str, cmp.Or(meta.Get(codexwords.MetaBaseEnd).Int(), math.MaxInt64)
}

// holdsEnvelope ignores one that a message only quotes, where the quotes around it are escaped.
func holdsEnvelope(text []byte) bool {
	if !turn.HasEnvelope(text) {
		return false
	}
	for found := true; found; {
		_, text, found = bytes.Cut(text, []byte(`"encrypted_content":`))
		if value, isString := bytes.CutPrefix(bytes.TrimLeft(text, " "), []byte(`"`)); isString && turn.IsEnvelope(value) {
			return true
		}
	}
	return false
}

func unknownFormat(file threads.File, line int) error {
	return fmt.Errorf("%s:%d is in a format that this codex-adapter does not know, so nothing was changed; upgrade codex-adapter", file.Path, line)
}
