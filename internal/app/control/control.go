// Package control is how commands talk to the running adapter.
package control

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// The control routes. All but HelloPath need the token, as a bearer token.
const (
	HelloPath  = "/adapter/hello"
	StatusPath = "/adapter/status"
	ReloadPath = "/adapter/reload"
	StopPath   = "/adapter/stop"
)

// These errors say why this home's adapter was not found on the port.
var (
	ErrNotRunning = errors.New("the adapter is not running")
	ErrOtherHome  = errors.New("the port is held by a codex-adapter that serves another Codex home")
	ErrStranger   = errors.New("the port is held by another program")
)

// ErrTwin is ErrOtherHome from an adapter that has this home's token: one home is a copy of the other.
var ErrTwin = fmt.Errorf("%w, which has the same secrets", ErrOtherHome)

// ErrHung means that the adapter of this home holds the port, and is silent.
var ErrHung = errors.New("the adapter is running but does not answer")

// Hello is the reply at HelloPath. Proof lets a client check who is listening before it sends the token.
type Hello struct {
	Program string `json:"program"`
	Proof   string `json:"proof"`

	// HomeMatch is set only if the caller has asked for the comparison that Visit prepares.
	HomeMatch HomeMatch `json:"standing,omitempty"`
}

// Greet returns the reply to a client's challenge.
func Greet(token, challenge string) Hello {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(challenge))
	return Hello{Program: "codex-adapter", Proof: hex.EncodeToString(mac.Sum(nil))}
}

// Status is the running adapter's view of itself.
type Status struct {
	Version        string            `json:"version"`
	PID            int               `json:"pid"`
	Port           int               `json:"port"`
	Started        time.Time         `json:"started"`
	ActiveRequests int               `json:"active_turns"`
	Providers      []provider.Health `json:"providers"`

	// HomeGone means that the home was moved or deleted under the adapter.
	HomeGone bool `json:"home_gone,omitempty"`

	// SettingsError is why the last edit of settings.toml is not in effect.
	SettingsError string `json:"settings_error,omitempty"`

	// CatalogError is why the catalog could not be written.
	CatalogError string `json:"catalog_error,omitempty"`

	// JournalError is why requests are not being recorded.
	JournalError string `json:"journal_error,omitempty"`

	// Challenged means that Cloudflare answered the last GPT request with a challenge page.
	Challenged bool `json:"challenged,omitempty"`

	// Quota is what OpenAI last said of the ChatGPT plan's allowance, since the adapter started.
	Quota *journal.Quota `json:"quota,omitempty"`

	// OpenAI is set by Probe. It maps each of OpenAI's hosts that was tried to the error, or to "" if the host answered.
	OpenAI map[string]string `json:"openai,omitempty"`
}

// Client sends requests to the adapter that serves one Codex home.
type Client struct {
	Port  int
	Token string

	// Ours means that a live adapter of this home has opened Port, so a timeout means that our adapter hangs.
	Ours bool

	// Home is optional. When Ours is false, Hello uses it to tell this home's adapter from the adapter of a copied home.
	Home settings.Home
}

// helloTimeout is far more than a live adapter needs, even one that systemd starts only on this connection.
const helloTimeout = 2 * time.Second

// transport never goes through a proxy.
var transport = &http.Transport{DisableKeepAlives: true}

// Hello returns nil if this home's adapter answers on the port, and else ErrHung, ErrNotRunning, ErrOtherHome or ErrStranger.
func (c Client) Hello(ctx context.Context) error {
	if err := c.greet(ctx, rand.Text(), false); err != nil || c.Ours || c.Home == "" {
		return err
	}
	answer, _ := Visit(c.Home, func(challenge string) error { return c.greet(ctx, challenge, true) }) // on a read-only disk, only the token is checked
	return answer
}

func (c Client) greet(ctx context.Context, challenge string, visiting bool) error {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	var got Hello
	err := c.fetch(ctx, http.MethodGet, fmt.Sprintf("%s?challenge=%s&visiting=%t", HelloPath, challenge, visiting), "", &got)
	want := Greet(c.Token, challenge)
	if c.Ours && errors.Is(err, context.DeadlineExceeded) { // a hung adapter's full accept queue makes even the dial time out
		return ErrHung
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return ErrNotRunning
	}
	switch {
	case err != nil || got.Program != want.Program:
		return ErrStranger
	case got.Proof != want.Proof:
		return ErrOtherHome
	case got.HomeMatch == OtherHome:
		return ErrTwin
	}
	return nil
}

// Status returns what the adapter knows now.
func (c Client) Status(ctx context.Context) (Status, error) {
	return c.command(ctx, http.MethodGet, StatusPath)
}

// Probe is Status, after the adapter has tried to reach OpenAI.
func (c Client) Probe(ctx context.Context) (Status, error) {
	return c.command(ctx, http.MethodGet, StatusPath+"?probe")
}

// Reload makes the adapter read its settings, ask every provider for its models and rewrite the catalog.
func (c Client) Reload(ctx context.Context) (Status, error) {
	return c.command(ctx, http.MethodPost, ReloadPath)
}

// Stop makes the adapter close its port, finish the requests in flight and exit. It does not wait for that.
func (c Client) Stop(ctx context.Context) (Status, error) {
	return c.command(ctx, http.MethodPost, StopPath)
}

// command sends the token, but only after Hello has shown that the listener is our adapter.
func (c Client) command(ctx context.Context, method, path string) (status Status, err error) {
	if err := c.Hello(ctx); err != nil {
		return status, err
	}
	if path == StatusPath || path == StopPath { // the other commands take as long as a remote server does
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, helloTimeout)
		defer cancel()
	}
	if err = c.fetch(ctx, method, path, c.Token, &status); errors.Is(err, context.DeadlineExceeded) {
		err = ErrHung
	}
	return status, err
}

func (c Client) fetch(ctx context.Context, method, path, token string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1:"+strconv.Itoa(c.Port)+path, nil)
	if err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("calling the adapter: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return fmt.Errorf("reading the adapter's reply: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the adapter answered %s: %s", response.Status, strings.TrimSpace(string(body)))
	}
	return json.Unmarshal(body, reply)
}
