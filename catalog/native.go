package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codex"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/safefile"
)

const (
	// nativeFile keeps OpenAI's entries untouched and out of memory, so that the catalog can always be built again.
	nativeFile = "native-models.json"

	// fetchInterval is the least time between two requests for OpenAI's list.
	fetchInterval = 15 * time.Minute

	fetchTimeout  = 10 * time.Second
	maxNativeList = 16 << 20 // bytes
)

// nativeList is OpenAI's catalog entries. The format is that of Codex's own cache.
type nativeList struct {
	FetchedAt     time.Time         `json:"fetched_at,omitzero"` // zero if the list came with Codex
	ClientVersion string            `json:"client_version"`
	Codex         string            `json:"codex,omitempty"` // the stamp of the program that accepted it
	Models        []json.RawMessage `json:"models"`
}

func slugOf(entry json.RawMessage) string { return strings.Clone(gjson.GetBytes(entry, "slug").Str) }

// parseNative returns the list in data, or an empty one if it has no entry of OpenAI's.
func (t *table) parseNative(data []byte) nativeList {
	var list nativeList
	if json.Unmarshal(data, &list) != nil {
		return nativeList{}
	}
	list.Models = slices.DeleteFunc(list.Models, func(entry json.RawMessage) bool {
		slug := slugOf(entry)
		return slug == "" || strings.Contains(slug, "/") || t.routes[slug] != nil
	})
	if !slices.ContainsFunc(list.Models, func(entry json.RawMessage) bool { return looksNative(slugOf(entry)) }) {
		return nativeList{}
	}
	return list
}

func (t *table) readNative(path string) nativeList {
	data, _ := os.ReadFile(path) // a missing list is an empty one
	return t.parseNative(data)
}

func (c *Catalog) codexCache() string { return filepath.Join(string(c.home), "models_cache.json") }

// updateNative stores the newest native list that the installed Codex accepts. With credentials it fetches OpenAI's own too.
func (c *Catalog) updateNative(ctx context.Context, login *credentials) {
	var installed installation
	installed.path, installed.err = codex.Find(c.table.Load().settings.Codex)
	if installed.err == nil {
		installed.version, installed.err = codex.Version(ctx, installed.path)
	}
	var fetched nativeList
	if login != nil {
		fetched = c.fetchNative(ctx, *login, cmp.Or(installed.version, login.header.Get("Version")))
	}
	c.build(&c.errs.native, func(t *table) error { return c.storeNative(ctx, t, installed, fetched) })
}

func (c *Catalog) storeNative(ctx context.Context, t *table, installed installation, fetched nativeList) error {
	held := t.readNative(c.home.File(nativeFile))
	if len(held.Models) == 0 && installed.err != nil {
		held = t.readNative(c.home.Catalog()) // without Codex, only the old catalog still has GPT's entries
	}
	if inFuture(held.FetchedAt) {
		held.FetchedAt = time.Unix(0, 0).UTC() // the clock was wrong, so any dated list may be newer
	}
	// Codex's cache may hold a proxy's ids, which must not come to count as OpenAI's.
	cached := t.readNative(c.codexCache())
	cached.Models = slices.DeleteFunc(cached.Models, func(entry json.RawMessage) bool { return !t.isNative(slugOf(entry)) })
	list, err := installed.choose(ctx, t, held, fetched, cached)
	if err != nil {
		return fmt.Errorf("the catalog needs GPT's entries: %w", err)
	}
	if list.ClientVersion != held.ClientVersion && len(fetched.Models) == 0 && len(held.Models) > 0 {
		c.nextFetch.Store(0) // OpenAI has another list for this version
	}
	c.remember(func(m *memory) { m.Native, m.NativeShown = list.slugs(), list.shown() })
	data, _ := json.Marshal(list) // its entries were parsed
	return safefile.Update(c.home.File(nativeFile), data, 0o600)
}

func inFuture(date time.Time) bool { return time.Until(date) > time.Minute }

// installation is the installed Codex, or the reason that there is none.
type installation struct {
	path, version string
	err           error
}

// choose returns the first of the offers that is newer than held and fit for this Codex. Failing that it keeps held,
// unless Codex has changed.
func (x installation) choose(ctx context.Context, t *table, held nativeList, offers ...nativeList) (nativeList, error) {
	program := safefile.Stamp(codex.Program(x.path))
	for _, offer := range offers {
		if offer.FetchedAt.After(held.FetchedAt) && !inFuture(offer.FetchedAt) &&
			(x.err != nil || offer.ClientVersion == x.version) && x.accepts(ctx, offer) {
			offer.Codex = program
			return offer, nil
		}
	}
	if len(held.Models) > 0 && (x.err != nil || held.ClientVersion == x.version && held.Codex == program) {
		return held, nil
	}
	if x.err != nil {
		return held, x.err
	}
	data, err := codex.BundledModels(ctx, x.path)
	if err != nil {
		return held, fmt.Errorf("%w; upgrade Codex if it lacks that command", err)
	}
	bundled := t.parseNative(data)
	if len(bundled.Models) == 0 {
		return held, fmt.Errorf("%s printed no GPT models; reinstall Codex", x.path)
	}
	bundled.ClientVersion, bundled.Codex = x.version, program
	if held.FetchedAt.IsZero() {
		return bundled, nil
	}
	// The list fetched from OpenAI may be newer than the one bundled with Codex. Until the next fetch, the bundled
	// list only adds the models that the fetched one lacks.
	both, slugs := bundled, held.slugs()
	both.FetchedAt = held.FetchedAt
	both.Models = append(held.Models, slices.DeleteFunc(slices.Clone(bundled.Models), func(entry json.RawMessage) bool {
		return slices.Contains(slugs, slugOf(entry))
	})...)
	if x.accepts(ctx, both) {
		return both, nil
	}
	return bundled, ctx.Err()
}

// accepts reports whether Codex can load list, since one bad entry would stop it from starting.
func (x installation) accepts(ctx context.Context, list nativeList) bool {
	if x.err == nil {
		return codex.CheckCatalog(ctx, x.path, encodeFile(nil, list.Models)) == nil
	}
	required := []string{"display_name", "supported_reasoning_levels", "shell_type", "visibility", "supported_in_api", "priority",
		"support_verbosity", "truncation_policy", "experimental_supported_tools"}
	return !slices.ContainsFunc(list.Models, func(entry json.RawMessage) bool {
		return slices.ContainsFunc(gjson.GetManyBytes(entry, required...), func(field gjson.Result) bool { return field.Type == gjson.Null })
	})
}

// slugs returns the list's slugs in the picker's order, which begins with the default.
func (l nativeList) slugs() (slugs []string) {
	for _, entry := range slices.SortedStableFunc(slices.Values(l.Models), func(a, b json.RawMessage) int {
		return cmp.Or(trueFirst(isShown(a), isShown(b)), cmp.Compare(priorityOf(a), priorityOf(b)))
	}) {
		slugs = append(slugs, slugOf(entry))
	}
	return slugs
}

func (l nativeList) shown() int {
	return len(slices.DeleteFunc(slices.Clone(l.Models), func(entry json.RawMessage) bool { return !isShown(entry) }))
}

func isShown(entry json.RawMessage) bool { return gjson.GetBytes(entry, "visibility").Str == "list" }

func priorityOf(entry json.RawMessage) int64 { return gjson.GetBytes(entry, "priority").Int() }

// credentials are those of one passing request. They are used once, and never stored.
type credentials struct {
	baseURL string
	header  http.Header
}

// WantsCredentials reports whether it is time to fetch OpenAI's list again.
func (c *Catalog) WantsCredentials() bool { return isDue(c.nextFetch.Load()) }

// isDue also holds for a time too far ahead, which means that the clock has been set back.
func isDue(unixSeconds int64) bool {
	wait := unixSeconds - time.Now().Unix()
	return wait <= 0 || wait > int64(fetchInterval/time.Second)
}

// NoteCredentials lets Watch fetch OpenAI's list from baseURL with a passing request's login. It never blocks.
// An API key is of no use here: the public API has no such list.
func (c *Catalog) NoteCredentials(baseURL string, header http.Header) {
	due, now := c.nextFetch.Load(), time.Now()
	if !outbound.UsesChatGPT(header) || !isDue(due) || !c.nextFetch.CompareAndSwap(due, now.Add(fetchInterval).Unix()) {
		return
	}
	select {
	case c.credentials <- credentials{baseURL, outbound.Login(header)}:
	default:
	}
}

// fetchNative returns an empty list if OpenAI gives none: the one at hand is still good.
func (c *Catalog) fetchNative(ctx context.Context, login credentials, version string) nativeList {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	address := strings.TrimRight(login.baseURL, "/") + "/models?client_version=" + url.QueryEscape(version)
	login.header.Set("Accept", "application/json")
	reply, err := outbound.Fetch(ctx, outbound.NoRedirects(c.transport), outbound.Request{URL: address, Header: login.header, Limit: maxNativeList})
	if err != nil || reply.StatusCode != http.StatusOK {
		return nativeList{}
	}
	list := c.table.Load().parseNative(reply.Content)
	if len(list.Models) > 0 {
		list.FetchedAt, list.ClientVersion = time.Now().UTC(), version
	}
	return list
}
