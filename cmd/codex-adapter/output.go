package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"codex-adapter/internal/display"

	"golang.org/x/term"
)

// output prints for a command. It removes secrets and control characters from all that it prints.
type output struct {
	w       io.Writer
	redact  func(string) string
	colored bool
}

func newOutput(w io.Writer, redact func(string) string) output {
	file, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd()))
	return output{w: w, redact: redact, colored: terminal && os.Getenv("NO_COLOR") == ""}
}

// say prints a message of one or more lines.
func (o output) say(format string, args ...any) {
	for line := range strings.SplitSeq(o.clean(fmt.Sprintf(format, args...)), "\n") {
		fmt.Fprintln(o.w, display.Line(line))
	}
}

// sayIf prints a message about a value, unless the value is empty.
func (o output) sayIf(format, value string) {
	if value != "" {
		o.say(format, value)
	}
}

// json prints value for --json.
func (o output) json(value any) error {
	text, err := display.JSON(value, o.redact)
	if err == nil {
		_, err = o.w.Write(text)
	}
	return err
}

// clean makes text safe to print. It redacts last, because removing a control character could join two halves of a secret.
func (o output) clean(text string) string { return o.redact(display.Text(text)) }

// color is the parameter of a terminal's escape sequence. The zero value is plain text.
type color string

const (
	bold   color = "1"
	dim    color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
)

// cell is one field of a table.
type cell struct {
	text  string
	color color
}

// cells makes a row of one color.
func cells(c color, texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i] = cell{text, c}
	}
	return row
}

// field is a row that names a value.
func field(name string, value any, c color) []cell {
	return []cell{{name, bold}, {fmt.Sprint(value), c}}
}

// table prints rows in aligned columns. A heading is a row like any other: cells(bold, "MODEL", "WINDOW").
func (o output) table(rows [][]cell) {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i].text = display.Line(o.clean(row[i].text))
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].text))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			line.WriteString(o.paint(c))
			line.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+2))
		}
		fmt.Fprintln(o.w, strings.TrimRight(line.String(), " "))
	}
}

func (o output) paint(c cell) string {
	if !o.colored || c.color == "" || c.text == "" {
		return c.text
	}
	return "\x1b[" + string(c.color) + "m" + c.text + "\x1b[0m"
}
