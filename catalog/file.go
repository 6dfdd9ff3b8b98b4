package catalog

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/tidwall/sjson"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/turn"
)

//go:embed instructions.txt
var instructions string

var baseInstructions = sync.OnceValue(func() turn.Text { return turn.Escape(instructions) })

// writeFile merges the native list and the routes on offer into the file that Codex reads.
func (c *Catalog) writeFile() {
	c.build(&c.errs.file, c.merge)
	if c.Err() == nil {
		_ = os.Remove(c.home.File(oldSpareFile)) // mostly there is none
	}
}

func (c *Catalog) merge(t *table) error {
	entries := t.readNative(c.home.File(nativeFile)).Models
	if len(entries) == 0 {
		return errors.New(`the catalog needs GPT's entries; run "codex-adapter refresh-catalog"`)
	}
	priority := int64(1000) // behind all of GPT's entries
	for _, native := range entries {
		priority = max(priority, priorityOf(native)+1)
	}
	routed := t.routedEntries(priority)
	t.moveToFirstScreen(routed, entries)
	for i, native := range entries {
		if version := t.settings.Native.MultiAgent; version != "" {
			native, _ = sjson.SetBytes(native, "multi_agent_version", version) // each entry is an object
		}
		if t.settings.LoginFree { // Codex then sends no login, without which GPT cannot answer
			native, _ = sjson.SetBytes(native, "visibility", "hide")
		}
		if !isShown(native) && len(entries)+len(routed) > pickerSize { // it must not take a shown model's place
			native, _ = sjson.SetBytes(native, "priority", priority+int64(len(routed)+i))
		}
		entries[i] = native
	}
	for _, e := range routed {
		encoded, err := json.Marshal(e)
		if err != nil {
			return err
		}
		entries = append(entries, encoded)
	}
	return safefile.Update(c.home.Catalog(), encodeFile(t.owners, entries), 0o600)
}

// routedEntries returns the entries of the routes on offer, with priorities that begin at first.
func (t *table) routedEntries(first int64) (entries []entry) {
	for _, route := range t.offered {
		entries = append(entries, t.newEntry(route, first+int64(len(entries))))
	}
	// Codex finds the entry for a longer spelling of an id by itself. A shorter one would get its defaults for GPT.
	for _, route := range t.offered {
		if len(route.SecondID) < len(route.ID) && t.routes[route.SecondID] == route {
			short := t.newEntry(route, first+int64(len(entries)))
			short.Slug, short.Visibility = route.SecondID, "hide"
			entries = append(entries, short)
		}
	}
	return entries
}

func encodeFile(owners map[string]owner, entries []json.RawMessage) []byte {
	data, _ := json.Marshal(struct { // each entry was parsed or encoded before
		Owners map[string]owner  `json:"codex_adapter_owners,omitempty"` // first, for memory.salvage; Codex ignores it
		Models []json.RawMessage `json:"models"`
	}{owners, entries})
	return append(data, '\n')
}

// entry is a routed model in Codex's catalog. It has no comp_hash, or each switch from GPT would compact the thread.
type entry struct {
	Slug           string   `json:"slug"`
	DisplayName    string   `json:"display_name"`
	Description    string   `json:"description"`
	Visibility     string   `json:"visibility"`
	Priority       int64    `json:"priority"`
	SupportedInAPI bool     `json:"supported_in_api"`
	Window         int      `json:"context_window,omitempty"`
	MaxWindow      int      `json:"max_context_window,omitempty"`
	CompactAt      int      `json:"auto_compact_token_limit,omitempty"`
	Modalities     []string `json:"input_modalities"`
	Efforts        []effort `json:"supported_reasoning_levels"`
	DefaultEffort  string   `json:"default_reasoning_level,omitempty"`
	Verbosity      bool     `json:"support_verbosity"`
	Reviewer       string   `json:"auto_review_model_override"`

	ToolMode     string   `json:"tool_mode"`
	Shell        string   `json:"shell_type"`
	ApplyPatch   string   `json:"apply_patch_tool_type"`
	ToolSearch   bool     `json:"supports_search_tool"`
	MultiAgent   string   `json:"multi_agent_version"`
	Experimental []string `json:"experimental_supported_tools"`
	Truncation   struct {
		Mode  string `json:"mode"`
		Limit int    `json:"limit"`
	} `json:"truncation_policy"`

	// Older releases of Codex require these two.
	ParallelCalls bool `json:"supports_parallel_tool_calls"`
	Reasons       bool `json:"supports_reasoning_summaries"`

	Skills       bool   `json:"include_skills_usage_instructions"`
	Plugins      bool   `json:"include_plugin_usage_instructions"`
	Apps         bool   `json:"include_apps_usage_instructions"`
	Instructions string `json:"base_instructions"`
}

type effort struct {
	Effort      string `json:"effort"`
	Description string `json:"description"`
}

func (t *table) newEntry(r *Route, priority int64) entry {
	e := entry{
		Slug: r.ID, DisplayName: cmp.Or(r.DisplayName, r.ID), Description: t.description(r),
		Visibility: "list", Priority: priority, SupportedInAPI: true,
		Window: r.Window, MaxWindow: r.Window, CompactAt: r.CompactionLimit(),
		Modalities: []string{"text"}, Efforts: []effort{}, Reviewer: cmp.Or(t.reviewer(r), r.ID),
		ToolMode: "direct", Shell: "shell_command", ApplyPatch: "freeform", ToolSearch: true, MultiAgent: "v1", Experimental: []string{},
		ParallelCalls: true, Reasons: len(r.Efforts) > 0,
		Skills: true, Plugins: true, Apps: true, Instructions: r.Instructions.String(),
	}
	// One tool's output must not fill a small window.
	e.Truncation.Mode, e.Truncation.Limit = "tokens", min(10000, cmp.Or(r.Window/8, 10000))
	if r.Hidden {
		e.Visibility = "hide"
	}
	if r.TakesImages() || t.serves(r.Vision) { // Codex would strip the images that the other model is to describe
		e.Modalities = append(e.Modalities, "image")
	}
	for _, name := range r.Efforts {
		e.Efforts = append(e.Efforts, effort{name, "Reasoning effort: " + name})
	}
	// A pool gets no effort until the user picks one, since any effort shuts out endpoints that do not reason.
	if efforts := r.Efforts; len(efforts) > 0 && !r.Provider.Pools() {
		e.DefaultEffort = efforts[len(efforts)/2]
		if slices.Contains(efforts, "medium") {
			e.DefaultEffort = "medium"
		}
	}
	return e
}

// serves reports whether id is that of a routed model that can be used.
func (t *table) serves(id string) bool { return t.routes[id] != nil && t.routes[id].fault == nil }

// reviewer returns the model that the user named to review r's approval requests, or "" if there is no such model.
func (t *table) reviewer(r *Route) string {
	id := r.Reviewer
	if t.serves(id) {
		return t.routes[id].ID
	}
	if t.routes[id] == nil && slices.Contains(t.native, id) {
		return id
	}
	return ""
}
