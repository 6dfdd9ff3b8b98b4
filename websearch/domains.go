package websearch

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

// domains are the limits that Codex sets on searches and pages. Each domain includes its subdomains.
type domains struct {
	Allowed []string `json:"allowed_domains"` // empty allows all
	Blocked []string `json:"blocked_domains"`
}

func (d domains) permit(address string) bool {
	host := hostOf(address)
	covers := func(domain string) bool { return host != "" && strings.HasSuffix("."+host, "."+hostOf(domain)) }
	return (len(d.Allowed) == 0 || slices.ContainsFunc(d.Allowed, covers)) && !slices.ContainsFunc(d.Blocked, covers)
}

// hostOf returns one spelling for the host of a URL or a domain, or "".
func hostOf(address string) string {
	if !strings.Contains(address, "://") {
		address = "//" + strings.TrimLeft(address, "*.")
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	host, _ := idna.Lookup.ToASCII(u.Hostname()) // it also maps what it objects to, such as a name with "_"
	return strings.TrimSuffix(host, ".")
}

// onSites asks a search engine to prefer some domains. Engines limit a query's length, so a long list is left out.
func onSites(words string, sites []string) string {
	const maxSites = 10
	if len(sites) == 0 || len(sites) > maxSites || strings.Contains(words, "site:") {
		return words
	}
	var terms []string
	for _, site := range sites {
		terms = append(terms, "site:"+hostOf(site))
	}
	return words + " " + strings.Join(terms, " OR ")
}
