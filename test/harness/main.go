// Package harness runs the real Codex and the built adapter in a scratch world, against the servers of package fake.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestHello(t *testing.T) {
//		w := harness.New(t)
//		w.Runtime.Reply(fake.Text("Hello."))
//		w.Up()
//		w.Exec("-m", fake.Alias, "Say hello.").Want("Hello.")
//	}
//
// Codex comes from npm, into .cache at the repository's root. TEST_CODEX names another version, or the path of a
// Codex program. A test that cannot get Codex fails. One that lacks any other program skips, or fails when CI=true.
//
// Under -short, nothing is fetched or built, and a test skips as soon as it asks for a world or for any program.
package harness

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"codex-adapter/internal/version"
)

// The variables through which the first process tells the one that runs the tests what it has prepared.
const (
	runVariable      = "HARNESS_RUN"
	codexVariable    = "HARNESS_CODEX"
	noCodexVariable  = "HARNESS_NO_CODEX"
	noBuildVariable  = "HARNESS_NO_BUILD"
	isolatedVariable = "HARNESS_ISOLATED"
)

const withoutCodex = "this package uses MainWithoutCodex"

// Tests is a *testing.M, or a wrapper of one.
type Tests interface{ Run() int }

// Main fetches Codex and builds the adapter. Then it runs the tests and exits. Where the system allows, they run
// in a network namespace that has nothing but its own loopback.
func Main(m Tests) { os.Exit(run(m, true)) }

// MainWithoutCodex is Main for a package that does not run Codex.
func MainWithoutCodex(m Tests) { os.Exit(run(m, false)) }

func run(m Tests, withCodex bool) int {
	if len(os.Args) == 2 && os.Args[1] == mcpArgument {
		return serveMCP(os.Stdin, os.Stdout)
	}
	if manager := map[string]func(){"systemctl": Systemctl, "launchctl": Launchctl}[filepath.Base(os.Args[0])]; manager != nil {
		manager()
		return 0
	}
	if os.Getenv(runVariable) != "" {
		enterNamespace()
		return m.Run()
	}
	dir, err := prepare(withCodex)
	if err != nil {
		fmt.Fprintln(os.Stderr, "preparing the tests:", err)
		return 1
	}
	defer os.RemoveAll(dir)
	if code, ran := runInNamespace(); ran {
		return code
	}
	return m.Run()
}

// prepare does all that needs the network, and returns this run's folder. A program that it cannot provide stops
// only the tests that need it.
func prepare(withCodex bool) (string, error) {
	if err := os.MkdirAll(cache("bin"), 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache(), "run")
	if err != nil {
		return "", err
	}
	os.Setenv(runVariable, dir)
	if short() {
		return dir, nil
	}
	if err := buildAdapter(); err != nil {
		os.Setenv(noBuildVariable, fmt.Sprintf("%.4000s", err))
	}
	if !withCodex {
		os.Setenv(noCodexVariable, withoutCodex)
	} else if codex, err := fetchCodex(cmp.Or(os.Getenv("TEST_CODEX"), version.NewestCodex)); err != nil {
		os.Setenv(noCodexVariable, fmt.Sprintf("%.4000s", err))
	} else {
		os.Setenv(codexVariable, codex)
	}
	return dir, nil
}

// short reports whether these are tests that run under -short. The benchmark and the tasks are not tests.
func short() bool {
	if !testing.Testing() {
		return false
	}
	if !flag.Parsed() { // TestMain is called before the flags are read
		flag.Parse()
	}
	return testing.Short()
}

func skipIfShort(t testing.TB, program string) {
	t.Helper()
	if short() {
		t.Skipf("this test runs %s, which -short leaves out", program)
	}
}

// Root returns the repository's folder.
func Root() string { return root }

// root is found before any test can change the working folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

func cache(names ...string) string { return filepath.Join(root, ".cache", filepath.Join(names...)) }

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

func adapterPath() string { return filepath.Join(os.Getenv(runVariable), executable("codex-adapter")) }

// exclusively keeps test packages that start at once out of each other's way.
func exclusively(name string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 9*time.Minute)
	defer cancel()
	lock := flock.New(cache(name + ".lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do(ctx)
}

func runTool(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// buildAdapter builds in one place, where an unchanged program is not linked again. This run's own link to the
// result is not disturbed by a later build.
func buildAdapter() error {
	return exclusively("build", func(ctx context.Context) error {
		built := cache("bin", executable("codex-adapter"))
		if err := runTool(ctx, "go", "build", "-buildvcs=false", "-o", built, "./cmd/codex-adapter"); err != nil {
			return err
		}
		return os.Link(built, adapterPath())
	})
}

// fetchCodex returns the native program inside the npm package, which runs without Node.
func fetchCodex(wanted string) (string, error) {
	if strings.ContainsAny(wanted, `/\`) {
		return exec.LookPath(wanted)
	}
	dir := cache("codex-" + wanted)
	err := exclusively("codex", func(ctx context.Context) error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		partial := dir + ".partial"
		defer os.RemoveAll(partial)
		err := runTool(ctx, "npm", "install", "--prefix", partial, "--ignore-scripts", "--no-audit", "--no-fund", "@openai/codex@"+wanted)
		if err != nil {
			return err
		}
		if _, err := codexIn(partial); err != nil {
			return err
		}
		return os.Rename(partial, dir)
	})
	if err != nil {
		return "", err
	}
	return codexIn(dir)
}

func codexIn(dir string) (string, error) {
	found, _ := fs.Glob(os.DirFS(dir), "node_modules/@openai/codex*/vendor/*/*/"+executable("codex"))
	if len(found) == 0 {
		return "", errors.New("the npm package holds no Codex for this system")
	}
	return filepath.Join(dir, found[0]), nil
}

// Adapter returns the path of the built codex-adapter.
func Adapter(t testing.TB) string {
	t.Helper()
	skipIfShort(t, "the built adapter")
	dependOnSources()
	if failure := os.Getenv(noBuildVariable); failure != "" {
		t.Fatalf("the adapter does not build: %s", failure)
	}
	return adapterPath()
}

// dependOnSources lists every folder, since `go test` caches a result until something that the test opened changes.
var dependOnSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return nil
	})
})

// Codex returns the path of the real Codex. Without one the test fails, since skipped journeys would look like a pass.
func Codex(t testing.TB) string {
	t.Helper()
	skipIfShort(t, "Codex")
	_ = os.Getenv("TEST_CODEX") // so that a cached result for one version does not stand for another
	path := os.Getenv(codexVariable)
	if path == "" {
		t.Fatalf("this test needs Codex, from npm or as TEST_CODEX=PATH: %s", os.Getenv(noCodexVariable))
	}
	return path
}

// Need returns the path of a program that is on PATH. Without it the test skips, or fails when CI=true.
func Need(t testing.TB, program string) string {
	t.Helper()
	skipIfShort(t, program)
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", program, err)
	} else if err != nil {
		t.Skipf("this test needs %s: %v", program, err)
	}
	return path
}

// Isolated reports whether the tests have a network of their own. Only then may one use a well-known port.
func Isolated() bool { return os.Getenv(isolatedVariable) == "yes" }
