package toolbridge

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func inShell(shell string) string {
	return user("<environment_context><cwd>/work</cwd><shell>" + shell + "</shell></environment_context>")
}

func TestWhatALookupBecomes(t *testing.T) {
	for _, c := range []struct{ shell, name, arguments, want string }{
		{"bash", "functions.Read", `{"file_path":"a.go","offset":"3","limit":2.0}`, `exec_command{"cmd":"sed -n '3,4p' a.go"}`},
		{"zsh", "read_file", `{"path":"~/a b"}`, `exec_command{"cmd":"cat ~/'a b'"}`},
		{"sh", "str_replace_editor", `{"command":"view","path":"a","view_range":[2,-1]}`, `exec_command{"cmd":"sed -n '2,$p' a"}`},
		{"sh", "str_replace_editor", `{"command":"undo_edit","path":"a"}`, `tool_search{"query":"str_replace_editor","limit":4}`},
		{"bash", "Read", `{"file_path":"a.PNG"}`, `view_image{"path":"a.PNG"}`},
		{"bash", "Read", `{"file_path":"a","offset":-5}`, slipArgumentsWrong},
		{"bash", "Read", `{"file_path":"a","path":"b"}`, slipArgumentsWrong},
		{"bash", "Read", `{"file_path":"a\u0000b"}`, slipArgumentsWrong},
		{"bash", "Read", `{"file_path":"a","limit":"1p;w x"}`, slipArgumentsWrong},
		{"bash", "Read", `{}`, slipArgumentsWrong},
		{"bash", "Grep", `{"pattern":"a","type":"klingon"}`, slipArgumentsWrong},
		{"bash", "Glob", `{"pattern":"` + strings.Repeat("{a,b}", 40) + `"}`, slipArgumentsWrong},
		{"powershell", "Grep", `{"pattern":"a","multiline":true}`, slipArgumentsWrong},
		{"bash", "read", `{"ticket":7}`, `tool_search{"query":"read","limit":4}`},
		{"cmd", "ls", `{}`, `tool_search{"query":"ls","limit":4}`},
	} {
		_, box := flatten(t, testOptions, list(shellTool, searchTool, function("view_image")), inShell(c.shell))
		got, outcome := restore(box, c.name, c.arguments)
		if got.Name != "" {
			outcome = got.Name + got.Arguments
		}
		equal(t, outcome, c.want)
	}
}

func TestARealToolKeepsItsNameFromLookups(t *testing.T) {
	_, box := flatten(t, testOptions, list(shellTool, namespace("mcp__fs", function("read_file"))), inShell("bash"))
	got, _ := restore(box, "read_file", `{"path":"a"}`)
	equal(t, got.Namespace, "mcp__fs")
}

// lookupCase is a call, and the lines that it prints in any order, without the workspace's path.
type lookupCase struct{ name, arguments, want string }

// anyOutput is wanted of a call that some programs refuse, each in its own words.
const anyOutput = "(any)"

var hostileTexts = []string{"it's", `say "hi"`, "$(touch pwned)", "`touch pwned`", "'; touch pwned; '", "’; touch pwned; ‘", "-n", "--help", "-", "!", "(a",
	"two\nlines", "naïve 文件", "[id]", "a*b", "$HOME", "a+b{2}|c", "@a,b"}

// lookupWorkspace makes a workspace, and returns it with the calls to try there.
func lookupWorkspace(t *testing.T) (string, []lookupCase) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{"src/a.go": "one\nTwo 22\nthree\nfour\n", "src/deep/b.go": "two\n", "src/c.md": "two\n", "src/node_modules/d.go": "two\n", "src/.git/e.go": "two\n"}
	cases := []lookupCase{
		{"Read", `{"file_path":"src/a.go","offset":2,"limit":2}`, "Two 22\nthree"},
		{"read_file", `{"target_file":"src/a.go","start_line":4}`, "four"},
		{"read_file", `{"path":"src/a.go","offset":0,"limit":1}`, "one"},
		{"ls", `{"path":"src"}`, ".git/\na.go\nc.md\ndeep/\nnode_modules/"},
		{"list_files", `{"path":"src/deep/","recursive":true}`, "src/deep/b.go"},
		{"Glob", `{"pattern":"*.go"}`, "src/a.go\nsrc/deep/b.go"},
		{"Glob", `{"pattern":"src/*.{go,md}"}`, "src/a.go\nsrc/c.md"},
		{"Glob", `{"pattern":"*/[a-b].g?","path":"src"}`, "src/deep/b.go"},
		{"Glob", `{"pattern":` + turn.Quote(root+"/src/deep/**") + `,"path":"elsewhere"}`, "src/deep/b.go"},
		{"Glob", `{"pattern":"**/node_modules/*.go"}`, "src/node_modules/d.go"},
		{"Glob", `{"pattern":"src/node_modules/*"}`, "src/node_modules/d.go"},
		{"Glob", `{"pattern":"*.md, *.go"}`, "src/a.go\nsrc/c.md\nsrc/deep/b.go"},
		{"Glob", `{"pattern":"src/deep/*.go, src/*.md"}`, "src/c.md\nsrc/deep/b.go"},
		{"Glob", `{"pattern":"say \"h*"}`, `names/say "hi"`},
		{"Glob", `{"pattern":"**/say \"hi\"/*.txt"}`, `say "hi"/f.txt`},
		{"Grep", `{"pattern":"inside","glob":"**/say *","output_mode":"files_with_matches"}`, `names/say "hi"`},
		{"Grep", `{"pattern":"two","path":"src"}`, "src/c.md:1:two\nsrc/deep/b.go:1:two"},
		{"Grep", `{"pattern":"two","-i":true,"type":"go","output_mode":"files_with_matches"}`, "src/a.go\nsrc/deep/b.go"},
		{"Grep", `{"pattern":"two","glob":"deep/*.go, *.md","output_mode":"count"}`, "src/c.md:1\nsrc/deep/b.go:1"},
		{"Grep", `{"pattern":"(?i)^(?:two|six)\\s+?[\\d\\-]\\d\\b","path":"src"}`, "src/a.go:2:Two 22"},
		{"Grep", `{"pattern":"o","path":"src/a.go","glob":"*.go","offset":1,"head_limit":1}`, "src/a.go:2:Two 22"},
		{"Grep", `{"pattern":"three","path":"src/a.go","-A":1}`, "src/a.go:3:three\nsrc/a.go:4:four"},
		{"Grep", `{"pattern":"x\n'\ntouch pwned\n","path":"src"}`, anyOutput},
		{"Grep", `{"pattern":"absent","path":"src"}`, ""},
	}
	for _, text := range hostileTexts {
		files[text+"/f.txt"], files["names/"+text] = "<"+text+">\n", "inside\n"
		quoted := turn.Quote(text)
		cases = append(cases,
			lookupCase{"Read", `{"file_path":` + turn.Quote(text+"/f.txt") + `}`, "<" + text + ">"},
			lookupCase{"Read", `{"file_path":` + turn.Quote("names/"+text) + `,"limit":1}`, "inside"},
			lookupCase{"ls", `{"path":` + quoted + `}`, "f.txt"},
			lookupCase{"Glob", `{"pattern":"*.txt","path":` + quoted + `}`, text + "/f.txt"},
			lookupCase{"Grep", `{"pattern":"^<","output_mode":"files_with_matches","path":` + quoted + `}`, text + "/f.txt"})
		if !strings.Contains(text, "\n") {
			cases = append(cases, lookupCase{"Grep", `{"literal":true,"output_mode":"count","pattern":` + quoted + `,"path":` + quoted + `}`, text + "/f.txt:1"})
		}
		if !strings.ContainsAny(text, "[{!") {
			cases = append(cases, lookupCase{"Glob", `{"path":"names","pattern":` + quoted + `}`, "names/" + text})
		}
	}
	for name, text := range files {
		name = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root, cases
}

// pathWith returns a PATH that holds only these programs.
func pathWith(t *testing.T, programs ...string) string {
	folder := t.TempDir()
	for _, program := range programs {
		found, err := exec.LookPath(program)
		if err != nil {
			t.Skipf("%s is not installed", program)
		}
		if err := os.Symlink(found, filepath.Join(folder, program)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestLookupsRunInRealShells(t *testing.T) {
	if testing.Short() || filepath.Separator != '/' {
		t.Skip("needs shells, and file names that Windows does not allow")
	}
	const separator = "=====\n"
	for name, c := range map[string]struct {
		shell string
		extra []string
	}{"bash": {"bash", nil}, "sh": {"sh", nil}, "zsh": {"zsh", nil}, "bash with ripgrep": {"bash", []string{"rg"}}, "PowerShell": {"pwsh", nil}} {
		t.Run(name, func(t *testing.T) {
			// The PATH decides whether ripgrep is found. PowerShell's launcher may be a script that needs dirname.
			programs := pathWith(t, append(c.extra, c.shell, "cat", "sed", "ls", "find", "grep", "touch", "dirname")...)
			root, cases := lookupWorkspace(t)
			_, box := flatten(t, testOptions, list(shellTool), inShell(c.shell))
			var script string // one for all, since PowerShell is slow to start
			for _, one := range cases {
				got, _ := restore(box, one.name, one.arguments)
				script += gjson.Get(got.Arguments, "cmd").Str + "\necho '" + strings.TrimSpace(separator) + "'\n"
			}
			file := filepath.Join(t.TempDir(), "lookups.ps1")
			if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
				t.Fatal(err)
			}
			shell := exec.CommandContext(t.Context(), c.shell, file)
			shell.Dir = root
			shell.Env = append(os.Environ(), "PATH="+programs, "HOME="+t.TempDir(), "LC_ALL=C.UTF-8", "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
			printed, err := shell.CombinedOutput()
			results := strings.Split(string(printed), separator)
			if err != nil || len(results) != len(cases)+1 {
				t.Fatalf("%v: %s", err, printed)
			}
			for i, one := range cases {
				if one.want != anyOutput && !slices.Equal(comparableLines(results[i], root), comparableLines(one.want, root)) {
					t.Errorf("%s %s printed %q, want %q", one.name, one.arguments, results[i], one.want)
				}
			}
			if _, err := os.Stat(filepath.Join(root, "pwned")); err == nil {
				t.Error("a path or a pattern was run as a command")
			}
		})
	}
}

// comparableLines removes the differences in how shells write a path and a line beside a match.
func comparableLines(text, root string) []string {
	lines := strings.Split(strings.TrimSpace(strings.NewReplacer(root+"/", "", "-4-", ":4:").Replace(text)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(strings.TrimLeft(line, "> "), "./")
	}
	slices.Sort(lines)
	return lines
}

func TestGrepRefusesWhatOnlyRipgrepCanRead(t *testing.T) {
	for _, pattern := range []string{`\p{Han}`, `(?s)a.b`, `[\]a]`, `a\nb`, `[\S]`} {
		if rewritten, possible := extendedExpression(pattern); possible {
			t.Errorf("%s became %s", pattern, rewritten)
		}
	}
}
