package websearch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"codex-adapter/internal/outbound"

	"golang.org/x/net/html"
)

// The back ends that serve when the settings choose none.
const (
	chatGPT    = "chatgpt"
	duckDuckGo = "duckduckgo"
)

// backend is one search service.
type backend struct {
	title    string
	url      string // the default for search.url
	needsURL bool
	needsKey bool

	// search returns "" only if the service itself said that nothing matches, or no match is permitted.
	search func(context.Context, query) (string, error)
}

// backends holds every service, by its name in the settings.
var backends = map[string]backend{
	chatGPT:    {title: "ChatGPT", search: searchChatGPT},
	duckDuckGo: {title: "DuckDuckGo", url: "https://html.duckduckgo.com/html/", search: searchDuckDuckGo},
	"searxng":  {title: "SearXNG", needsURL: true, search: searchSearXNG},
	"tavily":   {title: "Tavily", url: "https://api.tavily.com/search", needsKey: true, search: searchTavily},
	"brave":    {title: "Brave", url: "https://api.search.brave.com/res/v1/web/search", needsKey: true, search: searchBrave},
}

// Backends lists the names that Settings.Backend may have.
func Backends() []string { return slices.Sorted(maps.Keys(backends)) }

// LacksURL reports whether the chosen back end has no usual address, and is given none.
func (s Settings) LacksURL() bool { return backends[s.Backend].needsURL && s.URL == "" }

// backendNamed returns a back end, if the settings give it what it needs.
func backendNamed(name string, s Settings) (backend, error) {
	b, ok := backends[name]
	switch {
	case !ok:
		return b, fmt.Errorf("search.backend in settings.toml must be one of %s", strings.Join(Backends(), ", "))
	case s.LacksURL():
		return b, fmt.Errorf("%s needs search.url in settings.toml", b.title)
	case b.needsKey && s.Key == "":
		return b, fmt.Errorf("%s needs search.key in settings.toml", b.title)
	case b.needsKey && !keepsSecrets(cmp.Or(s.URL, b.url)):
		return b, fmt.Errorf("%s's key would travel unencrypted; make search.url in settings.toml an https address", b.title)
	}
	return b, nil
}

// searchChatGPT ignores search.url, so that no stale setting can send the login elsewhere.
func searchChatGPT(ctx context.Context, q query) (string, error) {
	if !q.caller.signedIn() {
		return "", errors.New(`this back end needs a ChatGPT login; run "codex login", or change search.backend in settings.toml`)
	}
	request := struct {
		ID       string                   `json:"id"`
		Model    string                   `json:"model"`
		Commands map[string][]searchQuery `json:"commands"`
		Settings searchSettings           `json:"settings"`
	}{
		ID:       "search_" + rand.Text(),
		Model:    cmp.Or(q.settings.Model, q.caller.Model),
		Commands: map[string][]searchQuery{"search_query": {{Q: q.words}}},
		Settings: searchSettings{AllowedCallers: []string{"direct"}, Access: strconv.AppendBool(nil, q.caller.Live), Filters: []byte(q.caller.Filters)},
	}
	q.url = strings.TrimSuffix(q.caller.ChatGPTURL, "/") + "/alpha/search"
	reply, err := decode[searchReply](q.post(ctx, outbound.Login(q.caller.Header), request))
	if err != nil {
		return "", explain(err, http.StatusUnauthorized, `run "codex login"`)
	}
	if reply.Output == nil {
		return "", errNotResults
	}
	return strings.TrimSpace(*reply.Output), nil
}

func searchSearXNG(ctx context.Context, q query) (string, error) {
	address, parameters, _ := strings.Cut(q.url, "?")
	q.url = strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/search") + "/search?" + parameters
	reply, err := decode[struct {
		Results      []hit      `json:"results"`
		Unresponsive [][]string `json:"unresponsive_engines"`
	}](q.get(ctx, http.Header{}, url.Values{"format": {"json"}}))
	switch {
	case err != nil:
		return "", explain(err, http.StatusForbidden, "add json to search.formats in the server's settings.yml")
	case reply.Results == nil:
		return "", errNotResults
	case len(reply.Results) == 0 && len(reply.Unresponsive) > 0:
		return "", fmt.Errorf("its engines did not answer: %v", reply.Unresponsive)
	}
	return q.list(reply.Results), nil
}

const checkKey = "check search.key in settings.toml"

func searchTavily(ctx context.Context, q query) (string, error) {
	request := struct {
		Query      string   `json:"query"`
		MaxResults int      `json:"max_results"`
		Include    []string `json:"include_domains,omitempty"`
	}{q.words, maxHits, q.limits.Allowed}
	reply, err := decode[struct {
		Results []hit `json:"results"`
	}](q.post(ctx, http.Header{"Authorization": {"Bearer " + q.settings.Key}}, request))
	if err != nil {
		const overPlanLimit = 432
		return "", explain(explain(err, http.StatusUnauthorized, checkKey), overPlanLimit, "the plan's credits are used up")
	}
	if reply.Results == nil {
		return "", errNotResults
	}
	return q.list(reply.Results), nil
}

func searchBrave(ctx context.Context, q query) (string, error) {
	header := http.Header{"Accept": {"application/json"}, "X-Subscription-Token": {q.settings.Key}}
	parameters := url.Values{"count": {strconv.Itoa(maxHits)}, "result_filter": {"web"}, "text_decorations": {"false"}}
	reply, err := decode[struct {
		Type string
		Web  struct { // absent when nothing matches
			Results []struct{ Title, URL, Description string }
		}
	}](q.get(ctx, header, parameters))
	if err != nil {
		return "", explain(err, http.StatusUnprocessableEntity, checkKey+", and keep the query under 400 characters and 50 words")
	}
	if reply.Type != "search" {
		return "", errNotResults
	}
	var hits []hit
	for _, result := range reply.Web.Results {
		hits = append(hits, hit{html.UnescapeString(result.Title), result.URL, html.UnescapeString(result.Description)})
	}
	return q.list(hits), nil
}
