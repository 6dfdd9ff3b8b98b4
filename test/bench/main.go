//go:build linux

// Bench measures what the adapter adds to a request, and prints Markdown tables.
//
//	go run ./test/bench [-quick] [-seed N] [-only REGEXP] [-adapter PROGRAM] [-peer URL -peer-pid PID -upstream-port PORT]
//
// It builds the adapter and runs it with default settings, beside a net/http/httputil reverse proxy and an upstream
// that answers at once. Each is a process of its own. The same request goes to the upstream directly, through the
// plain proxy and through the adapter, alternately. A request whose history or answer does not arrive whole fails its case.
// The cases are in cases.go, and docs/performance.md says how to run a peer.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"codex-adapter/test/harness"
)

// plan says what to run, and how thoroughly.
type plan struct {
	seed     uint64
	only     *regexp.Regexp
	sizes    func(listed int) []int
	rounds   int
	slice    time.Duration // for which one target gets requests in one round; it gets at least one
	quiet    time.Duration // without CPU use, after which a process has finished what it put off
	patience time.Duration // the longest wait that a memory case may ask for

	adapter      string // another build to measure; empty means that of this source
	peer         peer   // its url is empty if there is none
	upstreamPort int    // zero means any
}

func main() {
	log.SetFlags(0)
	playRole()
	p := plan{
		only: regexp.MustCompile(""), sizes: func(listed int) []int { return []int{listed, 10 * listed} },
		rounds: 5, slice: 60 * time.Millisecond, quiet: 120 * time.Millisecond, patience: time.Hour,
	}
	flag.Uint64Var(&p.seed, "seed", 1, "the seed of all generated text")
	flag.Func("only", "run the cases whose names match this `regexp`", func(text string) (err error) {
		p.only, err = regexp.Compile(text)
		return err
	})
	flag.StringVar(&p.adapter, "adapter", "", "measure this `program` instead of building the adapter")
	flag.StringVar(&p.peer.url, "peer", "", "compare with the running proxy that has this base `URL`")
	flag.IntVar(&p.peer.pid, "peer-pid", 0, "the peer's process")
	flag.StringVar(&p.peer.model, "peer-model", "to-DIALECT/bench", "the peer's `id` for the model, where DIALECT is chat, responses or anthropic")
	flag.IntVar(&p.upstreamPort, "upstream-port", 0, "the `port` at which the peer expects the model")
	quick := flag.Bool("quick", false, "run one short round, and skip the memory cases that wait")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; choose cases with -only", flag.Arg(0))
	}
	if *quick {
		p.rounds, p.slice, p.patience = 1, 30*time.Millisecond, 0
	}
	os.Setenv("CGO_ENABLED", "0") // as in a release; the C library would add to the start and to the memory
	switch {
	case p.peer.url != "":
		if err := p.peer.check(p.upstreamPort); err != nil {
			log.Fatal(err)
		}
		harness.MainInThisNetwork(p)
	case p.reads():
		harness.Main(p)
	default:
		harness.MainWithoutCodex(p)
	}
}

// reads reports whether to run the reading case, which needs Codex, this source and a network of its own.
func (p plan) reads() bool {
	return p.only.MatchString(readingCase) && p.adapter == "" && p.peer.url == ""
}

// Run is called by the harness once it has built the adapter and entered a network namespace.
func (p plan) Run() int {
	if err := p.report(os.Stdout, harness.Adapter(outsideTests{})); err != nil {
		log.Print(err)
		return 1
	}
	return 0
}

// outsideTests is as much of a test as harness.Adapter needs.
type outsideTests struct{ testing.TB }

func (outsideTests) Helper()                           {}
func (outsideTests) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// report runs the chosen cases. One that fails prints no figures, and does not stop the others.
func (p plan) report(out io.Writer, adapter string) error {
	requests := slices.DeleteFunc(slices.Clone(requestCases), func(c requestCase) bool { return !p.only.MatchString(c.name) })
	jobs := slices.DeleteFunc(slices.Clone(jobCases), func(c jobCase) bool { return !p.only.MatchString(c.name) })
	memory := slices.DeleteFunc(slices.Clone(memoryCases), func(c memoryCase) bool { return !p.only.MatchString(c.name) || c.wait > p.patience })
	if p.peer.url != "" {
		requests, jobs, memory = slices.DeleteFunc(requests, func(c requestCase) bool { return !c.compared }), nil, nil
	}
	if len(requests)+len(jobs)+len(memory) == 0 && !p.reads() {
		return fmt.Errorf("no case to run matches %q; the names are in test/bench/cases.go", p.only)
	}
	l := &lab{plan: p, program: cmp.Or(p.adapter, adapter), dir: filepath.Join(filepath.Dir(adapter), "bench")}
	defer l.close()
	if err := l.open(); err != nil {
		return err
	}
	fmt.Fprintf(out, "Seed %d, rounds %d, %s, %s, %d CPUs, own network namespace: %t.\n",
		p.seed, p.rounds, runtime.Version(), runtime.GOARCH, runtime.NumCPU(), harness.Isolated())
	err := errors.Join(l.reportRequests(out, requests), l.reportJobs(out, jobs), l.reportMemory(out, memory))
	if p.reads() {
		err = errors.Join(err, reportReading(out))
	}
	return err
}

const requestsHead = `
### Requests

Times are in ms. Added time is the median less that of the direct request. CPU is the mean per request, and includes what is
done after the answer. An MB is one of uncompressed request and reply. Growth compares CPU with the row above: 10 is linear.
The upstream writes each event by itself, and a proxy that gathers them speeds it up. So on a long stream added time can
be negative, and CPU is the figure to compare.

| Case | Size | Added to first token | Plain's | Added to the end | CPU | Plain's | Ratio to plain | CPU per MB | Growth | Peak RSS, MiB |
| --- | --- | --: | --: | --: | --: | --: | --: | --: | --: | --: |
`

func (l *lab) reportRequests(out io.Writer, cases []requestCase) (failures error) {
	if len(cases) == 0 {
		return nil
	}
	table := out
	if l.peer.url != "" {
		table = io.Discard // a peer's work in the background would disturb these figures
	}
	fmt.Fprint(table, requestsHead)
	var notes, peerRows string
	for _, c := range cases {
		var smaller time.Duration
		for _, size := range l.sizes(c.size) {
			r, err := l.measureRequests(newWorkload(c, size, l.seed, l.dir))
			if err != nil {
				failures = errors.Join(failures, failed(table, c.name, err))
				break
			}
			if l.peer.url != "" {
				peerRows += peerRow(c, size, r)
			}
			fmt.Fprintf(table, "| %s | %d %s | %.2f | %.2f | %.2f | %.2f | %.2f | %.1f | %.1f | %s | %.0f |\n", c.name, size, c.of,
				ms(r.ours.first-r.direct.first), ms(r.plain.first-r.direct.first), ms(r.ours.end-r.direct.end),
				ms(r.ours.cpu), ms(r.plain.cpu), ms(r.ours.cpu)/ms(r.plain.cpu), ms(r.ours.cpu)/r.megabytes, growth(smaller, r.ours.cpu), r.peakMiB)
			smaller = r.ours.cpu
		}
		if c.note != "" {
			notes += fmt.Sprintf("\n- %s: %s", c.name, c.note)
		}
	}
	if notes != "" {
		fmt.Fprintln(table, notes)
	}
	return errors.Join(failures, l.reportPeer(out, peerRows))
}

func (l *lab) reportJobs(out io.Writer, cases []jobCase) (failures error) {
	if len(cases) > 0 {
		fmt.Fprint(out, "\n### Commands and other work\n\n| Case | Size | ms | Growth |\n| --- | --- | --: | --: |\n")
	}
	for _, c := range cases {
		var smaller time.Duration
		for _, size := range l.sizes(c.size) {
			took, err := c.time(l, size)
			if err != nil {
				failures = errors.Join(failures, failed(out, c.name, err))
				break
			}
			fmt.Fprintf(out, "| %s | %d %s | %.1f | %s |\n", c.name, size, c.of, ms(took), growth(smaller, took))
			smaller = took
		}
	}
	return failures
}

func (l *lab) reportMemory(out io.Writer, cases []memoryCase) (failures error) {
	if len(cases) > 0 {
		fmt.Fprint(out, "\n### Memory\n\n| Case | RSS, MiB |\n| --- | --: |\n")
	}
	for _, c := range cases {
		if resident, err := l.measureMemory(c); err != nil {
			failures = errors.Join(failures, failed(out, c.name, err))
		} else {
			fmt.Fprintf(out, "| %s | %.1f |\n", c.name, resident)
		}
	}
	return failures
}

func failed(out io.Writer, name string, err error) error {
	fmt.Fprintf(out, "| %s | failed |\n", name)
	return fmt.Errorf("%s: %w", name, err)
}

func growth(smaller, larger time.Duration) string {
	if smaller == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f", ms(larger)/ms(smaller))
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
