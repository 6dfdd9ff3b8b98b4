package outbound

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// NoRedirects returns a client that stays at the address that it is given. A redirect would take a key or a login along.
func NoRedirects(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Call is a request whose reply is read whole.
type Call struct {
	URL    string
	Header http.Header
	Post   any // sent as JSON; nil makes the request a GET
	Limit  int // of the reply, in bytes
}

// Reply answers a Call, with any status.
type Reply struct {
	*http.Response // nil if there was no answer
	Content        []byte
}

// Fetch makes the call. Its errors quote neither its URL nor the reply's content, since either may hold a key.
func Fetch(ctx context.Context, client *http.Client, call Call) (reply Reply, err error) {
	request, err := call.request(ctx)
	if err != nil {
		return reply, err
	}
	if reply.Response, err = client.Do(request); err != nil { //nolint:bodyclose // it is closed below
		return Reply{}, errors.Unwrap(err) // always a *url.Error
	}
	defer reply.Body.Close()
	if reply.Content, err = io.ReadAll(io.LimitReader(reply.Body, int64(call.Limit)+1)); err != nil {
		return reply, fmt.Errorf("reading the reply: %w", err)
	}
	if len(reply.Content) > call.Limit {
		return reply, fmt.Errorf("the reply is larger than %d MiB", call.Limit>>20)
	}
	return reply, nil
}

func (c Call) request(ctx context.Context) (request *http.Request, err error) {
	method, body := http.MethodGet, []byte(nil)
	if c.Post != nil {
		method = http.MethodPost
		if body, err = json.Marshal(c.Post); err != nil {
			return nil, err
		}
	}
	if request, err = http.NewRequestWithContext(ctx, method, c.URL, bytes.NewReader(body)); err != nil {
		return nil, errors.New("the address is not a valid URL")
	}
	maps.Copy(request.Header, c.Header)
	if c.Post != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, nil
}
