package router

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/threads"
)

// Codex's terminal gives every model tools that list and read the user's other threads. When GPT calls one, the result
// would carry routed threads' titles and messages to OpenAI inside a thread that is GPT's own.

// codexID matches the ids of threads, and also those of their turns and items.
var codexID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}`)

// withholdRoutedThreads puts a note in the place of each routed thread in the results of those tools. Any other
// request keeps its bytes.
func (r *Router) withholdRoutedThreads(x *exchange.Exchange) (err error) {
	body := x.Plain.Bytes
	if !holdsWord(body, codexwords.ThreadToolsMark, 'V') {
		return nil
	}
	field := "output"
	if workOf(x.Meta) == workReview || x.Meta.Kind == codexwords.KindMemory {
		field = "content" // these requests quote the results in a message
	}
	files := sync.OnceValue(func() *threads.Index { return threads.NewIndex(r.Home) })
	changed := false
	for i, item := range gjson.GetBytes(body, "input").Array() {
		result := item.Get(field)
		if !strings.Contains(result.Raw, codexwords.ThreadToolsMark) {
			continue
		}
		if kept := r.routedThreadsIn(result.Raw, files).withheldFrom(result); kept != result.Raw {
			if body, err = sjson.SetRawBytes(body, fmt.Sprintf("input.%d.%s", i, field), []byte(kept)); err != nil {
				return err
			}
			changed = true
		}
	}
	if changed {
		replaceBody(x, body)
	}
	return nil
}

// routedThreads holds the ids of threads that OpenAI may not see.
type routedThreads []string

func (r *Router) routedThreadsIn(text string, files func() *threads.Index) routedThreads {
	ids := codexID.FindAllString(text, -1)
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool {
		_, saved := files().File(id)
		if _, recorded := r.threads.Record(id); !saved && !recorded {
			return true // most ids are no thread's, and Privacy would search the session folders for each
		}
		privacy := r.threads.Privacy(id, "")
		return decide(facts{work: workOther, private: privacy.Routed(), allowed: privacy.Allowed}) != refuse
	})
}

// firstIn returns one of the ids that a text holds, or "".
func (ids routedThreads) firstIn(text string) string {
	for _, id := range ids {
		if strings.Contains(text, id) {
			return id
		}
	}
	return ""
}

// withheldFrom returns a JSON value without the objects that describe the threads. A script prints such JSON inside
// strings, so it looks into those too.
func (ids routedThreads) withheldFrom(value gjson.Result) string {
	if ids.firstIn(value.Raw) == "" {
		return value.Raw
	}
	if value.Type == gjson.String {
		return jsonString(ids.withheldFromText(value.Str))
	}
	for _, path := range []string{codexwords.ListedThread, codexwords.QuotedThread} {
		if id := value.Get(path).Str; slices.Contains(ids, id) {
			return fmt.Sprintf(`{"id":%q,"withheld":%s}`, id, jsonString(withheldNote(id)))
		}
	}
	var members []string
	for key, member := range value.ForEach {
		if value.IsObject() {
			members = append(members, key.Raw+":"+ids.withheldFrom(member))
		} else {
			members = append(members, ids.withheldFrom(member))
		}
	}
	if value.IsObject() {
		return "{" + strings.Join(members, ",") + "}"
	}
	return "[" + strings.Join(members, ",") + "]"
}

// withheldFromText edits the lines that are JSON objects. If a thread is named anywhere else, as in a result that Codex
// has cut short, nothing shows where its text ends, and so the whole text is withheld.
func (ids routedThreads) withheldFromText(text string) string {
	if slices.Contains(ids, text) {
		return text // an id alone says nothing
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		switch id := ids.firstIn(line); {
		case id == "":
		case strings.HasPrefix(line, "{") && json.Valid([]byte(line)):
			lines[i] = ids.withheldFrom(gjson.Parse(line))
		default:
			return withheldNote(id)
		}
	}
	return strings.Join(lines, "\n")
}

func withheldNote(id string) string {
	return fmt.Sprintf("codex-adapter withheld this, because the user keeps thread %[1]s from OpenAI. "+
		"Do not read that thread in another way. The user can share it by running: codex-adapter threads allow-gpt %[1]s", id)
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
