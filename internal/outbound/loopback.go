package outbound

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether u's host is localhost or a loopback address. It resolves no name.
func IsLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && address.IsLoopback()
}
