package catalog

import (
	"bytes"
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

const (
	memoryVersion = 1
	memoryFile    = "routes.json"

	// spareFile is a copy. A forgotten id that looks like OpenAI's would take its threads there.
	spareFile = "routes.spare.json"
)

// memory is what routing needs with every server down. An id, once in it, never leaves or changes owner.
type memory struct {
	Version int              `json:"version"`
	Native  []string         `json:"native"` // the slugs of OpenAI's list, the default first
	Models  map[string]model `json:"models"` // by routed id
}

// model is what a provider said about one of its models. Zero and nil fields are unknown.
type model struct {
	Provider string `json:"provider"`
	Name     string `json:"name"`               // the provider's own id for it
	Listed   bool   `json:"listed,omitempty"`   // the provider's last list had it
	Doubtful bool   `json:"doubtful,omitempty"` // the user chose it, and the provider lists only others

	Window         int      `json:"window,omitempty"`
	OutputLimit    int      `json:"output_limit,omitempty"`
	Images         *bool    `json:"images,omitempty"`
	Efforts        []string `json:"efforts,omitzero"`
	BudgetThinking bool     `json:"budget_thinking,omitempty"`

	Alias       bool   `json:"alias,omitempty"`
	Recommended bool   `json:"recommended,omitempty"`
	Hidden      bool   `json:"hidden,omitempty"`
	Digest      string `json:"digest,omitempty"` // Ollama's, which tells when to ask for the details again
}

// readMemory returns the stored memory and its bytes, which are nil if neither copy can be read.
func readMemory(home settings.Home) (memory, []byte) {
	for _, name := range []string{memoryFile, spareFile} {
		var m memory
		data, err := os.ReadFile(home.File(name))
		if err == nil && json.Unmarshal(data, &m) == nil && m.Version > 0 && m.Models != nil {
			return m, data
		}
	}
	return memory{}, nil
}

// salvageMemory recovers from the catalog file every id that Codex can offer.
func salvageMemory(home settings.Home) memory {
	m := memory{Version: memoryVersion, Models: map[string]model{}}
	var file struct{ Models []entry }
	data, _ := os.ReadFile(home.Catalog())
	_ = json.Unmarshal(data, &file) // on a first run there is nothing to recover
	for _, e := range file.Models {
		if e.Owner.Provider == "" {
			m.Native = append(m.Native, e.Slug)
		} else {
			m.Models[e.Slug] = model{Provider: e.Owner.Provider, Name: e.Owner.Name, Listed: true, Window: e.Window}
		}
	}
	return m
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
		c.memory.Version, c.memory.Native, c.saved = stored.Version, stored.Native, data
	}
	change(&c.memory)
	if !bytes.Equal(c.memory.encode(), before) {
		c.table.Store(newTable(&c.memory, c.settings))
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
	return safefile.Update(c.home.File(spareFile), data, 0o600)
}

func (m *memory) encode() []byte {
	data, _ := json.MarshalIndent(m, "", "\t") // plain data
	return append(data, '\n')
}

// remembered returns one provider's models, by its own ids.
func (c *Catalog) remembered(providerName string) map[string]model {
	c.mu.Lock()
	defer c.mu.Unlock()
	models := map[string]model{}
	for name, id := range c.memory.idsOf(providerName) {
		models[name] = c.memory.Models[id]
	}
	return models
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
func (m *memory) replaceList(providerName string, list []model) {
	ids := m.idsOf(providerName)
	for name, id := range ids {
		m.Models[id] = model{Provider: providerName, Name: name}
	}
	for _, listed := range list {
		listed.Provider, listed.Listed = providerName, !listed.Doubtful
		if ids[listed.Name] == "" {
			ids[listed.Name] = m.freeID(providerName, listed.Name)
		}
		m.Models[ids[listed.Name]] = listed
	}
}

// admit gives ids to the models that the user chose, which need no listing.
func (m *memory) admit(providerName string, chosen []string) {
	ids := m.idsOf(providerName)
	for _, name := range chosen {
		if ids[name] == "" && usableName(name) {
			ids[name] = m.freeID(providerName, name)
			m.Models[ids[name]] = model{Provider: providerName, Name: name}
		}
	}
}

// freeID returns the id for a newcomer: the plainest that belongs to neither OpenAI nor another model.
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

// looksNative reports whether id has the form of OpenAI's. With a slash it is a provider's, whatever that is called.
func looksNative(id string) bool {
	if strings.Contains(id, "/") || strings.HasPrefix(id, "gpt-oss") {
		return false
	}
	begins := func(prefix string) bool { return strings.HasPrefix(id, prefix) }
	return slices.ContainsFunc([]string{"gpt-", "chatgpt-", "codex-", "ft:"}, begins) ||
		len(id) > 1 && id[0] == 'o' && '0' <= id[1] && id[1] <= '9'
}
