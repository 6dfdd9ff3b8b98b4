package configtoml

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/tomledit"
)

// The comments that mark our lines are only for people to read. Codex may delete them, so no code relies on them.
const (
	beginComment = `# BEGIN codex-adapter ("codex-adapter uninstall" removes only the tagged lines)`
	endComment   = "# END codex-adapter"
	tag          = "# managed by codex-adapter"
)

// The keys, with dots between their parts.
const (
	baseURLKey   = "openai_base_url"
	catalogKey   = "model_catalog_json"
	providerKey  = "model_provider"
	tableKey     = "model_providers." + ProviderID
	tableNameKey = tableKey + ".name"
	tableURLKey  = tableKey + ".base_url"
	socketsKey   = tableKey + ".supports_websockets"
	modelKey     = "model"
	effortKey    = "model_reasoning_effort"

	builtInProvider = "openai"

	// catalogPath is relative, and Codex resolves it against its home. So it holds wherever that home is seen from,
	// such as WSL or another machine. Earlier releases wrote an absolute path.
	catalogPath = "codex-adapter/catalog.json"
)

var (
	ownedKeys   = []string{baseURLKey, catalogKey, VoiceKey, providerKey, tableURLKey}
	defaultKeys = []string{modelKey, effortKey}

	ourURL = regexp.MustCompile(`^http://127\.0\.0\.1:\d+/k/[\w-]+/v1$`)
)

// VoiceKey names the address of a voice call's WebSocket. Without it Codex opens that straight to OpenAI, whatever
// the base URL, and sends the first prompts of routed threads on it.
const VoiceKey = "experimental_realtime_ws_base_url"

// VoiceURL returns the value of VoiceKey for a base URL. It has no secret: Codex keeps its usual paths only under a bare /v1.
func VoiceURL(baseURL string) string {
	origin, _, _ := strings.Cut(strings.TrimSuffix(baseURL, "/v1"), "/k/")
	return origin + "/v1"
}

func path(key string) tomledit.Key { return strings.Split(key, ".") }

// entry returns a key's line, or the zero Entry.
func (c *config) entry(key string) tomledit.Entry {
	e, _ := c.doc.Find(path(key))
	return e
}

// ours reports whether we wrote a key's value. It goes by the value alone, because our trailing comment stays on
// the line when another tool changes the value.
func (c *config) ours(key string) bool {
	value := c.entry(key).Text()
	switch key {
	case catalogKey:
		return strings.HasSuffix("/"+filepath.ToSlash(value), "/"+catalogPath)
	case VoiceKey: // its value has no mark of ours, and the user's own may look like it
		base, _ := c.found.Find(path(baseURLKey))
		return value != "" && (value == c.receipt.Voice || ourURL.MatchString(base.Text()) && value == VoiceURL(base.Text()))
	case providerKey:
		return value == ProviderID || value == builtInProvider && c.receipt.Earlier[key] != ""
	}
	return ourURL.MatchString(value)
}

func (c *config) present() bool {
	return c.ours(baseURLKey) || c.ours(catalogKey) || c.entry(providerKey).Text() == ProviderID
}

func (c *config) paused() bool { return c.receipt.Paused != nil && !c.present() }

// wanted returns the value of each key that we need.
func (c *config) wanted(s settings.Settings) map[string]string {
	// Without a login openai_base_url is needed too: older routed threads resume under the built-in provider.
	values := map[string]string{baseURLKey: s.BaseURL(), catalogKey: catalogPath}
	if c.entry(VoiceKey).Raw == "" || c.ours(VoiceKey) { // a server of the user's own stays
		values[VoiceKey] = VoiceURL(s.BaseURL())
	}
	provider := c.entry(providerKey)
	if s.LoginFree {
		values[providerKey] = ProviderID
	} else if provider.Raw != "" && (provider.Text() != ProviderID || c.receipt.Earlier[providerKey] != "") {
		values[providerKey] = builtInProvider
	}
	// The table outlasts login-free mode, because the threads made under it cannot resume without it.
	if s.LoginFree || c.ours(tableURLKey) || c.paused() && c.receipt.Paused.Table {
		values[tableURLKey] = s.BaseURL()
	}
	return values
}

// foreign lists the values that the user has not yet agreed to displace.
func (c *config) foreign(wanted map[string]string) (found []Foreign) {
	for _, key := range ownedKeys {
		e, _ := c.found.Find(path(key))
		harmless := c.ours(key) || key == providerKey && e.Text() == builtInProvider
		agreed := c.paused() && e.Raw == c.receipt.Earlier[key]
		if wanted[key] != "" && e.Raw != "" && !harmless && !agreed {
			found = append(found, Foreign{key, e.Line})
		}
	}
	return found
}

func (c *config) current(s settings.Settings) bool {
	wanted := c.wanted(s)
	for key, value := range wanted {
		if c.entry(key).Text() != value {
			return false
		}
	}
	return c.entry(providerKey).Text() == wanted[providerKey]
}

func (c *config) state(s settings.Settings) (State, error) {
	if err := c.takeOver(); err != nil {
		return State{}, err
	}
	state := State{
		Present: c.present(), Current: c.current(s), Paused: c.paused(),
		LoginFree: c.entry(providerKey).Text() == ProviderID,
		OwnVoice:  c.entry(VoiceKey).Raw != "" && !c.ours(VoiceKey),
		Model:     c.entry(modelKey).Text(),
		Agents:    c.agents(),
		NPM:       c.result.TookOver, Foreign: c.foreign(c.wanted(s)),
	}
	if c.ours(baseURLKey) {
		state.BaseURL = c.entry(baseURLKey).Text()
	}
	if c.ours(catalogKey) {
		state.Catalog = c.entry(catalogKey).Text()
	}
	return state, nil
}

func (c *config) apply(s settings.Settings, force bool) error {
	if !ourURL.MatchString(s.BaseURL()) {
		return errors.New(`the settings have no secret; run "codex-adapter setup"`)
	}
	if err := c.takeOver(); err != nil {
		return err
	}
	if c.paused() {
		// If the user changed a value during the pause, their change wins over the value in the receipt.
		maps.DeleteFunc(c.receipt.Earlier, func(key, raw string) bool {
			return slices.Contains(ownedKeys, key) && c.entry(key).Raw != raw
		})
	}
	wanted := c.wanted(s)
	if foreign := c.foreign(wanted); len(foreign) > 0 && !force {
		var where string
		for _, f := range foreign {
			where += fmt.Sprintf("%s:%d: %s is already set to something else; ", c.home.Config(), f.Line, f.Key)
		}
		return errors.New(where + `remove that, or run "codex-adapter setup --force" to replace it until you uninstall`)
	}
	resuming := c.paused()
	if !c.present() {
		c.receipt.Created = c.old == nil
		c.adoptDefault()
	}
	c.write(wanted)
	if resuming {
		c.resumeWorkers()
	}
	c.receipt.Voice = wanted[VoiceKey]
	c.afterwards = func(r *receipt) { r.Paused = nil }
	if !c.current(s) {
		return c.cannotEdit()
	}
	return nil
}

// write sets the wanted values. A key that exists is changed on its own line, so that uninstall can restore it there.
func (c *config) write(wanted map[string]string) {
	if wanted[providerKey] == "" {
		c.doc.Delete(path(providerKey))
	}
	if wanted[tableURLKey] != "" && !c.doc.Has(path(tableKey)) {
		c.set(tableNameKey, ProviderID)
		c.doc.Tag(path(tableKey), tag, true)
	}
	var added []string
	for _, key := range ownedKeys {
		switch e, value := c.entry(key), wanted[key]; {
		case value == "" || e.Text() == value:
		case e.Raw == "" && key != tableURLKey:
			added = append(added, key+" = "+tomledit.Quote(value)+" "+tag)
		default:
			if e.Raw != "" && !c.ours(key) {
				c.receipt.Earlier[key] = e.Raw
				c.result.Displaced = append(c.result.Displaced, key)
			}
			c.set(key, value)
		}
	}
	// Only on a WebSocket does Codex send its prompt ahead, for a local model to read. A table of the user's stays as it is.
	if c.ours(tableURLKey) && c.receipt.Earlier[tableURLKey] == "" && !c.doc.Has(path(socketsKey)) {
		c.doc.Set(path(socketsKey), "true")
		c.doc.Tag(path(socketsKey), tag, true)
	}
	if len(added) == 0 {
		return
	}
	// Below a table's header a key would belong to that table.
	for _, e := range c.doc.Entries {
		if e.Raw == "" {
			break
		} else if e.Raw == beginComment {
			c.doc.InsertAfter(e, added...)
			return
		}
	}
	c.doc.RemoveLines(isMarker)
	c.doc.Prepend(slices.Concat([]string{beginComment}, added, []string{endComment})...)
}

func (c *config) set(key, value string) {
	c.doc.Set(path(key), tomledit.Quote(value))
	c.doc.Tag(path(key), tag, true)
}

// put gives a key a value from the receipt, where an empty one means that the key was absent.
func (c *config) put(key, raw string) {
	switch {
	case raw == "":
		c.doc.Delete(path(key))
	case c.entry(key).Raw == "" && len(path(key)) == 1:
		c.doc.Prepend(key + " = " + raw) // Set would put it between our comments
	default:
		c.doc.Set(path(key), raw)
	}
}

func isMarker(e tomledit.Entry) bool { return e.Raw == beginComment || e.Raw == endComment }
