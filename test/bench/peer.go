//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	"codex-adapter/internal/outbound"
)

// peer is another proxy, which the user has started and pointed at the benchmark's upstream.
type peer struct {
	url   string // the base, as Codex would be given it
	pid   int
	model string // its id for the upstream's model, with DIALECT in place of the dialect's name
}

func (p peer) check(upstreamPort int) error {
	base, err := url.Parse(p.url)
	switch {
	case err != nil || !outbound.IsLoopback(base):
		return fmt.Errorf("-peer wants a base URL on this machine, such as http://127.0.0.1:9103/v1, and got %q", p.url)
	case upstreamPort == 0:
		return errors.New("-peer needs -upstream-port, the port to which the peer sends its requests")
	case p.pid <= 0:
		return errors.New("-peer needs -peer-pid, the process whose CPU is to be counted")
	}
	_, err = p.process().cpu()
	return err
}

func (p peer) process() *process { return &process{Cmd: &exec.Cmd{Process: &os.Process{Pid: p.pid}}} }

// workload returns w with the peer's id for the model.
func (p peer) workload(w *workload) *workload {
	ours, theirs := w.model(), strings.ReplaceAll(p.model, "DIALECT", w.dialect.name)
	renamed := &workload{requestCase: w.requestCase, answer: w.answer, history: w.history, toolTexts: w.toolTexts, header: w.header.Clone()}
	renamed.body = bytes.ReplaceAll(w.body, []byte(ours), []byte(theirs))
	for _, values := range renamed.header {
		values[0] = strings.ReplaceAll(values[0], ours, theirs)
	}
	return renamed
}

const peerHead = `
### Beside the peer

A cell is ms added to the first token / ms of CPU per request.

| Case | Size | codex-adapter | Peer | Times lower |
| --- | --- | --: | --: | --: |
`

func peerRow(c requestCase, size int, r result) string {
	ours, theirs := r.ours.first-r.direct.first, r.peer.first-r.direct.first
	return fmt.Sprintf("| %s | %d %s | %.2f / %.2f | %.1f / %.1f | %s / %s |\n", c.name, size, c.of,
		ms(ours), ms(r.ours.cpu), ms(theirs), ms(r.peer.cpu), timesLower(ours, theirs), timesLower(r.ours.cpu, r.peer.cpu))
}

// timesLower has no ratio for an added time that is lost in the noise.
func timesLower(ours, theirs time.Duration) string {
	if ours <= 0 {
		return "–"
	}
	return growth(ours, theirs)
}

func (l *lab) reportPeer(out io.Writer, rows string) error {
	if rows == "" {
		return nil
	}
	resident, err := l.peer.process().mebibytes("VmRSS")
	fmt.Fprintf(out, "%s%s\nThe peer then holds %.0f MiB.\n", peerHead, rows, resident)
	return err
}
