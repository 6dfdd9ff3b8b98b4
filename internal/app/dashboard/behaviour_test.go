//go:build unix

package dashboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/test/browser"
)

func TestBackAndEscapeInChromium(t *testing.T) {
	inChromium(t, func(t *testing.T, b *browser.Tab) {
		source := sampleSource(t, sampleRequests(60, 0, usualModels))
		link := strings.Replace(serve(t, source).link, "#", "?range=all#", 1)
		const row = "#turns [data-turn=refused] button"
		b.Open(link)
		for width, undo := range map[int]func(){800: func() { b.Press("Escape") }, 375: func() { b.Eval("history.back()") }, 1280: func() { b.Press("Escape") }} {
			b.Resize(width)
			b.Click("#turns tbody tr:nth-child(2) button")
			b.HasFocusInView("#detail-title")
			b.Focus(row)
			b.Press("Enter")
			b.Shows("#facts", "Request refused")
			b.HasFocusInView("#detail-title")
			undo() // once, although two requests were opened
			b.HasFocusInView(row)
			b.Await(`location.search === "?range=all"`)

			b.Click("#threads [data-thread]")
			b.HasFocusInView("[data-clear=thread]")
			undo()
			b.HasFocusInView("#threads [data-thread]")
			b.Await(`!document.querySelector(".chip")`)

			b.Enter("#outcome", "failed")
			b.Shows("#pager", "1–1 of 1")
			b.Focus("#search")
			b.Enter("#search", "HTTP")
			b.Enter("#search", "HTTP 500")
			b.Shows("#turns", "No request matches")
			b.Enter("#search", "HTTP 429")
			b.Shows("#turns", "rate limit (HTTP 429)")
			undo()
			b.Await(`document.querySelector("#search").value === "" && location.search === "?range=all&outcome=failed"`)
			undo()
			b.Shows("#pager", "of 60")
			b.HasFocusInView("#outcome")
			b.Await(`document.querySelector("#outcome").value === ""`)
		}

		b.Focus(row)
		b.Press("Enter")
		b.HasFocusInView("#detail-title")
		b.Press("Escape")
		b.HasFocusInView(row)
		record(source, sampleRequests(20, 0, usualModels[3:])...)
		b.Shows("#pager", "of 80")
		b.HasFocusInView(row)

		// A link has no earlier entry of the page, and Escape must not leave it.
		b.Open(strings.Replace(link, "#", "&outcome=failed&turn=refused#", 1))
		b.Shows("#pager", "1–1 of 1")
		b.Press("Escape")
		b.Await(`location.search === "?range=all&outcome=failed"`)
		b.Press("Escape")
		b.Await(`location.pathname === "/dashboard" && location.search === ""`)
	})
}

func TestLongNamesInChromium(t *testing.T) {
	inChromium(t, func(t *testing.T, b *browser.Tab) {
		models := append([]sampleModel{
			{"together/meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8", "together", 900, 0.8, 0.27},
			{"deepinfra/meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8", "deepinfra", 700, 0.8, 0.15},
		}, longModels...)
		b.Open(serve(t, sampleSource(t, sampleRequests(400, 0, models))).link)
		b.Click("[data-range=all]")
		const unclipped = `((all) => all.length > 4 && all.every((e, _, __, box = e.getBoundingClientRect()) =>
			e.checkVisibility() && e.scrollWidth <= e.clientWidth + 1 && box.left >= 0 && box.right <= innerWidth))([...document.querySelectorAll(%q)])`
		for _, width := range []int{320, 375, 600, 761, 800, 1200, 1201, 1280, 1920} {
			b.Resize(width)
			for _, m := range models {
				b.Shows("#models", m.id)
			}
			b.Await(fmt.Sprintf(unclipped, ".whole-name"))
			b.Await(fmt.Sprintf(unclipped, `#models [data-title="Median wait"], #models [data-title="95% within"], #turns [data-title=Wait]`))
			b.Focus("#model")
			b.Call("Runtime.evaluate", `{"expression":"document.querySelector('#model').showPicker()","userGesture":true}`)
			b.Await(fmt.Sprintf(unclipped, "#model option"))
			b.Await(`[...document.querySelectorAll("#model option")].slice(1).every((option) => option.text === option.value)`)
			b.Press("Escape") // which closes the menu, and undoes no filter
			b.Await(`!document.querySelector("#model:open") && location.search === "?range=all"`)
		}
		b.Enter("#model", models[2].id)
		b.Await(`document.querySelectorAll("#models tbody tr").length === 1`)
		b.InEveryLayout("one-long-name")
		b.Enter("#model", "")
		b.Shows("#models", models[0].id)
		b.InEveryLayout("long-names")
	})
}

func TestMoneyAndOutagesInChromium(t *testing.T) {
	inChromium(t, func(t *testing.T, b *browser.Tab) {
		paid := func(id string, dollars float64) journal.Record {
			return journal.Record{ID: id, Time: time.Now(), Model: "acme/big", Provider: "acme", Outcome: journal.Completed, InputTokens: 50_000, Cost: &dollars}
		}
		guessed := paid("guessed", 4)
		guessed.CachedTokens, guessed.CostEstimated, guessed.NoCachePrice = 40_000, true, true
		source := newSource(t, control.Status{Providers: []provider.Health{{Name: "acme", Models: 1}, {Name: "spare", Models: 1}}}, guessed)
		s := source.Settings()
		s.Providers = map[string]settings.Provider{
			"acme":  {URL: "http://127.0.0.1:1/v1", Models: []string{"big"}, DailyBudget: 5},
			"spare": {URL: "http://127.0.0.1:1/v1", Models: []string{"small"}},
		}
		s.Models = map[string]settings.Model{"acme/big": {Fallback: []string{"spare/small"}}}
		source.Settings = func() settings.Settings { return s }
		adapter := serve(t, source)
		b.Open(adapter.link)
		b.Shows("#providers", "acme 1 model; $4.00 of $5.00 today")
		b.Shows("#health", "Healthy")
		for _, part := range []string{"#figures", "#notes", "#facts"} {
			b.Shows(part, "may be too high")
		}

		b.Await(`getSelection().selectAllChildren(document.body) ?? true`)
		for _, id := range []string{"second", "third"} {
			missed := paid(id, 1)
			missed.CacheBreak, missed.CacheMiss = journal.BreakNoHits, &journal.CacheMiss{Tokens: 48_000, Cost: 0.96, Extra: 0.86}
			record(source, missed)
		}
		b.Shows("#health", "Needs attention")
		b.Shows("#providers", "daily budget spent: $6.00 of $5.00 today; spare/small answers in place of acme/big")
		b.Shows("#providers", "no cache hits on 2 requests whose prompt prefix was unchanged: 96,000 tokens were read again, which cost about $1.72 more")
		b.Await(`getSelection().empty() ?? true`)
		b.Click("#providers .warning button")
		b.Shows("#facts", "Cost of the miss 48,000 tokens were read again, which cost about $0.86 more")
		b.InEveryLayout("money")

		adapter.hang.Lock()
		b.Enter("#outcome", "failed")
		b.Click("[data-range=yesterday]")
		b.Shows("#health", "Not connected")
		b.Await(`(({ value, disabled }) => value === "" && disabled)(document.querySelector("#outcome")) && location.search === "?turn=third"`)
		b.Shows("[aria-pressed=true]", "Today")
		b.Await(`getSelection().selectAllChildren(document.querySelector("#problems")) ?? true`)
		adapter.hang.Unlock()
		b.Await(`!document.querySelector("#problems p") && !document.querySelector("#filters :disabled")`)
	})
}
