package install

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"codex-adapter/internal/outbound"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Codex sends even its calls to loopback through a proxy. That proxy cannot reach the adapter, and would be given the
// secret and the threads. So one line of ours in Codex's .env file exempts the adapter's address.

// exemptLine adds to the user's own list, whether that comes from the shell or from the lines above it.
const exemptLine = `NO_PROXY="127.0.0.1,${NO_PROXY},${no_proxy}" # managed by codex-adapter`

// exemptLines matches our line with the line break that was written with it.
var exemptLines = regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(exemptLine) + `\r?\n|(\r?\n|\A)` + regexp.QuoteMeta(exemptLine) + `\z`)

// CodexProxy is what Codex's variables say about its calls to the adapter.
type CodexProxy struct {
	Variable, Address string   // the variable that names a proxy for them, if any
	Exempt            []string // NO_PROXY
}

// ReadCodexProxy follows Codex's rules, not Go's: the .env file in Codex's home overrides the shell.
func ReadCodexProxy(home settings.Home) (p CodexProxy) {
	stored := home.NetworkVariables(os.Getenv)
	variable := func(name string) string {
		if value, set := stored[name]; set {
			return value
		}
		lower := strings.ToLower(name)
		return cmp.Or(os.Getenv(name), stored[lower], os.Getenv(lower))
	}
	p.Exempt = strings.FieldsFunc(variable("NO_PROXY"), func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range []string{"HTTP_PROXY", "ALL_PROXY"} {
		if p.Address = variable(name); p.Address != "" {
			p.Variable = name
			break
		}
	}
	return p
}

// ExemptsAdapter reports whether NO_PROXY covers the adapter. For Codex, "localhost" and ranges do not.
func (p CodexProxy) ExemptsAdapter() bool {
	return slices.Contains(p.Exempt, "127.0.0.1") || slices.Contains(p.Exempt, "*")
}

// CatchesAdapter reports whether a variable's proxy, or the system's, would get Codex's calls to the adapter.
func (p CodexProxy) CatchesAdapter() bool {
	return !p.ExemptsAdapter() && (p.Address != "" || outbound.CurrentSystemProxy().HTTP != "")
}

// ExemptFromProxy makes our line the last of Codex's .env file.
func ExemptFromProxy(home settings.Home) error {
	old, err := safefile.Read(home.DotEnv())
	if err == nil {
		text := exemptLines.ReplaceAllString(string(old), "")
		if text == "" || strings.HasSuffix(text, "\n") {
			text += exemptLine + "\n"
		} else {
			text += "\n" + exemptLine // so that removing it gives the same bytes back
		}
		err = safefile.Swap(home.DotEnv(), old, []byte(text))
	}
	if err != nil {
		return fmt.Errorf("%w; Codex would call the adapter through your proxy, so add 127.0.0.1 to NO_PROXY yourself", err)
	}
	return nil
}

// ExemptingVariables returns what to add to the environment of one Codex, for the same effect without a change on disk.
func ExemptingVariables(home settings.Home) ([]string, error) {
	proxy := ReadCodexProxy(home)
	if !proxy.CatchesAdapter() {
		return nil, nil
	}
	list := strings.Join(append(proxy.Exempt, "127.0.0.1"), ",")
	if _, overridden := home.NetworkVariables(os.Getenv)["NO_PROXY"]; overridden {
		return nil, fmt.Errorf("your proxy would get Codex's calls to the adapter; set NO_PROXY=%s in %s", list, home.DotEnv())
	}
	return []string{"NO_PROXY=" + list}, nil
}

// removeProxyExemption takes our line out, and the file with it if that was all.
func removeProxyExemption(home settings.Home) error {
	old, _ := safefile.Read(home.DotEnv()) // if we cannot read the file, neither can Codex
	text := exemptLines.ReplaceAll(old, nil)
	if len(text) == len(old) {
		return nil
	}
	if file, err := os.Lstat(home.DotEnv()); err == nil && file.Mode().IsRegular() && len(text) == 0 {
		return os.Remove(home.DotEnv())
	}
	return safefile.Shrink(home.DotEnv(), old, text)
}
