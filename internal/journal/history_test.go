package journal

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata" // not every machine has the zones

	"pgregory.net/rapid"

	"codex-adapter/internal/logfile"
	"codex-adapter/internal/turn"
)

func paid(id string, began time.Time, provider string, dollars float64) Record {
	return Record{ID: id, Time: began, Model: provider + "/m", Provider: provider, Outcome: Completed, InputTokens: 10, Cost: &dollars}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

// small returns a Writer that rotates after a few dozen requests.
func small(dir string) *Writer {
	w := Open(dir)
	w.file.Limit = 8 << 10
	return w
}

func TestUsage(t *testing.T) {
	dir, since := t.TempDir(), sample[1].Time
	records := slices.Clone(sample)
	for i := 20; i > 0; i-- {
		records = append(records, Record{Time: since.Add(time.Hour), Model: "m", FirstTokenMS: float64(i),
			InputTokens: 10, CachedTokens: 4, CacheWriteTokens: 2, OutputTokens: 1, Cost: new(0.01), CostEstimated: true})
	}
	if err := write(dir, records...); err != nil {
		t.Fatal(err)
	}
	usage := must(Read(dir)).Usage(Filter{Since: since})
	want := `[{"model":"hybrid","turns":1,"failed":1,"input_tokens":12000,"cached_tokens":9000,"output_tokens":350,"unpriced_turns":1,` +
		`"estimated":true,"first_token_median_ms":812.5,"first_token_p95_ms":812.5},` +
		`{"model":"m","turns":20,"failed":0,"input_tokens":200,"cached_tokens":80,"cache_write_tokens":40,"output_tokens":20,"cost":0.2,` +
		`"estimated":false,"cost_estimated":true,"first_token_median_ms":10,"first_token_p95_ms":19}]`
	if got := string(must(json.Marshal(usage.Models))); got != want || !usage.First.Equal(since) || usage.All.Price() != "~$0.20+" {
		t.Errorf("got %s since %v, for %s", got, usage.First, usage.All.Price())
	}
}

func TestAnUnknownPriceIsNeverZero(t *testing.T) {
	used := func(r Record) Record { r.InputTokens = 5; return r }
	reported, estimated, free := used(Record{Cost: new(0.2)}), used(Record{Cost: new(0.00123), CostEstimated: true}), used(Record{Cost: new(0.0)})
	unknown, plan, refused := used(Record{}), used(Record{Plan: true}), Record{Outcome: Failed}
	then := func(r, fallback Record) []Record {
		r.FallBack(turn.CauseNoAnswer, 0, "b/m", "b")
		r.InputTokens += fallback.InputTokens
		if fallback.Cost != nil {
			r.AddCost(*fallback.Cost, false)
		}
		return []Record{r}
	}
	for i, test := range []struct {
		want     string
		requests []Record
	}{
		{"$0.20", []Record{reported, free, plan, refused}}, {"~$0.0012", []Record{estimated}}, {"~$0.20", []Record{reported, estimated}},
		{"$0.00", []Record{free}}, {"unknown", []Record{unknown}}, {"unknown", []Record{free, unknown}}, {"$0.20+", []Record{reported, unknown}},
		{"plan", []Record{plan}}, {"-", []Record{refused}}, {"unknown", then(free, unknown)}, {"$0.20+", then(reported, unknown)},
		{"$0.20+", then(unknown, reported)}, {"unknown", then(unknown, free)}, {"$0.20", then(reported, free)}, {"$0.20", then(reported, refused)},
	} {
		dir := t.TempDir()
		err := write(dir, test.requests...)
		all := must(Read(dir)).Usage(Filter{}).All
		if got := all.Price(); got != test.want || err != nil {
			t.Errorf("case %d costs %q, want %q (%v)", i, got, test.want, err)
		}
		if own := test.requests[0].Sum(); len(test.requests) == 1 && own.Price() != test.want {
			t.Errorf("case %d costs %q in a list, want %q", i, own.Price(), test.want)
		}
		if text := string(must(json.Marshal(all))); test.want == "unknown" && strings.Contains(text, `"cost"`) {
			t.Errorf("case %d has a cost in JSON: %s", i, text)
		}
	}
}

func TestEachAttemptCountsForItsOwnModel(t *testing.T) {
	r := Record{ID: "T", Time: time.Now().Add(-time.Second), Model: "a/m", Provider: "a", Status: 429, Requests: 2,
		InputTokens: 100, CachedTokens: 60, OutputTokens: 3, FirstTokenMS: 5}
	r.AddCost(0.1, false)
	r.FallBack(turn.CauseRateLimit, 20*time.Second, "b/m", "b")
	r.Requests++
	r.AddCost(0.2, false)
	r.AddCost(math.NaN(), false)
	r.AddCost(-5, false)
	r.Outcome, r.InputTokens, r.FirstTokenMS = Completed, r.InputTokens+7, r.Attempts[0].TotalMS+30
	w := Open(t.TempDir())
	defer w.Close()
	w.End(r)
	if a, b := w.SpentToday("a"), w.SpentToday("b"); !near(a, 0.1) || !near(b, 0.2) {
		t.Errorf("spent %v and %v", a, b)
	}
	h := must(Read(w.Dir()))
	models := h.Usage(Filter{}).Models
	if a, b := models[0], models[1]; a.Sum != (Sum{GaveWay: 1, InputTokens: 100, CachedTokens: 60, OutputTokens: 3, Cost: Money{0.1, true}}) ||
		b.Requests != 1 || b.Price() != "$0.20" || b.InputTokens != 7 || b.CachedTokens+b.OutputTokens != 0 || !near(b.MedianMS, 30) {
		t.Errorf("usage %+v", models)
	}
	for _, f := range []Filter{{}, {Model: "a/m"}, {Model: "b/m"}} {
		if page := h.Page(f, "", 0, 5); page.Total != 1 || page.Requests[0].Attempts[0].WaitMS != 20_000 || page.Requests[0].LastAttempt().Requests != 1 {
			t.Errorf("%+v gave %+v", f, page)
		}
	}
}

func TestTheIndexAgreesWithTheWriter(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	rapid.Check(t, func(t *rapid.T) {
		text, number := rapid.String(), rapid.IntRange(0, 1<<40)
		r := Record{
			ID: text.Draw(t, "id"), Time: time.UnixMicro(int64(number.Draw(t, "time"))), Thread: text.Draw(t, "thread"), Model: text.Draw(t, "model"),
			Fallback: text.Draw(t, "fallback"), Provider: text.Draw(t, "provider"), Endpoint: text.Draw(t, "endpoint"),
			Repairs: rapid.SliceOf(text).Draw(t, "repairs"), Outcome: rapid.SampledFrom([]Outcome{Completed, Failed}).Draw(t, "outcome"),
			InputTokens: number.Draw(t, "in"), CachedTokens: number.Draw(t, "cached"), CacheWriteTokens: number.Draw(t, "written"),
			OutputTokens: number.Draw(t, "out"), FirstTokenMS: rapid.Float64Range(0, 1e9).Draw(t, "wait"),
			Cost: rapid.Ptr(rapid.Float64Range(1e-9, 1e3), true).Draw(t, "cost"), Plan: rapid.Bool().Draw(t, "plan"), Quota: &Quota{},
			Estimated: rapid.Bool().Draw(t, "estimated"), CostEstimated: rapid.Bool().Draw(t, "cost estimated"),
		}
		stored, d := must(json.Marshal(line{formatVersion, r})), newDecoder(1)
		if d.add(stored[:rapid.IntRange(0, len(stored)-1).Draw(t, "torn at")], 0) || !d.add(stored, 0) {
			t.Fatalf("wrong verdict on %s", stored)
		}
		if e := d.entries[0]; e.Sum != r.Sum() || e.id != r.ID || e.thread != r.Thread || e.model != r.LastModel() ||
			e.provider != r.Provider || e.waitMS != r.FirstTokenMS || !e.time().Equal(r.Time) || !e.hasQuota {
			t.Fatalf("%s was read as %+v", stored, e)
		}
	})
}

func TestAFullJournalIsIndexedWholeAndThenOnlyWhatIsNew(t *testing.T) {
	dir := t.TempDir()
	written := overfill(dir)
	h, kept := must(Read(dir)), ids(dir)
	var indexed []string
	for _, e := range h.matching(Filter{}) {
		if !e.isDay() {
			indexed = append(indexed, e.id)
		}
	}
	if usage := h.Usage(Filter{}); !slices.Equal(indexed, kept) || usage.All.Requests != written || usage.SummedUp != written-len(kept) {
		t.Errorf("indexed %d of %d requests, and counted %d of %d", len(indexed), len(kept), usage.All.Requests, written)
	}
	if page := h.Page(Filter{}, kept[10_000], 25, 2); page.Newer != 10_025 || page.Requests[1].ID != kept[10_026] {
		t.Errorf("paged to %+v", page)
	}
	always := func(turn.Cause) bool { return true }
	whole, tail := h.RecentResults(time.Time{}, always), must(ReadRecent(dir)).RecentResults(time.Time{}, always)
	if n := whole["role-model"].Failures; !reflect.DeepEqual(whole, tail) || n < 1000 || n > len(kept)/2 {
		t.Errorf("the recent results are %+v, and from the journal's end alone %+v", whole, tail)
	}
	// Indexing a line allocates, so this counts the lines that were read.
	if allocations := testing.AllocsPerRun(1, func() { _ = errors.Join(write(dir, sample[0]), h.Update()) }); allocations > 500 {
		t.Errorf("one new request took %v allocations", allocations)
	}
	if got := h.Usage(Filter{}).All.Requests; got != written+2 { // AllocsPerRun runs it twice
		t.Errorf("counted %d after %d and two more", got, written)
	}
}

func TestAHalfWrittenLineIsReadOnceItIsWhole(t *testing.T) {
	dir, frozen := t.TempDir(), must(os.ReadFile("testdata/turns.jsonl"))
	h := NewHistory(dir)
	for size := range len(frozen) + 1 {
		err := errors.Join(os.WriteFile(filepath.Join(dir, currentFile), frozen[:size], 0o600), h.Update())
		if got, want := h.Usage(Filter{}).All.Requests, len(ids(dir)); got != want || err != nil {
			t.Fatalf("after %d bytes: %d requests, want %d (%v)", size, got, want, err)
		}
	}
	err := errors.Join(os.RemoveAll(dir), write(dir, sample[1], sample[1], sample[1]), h.Update())
	if got := h.Usage(Filter{}).Models; len(got) != 1 || got[0].Requests != 3 || err != nil {
		t.Errorf("after the journal was deleted and begun again: %+v, %v", got, err)
	}
}

func TestTotalsAndSpendingOutliveRotationBySeveralAdapters(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	const adapters, each = 3, 200
	follower := NewHistory(dir)
	var group sync.WaitGroup
	for a := range adapters {
		group.Go(func() {
			w := small(dir)
			defer w.Close()
			for i := range each {
				w.End(paid(fmt.Sprint(a, "-", i), now.AddDate(0, 0, -i%4), "acme", 0.01))
				if got, least := w.SpentToday("acme"), float64(i/4+1)*0.01; got < least-1e-9 && time.Now().Day() == now.Day() {
					t.Errorf("spent %v, though this adapter alone spent %v", got, least)
				}
			}
		})
	}
	group.Go(func() {
		for range each {
			_ = follower.Update()
		}
	})
	group.Wait()
	if err := follower.Update(); err != nil {
		t.Fatal(err)
	}
	for _, h := range []*History{follower, must(Read(dir))} {
		all, yesterday := h.Usage(Filter{}), h.Usage(Filter{Since: midnight(now, -1), Until: midnight(now, 0)})
		if all.All.Requests != adapters*each || all.All.Price() != "$6.00" || all.SummedUp == 0 || yesterday.All.Price() != "$1.50" {
			t.Errorf("all: %+v\nyesterday: %+v", all, yesterday)
		}
	}
	if restarted := Open(dir); time.Now().Day() == now.Day() && (!near(restarted.SpentToday("acme"), 1.5) || restarted.SpentToday("other") != 0) {
		t.Errorf("after a restart, today cost %v", restarted.SpentToday("acme"))
	}
}

func TestACrashDuringRotationCountsNothingTwice(t *testing.T) {
	dir := t.TempDir()
	w, previous := small(dir), filepath.Join(dir, logfile.Previous(currentFile))
	for i := 1; i <= 150; i++ {
		w.End(paid(strconv.Itoa(i), time.Now(), "acme", 1))
		if w.flush(); i%40 == 0 {
			if err := keepDays(previous); err != nil { // and no rename follows
				t.Fatal(err)
			}
		}
		if got := must(Read(dir)).Usage(Filter{}).All.Requests; got != i {
			t.Fatalf("counted %d of %d", got, i)
		}
	}
}

func TestAnUnwritableJournalLiftsNoBudget(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "journal")
	w, err := Open(dir), os.WriteFile(dir, nil, 0o600)
	defer w.Close()
	w.End(paid("OLD", time.Now().AddDate(0, 0, -2), "acme", 5))
	w.End(paid("NEW", time.Now(), "acme", 2))
	if got := w.SpentToday("acme"); got != 2 || err != nil {
		t.Errorf("spent %v (%v)", got, err)
	}
}

func TestFrozenDaysAreRead(t *testing.T) {
	dir := t.TempDir()
	err := os.WriteFile(filepath.Join(dir, daysFile), must(os.ReadFile("testdata/frozen-days.jsonl")), 0o600)
	want := Sum{Requests: 120, GaveWay: 2, InputTokens: 900_000, CachedTokens: 700_000, CacheWriteTokens: 5000, OutputTokens: 30_000,
		Cost: Money{1.25, true}, CostEstimated: true, UnpricedRequests: 3, PlanRequests: 1, Estimated: true}
	if got := must(Read(dir)).Usage(Filter{Model: "acme/big", Outcome: Completed}).All.Sum; got != want || err != nil {
		t.Errorf("got %+v (%v)", got, err)
	}
}

func TestFiltersThreadsAndTimeline(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.FixedZone("", 5*3600+1800))
	a, b, c := paid("aaa", now.Add(-13*time.Hour), "acme", 1), paid("bbb", now.Add(-12*time.Hour), "zeta", 2), paid("ccc", now, "acme", 4)
	a.Thread, b.Thread, c.Thread, b.CacheBreak, c.FirstTokenMS = "t-one", "t-one", "t-two", "tools", 30
	c.Fail(turn.CauseLongLimit, 20*time.Second)
	dir := t.TempDir()
	if err := write(dir, a, b, c); err != nil {
		t.Fatal(err)
	}
	h := must(Read(dir))
	for query, want := range map[Query]string{
		{}: "ccc bbb aaa", {Since: "today"}: "ccc bbb", {Since: "yesterday", Until: "today"}: "aaa", {Model: "acme/m"}: "ccc aaa", {Model: "acme"}: "",
		{Outcome: "failed"}: "ccc", {Thread: "one"}: "bbb aaa", {Search: "ACME/m aa"}: "aaa",
	} {
		var got []string
		for _, r := range h.Page(must(query.Filter(now, func(r Record) string { return r.ID + " " + r.Model })), "", 0, 9).Requests {
			got = append(got, r.ID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v gave %v", query, got)
		}
	}
	if threads := h.Threads(Filter{}); len(threads) != 2 || threads[1].Price() != "$3.00" || !reflect.DeepEqual(threads[1].Models, []string{"zeta/m", "acme/m"}) {
		t.Errorf("threads: %+v", threads)
	}
	for since, want := range map[string]string{
		"today": "hour 24 [00:00 $2.00 0 12:00 $4.00 30]", "7d": "day 8 [00:00 $1.00 0 00:00 $6.00 30]", "week": "day 7 [00:00 $1.00 0 00:00 $6.00 30]", "200d": "month 8 [00:00 $7.00 30]",
	} {
		step, periods := h.Timeline(must(Query{Since: since}.Filter(now, nil)), now)
		var used []any
		for _, p := range periods {
			if p.Requests > 0 {
				used = append(used, p.Start.Format("15:04"), p.Price(), p.MedianMS)
			}
		}
		if got := fmt.Sprint(step, " ", len(periods), " ", used); got != want {
			t.Errorf("since %s: %s", since, got)
		}
	}
}

func TestTimesInAQuery(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"week": "2027-01-03 23:00:00", "90m": "2027-01-10 09:30:00", "7d": "2027-01-03 11:00:00", "2027-01-02": "2027-01-01 23:00:00", "yesterday": "2027-01-08 23:00:00",
		"2027-01-02T03:04:05Z": "2027-01-02 03:04:05", "7": "", "-1h": "", "-1d": "", "d": "",
	} {
		got, err := Query{Since: text}.Filter(now, nil)
		if (err != nil) != (want == "") || err == nil && got.Since.UTC().Format(time.DateTime) != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestADayIsWholeWhenSummerTimeBeginsOrEnds(t *testing.T) {
	for _, day := range []struct {
		zone, date, next string
		hours            int
	}{
		{"America/Santiago", "2026-09-06", "2026-09-07", 23}, {"America/Santiago", "2026-09-05", "2026-09-06", 24}, {"America/Santiago", "2026-04-04", "2026-04-05", 25},
		{"America/Havana", "2026-11-01", "2026-11-02", 25}, {"Africa/Cairo", "2026-04-24", "2026-04-25", 23}, {"Europe/Berlin", "2026-10-25", "2026-10-26", 25},
	} {
		now := must(time.ParseInLocation(time.DateTime, day.next+" 12:00:00", must(time.LoadLocation(day.zone))))
		byDate, byName := must(Query{Since: day.date, Until: day.next}.Filter(now, nil)), must(Query{Since: "yesterday", Until: "today"}.Filter(now, nil))
		if _, hours := NewHistory("").Timeline(byDate, now); byDate != byName || len(hours) != day.hours {
			t.Errorf("%v is %+v by its date, with %d hours, and %+v by its name", day, byDate, len(hours), byName)
		}
	}
}

func TestAThreadListsOnlyModelsThatMayHaveSeenIt(t *testing.T) {
	dir := t.TempDir()
	err := write(dir, Record{Thread: "t", Model: "acme/m"}, Record{Thread: "t", Model: "acme/m", Purpose: "compaction"},
		Record{Thread: "t", Model: "gpt-6", Outcome: Failed, Cause: turn.CauseKeptPrivate, Purpose: "compaction"},
		Record{Thread: "side", Model: "acme/m", Purpose: "title"})
	threads := must(Read(dir)).Threads(Filter{})
	if err != nil || threads[0].Purpose != "title" || threads[1].Purpose != "" || !slices.Equal(threads[1].Models, []string{"acme/m"}) {
		t.Errorf("%+v (%v)", threads, err)
	}
}
