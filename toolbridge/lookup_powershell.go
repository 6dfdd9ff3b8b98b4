package toolbridge

import (
	"errors"
	"fmt"
	"strings"
)

// powerShellCommand writes a lookup for Windows PowerShell and its successor. It uses cmdlets alone, because Windows
// PowerShell loses the quotation marks in an argument that it passes to a program such as ripgrep.
func powerShellCommand(l lookup) (string, error) {
	place := " -LiteralPath " + powerShellQuote(l.path)
	var command string
	switch l.kind {
	case readsFile:
		command = "Get-Content -Encoding UTF8" + place
	case listsFolder:
		command = "Get-ChildItem -Force -ErrorAction Stop" + place + " | ForEach-Object { if ($_.PSIsContainer) { $_.Name + '/' } else { $_.Name } }"
	case findsFiles:
		command = l.powerShellFiles(place) + " | ForEach-Object FullName"
	case searchesText:
		if l.multiline {
			return "", errors.New("PowerShell searches one line at a time")
		}
		command = l.powerShellFiles(place) + " | " + l.selectString()
	}
	if l.skip+l.limit > 0 {
		command += fmt.Sprintf(" | Select-Object -Skip %d", l.skip)
	}
	if l.limit > 0 {
		command += fmt.Sprintf(" -First %d", l.limit)
	}
	return command, nil
}

// PowerShell ends a string at a typographic quotation mark too.
var doubleQuotationMarks = strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")

func powerShellQuote(text string) string { return "'" + doubleQuotationMarks.Replace(text) + "'" }

// powerShellFiles returns a pipeline of the files below the path that the globs match, or of the file that it names.
func (l lookup) powerShellFiles(place string) string {
	conditions := []string{"$true"}
	if len(l.globs) > 0 {
		var expressions []string
		for _, glob := range l.globs {
			expressions = append(expressions, globExpression(glob, "([^/]*/)*"))
		}
		conditions[0] = "$name -match " + powerShellQuote("^/?("+strings.Join(expressions, "|")+")$")
	}
	for _, folder := range l.skippedFolders() {
		conditions = append(conditions, `"/$name" -notlike '*/`+folder+`/*'`)
	}
	return "$root = Get-Item -Force -ErrorAction Stop" + place + "; " +
		"$root | ForEach-Object { if ($_.PSIsContainer) { Get-ChildItem -LiteralPath $_.FullName -Recurse -File -Force } else { $_ } } | " +
		`Where-Object { $name = $_.FullName.Substring($root.FullName.Length) -replace '\\', '/'; -not $name -or (` + strings.Join(conditions, " -and ") + ") }"
}

func (l lookup) selectString() string {
	command := "Select-String -Encoding UTF8 -Pattern " + powerShellQuote(l.pattern)
	if !l.ignoreCase {
		command += " -CaseSensitive"
	}
	if l.literal {
		command += " -SimpleMatch"
	}
	if l.before+l.after > 0 {
		command += fmt.Sprintf(" -Context %d,%d", l.before, l.after)
	}
	// Each result becomes a string, since PowerShell would otherwise wrap and colour it.
	return command + [...]string{
		matchingLines: " | ForEach-Object { $_.ToString() }",
		matchingFiles: " -List | ForEach-Object Path",
		matchCounts:   " | Group-Object Path | ForEach-Object { $_.Name + ':' + $_.Count }",
	}[l.output]
}
