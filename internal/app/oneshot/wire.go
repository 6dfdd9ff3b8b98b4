package oneshot

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/codex"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/tomledit"
	"codex-adapter/proxy"
)

const providerTable = "model_providers." + configtoml.ProviderID

// tailVariable is the variable that Codex's built-in provider sends as proxy.TailHeader. That provider can be given no
// header of our own, and threads that are made under any other do not resume after setup.
const tailVariable = "OPENAI_PROJECT"

// wire returns the command that runs Codex. Our arguments go first: Codex applies them to every subcommand, and lets
// the user's own flags win.
func wire(o Options, s settings.Settings, private settings.Home, models *catalog.Catalog) (invocation codex.Invocation, cleanUp func(), err error) {
	// The catalog is always a flag, because a project's own config would override a profile.
	catalogLine := line("model_catalog_json", private.Catalog())
	args := []string{"-c", catalogLine}
	if !slices.Contains(o.Args, "--no-daemon") { // Codex's shared daemon would keep its own address and picker
		args = append(args, "--no-daemon")
	}

	var choices []string
	if config, _ := configtoml.Read(o.Home, o.Settings); !config.OwnVoice || slices.Contains(o.Args, "--ignore-user-config") {
		choices = append(choices, line(configtoml.VoiceKey, configtoml.VoiceURL(s.BaseURL())))
	}
	if !s.LoginFree {
		choices = append(choices, line("model_provider", codexwords.BuiltInProvider))
	} else {
		choices = append(choices, line("model_provider", configtoml.ProviderID))
		if id := standIn(o, models); id != "" && !slices.ContainsFunc(o.Args, namesProfile) {
			choices = append(choices, line("model", id))
		}
	}

	if !takesProfile(o.Args) {
		envFile := o.Home.DotEnv()
		if stored, _ := godotenv.Read(envFile); stored[tailVariable] != "" { // the file is optional
			o.Warn("codex-adapter: models with a stored key will refuse, because %s sets %s; export that from your shell instead", envFile, tailVariable)
		}
		lines, variable := splitSecret(s)
		for _, setting := range append(lines, choices...) {
			args = append(args, "-c", setting)
		}
		return codex.Invocation{Path: s.Codex, Args: append(args, overridesFirst(o.Args)...), Env: []string{variable}}, func() {}, nil
	}
	// A profile keeps the secret out of the process list and leaves the environment alone. Codex also saves the
	// picker's choice there, and so config.toml is not left with a routed default that nothing serves.
	name := "codex-adapter-run-" + strings.ToLower(rand.Text()[:8])
	path := filepath.Join(string(o.Home), name+".config.toml")
	lines := append(addressLines(s), choices...)
	if err := safefile.Write(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		return invocation, nil, err
	}
	args = slices.Concat(args, []string{"--profile", name}, overridesFirst(o.Args))
	return codex.Invocation{Path: s.Codex, Args: args}, func() { _ = os.Remove(path) }, nil
}

// addressLines always define our provider too, so that threads which were made without a login can be resumed.
func addressLines(s settings.Settings) []string {
	return []string{
		line("openai_base_url", s.BaseURL()),
		line(providerTable+".name", configtoml.ProviderID),
		line(providerTable+".base_url", s.BaseURL()),
		providerTable + ".supports_websockets=true", // Codex sends its prompt ahead, for a local model to read, only over a WebSocket
	}
}

// splitSecret returns address lines that are safe in the process list, which every user of the machine can read, and
// an environment variable. Each holds half of the secret: the variable cannot hold it all either, because Codex's
// hooks inherit it.
func splitSecret(s settings.Settings) (lines []string, variable string) {
	half := len(s.Secret) / 2
	own, _, _ := strings.Cut(os.Getenv(tailVariable), proxy.TailMark) // drop the half secret of an outer run, whose hook may have started this one
	tail := s.Secret[half:]
	s.Secret = s.Secret[:half]
	lines = append(addressLines(s),
		line(providerTable+".env_http_headers."+proxy.TailHeader, tailVariable),
		line("shell_environment_policy.set."+tailVariable, own)) // what the model's commands see
	return lines, tailVariable + "=" + own + proxy.TailMark + tail
}

// overridesFirst moves the user's -c flags ahead of any subcommand. After one, they make Codex 0.163 forget ours, and
// so bypass the adapter.
func overridesFirst(args []string) []string {
	if slices.Contains(commandTakers, subcommand(args)) {
		return args
	}
	var overrides, rest []string
	for len(args) > 0 && args[0] != "--" {
		switch arg := args[0]; {
		case (arg == "-c" || arg == "--config") && len(args) > 1:
			overrides, args = append(overrides, arg, args[1]), args[2:]
		case strings.HasPrefix(arg, "--config=") || strings.HasPrefix(arg, "-c") && arg != "-c":
			overrides, args = append(overrides, arg), args[1:]
		default:
			rest, args = append(rest, arg), args[1:]
		}
	}
	return slices.Concat(overrides, rest, args)
}

// commandTakers are the subcommands whose last arguments are another program's command line. A -c there belongs
// to that program and must not be moved. None of them uses a model.
var commandTakers = []string{"sandbox", "mcp", "execpolicy"}

func line(key, value string) string { return key + "=" + tomledit.Quote(value) }

// standIn returns the default model for a user who cannot reach GPT, or "" if theirs will do or there is no other.
func standIn(o Options, models *catalog.Catalog) string {
	state, _ := configtoml.Read(o.Home, o.Settings) // Codex reports a bad file itself
	if state.Model != "" && models.Routed(state.Model) {
		if slices.Contains(o.Args, "--ignore-user-config") {
			return state.Model
		}
		return ""
	}
	if route := models.DefaultRoute(false); route != nil {
		return route.ID
	}
	return ""
}

// takesProfile reports whether Codex would read a profile of ours with these arguments. It takes only one, none when
// it ignores the user's config, and none for subcommands other than those that hold a conversation.
func takesProfile(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	if slices.ContainsFunc(args, namesProfile) || slices.Contains(args, "--ignore-user-config") {
		return false
	}
	return slices.Contains([]string{"", "exec", "e", "review", "resume", "fork"}, subcommand(args))
}

// subcommand returns the first argument that looks like one, or "".
func subcommand(args []string) string {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		isWord := arg != "" && arg[0] != '-' && strings.Trim(arg, "abcdefghijklmnopqrstuvwxyz-") == ""
		if isWord && (i == 0 || !slices.Contains(wordFlags, args[i-1])) {
			return arg
		}
	}
	return ""
}

func namesProfile(arg string) bool {
	return strings.HasPrefix(arg, "-p") || strings.HasPrefix(arg, "--profile")
}

// wordFlags take a value that may look like a subcommand.
var wordFlags = []string{"-m", "--model", "-s", "--sandbox", "-a", "--ask-for-approval", "-C", "--cd", "--add-dir", "--enable", "--disable"}
