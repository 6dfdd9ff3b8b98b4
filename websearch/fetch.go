package websearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"codex-adapter/internal/outbound"
	"codex-adapter/internal/version"
)

const maxDownloadBytes = 5 << 20

var errNotResults = errors.New("the reply is not a list of results; something may be blocking the request, or the address is wrong")

// query is one search on its way to one back end.
type query struct {
	words    string
	limits   domains
	url      string
	caller   Caller
	settings Settings
	client   *http.Client
}

// get sends the words as the parameter q. Other parameters in search.url are kept.
func (q query) get(ctx context.Context, header http.Header, parameters url.Values) ([]byte, error) {
	address, own, _ := strings.Cut(q.url, "?")
	all, _ := url.ParseQuery(own)
	maps.Copy(all, parameters)
	all.Set("q", onSites(q.words, q.limits.Allowed))
	reply, err := fetch(ctx, q.client, address+"?"+all.Encode(), header, nil)
	return reply.Content, err
}

func (q query) post(ctx context.Context, header http.Header, request any) ([]byte, error) {
	reply, err := fetch(ctx, q.client, q.url, header, request)
	return reply.Content, err
}

// decode reads the JSON that get or post returned.
func decode[T any](body []byte, err error) (reply T, _ error) {
	if err == nil && json.Unmarshal(body, &reply) != nil {
		err = errNotResults
	}
	return reply, err
}

// fetch makes one request, which must be answered with status 200.
func fetch(ctx context.Context, client *http.Client, address string, header http.Header, post any) (outbound.Reply, error) {
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "Mozilla/5.0 (compatible; codex-adapter/"+version.Adapter+")")
	}
	reply, err := outbound.Fetch(ctx, client, outbound.Call{URL: address, Header: header, Post: post, Limit: maxDownloadBytes})
	if reply.Response != nil && reply.StatusCode != http.StatusOK {
		err = statusError(reply.StatusCode)
	}
	return reply, err
}

type statusError int

func (status statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", int(status), http.StatusText(int(status))))
}

// explain adds what one status means for one back end.
func explain(err error, status statusError, meaning string) error {
	if errors.Is(err, status) {
		return fmt.Errorf("%w: %s", err, meaning)
	}
	return err
}

// keepsSecrets reports whether a request to address is encrypted or stays on this machine.
func keepsSecrets(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || outbound.IsLoopback(u))
}
