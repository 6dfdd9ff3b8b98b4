package settings

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/http/httpguts"

	"codex-adapter/internal/tomledit"
)

// Dialects lists the names that Provider.Dialect may have. Package dialect implements each.
func Dialects() []string { return []string{"anthropic", "chat", "ollama", "responses", "role-model"} }

// shapes names the kinds of value that are not tables.
var shapes = map[reflect.Kind]string{
	reflect.String:  "text in quotes",
	reflect.Int:     "a whole number without quotes",
	reflect.Float64: "a number without quotes, such as 2.5",
	reflect.Bool:    "true or false, without quotes",
	reflect.Slice:   `a list of texts, such as ["a", "b"]`,
}

// checkShape says what is wrong with an entry's name or type, if anything. The decoder would accept names in
// the wrong case, and its messages speak of Go's types.
func checkShape(e tomledit.Entry) string {
	t := reflect.TypeFor[Settings]()
	for i, name := range e.Key {
		switch t.Kind() {
		case reflect.Interface:
			return ""
		case reflect.Map:
			t = t.Elem()
		case reflect.Struct:
			known, fields := storedFields(t)
			if !slices.Contains(known, name) {
				return unknown(e.Key[:i+1], known)
			}
			t = fields[slices.Index(known, name)].Type
			if t.Kind() == reflect.Pointer {
				t = t.Elem()
			}
		default:
			return fmt.Sprintf("%s must be %s", e.Key[:i], shapes[t.Kind()])
		}
	}
	raw := e.Raw
	if e.Key == nil || raw == "" || raw[0] == '{' {
		raw = "{}" // a table's members have entries of their own
	}
	holder := reflect.New(reflect.MapOf(reflect.TypeFor[string](), t))
	if t.Kind() == reflect.Interface || toml.Unmarshal([]byte("v = "+raw), holder.Interface()) == nil {
		return ""
	}
	return fmt.Sprintf("%s must be %s", e.Key, cmp.Or(shapes[t.Kind()], "a table"))
}

// storedFields returns the fields of a struct that settings.toml can hold, and the name of each there.
func storedFields(t reflect.Type) (names []string, fields []reflect.StructField) {
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "-" {
			names, fields = append(names, name), append(fields, field)
		}
	}
	return names, fields
}

func unknown(key tomledit.Key, known []string) string {
	what, name := "setting "+key.String(), key[len(key)-1]
	if len(name) > 20 || len(name) > 8 && strings.ContainsAny(name, "0123456789") {
		what = "setting" // it may be a secret in the wrong place
	}
	if key[0] == "models" || key[0] == "providers" {
		known = append(known, `and put a name that has dots in quotes, as in [models."ollama/qwen2.5"]`)
	}
	return fmt.Sprintf("unknown %s; remove it or use one of: %s", what, strings.Join(known, ", "))
}

// violation is a value that breaks its key's rule.
type violation struct {
	key  tomledit.Key
	rule string
}

// checker keeps the first violation.
type checker struct{ first *violation }

func (c *checker) require(ok bool, rule string, key ...string) {
	if !ok && c.first == nil {
		c.first = &violation{key, rule}
	}
}

func (c *checker) oneOf(value string, allowed []string, key ...string) {
	c.require(value == "" || slices.Contains(allowed, value), "must be one of: "+strings.Join(allowed, ", "), key...)
}

func (c *checker) url(value string, key ...string) {
	u, err := url.Parse(value)
	ok := value == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	c.require(ok, "must be an address that starts with http:// or https://", key...)
}

func (c *checker) oneLine(value string, key ...string) {
	c.require(!strings.ContainsFunc(value, unicode.IsControl), "must be one line, without control characters", key...)
}

func (c *checker) headers(headers map[string]string, key ...string) {
	for name, value := range headers {
		c.require(httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value),
			"must have names without spaces or colons, and values of one line", key...)
	}
}

func (c *checker) dollars(amount *float64, key ...string) {
	c.require(amount == nil || *amount >= 0 && !math.IsInf(*amount, 0), "must be a number of dollars that is not negative", key...)
}

// check returns the first bad value, or nil. A zero value is always good, since it stands for the default.
func (s Settings) check() *violation {
	const plain, positive = `may hold only letters, digits, "_" and "-"`, "must not be negative"
	var c checker
	c.require(s.Version >= 0, positive, "version")
	c.require(s.Port >= 0 && s.Port <= 65535, "must be a number from 1 to 65535", "port")
	c.require(s.Secret == "" || tomledit.Bare(s.Secret), plain, "secret")
	c.require(s.Token == "" || tomledit.Bare(s.Token), plain, "token")
	c.url(s.Native.ChatGPTURL, "native", "chatgpt_url")
	c.url(s.Native.APIURL, "native", "api_url")
	c.oneOf(s.Native.MultiAgent, []string{"v1"}, "native", "multi_agent")
	c.oneOf(s.Search.Mode, []string{"shim", "hosted"}, "search", "mode")
	c.oneOf(s.Search.Backend, SearchBackends(), "search", "backend")
	c.require(!s.Search.LacksURL(), "needs search.url, the address of your server", "search", "backend")
	c.url(s.Search.URL, "search", "url")
	c.oneLine(s.Search.Key, "search", "key")
	c.require(s.Search.TimeoutMS >= 0 && s.Search.TimeoutMS <= 3_600_000, "must be a number of milliseconds, up to 3600000", "search", "timeout_ms")
	for _, name := range slices.Sorted(maps.Keys(s.Providers)) {
		p := s.Providers[name]
		c.require(tomledit.Bare(strings.ReplaceAll(name, ".", "")), `needs a name made of letters, digits, ".", "_" and "-"`, "providers", name)
		c.url(p.URL, "providers", name, "url")
		c.oneOf(p.Dialect, Dialects(), "providers", name, "dialect")
		c.oneLine(p.Key, "providers", name, "key")
		c.require(p.KeyEnv == "" || tomledit.Bare(p.KeyEnv) && !strings.Contains(p.KeyEnv, "-"),
			"must be the name of a variable, such as ACME_API_KEY", "providers", name, "key_env")
		c.require(len(p.KeyCommand) == 0 || p.KeyCommand[0] != "", "must begin with a program", "providers", name, "key_command")
		c.headers(p.Headers, "providers", name, "headers")
		_, nameless := p.Query[""]
		c.require(!nameless, "must not hold an empty name", "providers", name, "query")
		c.dollars(&p.DailyBudget, "providers", name, "daily_budget")
	}
	for _, id := range slices.Sorted(maps.Keys(s.Models)) {
		m := s.Models[id]
		c.require(m.Window >= 0, positive, "models", id, "window")
		c.require(m.CompactAt == 0 || m.CompactAt >= 16000, "must be at least 16000 tokens, or Codex would compact after every step", "models", id, "compact_at")
		c.require(m.OutputLimit >= 0, positive, "models", id, "output_limit")
		c.require(!slices.Contains(m.Efforts, ""), "must not hold an empty name", "models", id, "efforts")
		for _, modality := range m.Modalities {
			c.require(modality == "text" || modality == "image", `may hold only "text" and "image"`, "models", id, "modalities")
		}
		c.headers(m.Headers, "models", id, "headers")
		c.oneLine(m.Name, "models", id, "name")
		c.oneOf(m.Dialect, Dialects(), "models", id, "dialect")
		c.oneOf(m.Edits, []string{"patch", "replace"}, "models", id, "edits")
		c.dollars(m.InputPrice, "models", id, "input_price")
		c.dollars(m.OutputPrice, "models", id, "output_price")
		c.dollars(m.CacheReadPrice, "models", id, "cache_read_price")
		c.dollars(m.CacheWritePrice, "models", id, "cache_write_price")
	}
	return c.first
}
