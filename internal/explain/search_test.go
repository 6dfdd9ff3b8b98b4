package explain

import (
	"strings"
	"testing"
	"time"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

func TestASearchFindsWhatIsShown(t *testing.T) {
	now := time.Now()
	records := []journal.Record{
		{ID: "AAA", Time: now.Add(-time.Hour), Thread: "t-429", Model: "acme/m", Provider: "acme", Transport: "http", Outcome: journal.Cancelled,
			InputTokens: 100, CachedTokens: 90, FirstTokenMS: 2.89, TotalMS: 7.5},
		{ID: "BBB", Time: now.Add(-time.Minute), Model: "zeta/m", Provider: "zeta", Outcome: journal.Completed, InputTokens: 43_835, Cost: new(2.0),
			CacheBreak: "tools", Repairs: []string{"patch-markers"}, Lessons: []journal.Lesson{{Part: turn.RefusedField, Name: "store"}},
			Fallback: "zeta/n", Attempts: []journal.Attempt{{Model: "zeta/m", Provider: "zeta", Cause: turn.CauseBadKey, Status: 401}}},
		{ID: "CCC", Time: now, Model: "acme/m", Provider: "acme", Outcome: journal.Failed, Cause: turn.CauseLongLimit, WaitMS: 20_000, Status: 429},
	}
	searches := map[string]string{
		"HTTP 429": "CCC", "HTTP 500": "", "Cache Break": "BBB", "long-limit": "CCC", "acme aaa": "AAA", "over http": "AAA", "2.89 ms": "AAA",
		"hung up": "AAA", "working key": "BBB", "wait until acme resets the limit": "CCC", "$2.00": "BBB", "0%": "BBB", "90%": "AAA",
		"fell back": "BBB", " ; ": "CCC BBB AAA",
	}
	writer := journal.Open(t.TempDir())
	for _, r := range records {
		writer.End(r)
	}
	writer.Close()
	history, err := journal.Read(writer.Dir())
	if err != nil {
		t.Fatal(err)
	}
	search := func(typed string) (ids []string) {
		filter, _ := journal.Query{Search: typed}.Filter(now, Text)
		for _, r := range history.Page(filter, "", 0, 9).Requests {
			ids = append(ids, r.ID)
		}
		return ids
	}
	for typed, want := range searches {
		if got := strings.Join(search(typed), " "); got != want {
			t.Errorf("%q found %q, want %q", typed, got, want)
		}
	}
	for _, r := range records {
		row := List(r)
		shown := []string{row.Began, row.Model, row.Note, row.Wait, row.Input, row.Cached, row.Cost}
		for _, fact := range describe(r).Facts {
			shown = append(shown, fact.Label+" "+fact.Text)
		}
		for _, text := range shown {
			if found := search(text); text != None && !strings.Contains(strings.Join(found, " "), r.ID) {
				t.Errorf("%s shows %q, but a search for that found %v", r.ID, text, found)
			}
		}
	}
}
