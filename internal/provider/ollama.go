package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func isOllama(field probe) bool {
	return field("/api/version", "version").Exists() && field("/api/tags", "models").IsArray()
}

const ollamaCloud = "https://ollama.com"

type ollamaRequest struct {
	Model string `json:"model"`
	Shift *bool  `json:"shift,omitempty"`
}

// OllamaFacts is what only Ollama tells about a model.
type OllamaFacts struct {
	// MaxWindow is the window that the model was trained for. Zero means unknown.
	MaxWindow int `json:"max_window,omitempty"`

	// InCloud marks a model that runs in Ollama's cloud, even if a local server passes the requests on.
	InCloud bool `json:"in_cloud,omitempty"`

	// CutsPrompts marks a server so old that it drops messages from a long prompt even when it is told not to.
	CutsPrompts bool `json:"cuts_prompts,omitempty"`

	// OnOrOff marks a model whose thinking has no levels.
	OnOrOff bool `json:"on_or_off,omitempty"`
}

// usualOllamaWindow is asked for unless more has been set. It leaves Codex room to work, and fits most machines' memory.
const usualOllamaWindow = 32768

// LeastWindow is the window to ask for when nobody has set more.
func (f OllamaFacts) LeastWindow() int {
	return min(usualOllamaWindow, cmp.Or(f.MaxWindow, usualOllamaWindow))
}

// ChoosesWindow reports whether each request to p says which window it wants.
func (p Provider) ChoosesWindow() bool { return p.Preset.Dialect == "ollama" }

// Truncates reports whether p silently drops what does not fit its window, as Ollama does but on its own API.
func (p Provider) Truncates() bool { return p.Preset.Kind == "ollama" && !p.ChoosesWindow() }

// ignoresTruncate reports whether a version of Ollama is from before 0.12.6. A build from source calls itself 0.0.0.
func ignoresTruncate(version string) bool {
	var major, minor, patch int
	_, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	return err == nil && major == 0 && minor > 0 && cmp.Or(minor-12, patch-6) < 0
}

// servedWindow returns the window that a model will really have, given the one that the user or the list names.
func (p Provider) servedWindow(named int, listed Model) int {
	if p.Truncates() && listed.Window > 0 {
		return min(named, listed.Window) // no setting of ours makes the server's window larger
	}
	return min(named, cmp.Or(listed.Ollama.MaxWindow, named))
}

// listOllama gives each model the window that it is loaded with, else the last one seen, else its own num_ctx.
// Ollama tells its default only by loading a model, so the first turn may find a larger window.
func (c Client) listOllama(ctx context.Context) (models []Model, err error) {
	records, err := c.pages(ctx, c.Root()+"/api/tags", "models", nil)
	if err != nil {
		return nil, err
	}
	loaded, _ := c.get(ctx, c.Root()+"/api/ps") // Ollama's cloud has no such list
	about, _ := c.get(ctx, c.Root()+"/api/version")
	for _, r := range records {
		name := text(r.Get("name"))
		if short := strings.TrimSuffix(name, ":latest"); slices.Contains(c.Models, short) {
			name = short
		} else if len(c.Models) > 0 && !slices.Contains(c.Models, name) {
			models = append(models, Model{Name: name}) // not chosen, so its details are not worth a request
			continue
		}
		m := c.previous[name]
		if digest := text(r.Get("digest")); digest == "" || digest != m.Digest || m.Ollama.MaxWindow == 0 {
			details, err := c.fetchJSON(ctx, c.Root()+"/api/show", ollamaRequest{Model: name})
			if can := details.Get("capabilities"); can.Exists() && !has(can, "completion") || !can.Exists() && namesOtherWork(name) {
				continue
			}
			if digest != m.Digest || digest == "" {
				m = Model{Name: name}
			}
			if err == nil { // without a digest, the next discovery fetches the details again
				m.Digest = digest
				m.readOllama(details, r.Get("remote_host").Exists() || c.Root() == ollamaCloud)
			}
		}
		if version := about.Get("version").Str; version != "" {
			m.Ollama.CutsPrompts = !m.Ollama.InCloud && ignoresTruncate(version)
		}
		m.Window = cmp.Or(ollamaWindow(loaded, name), m.Window)
		if c.ChoosesWindow() {
			m.Window = max(m.Window, m.Ollama.LeastWindow())
		}
		models = append(models, m)
	}
	return models, nil
}

func (m *Model) readOllama(details gjson.Result, inCloud bool) {
	can, info := details.Get("capabilities"), details.Get("model_info").Map()
	architecture := info["general.architecture"].Str
	trained := count(info[architecture+".context_length"], "@this")
	m.Images, m.NoTools = new(has(can, "vision")), can.Exists() && !has(can, "tools")
	m.Ollama = OllamaFacts{MaxWindow: trained, InCloud: inCloud}
	switch values := details.Get("thinking.values"); {
	case values.IsArray():
		m.readThinking(values.Array())
	case !has(can, "thinking"):
		m.Efforts = []string{}
	case strings.HasPrefix(architecture, "gptoss") || strings.Contains(m.Name, "gpt-oss"): // before it listed levels, only these had any
		m.Efforts = usualEfforts()
	default:
		m.Efforts, m.Ollama.OnOrOff = []string{"none", "high"}, true
	}
	words := strings.Fields(details.Get("parameters").Str)
	if i := slices.Index(words, "num_ctx"); inCloud {
		m.Window = trained
	} else if i >= 0 && i+1 < len(words) {
		configured, _ := strconv.Atoi(words[i+1])
		m.Window = max(0, min(configured, cmp.Or(trained, configured)))
	}
}

// readThinking reads the values that a model's think takes: false, true, or the names of levels.
func (m *Model) readThinking(values []gjson.Result) {
	var levels []string
	var off, on bool
	for _, value := range values {
		off, on = off || value.Type == gjson.False, on || value.Type == gjson.True
		if value.Type == gjson.String {
			levels = append(levels, value.Str)
		}
	}
	if on && len(levels) == 0 {
		levels, m.Ollama.OnOrOff = []string{"high"}, true
	}
	if off && len(levels) > 0 {
		levels = append(levels, "none")
	}
	m.Efforts = append([]string{}, weakestFirst(levels)...)
}

func ollamaWindow(loaded gjson.Result, name string) int {
	for _, r := range loaded.Get("models").Array() {
		if got := r.Get("name").Str; got == name || got == name+":latest" {
			return count(r, "context_length")
		}
	}
	return 0
}

func (c Client) loadedOllamaWindow(ctx context.Context, name string) int {
	loaded, _ := c.get(ctx, c.Root()+"/api/ps")
	return ollamaWindow(loaded, name)
}

// loadOllama sends its request even for a loaded model. Another program may have loaded it with another window,
// and Ollama then reloads it.
func (c Client) loadOllama(ctx context.Context, name string) {
	request := ollamaRequest{Model: name}
	if c.ChoosesWindow() {
		request.Shift = new(false) // as in a turn: from 0.31 on, Ollama loads the model again if this differs
	}
	_, _ = c.send(ctx, c.Root()+"/api/generate", request)
}

// ChooseWindow returns the window to ask for on behalf of a user who has set none: the usual one, or the server's
// own if that is larger. It returns zero if the server does not tell, which the turn is left to report.
//
// Ollama shows its own window only on a loaded model, and a load with a smaller one is wasted. So a caller that
// has lately seen that happen says so with knownSmall.
func (c Client) ChooseWindow(ctx context.Context, m Model, knownSmall bool) int {
	least := m.Ollama.LeastWindow()
	if m.Ollama.InCloud || least == m.Ollama.MaxWindow {
		return m.Ollama.MaxWindow
	}
	own := c.LoadedWindow(ctx, m.Name)
	if own == 0 && !knownSmall {
		c.Load(ctx, m.Name)
		if own = c.LoadedWindow(ctx, m.Name); own == 0 {
			return 0
		}
	}
	return max(own, least)
}
