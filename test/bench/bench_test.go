//go:build linux

package main

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestMain(m *testing.M) {
	playRole()
	harness.MainWithoutCodex(m)
}

func TestEveryCaseRuns(t *testing.T) {
	for i := range memoryCases {
		memoryCases[i].wait = 0
	}
	tiny := plan{only: regexp.MustCompile(""), rounds: 1, adapter: harness.Adapter(t), sizes: func(listed int) []int { return []int{max(listed/100, 1)} }}
	var out strings.Builder
	if err := tiny.report(&out, harness.Adapter(t)); err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\| [a-z].*\d`).FindAllString(out.String(), -1)
	if want := len(requestCases) + len(jobCases) + len(memoryCases); len(rows) != want {
		t.Errorf("got %d rows, want %d:\n%s", len(rows), want, &out)
	}
}

func TestAPeerIsCompared(t *testing.T) {
	// An adapter in a home of its own stands in for the peer. Its upstream is stopped to free the port.
	other := &lab{program: harness.Adapter(t), dir: t.TempDir()}
	other.upstreamPort = fake.FreePort(t)
	defer other.close()
	if err := other.open(); err != nil {
		t.Fatal(err)
	}
	running, err := other.startAdapter()
	if err != nil {
		t.Fatal(err)
	}
	defer running.stop()
	other.upstream.stop()

	p := plan{only: regexp.MustCompile("^chat$"), rounds: 1, sizes: func(listed int) []int { return []int{listed} }, upstreamPort: other.upstreamPort}
	p.peer = peer{url: other.settings.BaseURL(), pid: running.Process.Pid, model: "DIALECT/bench"}
	var out strings.Builder
	if err := errors.Join(p.peer.check(p.upstreamPort), p.report(&out, harness.Adapter(t))); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?m)^\| chat \| 60 KB \| .* / [\d.]+ \|$`).MatchString(out.String()) {
		t.Errorf("no row compares them:\n%s", &out)
	}
	if p.peer.model = "nothing"; p.report(&out, harness.Adapter(t)) == nil {
		t.Error("a peer that does not serve the request passes")
	}
}

func TestChecksNoticeALoss(t *testing.T) {
	w := newWorkload(requestCase{dialect: chat, of: thinkDeltas}, 5, 1, "/work")
	var events [][]byte
	for _, event := range responsesEvents(w.answer) {
		events = append(events, []byte(event))
	}
	if err := w.checkAnswer(events); err != nil {
		t.Fatal(err)
	}
	for i, event := range events {
		needed := slices.Contains([]string{textDelta, thoughtDelta, itemDone, completed}, typeOf(event))
		if needed && w.checkAnswer(slices.Delete(slices.Clone(events), i, i+1)) == nil {
			t.Errorf("the answer passes without %s", event)
		}
	}

	whole := bytes.ReplaceAll(w.body, []byte("~codex-adapter~"), nil)
	rewriter := &target{rewrites: true}
	if err := rewriter.checkRequest(w, whole); err != nil {
		t.Fatal(err)
	}
	without := func(text string) []byte { return bytes.Replace(whole, []byte(quote(text)), []byte(`""`), 1) }
	for name, received := range map[string][]byte{
		"nothing": nil, "envelopes": w.body, "cut short": whole[:len(whole)-1],
		"a lost message": without(w.history[2]), "a lost tool": without(w.toolTexts[3]),
	} {
		if rewriter.checkRequest(w, received) == nil {
			t.Errorf("a request passes with %s", name)
		}
	}
	if new(target).checkRequest(w, whole) == nil {
		t.Error("a changed request passes for an unchanged one")
	}
}
