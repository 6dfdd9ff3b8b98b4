package toolbridge

import (
	"slices"
	"strings"

	"codex-adapter/internal/lazy"
)

const noFile = "/dev/null"

// These are the header lines of a git diff that can be dropped. A change of mode or a binary file is not among them.
var gitHeader = lazy.Regexp(`^(diff |index |(new file mode 100644|deleted file mode \d+)\s*$|similarity index |rename (from|to) )`)

// fromUnifiedDiff converts a unified diff to the body of a patch whose hunks keep their headers. It reports false if
// any part has no exact equivalent, or lacks lines.
func fromUnifiedDiff(lines []string) (body []string, ok bool) {
	for len(lines) > 0 {
		renamed, files := false, 0
		for ; len(lines) > 0 && gitHeader().MatchString(lines[0]); lines = lines[1:] {
			renamed = renamed || strings.HasPrefix(lines[0], "rename ")
			if strings.HasPrefix(lines[0], "diff ") {
				files++
			}
		}
		if files > 1 || !startsFile(lines) { // a file without hunks would be lost
			return nil, false
		}
		from, to := diffPaths(lines[0], lines[1])
		var hunks []string
		if hunks, lines, ok = convertHunks(lines[2:], from == noFile); !ok || strings.HasPrefix(from, `"`) || strings.HasPrefix(to, `"`) {
			return nil, false
		}
		switch {
		case from == noFile:
			body = append(append(body, addFile+to), hunks[1:]...)
		case to == noFile:
			body = append(append(body, deleteFile+from), hunks...) // they are compared with the file
		case from == to:
			body = append(append(body, updateFile+from), hunks...)
		case renamed:
			body = append(append(body, updateFile+from, moveTo+to), hunks...)
		default:
			return nil, false // a rename, or a comparison with a backup
		}
	}
	return body, true
}

func startsFile(lines []string) bool {
	return len(lines) > 2 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") && strings.HasPrefix(lines[2], "@@")
}

func diffPaths(fromLine, toLine string) (from, to string) {
	path := func(line string) string {
		name, _, _ := strings.Cut(line[len("--- "):], "\t") // a time may follow
		return strings.TrimSpace(name)
	}
	from, to = path(fromLine), path(toLine)
	if (from == noFile || strings.HasPrefix(from, "a/")) && (to == noFile || strings.HasPrefix(to, "b/")) {
		return strings.TrimPrefix(from, "a/"), strings.TrimPrefix(to, "b/")
	}
	return from, to
}

// convertHunks converts one file's hunks. Models miscount, so the counts serve only to see that the last is whole.
func convertHunks(lines []string, newFile bool) (out, rest []string, ok bool) {
	for len(lines) > 0 && strings.HasPrefix(lines[0], "@@") {
		header, hunk := lines[0], hunkLines(lines[1:])
		if len(hunk) == 0 || newFile && (len(out) > 0 || slices.ContainsFunc(hunk, func(line string) bool { return strings.HasPrefix(line, "-") })) {
			return nil, nil, false
		}
		lines, ok = lines[1+len(hunk):], isWhole(header, hunk)
		for isEmptyLine(hunk[len(hunk)-1]) && len(hunk) > 1 {
			hunk = hunk[:len(hunk)-1]
		}
		out = append(append(out, header), hunk...)
	}
	// A patch has no way to say "\ No newline at end of file".
	out = slices.DeleteFunc(out, func(line string) bool { return strings.HasPrefix(line, `\`) })
	return out, lines, ok
}

// hunkLines returns the lines up to the end of the hunk that they begin.
func hunkLines(lines []string) []string {
	for i, line := range lines {
		if !isEmptyLine(line) && !strings.Contains(" +-", line[:1]) && !strings.HasPrefix(line, `\ No newline`) || startsFile(lines[i:]) {
			return lines[:i]
		}
	}
	return lines
}

// isWhole reports whether a hunk has all the lines that its header counts.
func isWhole(header string, hunk []string) bool {
	parsed := readHeader(header)
	if parsed.Numbers == nil {
		return true
	}
	before, after := parsed.Numbers.OldCount, parsed.Numbers.NewCount
	for _, line := range hunk {
		switch {
		case strings.HasPrefix(line, "-"):
			before--
		case strings.HasPrefix(line, "+"):
			after--
		case !strings.HasPrefix(line, `\`):
			before, after = before-1, after-1
		}
	}
	return before <= 0 && after <= 0
}
