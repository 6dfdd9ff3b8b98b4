package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	// maxUnchosen is the most models that one provider may add without the user choosing. Desktop loads no more.
	maxUnchosen   = 100
	maxPages      = 20
	maxNameLength = 200
)

// list returns the provider's chat models, or those of them that the user chose.
func (s server) list(ctx context.Context) ([]model, error) {
	list := kinds[s.Preset.Kind].list
	if list == nil {
		list = server.listOpenAI
	}
	models, err := list(s, ctx)
	switch {
	case errors.Is(err, errNoSuchPath) && len(s.Models) > 0:
		return nil, nil
	case errors.Is(err, errNoSuchPath):
		return nil, fmt.Errorf("found no list of models at %s; correct the URL, which mostly ends in /v1, or name the models with --model", s.URL)
	case err != nil:
		return nil, err
	}
	for _, name := range s.Models {
		if len(models) > 0 && !slices.ContainsFunc(models, func(m model) bool { return m.Name == name }) {
			models = append(models, model{Name: name, Doubtful: true})
		}
	}
	models = slices.DeleteFunc(models, func(m model) bool {
		return !usableName(m.Name) || len(s.Models) > 0 && !slices.Contains(s.Models, m.Name)
	})
	if len(s.Models) == 0 && len(models) > maxUnchosen && !kinds[s.Preset.Kind].pools {
		return nil, fmt.Errorf(`it lists %d models, too many for the picker; choose some, as in "codex-adapter provider add %s --model %s"`,
			len(models), s.Name, models[0].Name)
	}
	return models, nil
}

// usableName reports whether name is fit to be shown, stored and sent.
func usableName(name string) bool {
	return name != "" && len(name) <= maxNameLength && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

// pages collects the records of a list. next, if the list has pages, returns the query for the following one, or "".
func (s server) pages(ctx context.Context, address, field string, next func(page gjson.Result) string) (records []gjson.Result, err error) {
	query := ""
	for range maxPages {
		page, err := s.get(ctx, address+query)
		if err != nil {
			return nil, err
		}
		list := page.Get(field)
		if page.IsArray() {
			list = page
		} else if !list.Exists() {
			return nil, fmt.Errorf("%s did not answer with a list of models; check the URL", address)
		}
		records = append(records, list.Array()...)
		if next != nil {
			query = next(page)
		}
		if query == "" {
			return records, nil
		}
	}
	return nil, fmt.Errorf("the list at %s has more than %d pages", address, maxPages)
}

// listOpenAI reads GET /models, with the fields that vLLM, OpenRouter, Anthropic, Groq, Mistral and Kimi add to it.
func (s server) listOpenAI(ctx context.Context) (models []model, err error) {
	records, err := s.pages(ctx, s.URL+"/models", "data", func(page gjson.Result) string {
		switch last := url.QueryEscape(page.Get("last_id").Str); {
		case !page.Get("has_more").Bool() || last == "":
			return ""
		case s.Preset.Dialect == "anthropic":
			return "?limit=1000&after_id=" + last
		default:
			return "?after=" + last
		}
	})
	for _, r := range records {
		m := model{
			Name:        text(r.Get("id")),
			Window:      count(r, "max_model_len", "meta.n_ctx", "top_provider.context_length", "context_length", "context_window", "max_context_length", "max_input_tokens"),
			OutputLimit: count(r, "top_provider.max_completion_tokens", "max_completion_tokens", "max_output_tokens"),
			Images:      takesImages(r, "architecture.input_modalities", "input_modalities", "capabilities.vision", "capabilities.image_input.supported", "supports_image_in"),
		}
		if listed := r.Get("reasoning.supported_efforts"); listed.IsArray() {
			m.Efforts = effortsIn(listed.Array())
		} else if has(r.Get("supported_parameters"), "reasoning") {
			m.Efforts = usualEfforts()
		}
		if s.Preset.Dialect == "anthropic" {
			m.readAnthropic(r)
		}
		outputs := r.Get("architecture.output_modalities")
		notChat := outputs.IsArray() && !has(outputs, "text") || r.Get("capabilities.completion_chat").Type == gjson.False ||
			r.Get("active").Type == gjson.False || namesOtherWork(m.Name+" "+r.Get("type").Str)
		if !notChat || slices.Contains(s.Models, m.Name) {
			models = append(models, m)
		}
	}
	return models, err
}

func (m *model) readAnthropic(r gjson.Result) {
	m.OutputLimit = cmp.Or(m.OutputLimit, count(r, "max_tokens"))
	thinking := r.Get("capabilities.thinking.types")
	switch {
	case thinking.Get("adaptive.supported").Bool():
		m.Efforts = slices.DeleteFunc(append(usualEfforts(), "xhigh", "max"), func(effort string) bool {
			return !r.Get("capabilities.effort." + effort + ".supported").Bool()
		})
	case thinking.Get("enabled.supported").Bool():
		m.Efforts, m.BudgetThinking = usualEfforts(), true
	case thinking.Exists():
		m.Efforts = []string{}
	}
}

// namesOtherWork reports whether a model's name shows that it does not chat, which is all that most lists tell.
func namesOtherWork(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	otherWork := []string{
		"embed", "embedding", "embeddings", "embeddinggemma", "bge", "rerank", "reranker", "moderation", "guard",
		"whisper", "transcribe", "tts", "orpheus", "audio", "realtime", "ocr",
		"image", "imagen", "imagine", "dall", "sora", "veo", "lyria", "babbage", "davinci",
	}
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(otherWork, word) })
}

func usualEfforts() []string { return []string{"low", "medium", "high"} }

func effortsIn(list []gjson.Result) (efforts []string) {
	for _, effort := range list {
		efforts = append(efforts, text(effort))
	}
	return weakestFirst(efforts)
}

// text copies a string out of a reply, which would otherwise stay in memory with it.
func text(value gjson.Result) string { return strings.Clone(value.Str) }

func has(list gjson.Result, want string) bool {
	return slices.ContainsFunc(list.Array(), func(item gjson.Result) bool { return item.Str == want })
}

// count returns the first of the fields that holds a plausible number of tokens, or zero.
func count(record gjson.Result, fields ...string) int {
	for _, field := range fields {
		if n := record.Get(field).Int(); 0 < n && n < 1<<31 {
			return int(n)
		}
	}
	return 0
}

// takesImages reads the first of the fields that is a list of modalities or a boolean. Nil means that none is.
func takesImages(record gjson.Result, fields ...string) *bool {
	for _, field := range fields {
		if value := record.Get(field); value.IsArray() || value.IsBool() {
			return new(value.Bool() || has(value, "image"))
		}
	}
	return nil
}
