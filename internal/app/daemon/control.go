package daemon

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/dashboard"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/version"
)

// serveLocal serves the requests that are for the adapter itself, and reports whether this is one.
func (d *daemon) serveLocal(c *fasthttp.RequestCtx) bool {
	switch path := string(c.Path()); {
	case strings.HasPrefix(path, dashboard.Path):
		d.dashboard(c)
	case path == control.HelloPath:
		challenge := string(c.QueryArgs().Peek("challenge"))
		hello := control.Greet(d.token(), challenge)
		if c.QueryArgs().GetBool("visiting") {
			hello.HomeMatch = control.Look(d.Home, challenge)
		}
		replyJSON(c, hello)
	case !strings.HasPrefix(path, "/adapter/"):
		return false
	case !d.hasToken(c):
		c.Error("this call needs the token in settings.toml", http.StatusUnauthorized)
	case path == control.StatusPath && c.QueryArgs().Has("probe"):
		replyJSON(c, d.probe())
	case path == control.StatusPath:
		replyJSON(c, d.status())
	case path == control.ReloadPath && c.IsPost():
		d.reload()
		_, _ = d.catalog.Refresh(context.Background()) // the status reports its error
		replyJSON(c, d.status())
	case path == control.StopPath && c.IsPost():
		replyJSON(c, d.status())
		d.stop()
	default:
		c.NotFound()
	}
	return true
}

func (d *daemon) inEffect() settings.Settings { return d.current.Load().Settings }

func (d *daemon) token() string { return d.current.Load().Token }

func (d *daemon) hasToken(c *fasthttp.RequestCtx) bool {
	token := d.token()
	return token != "" && subtle.ConstantTimeCompare(c.Request.Header.Peek("Authorization"), []byte("Bearer "+token)) == 1
}

func (d *daemon) status() control.Status {
	current := d.current.Load()
	describe := func(err error) string {
		if err == nil {
			return ""
		}
		return current.Redact(err.Error())
	}
	status := control.Status{
		Version:       version.Adapter,
		PID:           os.Getpid(),
		Started:       d.started,
		Providers:     d.catalog.Health(),
		SettingsError: describe(current.problem),
		CatalogError:  describe(d.catalog.Err()),
		JournalError:  describe(d.journal.Err()),
		Challenged:    d.proxy.Challenged(),
		Quota:         d.proxy.Quota(),
	}
	status.HomeGone = d.Load != nil && control.Look(d.Home, "") == control.HomeGone
	status.ActiveRequests, _ = d.proxy.Activity()
	if address, ok := d.Listener.Addr().(*net.TCPAddr); ok {
		status.Port = address.Port
	}
	return status
}

func (d *daemon) probe() control.Status {
	status := d.status()
	status.OpenAI = map[string]string{}
	for host, err := range d.proxy.ProbeGPT() {
		status.OpenAI[host] = ""
		if err != nil {
			status.OpenAI[host] = d.inEffect().Redact(err.Error())
		}
	}
	return status
}

func replyJSON(c *fasthttp.RequestCtx, reply any) {
	c.SetContentType("application/json")
	_ = json.NewEncoder(c).Encode(reply) // plain structs always encode, and c is a buffer
}
