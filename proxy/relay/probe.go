package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
)

const probeTimeout = 2 * time.Second // doctor waits only a little longer

// Probe tries to reach OpenAI as a request would, but with no login and at no cost. It returns an error, or nil, for each
// host that it tried: the one that Codex last used, or else both ChatGPT's and the public API's.
func (r *Relay) Probe(s *settings.Settings) map[string]error {
	bases := []string{s.Native.ChatGPTURL, s.Native.APIURL}
	if last := r.lastBase.Load(); last != nil && (*last == bases[0] || *last == bases[1]) {
		bases = []string{*last}
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var (
		probes sync.WaitGroup
		mu     sync.Mutex
		faults = map[string]error{}
	)
	for _, base := range bases {
		probes.Go(func() {
			host, err := r.probe(ctx, base)
			mu.Lock()
			defer mu.Unlock()
			faults[host] = err
		})
	}
	probes.Wait()
	return faults
}

func (r *Relay) probe(ctx context.Context, base string) (host string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, base, nil)
	if err != nil {
		return "OpenAI", err
	}
	response, err := outbound.Send(r.Transport(), request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %v", probeTimeout)
	}
	if err != nil {
		return request.URL.Host, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusProxyAuthRequired, http.StatusBadGateway, http.StatusGatewayTimeout: // sent by a proxy on the way, not by OpenAI
		err = fmt.Errorf("a proxy or gateway answered HTTP %d", response.StatusCode)
	}
	return request.URL.Host, err
}
