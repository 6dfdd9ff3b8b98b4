package diff

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// seek finds lines as Codex does: exactly if it can, then loosely, and then without an empty last line.
func seek(file, wanted []string, from int) int {
	loosely := func(a, b string) bool {
		plain := strings.NewReplacer("–", "-")
		return plain.Replace(strings.TrimSpace(a)) == plain.Replace(strings.TrimSpace(b))
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, loosely} {
		for at := from; at+len(wanted) <= len(file); at++ {
			if slices.EqualFunc(file[at:at+len(wanted)], wanted, same) {
				return at
			}
		}
	}
	if last := len(wanted) - 1; last > 0 && wanted[last] == "" && (last == 1 || wanted[last-1] != "") {
		return seek(file, wanted[:last], from)
	}
	return -1
}

// landing returns the line at which Codex makes the first change of a section, or -1 if it refuses the section.
func landing(file, section []string) int {
	from := 0
	for _, text := range strings.Split(run(section), "\n@@")[1:] {
		hunk := Hunk{Lines: Lines(text[1:])}
		at := seek(file, hunk.Quoted(), from)
		if at < 0 {
			break
		}
		if hunk.Changes() {
			return at + slices.IndexFunc(hunk.Lines, func(line string) bool { return line[0] != ' ' })
		}
		from = at + len(hunk.Lines)
	}
	return -1
}

func TestACopyOfABlockUnderAnotherNameDoesNotTakeItsEdit(t *testing.T) {
	const body = "    1\n    2\n\n    3\n    4\n    x\n    5\n    6\n    7\n"
	file := File{Text: "class A:\n  def f():\n" + body}
	replaced, _ := file.Hunks(file.Occurrences("x", "y"))
	placed, _ := file.Place([]Hunk{{Lines: []string{"     4", "-    x", "+    y"}}})
	for _, hunks := range [][]string{replaced, placed.Hunks} {
		for _, above := range []string{"class B:\n  def f():\n" + body + "class A:\n", "class A:\n  def g():\n" + body} {
			changed := Lines(above + "  def f():\n" + body)
			if at := landing(changed, hunks); hunks == nil || at >= 0 && at != len(changed)-4 {
				t.Errorf("%q lands at %d of %q", hunks, at, changed)
			}
		}
	}
}

func TestAHunkFitsItsPlaceOrNoneAfterAnyLineChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := func(count int) (made []string) {
		for range count {
			made = append(made, []string{"a", "b", "", "x - y"}[random.IntN(4)])
		}
		return made
	}
	for range 3000 {
		body := lines(1 + random.IntN(12))
		alike := Lines(strings.NewReplacer("a", []string{"a", "  a"}[random.IntN(2)], "-", "–").Replace(run(body)[1:]))
		file := slices.Concat(lines(random.IntN(3)), body, lines(random.IntN(3)), alike, []string{"end"})
		line := random.IntN(len(file))
		start := len(strings.Join(file[:line], "\n")) + min(line, 1)
		hunks, err := File{Text: run(file)[1:]}.Hunks([]Change{{start, start + len(file[line]), "new"}})
		if err != nil {
			t.Fatal(err)
		}
		if at := landing(file, hunks); at != line {
			t.Fatalf("%q lands at %d of %q, and not at %d", hunks, at, file, line)
		}
		for i := range file {
			changed := slices.Replace(slices.Clone(file), i, i+1, "the user's")
			if at := landing(changed, hunks); at >= 0 && at != line {
				t.Fatalf("%q lands at %d of %q, and not at %d", hunks, at, changed, line)
			}
		}
	}
}

func TestAPatchCannotChangeLineEnds(t *testing.T) {
	file, _ := Parse("a\nb\r\nc\r\nd\n")
	for change, kept := range map[Change]bool{
		{0, 1, "x"}: true, {6, 7, "x"}: true, {2, 4, ""}: true, {2, 2, "x\n"}: true, {0, 8, "a\nb\nc\nx\n"}: true,
		{2, 3, "x"}: false, {4, 4, "x\n"}: false, {0, 8, "x\nb\nc\nx\n"}: false,
	} {
		if _, err := file.Hunks([]Change{change}); (err == nil) != kept {
			t.Errorf("%+v gave %v", change, err)
		}
	}
}

func TestOtherWhiteSpaceIsNamedAndTheExactTextGiven(t *testing.T) {
	file := File{Text: "func f() {\n\tif ok {\n\t\tcall(a,\u00a0b)  \n\n\t\treturn\n\t}\n}\n"}
	for text, want := range map[string]string{
		"if ok {\n\tcall(a, b)\n":    "line 2, is:\n\tif ok {\n\t\tcall(a,\u00a0b)  ",
		"    call(a, b)\n    return": "line 3, is:\n\t\tcall(a,\u00a0b)  \n\n\t\treturn",
		"(a,b":                       "line 3, is:\n(a,\u00a0b",
		"    }":                      "line 6, is:\n\t}\nThe exact text, from line 7, is:\n}",
	} {
		if got := file.Mismatch(text); !strings.HasPrefix(got, "Only the white space differs.") || !strings.HasSuffix(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
	for _, got := range []string{file.Mismatch("if ko {"), file.Mismatch("   "), file.mismatch("if ok\n", true)} {
		if !strings.HasPrefix(got, "The nearest lines") {
			t.Errorf("text that differs in more than white space gave %q", got)
		}
	}
}
