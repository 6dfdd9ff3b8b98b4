package provider

import (
	"context"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/outbound"
)

// Occupancy says what a request for a model would disturb at a server that the user runs.
type Occupancy uint8

// A server that does not tell is taken to be Busy.
const (
	Busy   Occupancy = iota // it is at work, or would have to unload a model
	Cached                  // the model is idle, and may hold another prompt that the request would replace
	Vacant                  // nothing
)

// occupancyReaders is keyed by Preset.Kind. Only these kinds of server are warmed up.
var occupancyReaders = map[string]func(Client, context.Context, Model) Occupancy{
	"llama.cpp": Client.llamaCppOccupancy,
	"ollama":    Client.ollamaOccupancy,
	"lm-studio": Client.lmStudioOccupancy,
	"vllm":      func(Client, context.Context, Model) Occupancy { return Vacant }, // one model, whose cache holds many prompts
}

// RunsItself reports whether m runs on a known kind of server of the user's, and not in a cloud behind it.
func (p Provider) RunsItself(m Model) bool {
	return p.Preset.Local && occupancyReaders[p.Preset.Kind] != nil && !m.Ollama.InCloud
}

// WarmsUp reports whether m runs on this machine, so that it costs nothing to have it read a prompt early.
func (p Provider) WarmsUp(m Model) bool {
	base, err := url.Parse(p.URL)
	mayBeInCloud := p.Preset.Kind == "ollama" && m.Ollama == OllamaFacts{} // its details have not been read yet
	return err == nil && outbound.IsLoopback(base) && p.RunsItself(m) && !mayBeInCloud
}

// Occupancy asks the server of a model that RunsItself. It loads nothing.
func (c Client) Occupancy(ctx context.Context, m Model) Occupancy {
	return occupancyReaders[c.Preset.Kind](c, ctx, m)
}

// Slots returns how many prompts the server of a model that RunsItself keeps ready at once. Zero means any number.
// Ollama and LM Studio do not promise another prompt a slot of its own, so they count as having one.
func (c Client) Slots(ctx context.Context, m Model) int {
	switch c.Preset.Kind {
	case "vllm":
		return 0
	case "llama.cpp":
		return max(count(c.askLlamaCpp(ctx, "/props", m), "total_slots"), 1)
	}
	return 1
}

func (c Client) askLlamaCpp(ctx context.Context, path string, m Model) gjson.Result {
	reply, _ := c.get(ctx, c.Root()+path+"?autoload=false&model="+url.QueryEscape(m.Name))
	return reply
}

func (c Client) llamaCppOccupancy(ctx context.Context, m Model) Occupancy {
	list, err := c.get(ctx, c.URL+"/models")
	if err != nil {
		return Busy
	}
	// Only in router mode does a model have a status. Several without one are behind a proxy that swaps them.
	var ours, others bool
	records := list.Get("data").Array()
	for _, r := range records {
		if status := r.Get("status.value").Str; status != "unloaded" {
			own := status == "" && len(records) == 1 || status != "" && r.Get("id").Str == m.Name
			ours, others = ours || own, others || !own
		}
	}
	if !ours {
		return vacantUnless(others)
	}
	slots := c.askLlamaCpp(ctx, "/slots", m)
	switch {
	case !slots.IsArray(): // --no-slots
		return Cached
	case slots.Get("#(is_processing==true)").Exists():
		return Busy
	case slices.ContainsFunc(slots.Array(), func(slot gjson.Result) bool { return slot.Get("id_task").Exists() }):
		return Cached
	}
	return Vacant
}

func (c Client) ollamaOccupancy(ctx context.Context, m Model) Occupancy {
	loaded, err := c.get(ctx, c.Root()+"/api/ps")
	switch window := ollamaWindow(loaded, m.Name); {
	case err != nil:
		return Busy
	case window == 0:
		return vacantUnless(loaded.Get("models.#").Int() > 0)
	case window != m.Window: // Ollama would load it anew, under the program that chose that window
		return Busy
	}
	return Cached
}

func (c Client) lmStudioOccupancy(ctx context.Context, m Model) Occupancy {
	list, _ := c.get(ctx, c.Root()+"/api/v1/models")
	others := !list.Get("models").IsArray() // before version 0.4
	for _, r := range list.Get("models").Array() {
		switch {
		case r.Get("loaded_instances.#").Int() == 0:
		case r.Get("key").Str == m.Name:
			return Cached
		case r.Get("type").Str != "embedding":
			others = true
		}
	}
	return vacantUnless(others)
}

// vacantUnless is for a model that is not loaded. No server tells beforehand whether it would fit beside another.
func vacantUnless(otherIsLoaded bool) Occupancy {
	if otherIsLoaded {
		return Busy
	}
	return Vacant
}
