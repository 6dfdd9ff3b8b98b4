//go:build unix

package dashboard

import (
	"math"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/test/browser"
)

func TestPageInChromium(t *testing.T) {
	inChromium(t, aWeekOfWork, aFullJournal, noRequestsYet, wrongLinksAndOddText)
}

// inChromium runs the stories one after another in the same tab.
func inChromium(t *testing.T, stories ...func(*testing.T, *browser.Tab)) {
	if testing.Short() {
		t.Skip("it runs Chromium")
	}
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("chromium is not on PATH")
	}
	if ranWithoutNetwork(t) {
		return
	}
	b := browser.Start(t, chromium)
	b.Call("Emulation.setTimezoneOverride", `{"timezoneId":"Pacific/Chatham"}`) // the page must not mix it with the adapter's
	for _, story := range stories {
		story(t, b)
	}
}

func aWeekOfWork(t *testing.T, b *browser.Tab) {
	requests := sampleRequests(1800, 6, usualModels)
	source := sampleSource(t, requests)
	adapter := serve(t, source)
	b.Open(adapter.link)
	b.Click("[data-range=week]")
	b.Shows("#figures", "Requests 1,800 1 failed, 1 fell back")
	b.Await(`location.hash === ""`)
	b.Shows("#health", "Needs attention")
	b.Shows("#providers li", "ollama the last request failed")
	b.Shows("#providers", "GPT 62% of the 5 h quota left")
	b.Shows("#live", "subagent")
	b.Shows("#facts", "nothing was sent to ollama, failed after 12 ms: unreachable")
	b.Shows("#turns tbody tr", requests[1799].Time.Format("Jan 02 15:04:05")+" openrouter/anthropic/claude-sonnet-4.5 fallback ollama fell back: unreachable; cache break: model switch")
	b.Await(`document.querySelectorAll("#costs .column").length === 7 && document.querySelector("#tokens .cached").offsetHeight > document.querySelector("#tokens .fresh").offsetHeight`)
	b.InEveryLayout("week")
	b.Click("#turns [data-turn=refused] button")
	b.Shows("#facts", "failed: rate limit, asked to wait 20 s (HTTP 429) Fix try again later")

	// More requests arrive than a page holds, while one row has the focus and a figure is selected.
	b.Await(`(window.focused = document.querySelector("#turns [data-turn=refused] button")).focus() ?? true`)
	b.Await(`getSelection().selectAllChildren(document.querySelectorAll("#figures .figure")[1]) ?? true`)
	record(source, sampleRequests(30, 0, usualModels[3:])...)
	b.Shows("#pager", "1–25 of 1,830")
	b.Shows("#health", "Healthy")
	b.Await(`document.activeElement === focused && String(getSelection()) === "1,800"`)
	b.Await(`getSelection().empty() ?? true`)
	b.Shows("#figures", "1,830")

	b.Await(`(window.stale = true) && !location.reload()`)
	b.Await(`!window.stale && document.querySelector("[aria-pressed=true]").textContent === "7 days"`)
	adapter.hang.Lock()
	b.Shows("#problems", "does not answer. Run codex-adapter restart")
	adapter.hang.Unlock()
	adapter.stop()
	b.Shows("#problems", "not running. Run codex-adapter start")
	b.Await(`!document.querySelector("#providers .dot, #live .dot") && !document.querySelector("#about").innerText.includes("up")`)
	b.InEveryLayout("stopped")
}

func aFullJournal(t *testing.T, b *browser.Tab) {
	source := fullSource(t)
	history, err := journal.Read(source.Journal.Dir())
	if err != nil {
		t.Fatal(err)
	}
	b.Open(serve(t, source).link)
	b.Click("[data-range=all]")
	b.Shows("#figures", "54,000")
	b.Shows("#notes", "Only daily totals remain")
	usage := history.Usage(journal.Filter{})
	for _, m := range usage.Models {
		f := explain.Spell(m.Sum)
		b.Shows("#models", strings.Join([]string{m.Model, f.Requests, f.Failed, f.Input, f.Cached, f.Output, f.Cost, explain.Wait(m.MedianMS), explain.Wait(m.SlowMS)}, " "))
	}
	b.Click("[data-sort=Cost]")
	b.Shows("#models tbody tr", "claude-sonnet")
	b.Click("[data-sort='Median wait']")
	b.Shows("#models tbody tr", "UD-Q8_K_XL")
	b.InEveryLayout("full")

	held := history.Page(journal.Filter{}, "", 0, math.MaxInt).Requests
	b.Click("[data-page=older]")
	b.Shows("#pager", "26–50 of")
	b.Shows("#facts", held[25].ID)
	record(source, journal.Record{ID: "newer", Time: time.Now(), Model: "m"})
	b.Shows("#pager", "27–51 of") // the same requests
	b.Click("[data-page=newest]")
	b.Shows("#facts", "newer")

	oldest := held[len(held)-1]
	b.Click("[data-range=today]")
	b.Enter("#search", oldest.ID)
	b.Shows("#turns", "No request matches in this range")
	b.Click("#turns [data-range=all]") // which keeps the search
	b.Shows("#pager", "1–1 of 1")
	b.Shows("#facts", oldest.Time.Local().Format(time.DateTime))
	b.Enter("#search", "")
	b.Click("#facts [data-thread]")
	b.Shows("#chips", oldest.Thread)
	b.Shows("#threads tbody", history.Threads(journal.Filter{Thread: oldest.Thread})[0].Price())
	b.Enter("#outcome", "failed")
	b.Shows("#turns", "No request matches")
	b.Click("[data-clear=thread]")
	b.Shows("#pager", "1–1 of 1")
	b.Enter("#outcome", "")
	b.Enter("#model", longModels[2].id)
	b.Shows("#figures", "Cost unknown")

	b.Click("[data-range=yesterday]")
	yesterday, _ := journal.Query{Since: "yesterday", Until: "today", Model: longModels[2].id}.Filter(time.Now(), nil)
	b.Shows("#figures", "Requests "+explain.Spell(history.Usage(yesterday).All.Sum).Requests+" ")
	b.Await(`document.querySelectorAll("#tokens .column").length >= 23`)
	b.Click("#tokens [data-period]")
	b.Await(`document.querySelector("[data-clear=period]") && document.querySelectorAll("#tokens [data-period]").length === 1`)
}

func noRequestsYet(t *testing.T, b *browser.Tab) {
	source, opener := newSource(t, control.Status{}), t.TempDir()+"/opener.html"
	if err := WriteOpener(opener, serve(t, source).link); err != nil {
		t.Fatal(err)
	}
	b.Open("file://" + opener)
	b.Shows("#turns", "No requests yet")
	b.Shows("#health", "Healthy")
	if err := os.WriteFile(source.Home.Config(), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	b.Shows("#problems", "config.toml does not point at the adapter")
	b.Shows("#health", "Needs attention")
	b.InEveryLayout("empty")
}

func wrongLinksAndOddText(t *testing.T, b *browser.Tab) {
	markup := `<img id="planted" src=x>` + strings.Repeat("long", 40)
	source := newSource(t, control.Status{SettingsError: markup, Providers: []provider.Health{{Name: markup, Error: markup}}},
		journal.Record{ID: "ODD", Time: time.Now(), Thread: markup, Model: markup + "\u202e", Purpose: markup, CacheBreak: markup,
			Outcome: journal.Incomplete, InputTokens: 1, Estimated: true, FirstTokenMS: 100})
	source.Journal.Begin(journal.Record{Model: markup, Time: time.Now()})
	link := strings.Replace(serve(t, source).link, "#", "?range=all#", 1)
	page, _, _ := strings.Cut(link, "#")
	b.Open(page)
	b.Shows("#problems", "This link is wrong: it lacks the token")
	for wrong, words := range map[string]string{link[:len(link)-3]: "cut off or damaged", page + "#%E0%A4%A": "cut off or damaged", page + "#" + pageToken("other"): "not this adapter's"} {
		b.Open(link)
		b.Shows("#turns", markup)
		b.Open(wrong)
		b.Shows("#problems", words)
		b.Await(`!document.documentElement.outerHTML.includes("longlong") && !document.documentElement.outerHTML.includes("ODD")`)
	}
	b.Open(link)
	for _, part := range []string{"#problems", "#providers", "#live", "#models", "#turns", "#threads", "#facts"} {
		b.Shows(part, markup)
	}
	b.Shows("#figures", "Tokens in ~1")
	b.Await(`!document.querySelector("#planted") && !document.body.textContent.includes("\u202e")`)
	b.InEveryLayout("trouble")
}

// ranWithoutNetwork runs the test again where Chromium can reach only loopback, if the system has such a place.
func ranWithoutNetwork(t *testing.T) bool {
	isolated := func(args ...string) *exec.Cmd {
		cmd := exec.Command("unshare", append([]string{"-rn", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, args...)...)
		cmd.Env = append(os.Environ(), "DASHBOARD_ISOLATED=1")
		return cmd
	}
	if os.Getenv("DASHBOARD_ISOLATED") != "" || isolated("true").Run() != nil {
		return false
	}
	if text, err := isolated(os.Args[0], "-test.run=^"+t.Name()+"$", "-screenshots="+*browser.Screenshots).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, text)
	}
	return true
}

type servedPage struct {
	link string
	stop func()
	hang *sync.RWMutex // no request is answered while it is locked
}

func serve(t *testing.T, source Source) servedPage {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var leaked atomic.Bool
	hang, handler := &sync.RWMutex{}, Handler(source)
	server := fasthttp.Server{DisableKeepalive: true, Handler: func(ctx *fasthttp.RequestCtx) {
		if strings.Contains(string(ctx.RequestURI())+string(ctx.Referer()), pageToken(token)) {
			leaked.Store(true)
		}
		hang.RLock()
		defer hang.RUnlock()
		handler(ctx)
	}}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		if listener.Close(); leaked.Load() {
			t.Error("the token was in a request line")
		}
	})
	return servedPage{Link(listener.Addr().(*net.TCPAddr).Port, token), func() { listener.Close() }, hang}
}
