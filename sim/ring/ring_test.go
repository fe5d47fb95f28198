package ring_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/internal/testenv"
	_ "github.com/sluice-xray/sluice/internal/testenv/seeded"
	"github.com/sluice-xray/sluice/sim/ring"
)

func Example() {
	r, _ := ring.Run(context.Background(), ring.Default(ring.WARRAW))
	fmt.Printf("%d cycles, %.2f each, bound by %s below depth %d\n", r.Makespan, r.Steady, r.Bottleneck, *r.LeastDepth)
	// Output: 388 cycles, 22.57 each, bound by slots below depth 4
}

func run(t rapid.TB, c ring.Config) ring.Result {
	r, err := ring.Run(context.Background(), c)
	if err != nil {
		t.Fatal(err)
	}
	return *r
}

func TestExactOnThePublishedTable(t *testing.T) {
	text, err := os.ReadFile(testenv.Shared(t, "sim/ring_public.csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("%d rows, error %v", len(rows), err)
	}
	for _, row := range rows[1:] {
		number := func(i int) float64 { x, _ := strconv.ParseFloat(row[i], 64); return x }
		r := run(t, ring.Config{Iterations: int(number(0)), Issue: int(number(1)), Latency: int(number(2)), Compute: int(number(3)),
			Barrier: int(number(4)), Depth: int(number(5)), Variant: ring.Variant(row[6])})
		if r.Makespan != int(number(7)) || math.Abs(r.Steady-number(8)) > 1e-6 || math.Abs(r.ComputeUtil-number(9)) > 1e-6 {
			t.Errorf("%v: got %+v", row, r)
		}
	}
}

func anyConfig(t *rapid.T) ring.Config {
	upTo := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "") }
	return ring.Config{Iterations: upTo(1, 40), Issue: upTo(0, 60), Latency: upTo(0, 200), Compute: upTo(0, 60), Barrier: upTo(0, 20), Depth: upTo(1, 8),
		Variant: rapid.SampledFrom([]ring.Variant{ring.None, ring.WAR, ring.WARRAW, ring.ComputeBarrier, ring.SyncCopy}).Draw(t, "variant")}
}

// earliest applies the variants' bounds in one pass, without events.
func earliest(c ring.Config) []int {
	s, g := make([]int, c.Iterations), make([]int, c.Iterations)
	when := func(applies bool, bound int) int {
		if applies {
			return bound
		}
		return 0
	}
	for k := range c.Iterations {
		if k > 0 {
			s[k] = max(s[k-1]+c.Issue, when(c.Variant == ring.SyncCopy, s[k-1]+c.Latency+c.Barrier))
			g[k] = g[k-1] + c.Compute + when(c.Variant == ring.ComputeBarrier, c.Barrier)
		}
		if k >= c.Depth && c.Variant != ring.None {
			s[k] = max(s[k], g[k-c.Depth]+c.Compute+c.Barrier)
		}
		g[k] = max(g[k], s[k]+c.Latency+when(c.Variant != ring.None && c.Variant != ring.WAR, c.Barrier))
	}
	return g
}

func TestExactAgainstTheBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyConfig(t)
		r, g, n := run(t, c), earliest(c), c.Iterations
		steady := float64(g[n-1] + c.Compute)
		if n > 2 {
			steady = float64(g[n-1]-g[n/2]) / float64(n-1-n/2)
		}
		if r.Makespan != g[n-1]+c.Compute || r.Steady != steady || r.Timeline.Explain().FloorShare > 1+1e-12 || c.Variant != ring.None && r.Overwrites > 0 {
			t.Fatalf("got %+v for computations at %v", r, g)
		}
	})
}

func TestLongRunsMeetTheClosedForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyConfig(t)
		c.Iterations = 2*840 + 1 // the window is then whole turns of any ring
		r := run(t, c)
		if floor := r.Timeline.Explain().Floor; math.Abs(r.Steady-r.LongRun) > 1e-9 || math.Abs(floor-r.LongRun) > 0.01*r.LongRun {
			t.Fatalf("got %+v with a floor of %v", r, floor)
		}
		if r.LeastDepth != nil && (r.Bottleneck == "slots") != (c.Depth < *r.LeastDepth) {
			t.Fatalf("%+v is bound by %s, and the least depth is %d", c, r.Bottleneck, *r.LeastDepth)
		}
	})
}

func TestOverwritesAreLocated(t *testing.T) {
	c := ring.Default(ring.None)
	if r, want := run(t, c), (ring.Overwrite{Slot: 0, Copy: 3, At: 3, Reader: 0, ReadUntil: 50}); r.Overwrites != 13 || *r.FirstOverwrite != want {
		t.Errorf("%d overwrites, first %+v", r.Overwrites, r.FirstOverwrite)
	}
	c.Issue = 20
	if r := run(t, c); r.Overwrites != 0 {
		t.Errorf("slow copies overwrite %+v", r.FirstOverwrite)
	}
}
