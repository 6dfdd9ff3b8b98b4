package websearch

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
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
	needsKey bool

	request func(query) outbound.Request
	hints   map[int]string // what an HTTP status means with this service

	// read returns "" only if the service itself said that nothing matches, or no match is permitted.
	read func(reply []byte, limits domains) (string, error)
}

const checkKey = "check search.key in settings.toml"

// backends holds every service, by its name in the settings.
var backends = map[string]backend{
	chatGPT: {title: "ChatGPT", request: requestChatGPT, read: readChatGPT,
		hints: map[int]string{401: `run "codex login"`}},
	duckDuckGo: {title: "DuckDuckGo", url: "https://html.duckduckgo.com/html/", request: requestDuckDuckGo, read: readDuckDuckGo,
		hints: map[int]string{202: challenged}},
	"searxng": {title: "SearXNG", request: requestSearXNG, read: readResults,
		hints: map[int]string{403: "add json to search.formats in the server's settings.yml"}},
	"tavily": {title: "Tavily", url: "https://api.tavily.com/search", needsKey: true, request: requestTavily, read: readResults,
		hints: map[int]string{401: checkKey, 432: "the plan's credits are used up"}},
	"brave": {title: "Brave", url: "https://api.search.brave.com/res/v1/web/search", needsKey: true, request: requestBrave, read: readBrave,
		hints: map[int]string{422: checkKey + ", and keep the query under 400 characters and 50 words"}},
}

// backendNamed returns a back end, if the settings give it what it needs.
func backendNamed(name string, s settings.Search) (backend, error) {
	b, ok := backends[name]
	switch {
	case !ok:
		return b, fmt.Errorf("search.backend in settings.toml must be one of %s", strings.Join(settings.SearchBackends(), ", "))
	case s.LacksURL():
		return b, fmt.Errorf("%s needs search.url in settings.toml", b.title)
	case b.needsKey && s.Key == "":
		return b, fmt.Errorf("%s needs search.key in settings.toml", b.title)
	case b.needsKey && !keepsSecrets(cmp.Or(s.URL, b.url)):
		return b, fmt.Errorf("%s's key would travel unencrypted; make search.url in settings.toml an https address", b.title)
	}
	return b, nil
}

// keepsSecrets reports whether a request to address is encrypted or stays on this machine.
func keepsSecrets(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || outbound.IsLoopback(u))
}

// query is one search on its way to one back end.
type query struct {
	*Session
	words string
	url   string
}

// get sends the words as the parameter q. Other parameters in search.url are kept.
func (q query) get(header http.Header, parameters url.Values) outbound.Request {
	address, own, _ := strings.Cut(q.url, "?")
	all, _ := url.ParseQuery(own)
	maps.Copy(all, parameters)
	all.Set("q", onSites(q.words, q.limits.Allowed))
	return outbound.Request{URL: address + "?" + all.Encode(), Header: header}
}

// requestChatGPT ignores search.url, so that no stale setting can send the login elsewhere.
func requestChatGPT(q query) outbound.Request {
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
	address := strings.TrimSuffix(q.caller.ChatGPTURL, "/") + codexwords.PathSearch
	return outbound.Request{URL: address, Header: outbound.Login(q.caller.Header), Post: request}
}

func requestSearXNG(q query) outbound.Request {
	address, parameters, _ := strings.Cut(q.url, "?")
	q.url = strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/search") + "/search?" + parameters
	// SearXNG's limiter takes a request for a robot's unless it accepts HTML and names a language.
	header := http.Header{"Accept": {"application/json, text/html;q=0.9"}, "Accept-Language": {"en"}}
	return q.get(header, url.Values{"format": {"json"}})
}

func requestTavily(q query) outbound.Request {
	request := struct {
		Query      string   `json:"query"`
		MaxResults int      `json:"max_results"`
		Include    []string `json:"include_domains,omitempty"`
	}{q.words, maxHits, q.limits.Allowed}
	return outbound.Request{URL: q.url, Header: http.Header{"Authorization": {"Bearer " + q.settings.Key}}, Post: request}
}

func requestBrave(q query) outbound.Request {
	header := http.Header{"Accept": {"application/json"}, "X-Subscription-Token": {q.settings.Key}}
	return q.get(header, url.Values{"count": {strconv.Itoa(maxHits)}, "result_filter": {"web"}, "text_decorations": {"false"}})
}

var errNotResults = errors.New("the reply is not a list of results; something may be blocking the request, or the address is wrong")

func readChatGPT(body []byte, _ domains) (string, error) {
	var reply searchReply
	if json.Unmarshal(body, &reply) != nil || reply.Output == nil {
		return "", errNotResults
	}
	return strings.TrimSpace(*reply.Output), nil
}

// readResults reads the reply of SearXNG or Tavily.
func readResults(body []byte, limits domains) (string, error) {
	var reply struct {
		Results      []hit
		Unresponsive [][]string `json:"unresponsive_engines"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Results == nil {
		return "", errNotResults
	}
	if len(reply.Results) == 0 && len(reply.Unresponsive) > 0 {
		return "", fmt.Errorf("its engines did not answer: %v", reply.Unresponsive)
	}
	return list(reply.Results, limits), nil
}

func readBrave(body []byte, limits domains) (string, error) {
	var reply struct {
		Type string
		Web  struct { // absent when nothing matches
			Results []struct{ Title, URL, Description string }
		}
	}
	if json.Unmarshal(body, &reply) != nil || reply.Type != "search" {
		return "", errNotResults
	}
	var hits []hit
	for _, result := range reply.Web.Results {
		hits = append(hits, hit{html.UnescapeString(result.Title), result.URL, html.UnescapeString(result.Description)})
	}
	return list(hits, limits), nil
}
