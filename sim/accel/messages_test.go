package accel

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestExactTransfers(t *testing.T) {
	const latencies = "packages.link_latency_ns=10000 cubes.link_latency_ns=100 routers.link_latency_ns=1"
	for _, c := range []struct {
		to, via, settings string
		want              float64
	}{
		{"p0.c0.pe1", "dma", "", 256},
		{"p0.c0.pe1", "dma", "pe.tcm_gbs=64", 1024},
		{"p0.c0.pe7", "dma", latencies, 256 + 2 + 4},
		{"p0.c1", "dma", latencies, 512 + 100 + 2 + 4 + 1},
		{"p1", "queue", "", 512 + 2*128},
		{"p1", "queue", "queue.memory=hbm", 512 + 2*(256+256)},
		{"p1", "queue", "queue.memory=sram", 512 + 2*(512+128)},
		// p2 is one link away round the torus, and two along the mesh.
		{"p2", "dma", "packages.link_latency_ns=10000", 512 + 10000},
		{"p2", "dma", "packages.link_latency_ns=10000 topology=mesh", 512 + 20000},
		{"p3", "dma", "packages.link_latency_ns=10000 topology=ring", 512 + 30000},
	} {
		r := must(Transfer(t.Context(), machine(t, c.settings), TransferConfig{To: c.to, Via: c.via, Bytes: 65536}))
		if r.Total != c.want || *r.Formula != c.want {
			t.Errorf("%+v: got %v, and by formula %v", c, r.Total, *r.Formula)
		}
	}
}

func TestCreditsThrottleAQueue(t *testing.T) {
	run := func(slots string) *TransferResult {
		m := machine(t, "routers.link_latency_ns=100 queue.slots="+slots)
		return must(Transfer(t.Context(), m, TransferConfig{To: "p0.c0.pe1", Via: "queue", Bytes: 4096, Messages: 100}))
	}
	const there, back = 300 + 16 + 8 + 8, 300.063
	if r := run("1"); math.Abs(r.Total-(100*there+99*back)) > 1e-6 || r.Path.Credit < 0.9*r.Total {
		t.Errorf("one slot: %+v", r.Outcome)
	}
	if r := run("64"); r.Total != there+99*16 || r.Path.Credit != 0 {
		t.Errorf("many slots: %+v", r.Outcome)
	}
}

func TestCalibratedAllReduce(t *testing.T) {
	m := must(ParseMachine("calibrated.yaml", example("calibrated.yaml")))
	for memory, published := range map[string]float64{"tcm": 12000, "hbm": 21400, "sram": 24300} {
		m.Queue.Memory = memory
		if r := must(AllReduce(t.Context(), m, AllReduceConfig{Bytes: 65536})); math.Abs(r.Total/published-1) > 0.1 || r.Total != r.Formula {
			t.Errorf("%s: got %v and by formula %v, want about %v", memory, r.Total, r.Formula, published)
		}
	}
}

func TestExactAllReduceChains(t *testing.T) {
	for topology, steps := range map[string][2]int{"torus": {11, 7}, "ring": {13, 9}, "mesh": {14, 7}} {
		r := must(AllReduce(t.Context(), machine(t, "topology="+topology), AllReduceConfig{Bytes: 65536}))
		want := Path{Drain: 512 * float64(steps[0]), Slot: 256 * float64(steps[0]), Math: 128 * float64(steps[1])}
		// A few credits get in the way of data.
		want.Contention = min(r.Path.Contention, 1)
		if r.Steps != steps[0] || r.Path != want || toPicosecond(r.Formula+want.Contention) != r.Total || r.Verified != 96 {
			t.Errorf("%s: %+v", topology, r)
		}
	}
}

func TestAllReduceOnUnequalLinks(t *testing.T) {
	m := must(ParseMachine("uneven.yaml", example("uneven.yaml")+"  - {from: p4.c9, to: p4.c10, latency_ns: 77777}\n"))
	for _, m.Topology = range []string{"ring", "torus", "mesh"} {
		for _, m.Queue.Slots = range []int{1, 8} {
			r := must(AllReduce(t.Context(), m, AllReduceConfig{Bytes: 1000}))
			// The formula finds the slow link wherever it is, but knows of no wait for credits.
			if r.Verified != 96 || r.Path.Latency < 2*77777 || r.Formula > r.Total || r.Formula < 0.999*(r.Total-r.Path.Credit) {
				t.Errorf("%s: %+v", m.Topology, r)
			}
		}
	}
}

func TestRoutesGoAlongTheRowFirst(t *testing.T) {
	s := must(newSystem(machine(t, "cubes.rows=1 cubes.cols=2 routers.rows=2 routers.cols=2"), false))
	var names []string
	for _, l := range s.between(0, must(func() (int, error) { pe, _, err := s.locate("p5.c1.pe1"); return pe, err }())) {
		if name := l.Name(); !strings.Contains(name, ".r") {
			names = append(names, name)
		}
	}
	if want := []string{"p0 to p2", "p2 to p5"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}

func BenchmarkAllReduce(b *testing.B) {
	for _, topology := range []string{"ring", "torus", "mesh"} {
		b.Run("64_packages_"+topology, func(b *testing.B) {
			b.ReportAllocs()
			m := machine(b, "packages.rows=8 packages.cols=8 topology="+topology)
			for b.Loop() {
				must(AllReduce(b.Context(), m, AllReduceConfig{Bytes: 96 << 10}))
			}
		})
	}
}
