//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coder/websocket"
)

// cost is what a request takes by one route.
type cost struct{ first, end, cpu time.Duration }

type result struct {
	direct, plain, ours, peer cost
	megabytes, peakMiB        float64
}

func (l *lab) measureRequests(w *workload) (result, error) {
	adapter, err := l.startAdapter()
	if err != nil {
		return result{}, err
	}
	defer adapter.stop()
	return l.compare(w, adapter)
}

// compare alternates between the routes, so that a change in the machine's speed touches them alike.
func (l *lab) compare(w *workload, adapter *process) (r result, err error) {
	if w.file != "" {
		if err := os.WriteFile(filepath.Join(l.dir, editedFile), []byte(w.file), 0o600); err != nil {
			return r, err
		}
	}
	script, replySize := w.script()
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(script); err != nil {
		return r, err
	}
	if err := l.tellUpstream(http.MethodPut, "/script", &encoded, io.Discard); err != nil {
		return r, err
	}
	targets := []*target{
		{name: "direct", base: "http://" + l.upstream.host + nativePath, cost: &r.direct},
		{name: "plain", base: "http://" + l.plain.host + nativePath, cost: &r.plain, proxy: l.plain},
		{name: "ours", base: l.settings.BaseURL(), cost: &r.ours, proxy: adapter, rewrites: w.dialect != nil || w.envelopes},
	}
	if l.peer.url != "" {
		targets = append(targets, &target{name: "peer", base: l.peer.url, cost: &r.peer, proxy: l.peer.process(), rewrites: true, own: l.peer.workload(w)})
	}
	for _, t := range targets {
		defer t.hangUp()
		var warmUp time.Duration // it opens the connections, and is not counted
		if t.own != nil {
			warmUp = 50 * l.slice // a peer may compile its code as it runs
		}
		if err := l.sendRequests(t, w, warmUp); err != nil {
			return r, err
		}
		t.firsts, t.ends = nil, nil
	}
	before, err := l.cpuOf(targets)
	if err != nil {
		return r, err
	}
	for round := range l.rounds {
		for i := range targets {
			if err := l.sendRequests(targets[(round+i)%len(targets)], w, l.slice); err != nil {
				return r, err
			}
		}
	}
	after, err := l.cpuOf(targets)
	if err != nil {
		return r, err
	}
	for _, t := range targets {
		*t.cost = cost{median(t.firsts), median(t.ends), (after[t.proxy] - before[t.proxy]) / time.Duration(len(t.ends))}
	}
	r.megabytes = float64(w.plainSize+replySize) / 1e6
	r.peakMiB, err = adapter.mebibytes("VmHWM")
	return r, err
}

// cpuOf returns the CPU that each proxy has used. A peer may never fall idle, so it is not waited for.
func (l *lab) cpuOf(targets []*target) (map[*process]time.Duration, error) {
	used, err := settledCPU(l.quiet, targets[1].proxy, targets[2].proxy)
	if err == nil && l.peer.url != "" {
		used[targets[3].proxy], err = targets[3].proxy.cpu()
	}
	return used, err
}

// sendRequests runs and checks at least one request, and more until the time is up.
func (l *lab) sendRequests(t *target, w *workload, slice time.Duration) error {
	w = cmp.Or(t.own, w)
	for began := time.Now(); ; {
		events, err := t.send(w)
		l.received.Reset()
		if err == nil {
			err = errors.Join(w.checkAnswer(events), l.tellUpstream(http.MethodDelete, "/received", nil, &l.received))
		}
		if err == nil {
			err = t.checkRequest(w, l.received.Bytes())
		}
		if err != nil {
			return fmt.Errorf("%d %s, %s: %s", w.size, w.of, t.name, l.settings.Redact(err.Error()))
		}
		if time.Since(began) >= slice {
			return nil
		}
	}
}

var client = &http.Client{Transport: &http.Transport{}} // it knows no proxy

func (l *lab) tellUpstream(method, path string, body io.Reader, reply io.Writer) error {
	return send(context.Background(), method, "http://"+l.upstream.host+path, http.Header{}, body, func(r io.Reader) error {
		_, err := io.Copy(reply, r)
		return err
	})
}

func send(ctx context.Context, method, url string, header http.Header, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %.300s", response.Status, text)
	}
	return read(response.Body)
}

// target is one route to the upstream, as Codex would use it.
type target struct {
	name, base string
	proxy      *process
	rewrites   bool // the upstream does not get the request's own bytes
	cost       *cost
	own        *workload // a peer's, which names the model in its way

	socket       *websocket.Conn
	firsts, ends []time.Duration
	passed       []byte // the last request that was found whole
}

// send times one request, and returns its events unchecked.
func (t *target) send(w *workload) (events [][]byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var first, end time.Duration
	began := time.Now()
	note := func(event []byte) (ended bool) {
		events = append(events, event)
		if first == 0 && isToken(event) {
			first = time.Since(began)
		}
		end = time.Since(began)
		return isEnding(event)
	}
	if w.transport == webSocket {
		err = t.overSocket(ctx, w, note)
	} else {
		err = send(ctx, http.MethodPost, t.base+"/responses", w.header, bytes.NewReader(w.body), func(reply io.Reader) error {
			lines := bufio.NewScanner(reply)
			for lines.Buffer(nil, 1<<30); lines.Scan(); {
				if event, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && string(event) != "[DONE]" {
					note(slices.Clone(event))
				}
			}
			return lines.Err()
		})
	}
	t.firsts, t.ends = append(t.firsts, first), append(t.ends, end)
	return events, err
}

func (t *target) overSocket(ctx context.Context, w *workload, note func([]byte) bool) (err error) {
	if t.socket == nil {
		options := &websocket.DialOptions{HTTPClient: client, HTTPHeader: w.header, CompressionMode: websocket.CompressionContextTakeover}
		if t.socket, _, err = websocket.Dial(ctx, t.base+"/responses", options); err != nil { //nolint:bodyclose // the library owns it
			return err
		}
		t.socket.SetReadLimit(-1)
	}
	if err := t.socket.Write(ctx, websocket.MessageText, w.body); err != nil {
		return err
	}
	for {
		if _, event, err := t.socket.Read(ctx); err != nil || note(event) {
			return err
		}
	}
}

func (t *target) hangUp() {
	if t.socket != nil {
		_ = t.socket.CloseNow()
	}
}
