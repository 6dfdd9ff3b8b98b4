package engine

import (
	"net/netip"
	"net/url"
	"strings"

	"codex-adapter/internal/outbound"
	"codex-adapter/internal/turn"
)

// outageError means that the way to a hosted provider is down, which is worth waiting for.
type outageError struct{ *turn.Fault }

func (e outageError) Unwrap() error { return e.Fault }

// restartError means that a server of the user's own was answering a moment ago, and may be back for Codex's retry.
type restartError struct{ *turn.Fault }

func (e restartError) Unwrap() error { return e.Fault }

// unreachable words a failure to connect. Only the way to a hosted provider is waited for: a server of the user's own
// is more likely to be stopped, and a certificate that is not trusted stays so.
func (j *job) unreachable(server *url.URL, err error) error {
	p := &j.attempt.route.Provider
	fault := func(fix string) *turn.Fault {
		return turn.Faultf(turn.FaultPermanent, "cannot reach %s at %s: %v; %s", p.Name, server.Host, err, fix).Because(turn.CauseUnreachable)
	}
	const startIt = `check that it is running, or run "codex-adapter doctor"`
	address, _ := netip.ParseAddr(server.Hostname()) // a name gives the zero address, which is not private
	own := p.Local || address.IsPrivate() || strings.HasSuffix(server.Hostname(), ".local")
	switch {
	case !outbound.IsOutage(err):
		return fault(`run "codex-adapter doctor"`)
	case !own:
		return outageError{fault("waiting for the network")}
	case j.kind != kindWarmUp && j.engine.traffic.mayBeRestarting(j.models[0]):
		return restartError{fault(startIt)}
	}
	return fault(startIt)
}
