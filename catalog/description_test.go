package catalog

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

func TestDescriptionsGiveWindowPriceAndImages(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": listOf("bare", "eyes", "helped")})
	f.settings.Models = map[string]settings.Model{
		"p/eyes":   {Window: 1_000_000, Modalities: []string{"text", "image"}, InputPrice: new(0.028), OutputPrice: new(2.5)},
		"p/helped": {Name: "Helped", Window: 32768, Vision: "p/eyes", InputPrice: new(0.0), OutputPrice: new(0.0)},
	}
	f.refreshed()
	for id, want := range map[string]string{
		"p/bare":   "window unknown · price unknown · text only",
		"p/eyes":   "1,000,000-token window · $0.028/$2.50 per 1M in/out · sees images",
		"p/helped": "32,768-token window · free · images described by p/eyes · via p",
	} {
		f.want(strings.Trim(f.file(`models.#(slug=="`+id+`").description`), `"`), want)
	}
}

// refusingTransport stands for a machine on which no server listens.
type refusingTransport struct{}

func (refusingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("dial tcp: connection refused")
}

func TestNoDialErrorForARuntimeThatTheUserNeverNamed(t *testing.T) {
	f := newFixture(t)
	for url, reported := range map[string]int{"": 0, "http://runtime.invalid/v1": 1} {
		f.settings.Providers[provider.RoleModel] = settings.Provider{URL: url}
		c := Open(f.home, f.settings, refusingTransport{})
		_, err := c.Refresh(t.Context())
		f.want(err, nil)
		f.want(len(c.Health()), reported)
		_, err = c.Lookup(t.Context(), "typo")
		f.want(strings.Contains(err.Error(), provider.RoleModel+":"), reported > 0)
	}
}
