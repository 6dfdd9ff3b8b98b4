package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"codex-adapter/internal/codexwords"
)

// profile is the part of Codex's permission profile that concerns files.
type profile struct {
	Type    string `xml:"type,attr"`
	Entries []rule `xml:"entry"`
}

// rule gives access to a path, a pattern, or one of the places that Codex has a name for, such as ":root".
type rule struct {
	Access  string `xml:"access,attr"`
	Path    string `xml:"path"`
	Glob    string `xml:"glob"`
	Special string `xml:"special"`
}

func (r rule) grants() bool {
	return r.Access == codexwords.AccessRead || r.Access == codexwords.AccessWrite
}

// allows reports whether a file may be read. Its first name is the one without symbolic links.
// The rule with the longest path decides, but a denied pattern always does.
func (p profile) allows(names ...string) bool {
	if p.Type != codexwords.ProfileRestricted {
		return p.Type == codexwords.ProfileUnrestricted
	}
	granted, denied := -1, -1 // the length of the longest path of each kind that covers the file
	for _, r := range p.Entries {
		path := resolve(r.Path)
		switch {
		case r.grants() && r.Path != "" && within(names[0], path):
			granted = max(granted, len(path))
		case r.grants() && (r.Special == codexwords.PlaceRoot || r.Special == codexwords.PlaceWorkspace):
			granted = max(granted, 0)
		case r.grants():
		case r.Path != "":
			if slices.ContainsFunc(names, r.covers) {
				denied = max(denied, len(path))
			}
		case r.Glob != "":
			if slices.ContainsFunc(names, r.matches) {
				return false
			}
		case r.Special == codexwords.PlaceRoot || r.Special == codexwords.PlaceTempDir || r.Special == codexwords.PlaceSlashTmp:
			denied = max(denied, 0)
		default:
			return false // a denial of an unknown kind could cover anything
		}
	}
	return granted > denied
}

// Denials ignore case, since many file systems do.

func (r rule) covers(name string) bool {
	name = strings.ToLower(name)
	return !filepath.IsAbs(r.Path) || within(name, strings.ToLower(r.Path)) || within(name, strings.ToLower(resolve(r.Path)))
}

// matches reports whether the pattern fits the file or one of its folders. One that cannot be read fits all.
func (r rule) matches(name string) bool {
	pattern := filepath.ToSlash(strings.ToLower(r.Glob))
	if !filepath.IsAbs(r.Glob) {
		pattern = "**/" + pattern
	}
	for name = strings.ToLower(name); name != filepath.Dir(name); name = filepath.Dir(name) {
		if fits, err := doublestar.Match(pattern, filepath.ToSlash(name)); fits || err != nil {
			return true
		}
	}
	return false
}
