package exchange

import (
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
)

// Metadata is the part of codexwords.HeaderMetadata that the adapter acts on.
type Metadata struct {
	Model, Thread, Turn string
	Kind                string // turn, prewarm, compaction or memory
	Source              string // user, subagent, guardian_review, thread_title or memory_consolidation
	Trigger             string // what began the turn, such as exec; often empty

	History    string // how Codex opened the thread: new, cold_resume, cold_fork or warm_fork
	ForkedFrom string // the thread whose history this one began with
	Parent     string // the thread for which a sub-agent or a reviewer works
	Root       string // the user's thread, at the top of those that work for one another

	UserCompacts bool // the request is for a compaction that the user asked for
}

// ReadMetadata reads the header's value. What is missing or unreadable stays empty.
func ReadMetadata(text string) Metadata {
	if text == "" {
		return Metadata{}
	}
	var m Metadata
	for key, value := range gjson.Parse(text).ForEach {
		switch key.Str {
		case codexwords.KeyModel:
			m.Model = value.Str
		case codexwords.KeyThread:
			m.Thread = value.Str
		case codexwords.KeyTurn:
			m.Turn = value.Str
		case codexwords.KeyKind:
			m.Kind = value.Str
		case codexwords.KeySource:
			m.Source = value.Str
		case codexwords.KeyTrigger:
			m.Trigger = value.Str
		case codexwords.KeyHistory:
			m.History = value.Str
		case codexwords.KeyForkedFrom:
			m.ForkedFrom = value.Str
		case codexwords.KeyParent:
			m.Parent = value.Str
		case codexwords.KeyRoot:
			m.Root = value.Str
		case codexwords.KeyCompaction:
			m.UserCompacts = value.Get(codexwords.KeyCompactionTrigger).Str == codexwords.CompactionManual
		}
	}
	if m.ForkedFrom == "" && m.IsFork() {
		m.ForkedFrom = m.Parent // a sub-agent that inherits the history names its origin only so
	}
	return m
}

// IsTitle reports whether Codex wants a title for some other thread.
func (m Metadata) IsTitle() bool { return m.Source == codexwords.SourceTitle }

// Reopened reports whether Codex resumed or forked the thread. It says so in every request until it closes the thread.
func (m Metadata) Reopened() bool { return m.History != "" && m.History != codexwords.HistoryNew }

// IsFork reports whether Codex opened the thread by forking another.
func (m Metadata) IsFork() bool { return strings.HasSuffix(m.History, codexwords.HistoryForkSuffix) }

// Purpose is the journal's word for a request that is not an ordinary turn.
func (m Metadata) Purpose() string {
	switch {
	case m.Kind != codexwords.KindTurn && m.Kind != "":
		return m.Kind
	case m.IsTitle():
		return "title"
	case m.Source == codexwords.SourceUser:
		return ""
	}
	return m.Source
}
