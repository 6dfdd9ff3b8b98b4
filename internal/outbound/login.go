package outbound

import (
	"net/http"

	"codex-adapter/internal/codexwords"
)

// UsesChatGPT reports whether Codex's headers hold a ChatGPT login, and not just an API key.
func UsesChatGPT(codex http.Header) bool { return codex.Get(codexwords.HeaderAccount) != "" }

// Login picks from Codex's headers those that a request of the adapter's own to OpenAI needs: the user's identity, and where
// their data must stay. The others name the routed model, the thread or the workspace.
func Login(codex http.Header) http.Header {
	login := http.Header{}
	for _, name := range []string{
		"Authorization", codexwords.HeaderAccount, "X-Openai-Fedramp", "X-Openai-Internal-Codex-Residency", "Originator", "User-Agent", "Version",
	} {
		if value := codex.Get(name); value != "" {
			login.Set(name, value)
		}
	}
	return login
}
