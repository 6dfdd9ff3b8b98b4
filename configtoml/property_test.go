package configtoml

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"codex-adapter/internal/settings"
)

const quotedHome settings.Home = `/a "b"`

// roundTrip runs setup and uninstall on a text, without files. It returns setup's refusal, if any.
func roundTrip(t interface{ Fatalf(string, ...any) }, text string, loginFree bool) error {
	wanted := normal
	wanted.LoginFree = loginFree
	c, err := open(quotedHome, []byte(text), receipt{Earlier: map[string]string{}})
	if err != nil {
		return err
	}
	if err := c.apply(wanted, true); err != nil {
		return err
	}
	applied, err := c.verified()
	if err != nil {
		return err
	}
	step := func(edit func(*config) error) string {
		c, err := open(quotedHome, applied, c.receipt)
		if err != nil || edit(c) != nil {
			t.Fatalf("%q became %q, which cannot be edited", text, applied)
		}
		result, err := c.verified()
		if err != nil {
			t.Fatalf("%q became %q: %v", text, applied, err)
		}
		return string(result)
	}
	if again := step(func(c *config) error { return c.apply(wanted, false) }); again != string(applied) {
		t.Fatalf("a second setup turned %q into %q", applied, again)
	}
	// Lines of either adapter are meant to go.
	marked := strings.Contains(text, ProviderID) || strings.Contains(text, "role-model") || strings.Contains(text, "/k/")
	if removed := step(func(c *config) error { return c.remove(routed) }); removed != text && !marked {
		t.Fatalf("%q came back as %q", text, removed)
	}
	return nil
}

func TestAnyValidFileComesBack(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	values := rapid.SampledFrom([]string{`"gpt-5"`, `'x # y'`, `"openai"`, "\"\"\"\n[t]\nmodel = 1\r\n\"\"\"", `"é\u0041"`})
	filler := rapid.SampledFrom([]string{"", " ", "\t# note", " #:schema x", " # [t]"})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(t, "bom")
		add := func(line string) {
			text += line + filler.Draw(t, "filler") + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		}
		some := func(options ...string) []string {
			return rapid.SliceOfDistinct(rapid.SampledFrom(options), rapid.ID).Draw(t, "names")
		}
		for _, header := range append([]string{""}, some("[tui]", "[[list]]", "[model_providers.a]", " [ 'b' . c ]")...) {
			add(header)
			for _, key := range some(baseURLKey, `"`+catalogKey+`"`, providerKey, " model", effortKey, "x.y") {
				add(key + rapid.SampledFrom([]string{"=", " = ", "\t=  "}).Draw(t, "equals") + values.Draw(t, "value"))
				if rapid.Bool().Draw(t, "spaced") {
					add("")
				}
			}
		}
		if rapid.Bool().Draw(t, "unended") {
			text = strings.TrimRight(text, "\r\n")
		}
		if err := roundTrip(t, text, rapid.Bool().Draw(t, "login-free")); err != nil {
			t.Fatalf("%q was refused: %v", text, err)
		}
	})
}

func FuzzEditor(f *testing.F) {
	for _, text := range validFiles {
		f.Add(text, true)
	}
	f.Add(npmBegin+"\nmodel = 'a'\n"+npmEnd+"\n\nmodel = 'b'\n", false)
	f.Fuzz(func(t *testing.T, text string, loginFree bool) {
		if err := roundTrip(t, text, loginFree); err != nil && !strings.HasPrefix(err.Error(), quotedHome.Config()) {
			t.Fatalf("the refusal of %q does not name the file: %v", text, err)
		}
	})
}
