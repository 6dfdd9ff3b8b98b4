package codexwords

// What the terminal interface does with a section of a reasoning summary.
const (
	// StatusEmptyBody follows a heading in a section that is shown in the status line, and left out of the transcript.
	StatusEmptyBody = "<!-- -->"

	// StatusDefault is what the status line says until a section replaces it.
	StatusDefault = "Working"
)
