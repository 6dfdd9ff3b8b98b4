//go:build linux

package threads

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"codex-adapter/test/harness"
)

var (
	stepCounts = flag.String("steps", "50", "the lengths of the threads, in rising order and with commas between them")
	peerFolder = flag.String("peer", "", "compare with the opencodex that npm installed under this absolute `prefix`")
)

func TestMain(m *testing.M) { harness.Main(m) }

// The targets. A thread is long once it has been compacted a few times. A shorter one has nothing to save.
const (
	mostPercentMissed = 2
	longThread        = 300
	mostGrowthPerStep = 1.2 // of the cost of a step, from one long thread to a longer one
)

type threadCase struct {
	name      string
	serve     func(*testing.T, *harness.World, *job) server
	timesLess float64 // than the peer, that a long thread is to cost; zero for a model that has no price
}

var threadCases = []threadCase{
	{"claude", claude.serve, 2},
	{"claude-gateway", claudeGateway.serve, 15},
	{"qwen", qwen.serve, 2},
	{"deepseek", deepSeek.serve, 2},
	{"llama.cpp", serveLlama, 0},
}

// cost is in dollars, or in tokens read for a model that has no price.
func (c threadCase) cost(b bill) float64 {
	if c.timesLess == 0 {
		return float64(b.uncached)
	}
	return b.dollars
}

// TestThreads prints a row for each thread, and fails where the adapter misses a target.
func TestThreads(t *testing.T) {
	harness.Codex(t)
	fmt.Println("| Case | Steps | Proxy | Dollars | Tokens read anew | Missed, % | Compactions | Largest prompt | Peak, MiB |")
	fmt.Println("| --- | --: | --- | --: | --: | --: | --: | --: | --: |")
	for _, c := range threadCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var perStep float64 // in the last long thread
			for count := range strings.SplitSeq(*stepCounts, ",") {
				steps, err := strconv.Atoi(count)
				if err != nil || steps < 1 {
					t.Fatalf("-steps wants numbers such as 50,300, and got %q", *stepCounts)
				}
				ours, ran := c.measure(t, steps, "codex-adapter", startAdapter)
				if ran && ours.percentMissed() >= mostPercentMissed {
					t.Errorf("%d steps missed %.1f%% of the cacheable tokens", steps, ours.percentMissed())
				}
				if ran && steps >= longThread {
					shorter := perStep
					if perStep = c.cost(ours) / float64(steps); shorter > 0 && perStep > mostGrowthPerStep*shorter {
						t.Errorf("each of %d steps costs %.2f times as much as in the shorter thread", steps, perStep/shorter)
					}
				}
				if *peerFolder == "" {
					continue
				}
				theirs, peerRan := c.measure(t, steps, "opencodex", startPeer)
				if ran && peerRan && steps >= longThread && ours.dollars*c.timesLess > theirs.dollars {
					t.Errorf("%d steps cost %.2f times less than through the peer; want %v", steps, theirs.dollars/ours.dollars, c.timesLess)
				}
			}
		})
	}
}

// measure runs one thread in a new world. It did not run if it failed or was skipped, or if -run leaves it out.
func (c threadCase) measure(t *testing.T, steps int, proxy string, start func(*testing.T, *harness.World, server) *harness.Process) (b bill, ran bool) {
	t.Run(fmt.Sprintf("%s,%d", proxy, steps), func(t *testing.T) {
		w := harness.New(t)
		job := newJob(t, w)
		server := c.serve(t, w, job)
		process := start(t, w, server)
		b, ran = job.run(server.modelInCodex(), steps), true
		fmt.Printf("| %s | %d | %s | %.2f | %d | %.2f | %d | %d | %.0f |\n",
			c.name, steps, proxy, b.dollars, b.uncached, b.percentMissed(), b.compactions, b.largest, peakMiB(t, process))
	})
	return b, ran
}
