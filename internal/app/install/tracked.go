package install

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/safefile"
)

// Tracked is a file that holds a secret of the adapter's, and that git would commit as it is.
type Tracked struct{ Path, Repository string }

// repository is git's own folder, and the folder whose files it tracks.
type repository struct{ gitDir, workTree string }

// barePlaces are where people keep a repository whose work tree is their whole home, and where yadm and vcsh do.
// Other folders are left alone, since macOS prompts the user when a program reads Documents or Desktop.
var barePlaces = []string{".*", "*dot*", "*.git", ".config/*", ".local/share/yadm/repo.git", ".config/vcsh/repo.d/*.git"}

// TrackedFiles returns those of config.toml and settings.toml that git tracks, themselves or through a link.
func (in *Installation) TrackedFiles(ctx context.Context) (tracked []Tracked) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	bare := bareRepositories()
	for _, name := range []string{in.Home.Config(), in.Home.Settings()} {
		path, err := safefile.Follow(name)
		if err != nil {
			continue // writing it fails too
		}
		candidates := append(repositoriesAround(path), bare...)
		if i := slices.IndexFunc(candidates, func(r repository) bool { return r.commits(ctx, path) }); i >= 0 {
			tracked = append(tracked, Tracked{Path: path, Repository: candidates[i].gitDir})
		}
	}
	return tracked
}

func repositoriesAround(path string) (found []repository) {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if gitDir := filepath.Join(dir, ".git"); exists(gitDir) {
			found = append(found, repository{gitDir, dir})
		}
	}
	return found
}

func bareRepositories() (found []repository) {
	home, _ := os.UserHomeDir()
	home, err := filepath.EvalSymlinks(home)
	if err != nil {
		return nil
	}
	for _, place := range barePlaces {
		names, _ := fs.Glob(os.DirFS(home), place) // fails only on a bad pattern
		for _, name := range names {
			if dir := filepath.Join(home, name); exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "index")) {
				found = append(found, repository{dir, home})
			}
		}
	}
	return found
}

// commits reports whether the repository tracks path, with no filter that could take our lines out or encrypt them.
func (r repository) commits(ctx context.Context, path string) bool {
	name, err := filepath.Rel(r.workTree, path)
	if err != nil || !filepath.IsLocal(name) || r.git(ctx, "ls-files", "--", name) == "" {
		return false
	}
	attribute := r.git(ctx, "check-attr", "filter", "--", name)
	return r.git(ctx, "config", "--get", "filter."+attribute[strings.LastIndexByte(attribute, ' ')+1:]+".clean") == ""
}

// git returns what a command prints, which is nothing if it fails or there is no git.
func (r repository) git(ctx context.Context, args ...string) string {
	// A repository's config can name a program as its file monitor. Turn that off, so that this check runs no such program.
	where := []string{"-c", "core.fsmonitor=", "--literal-pathspecs", "--git-dir", r.gitDir, "--work-tree", r.workTree}
	cmd := exec.CommandContext(ctx, "git", append(where, args...)...)
	cmd.Dir = r.workTree
	said, _ := cmd.Output()
	return strings.TrimSpace(string(said))
}
