package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// The memory is stored in routes.json. A forgotten id that looks like OpenAI's would take its threads there, so the
// picker's file begins with a copy of the ids whose owner cannot be told from their spelling. Discovery finds all else again.
const (
	memoryVersion = 1
	memoryFile    = "routes.json"
	ownersKey     = "codex_adapter_owners"

	// oldSpareFile is a whole copy that version 0.2.0 kept. It is read if need be, and then removed.
	oldSpareFile = "routes.spare.json"
)

// memory is what routing needs with every server down. An id, once in it, never leaves or changes owner.
type memory struct {
	Version int               `json:"version"`
	Native  []string          `json:"native"` // the slugs of OpenAI's list, the default first
	Models  map[string]record `json:"models"` // by routed id

	// Windows holds, by routed id, the windows that servers have named in refusals.
	Windows map[string]statedWindow `json:"windows,omitempty"`

	// WithoutTools holds, by provider, the names of local models that are not offered because they cannot call tools.
	WithoutTools map[string][]string `json:"without_tools,omitempty"`

	// NativeShown counts the slugs that OpenAI shows in the picker.
	NativeShown int `json:"native_shown,omitempty"`
}

// record is one routed id's owner, with what that provider last said about the model.
type record struct {
	Provider string `json:"provider"`
	provider.Model
	Listed bool `json:"listed,omitempty"` // the provider's last list had it, and it was on offer
	Gone   bool `json:"gone,omitempty"`   // that list lacked it
}

// owner is the provider of a routed id, and its own name for the model.
type owner struct {
	Provider string `json:"provider"`
	Name     string `json:"name"`
}

// readMemory returns the stored memory and its bytes, which are nil if it cannot be read.
func readMemory(home settings.Home) (memory, []byte) {
	for _, name := range []string{memoryFile, oldSpareFile} {
		var m memory
		data, err := os.ReadFile(home.File(name))
		if err == nil && json.Unmarshal(data, &m) == nil && m.Version > 0 && m.Models != nil {
			return m, data
		}
	}
	return memory{Version: memoryVersion, Models: map[string]record{}}, nil
}

// owners returns the ids that are not spelt PROVIDER/NAME.
func (m *memory) owners() map[string]owner {
	owners := map[string]owner{}
	for id, known := range m.Models {
		if id != known.Provider+"/"+known.Name {
			owners[id] = owner{known.Provider, known.Name}
		}
	}
	return owners
}

// salvage adds the ids that the picker's file has and the memory lacks. It reads only the file's beginning.
func (m *memory) salvage(home settings.Home) {
	file, err := os.Open(home.Catalog())
	if err != nil {
		return
	}
	defer file.Close()
	var owners map[string]owner
	members := json.NewDecoder(file)
	_, _ = members.Token() // the opening brace, or an error that the next token repeats
	if key, _ := members.Token(); key != ownersKey || members.Decode(&owners) != nil {
		return
	}
	for id, o := range owners {
		if _, has := m.Models[id]; !has {
			m.Models[id] = record{Provider: o.Provider, Model: provider.Model{Name: o.Name}}
		}
	}
}

// remember applies change to the memory, on disk and here, and publishes the table that follows from it.
// Routing goes on from the process's own copy when the disk fails.
func (c *Catalog) remember(change func(*memory)) {
	unlock, err := safefile.Lock(c.home.File(memoryFile))
	if err == nil {
		defer unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.memory.encode()
	if stored, data := readMemory(c.home); data != nil && !bytes.Equal(data, c.saved) {
		maps.Copy(c.memory.Models, stored.Models) // another process wrote it
		c.memory.Version, c.memory.Native, c.memory.NativeShown, c.saved = stored.Version, stored.Native, stored.NativeShown, data
		c.memory.Windows, c.memory.WithoutTools = stored.Windows, stored.WithoutTools
	}
	change(&c.memory)
	if !bytes.Equal(c.memory.encode(), before) {
		c.table.Store(newTable(c.home, &c.memory, c.settings))
	}
	if err == nil {
		err = c.saveMemory()
	}
	c.errs.memory = err
}

func (c *Catalog) saveMemory() error {
	if c.memory.Version > memoryVersion {
		return fmt.Errorf("a newer codex-adapter wrote %s; upgrade this one", c.home.File(memoryFile))
	}
	data := c.memory.encode()
	if err := safefile.Update(c.home.File(memoryFile), data, 0o600); err != nil {
		return err
	}
	c.saved = data
	return nil
}

func (m *memory) encode() []byte {
	data, _ := json.MarshalIndent(m, "", "\t") // plain data
	return append(data, '\n')
}

// remembered returns one provider's models, by its own ids.
func (c *Catalog) remembered(providerName string) map[string]provider.Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	models := map[string]provider.Model{}
	for name, id := range c.memory.idsOf(providerName) {
		models[name] = c.memory.Models[id].Model
	}
	return models
}

// IDs returns a function that gives the id which a provider's model has, or would get if it were offered.
func (c *Catalog) IDs(providerName string) func(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.memory
	m.Models = maps.Clone(m.Models)
	ids := m.idsOf(providerName)
	return func(name string) string { return cmp.Or(ids[name], m.freeID(providerName, name)) }
}

// idsOf maps a provider's own ids to routed ids.
func (m *memory) idsOf(providerName string) map[string]string {
	ids := map[string]string{}
	for id, known := range m.Models {
		if known.Provider == providerName {
			ids[known.Name] = id
		}
	}
	return ids
}

// replaceList records all that a provider lists now.
func (m *memory) replaceList(providerName string, list provider.Listing) {
	if delete(m.WithoutTools, providerName); len(list.WithoutTools) > 0 {
		if m.WithoutTools == nil {
			m.WithoutTools = map[string][]string{}
		}
		m.WithoutTools[providerName] = slices.Sorted(slices.Values(list.WithoutTools))
	}
	ids := m.idsOf(providerName)
	for name, id := range ids {
		m.Models[id] = record{Provider: providerName, Model: provider.Model{Name: name}, Gone: slices.Contains(list.Gone, name)}
	}
	for _, other := range list.Others { // threads may still use them, and need their windows and prices
		m.Models[ids[other.Name]] = record{Provider: providerName, Model: other}
	}
	for _, listed := range list.Models {
		if ids[listed.Name] == "" {
			ids[listed.Name] = m.freeID(providerName, listed.Name)
		}
		m.Models[ids[listed.Name]] = record{Provider: providerName, Model: listed, Listed: !listed.Unlisted}
	}
}

// admit gives ids to the models that the user chose, which need no listing.
func (m *memory) admit(providerName string, chosen []string) {
	ids := m.idsOf(providerName)
	for _, name := range chosen {
		if ids[name] == "" && provider.UsableName(name) {
			ids[name] = m.freeID(providerName, name)
			m.Models[ids[name]] = record{Provider: providerName, Model: provider.Model{Name: name}}
		}
	}
}

// freeID returns the id for a new model: the simplest that belongs to neither OpenAI nor another model.
func (m *memory) freeID(providerName, name string) string {
	taken := func(id string) bool {
		_, routed := m.Models[id]
		return routed || slices.Contains(m.Native, id) || len(m.Native) == 0 && looksNative(id)
	}
	if providerName == provider.RoleModel && !taken(name) {
		return name
	}
	id := providerName + "/" + name
	for n := 2; taken(id); n++ {
		id = fmt.Sprintf("%s/%s@%d", providerName, name, n)
	}
	return id
}

// looksNative reports whether id has the form of OpenAI's. An id with a slash never does, even if its provider is named gpt-lab.
func looksNative(id string) bool {
	if strings.Contains(id, "/") || strings.HasPrefix(id, "gpt-oss") {
		return false
	}
	begins := func(prefix string) bool { return strings.HasPrefix(id, prefix) }
	return slices.ContainsFunc([]string{"gpt-", "chatgpt-", "codex-", "ft:"}, begins) ||
		len(id) > 1 && id[0] == 'o' && '0' <= id[1] && id[1] <= '9'
}
