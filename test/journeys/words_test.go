package journeys

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codex"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/version"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// TestCodexWords looks for each word of package codexwords in the real Codex. To try another version:
//
//	TEST_CODEX=VERSION go test ./test/journeys -run TestCodexWords
//
// Each scene has Codex do one thing, straight against a fake OpenAI, and then looks at what Codex sent and stored.
// The scenes are in words_scenes_test.go, and the words in words_checks_test.go.
func TestCodexWords(t *testing.T) {
	t.Parallel()
	t.Run("every word has a check", everyWordHasACheck)
	for _, scene := range wordScenes {
		t.Run(scene.name, func(t *testing.T) {
			t.Parallel()
			e := &evidence{t: t, w: withoutTheAdapter(t)}
			scene.play(e)
			for _, check := range scene.checks {
				check.run(e)
			}
		})
	}
}

type wordScene struct {
	name   string
	play   func(*evidence)
	checks []wordCheck
}

type wordCheck struct {
	word string
	look look
}

func (c wordCheck) run(e *evidence) {
	renamed := c.word[:len(c.word)/2] + "zq" + c.word[len(c.word)/2:]
	switch found := c.look.finds(e, c.word); {
	case !found && c.look.isRecent && version.Compare(codexVersion(e.w), version.NewestCodex) < 0:
		e.t.Logf("this older Codex does not yet have %q %s", c.word, c.look.where)
	case !found && c.look.isFormer && version.Compare(codexVersion(e.w), version.OldestCodex) > 0:
		e.t.Logf("this Codex no longer has %q %s", c.word, c.look.where)
	case !found:
		e.t.Errorf("Codex does not have %q %s", c.word, c.look.where)
	case c.look.finds(e, renamed):
		e.t.Errorf("the check of %q cannot fail: it also finds %q %s", c.word, renamed, c.look.where)
	}
}

func codexVersion(w *harness.World) string {
	return strings.TrimPrefix(w.RunCodex("--version").Stdout, "codex-cli ")
}

// everyWordHasACheck compares names and not values, because several words are spelled alike.
func everyWordHasACheck(t *testing.T) {
	inspect := func(path string, visit func(ast.Node)) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
	checked := map[string]bool{}
	inspect("words_checks_test.go", func(node ast.Node) {
		if check, ok := node.(*ast.CompositeLit); ok && len(check.Elts) == 2 {
			if word, ok := check.Elts[0].(*ast.SelectorExpr); ok {
				checked[word.Sel.Name] = true
			}
		}
	})
	sources, _ := filepath.Glob(filepath.Join(harness.Root(), "internal", "codexwords", "*.go"))
	if len(sources) == 0 {
		t.Fatal("package codexwords has moved")
	}
	for _, source := range sources {
		inspect(source, func(node ast.Node) {
			if words, ok := node.(*ast.ValueSpec); ok {
				for _, word := range words.Names {
					if !checked[word.Name] {
						t.Errorf("add a line {codexwords.%s, LOOK} to a scene in words_checks_test.go", word.Name)
					}
				}
			}
		})
	}
}

var baseURLLine = regexp.MustCompile(`(?m)^openai_base_url = .*$`)

// withoutTheAdapter is a world whose Codex has the adapter's catalog, but sends every request straight to the fake
// OpenAI. So a request for a routed model can be seen as Codex wrote it.
func withoutTheAdapter(t *testing.T) *harness.World {
	w := harness.New(t)
	harness.Codex(t)
	w.MustRun("setup", "--no-service")
	direct := strings.TrimPrefix(w.Direct(), "--config=") + "\nsuppress_unstable_features_warning = true"
	w.Write(w.CodexHome.Config(), baseURLLine.ReplaceAllLiteralString(w.Read(w.CodexHome.Config()), direct))
	for _, model := range []string{fake.Alias, fake.Big, fake.Small} {
		w.ChatGPT.AddModel(model)
	}
	w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text(gptAnswer)} })
	return w
}

// evidence is what Codex left behind in one scene.
type evidence struct {
	t *testing.T
	w *harness.World

	voice   []string // the instructions of voice calls, and the addresses at which they were started
	program []byte   // Codex itself
}

// A look finds a word in one place.
type look struct {
	where    string
	finds    func(e *evidence, word string) bool
	isRecent bool
	isFormer bool
}

// recent marks a word that the oldest tested Codex lacks. Only a Codex that is older than the pinned one may lack it.
func (l look) recent() look {
	l.isRecent = true
	return l
}

// former marks a word that only older versions write. The oldest tested Codex must have it.
func (l look) former() look {
	l.isFormer = true
	return l
}

// A place is a kind of text that Codex writes. It must leave out what a scene itself says, or any word would be found.
type place struct {
	name  string
	texts func(*evidence) []string
}

func (p place) matching(how string, matches func(text, word string) bool) look {
	return look{where: how + " " + p.name, finds: func(e *evidence, word string) bool {
		return slices.ContainsFunc(p.texts(e), func(text string) bool { return matches(text, word) })
	}}
}

func (p place) is() look {
	return p.matching("as", func(text, word string) bool { return text == word })
}
func (p place) starts() look { return p.matching("at the start of", strings.HasPrefix) }
func (p place) ends() look   { return p.matching("at the end of", strings.HasSuffix) }
func (p place) has() look    { return p.matching("in", strings.Contains) }

// hasIn finds the word with the text around it, which is given as a format with one %s.
func (p place) hasIn(format string) look {
	return p.matching(fmt.Sprintf("as %q in", format), func(text, word string) bool { return strings.Contains(text, fmt.Sprintf(format, word)) })
}

// field finds the word as a gjson path, in a place whose texts are JSON.
func (p place) field() look {
	return p.matching("as a field of", func(text, word string) bool { return gjson.Get(text, word).Exists() })
}

// at narrows a place whose texts are JSON to the values at a gjson path. Each element of a list is a text of its own.
func (p place) at(path string) place {
	return place{path + " of " + p.name, func(e *evidence) (values []string) {
		for _, text := range p.texts(e) {
			for _, value := range gjson.Get(text, path).Array() {
				values = append(values, value.String())
			}
		}
		return values
	}}
}

// where narrows a place whose texts are JSON to those that have this value at a path.
func (p place) where(path, value string) place {
	return place{fmt.Sprintf("%s whose %s is %s", p.name, path, value), func(e *evidence) []string {
		return slices.DeleteFunc(p.texts(e), func(text string) bool { return gjson.Get(text, path).String() != value })
	}}
}

func inRequests(name string, texts func(*fake.Request) []string) place {
	return place{name, func(e *evidence) (all []string) {
		for _, request := range e.w.ChatGPT.Requests() {
			all = append(all, texts(request)...)
		}
		return all
	}}
}

func header(name string) place {
	return inRequests("the header "+name, func(r *fake.Request) []string { return r.Header[name] })
}

// toolsNamed holds the declarations of the tools with this name, as JSON. Tools in a namespace count too.
func toolsNamed(name string) place { return declaredTools.where("name", name) }

func argumentsOf(tool string) place { return toolsNamed(tool).at("parameters.properties") }

// sessionPayloads holds the payloads of one type of line in the session files.
func sessionPayloads(line string) place { return sessionLines.where("type", line).at("payload") }

var (
	requestBodies = inRequests("a request", func(r *fake.Request) []string { return []string{string(r.Body)} })
	requestPaths  = inRequests("a request's path", func(r *fake.Request) []string { return []string{strings.TrimPrefix(r.Path, "/chatgpt/codex")} })
	headerNames   = inRequests("a header", func(r *fake.Request) []string { return slices.Collect(maps.Keys(r.Header)) })
	toolResults   = inRequests("a tool's result", func(r *fake.Request) (texts []string) {
		for _, result := range r.Results {
			texts = append(texts, result.Text)
		}
		return texts
	})
	declaredTools = inRequests("a tool", func(r *fake.Request) (tools []string) {
		// GPT's tools are in an item of the input.
		for _, tool := range slices.Concat(r.Get("tools").Array(), r.Get("input.#.tools|@flatten").Array()) {
			tools = append(tools, tool.Raw)
			for _, member := range tool.Get("tools").Array() {
				tools = append(tools, member.Raw)
			}
		}
		return tools
	})

	clientMetadata = requestBodies.at(codexwords.ClientMetadata)
	turnMetadata   = clientMetadata.at(codexwords.ClientTurnMetadata)
	inputItems     = requestBodies.at("input")
	partLabels     = inputItems.at(codexwords.LabelsHolder + "." + codexwords.LabelsKey)
	developerParts = inputItems.where("role", "developer").at("content.#.text")
	userParts      = inputItems.where("role", "user").at("content.#.text")
	voiceTexts     = place{"a voice call", func(e *evidence) []string { return e.voice }}

	// homeFiles holds the paths of the files in the Codex home, from there and with forward slashes.
	homeFiles = place{"the path of a file in the Codex home", func(e *evidence) (paths []string) {
		_ = fs.WalkDir(os.DirFS(string(e.w.CodexHome)), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, "/"+path)
			}
			return nil
		})
		return paths
	}}
	sessionLines = linesOf("a line of a session file", "*/*/*/*/*.jsonl")
	titleLines   = linesOf("a line of the list of titles", codexwords.NamesFile)
)

func linesOf(name, pattern string) place {
	return place{name, func(e *evidence) (lines []string) {
		paths, _ := filepath.Glob(filepath.Join(string(e.w.CodexHome), filepath.FromSlash(pattern)))
		for _, path := range paths {
			lines = slices.AppendSeq(lines, strings.Lines(e.w.Read(path)))
		}
		return lines
	}}
}

// inProgram finds a word in Codex's program file. That shows only that Codex still knows the word, so it is for
// those that no scene can make Codex write.
var inProgram = look{where: "in its program file", finds: func(e *evidence, word string) bool {
	if e.program == nil {
		var err error
		if e.program, err = os.ReadFile(codex.Program(harness.Codex(e.t))); err != nil {
			e.t.Fatal(err)
		}
	}
	return bytes.Contains(e.program, []byte(strings.TrimSpace(word)))
}}
