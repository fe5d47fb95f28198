package resolve_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/synth"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// scene is a random run with all that the rule has a case for.
type scene struct {
	frames    frame.Source
	pedestal  *pedestal.Pedestal
	options   cluster.Options
	rule      *resolve.Rule
	selection resolve.Selection
	zoom      int
}

func newScene(seed uint64) scene {
	r := rand.New(rand.NewPCG(seed, 0))
	shape, flux := frame.Shape{Rows: pick(r, 1, 2, 5, 23, 40, 70), Cols: pick(r, 1, 3, 26, 29, 64, 131)}, pick(r, 0, 0.015, 0.015, 0.05, 0.2, 1.5)
	switch seed {
	case 0: // enough photons that only a few are awake, and enough rows that a thread orders several
		shape, flux = frame.Shape{Rows: 530, Cols: 60}, 0.02
	case 1: // more photons and more work than a frame may have
		shape, flux = frame.Shape{Rows: 120, Cols: 120}, 0.55
	}
	run := synth.Run{Shape: shape, Seed: seed, Pedestal: 4600, Noise: 17.5, Photons: int(math.Ceil(flux * float64(shape.Pixels()))), Energy: 1180,
		Cloud: pick(r, 0.12, 0.3, 0.3, 0.4), GainSpread: 0.03, Absorption: 0.22}
	light := photon.Light{Noise: 17.5, Flux: flux, Mean: 1180, Highest: 1180, Lines: []photon.Line{{Energy: 1180, Width: 65, Share: 1}}}
	switch r.IntN(4) {
	case 0:
		run.Lines, light.Lines = synth.Lines{{Energy: 1180, Share: 1}, {Energy: 700, Share: 1}}, []photon.Line{{Energy: 1180, Width: 65, Share: 0.5}, {Energy: 700, Width: 55, Share: 0.5}}
		light.Mean, light.Spread = 940, 240
	case 1:
		light.Lines, light.Spread = nil, 300
	}
	all := testenv.ReadAll(testenv.Must(run.Data(min(2+r.IntN(70), 1+600/(1+run.Photons)))))
	spoil(r, unsafeslice.As[uint16](all.Pixels))
	s := scene{frames: testenv.Must(frame.FromMemory(shape, unsafeslice.As[uint16](all.Pixels))), pedestal: clustertest.FlatPedestal(shape, 4600, 17.5),
		options:   cluster.Options{Size: pick(r, 3, 3, 3, 5, 9), Threshold: pick(r, cluster.Auto, cluster.Auto, cluster.Track, cluster.Fixed)},
		rule:      &resolve.Rule{Shape: shape, Model: pileup.Model(light, pileup.Gaussian(0.9*run.Cloud)), Ranks: randomRanks(r), Noise: 17.5, Seed: r.Uint32()},
		selection: resolve.Selection{Lone: r.IntN(4) == 0, Windows: pick(r, [][2]float32{{-1e30, 1e30}}, [][2]float32{{900, 1400}, {0, 1000}})}, zoom: pick(r, 0, 1, 3, 4)}
	if light.Lines != nil {
		s.rule.Typical = float32(light.Mean / light.Noise)
	}
	for i := 0; seed%3 == 2 && i < shape.Pixels(); i++ {
		if s.rule.Scale = append(s.rule.Scale, 0.95+0.1*r.Float32()); r.IntN(60) == 0 {
			s.rule.Scale[i] = 0
		} else if r.IntN(60) == 0 {
			s.pedestal.Mean[i] = math.NaN()
		}
	}
	return s
}

// spoil adds absent and saturated values, and peaks that touch.
func spoil(r *rand.Rand, values []uint16) {
	for i := 1; i < len(values); i += 1 + r.IntN(600) {
		if values[i] = pick[uint16](r, frame.Absent, 16383, 5300, 4000); values[i] == 5300 {
			values[i-1] = values[i]
		}
	}
}

func randomRanks(r *rand.Rand) *[resolve.Classes]resolve.Ranks {
	ranks := new([resolve.Classes]resolve.Ranks)
	shake := func(steps []uint16) {
		for i := 1; i < len(steps)-1; i++ {
			steps[i] = uint16(r.IntN(1<<resolve.PositionBits + 1))
		}
		slices.Sort(steps)
	}
	for class := range ranks {
		ranks[class] = resolve.EvenRanks()
		shake(ranks[class].Along[r.IntN(2)][:])
		shake(ranks[class].Across[r.IntN(1<<resolve.BandBits)][:])
	}
	return ranks
}

type outcome struct {
	records  [][]resolve.Record
	clusters cluster.Batch
	hits     []uint32
	image    []uint32
	totals   resolve.Totals
}

type tap struct {
	*resolve.Run
	cluster.Sink
}

// run adds the frames so many times to one canvas, at which it also looks on the way.
func (s scene) run(t *testing.T, o compute.Options, times int, records, clusters bool) (out outcome) {
	canvas := &resolve.Canvas{Selection: s.selection, Shape: s.rule.Shape, Zoom: s.zoom, Counts: make([]uint32, len(s.selection.Windows)*s.rule.Shape.Pixels()*s.zoom*s.zoom)}
	run := &resolve.Run{Rule: s.rule, Canvas: canvas, Clusters: clusters}
	if records {
		run.Sink = func(_ []uint64, frames [][]resolve.Record) error {
			for _, f := range frames {
				out.records = append(out.records, slices.Clone(f))
			}
			return canvas.Look(func(resolve.Totals) {})
		}
	}
	s.options.Compute = o
	for range times {
		out.hits = testenv.Must(cluster.Find(t.Context(), s.frames, s.pedestal, tap{run, &out.clusters}, s.options)).Hits
	}
	testenv.Check(t, canvas.Look(func(totals resolve.Totals) { out.image, out.totals = canvas.Counts, totals }))
	return out
}

func TestExact(t *testing.T) {
	scenes := uint64(60)
	if testing.Short() {
		scenes = 12
	}
	wants, seen := map[uint64]outcome{}, resolve.Totals{}
	testenv.EachBackend(t, func(t *testing.T, kernels string, o compute.Options) {
		for seed := range scenes {
			s, r, times := newScene(seed), rand.New(rand.NewPCG(seed, uint64(len(kernels)))), 1+int(seed%5/4)
			if _, known := wants[seed]; !known {
				wants[seed] = s.run(t, compute.Options{Device: compute.CPU, Threads: 1, Plain: !testing.Short() && seed != 1}, times, true, true)
				seen = larger(seen, wants[seed].totals)
			}
			if kernels == "go" && (seed == 1 || seed > 12) {
				continue // plain Go is slow, and differs only in the fits
			}
			for _, records := range []bool{true, false} {
				o.Threads, o.Batch = pick(r, 1, 2, 5), pick(r, 0, 1, 3, 16)
				clusters := r.IntN(2) == 0
				if problem := differs(s.run(t, o, times, records, clusters), wants[seed], records, clusters); problem != "" {
					t.Errorf("seed %d, %v with %+v: %s", seed, s.rule.Shape, o, problem)
				}
			}
		}
	})
	if !testing.Short() && min(seen.CrowdedFrames, seen.Overlapped, seen.Heaped, seen.OutsideEnergy, seen.NotLone, seen.OffLine, seen.OffSensor, seen.NoGain, seen.Saturated, seen.Unsettled) == 0 {
		t.Errorf("the scenes leave a case out: %+v", seen)
	}
}

func larger(a, b resolve.Totals) resolve.Totals {
	return resolve.Totals{CrowdedFrames: max(a.CrowdedFrames, b.CrowdedFrames), Overlapped: max(a.Overlapped, b.Overlapped), Heaped: max(a.Heaped, b.Heaped),
		OutsideEnergy: max(a.OutsideEnergy, b.OutsideEnergy), NotLone: max(a.NotLone, b.NotLone), OffLine: max(a.OffLine, b.OffLine), OffSensor: max(a.OffSensor, b.OffSensor),
		NoGain: max(a.NoGain, b.NoGain), Saturated: max(a.Saturated, b.Saturated), Unsettled: max(a.Unsettled, b.Unsettled)}
}

func differs(got, want outcome, records, clusters bool) string {
	for i := 0; records && i < len(want.records); i++ {
		for k, r := range want.records[i] {
			if k >= len(got.records[i]) || got.records[i][k] != r || len(got.records[i]) != len(want.records[i]) && k == len(want.records[i])-1 {
				return fmt.Sprintf("frame %d has %d records, not %d, and from %d on %v, not %v", i, len(got.records[i]), len(want.records[i]), k, got.records[i][min(k, len(got.records[i])):][:min(1, len(got.records[i])-k)], r)
			}
		}
	}
	say := func(same bool, what string) string { return map[bool]string{false: what}[same] }
	return cmp.Or(say(got.totals == want.totals, fmt.Sprintf("totals of %+v, not %+v", got.totals, want.totals)), say(slices.Equal(got.image, want.image), "another image"),
		say(slices.Equal(got.hits, want.hits), "other hits"), say(!clusters || slices.Equal(got.clusters.Bytes(), want.clusters.Bytes()), "other clusters"))
}

func TestATapLeavesTheClustersAsTheyAre(t *testing.T) {
	for seed := uint64(2); seed < 14; seed++ {
		s, alone := newScene(seed), new(cluster.Batch)
		s.options.Compute = compute.Options{Device: compute.CPU, Threads: 2}
		hits := testenv.Must(cluster.Find(t.Context(), s.frames, s.pedestal, alone, s.options)).Hits
		if tapped := s.run(t, s.options.Compute, 1, false, true); !slices.Equal(tapped.clusters.Bytes(), alone.Bytes()) || !slices.Equal(tapped.hits, hits) {
			t.Errorf("seed %d gives other clusters", seed)
		}
	}
}

func TestLargerWindowsGiveTheSamePhotons(t *testing.T) {
	for seed := uint64(2); seed < 14; seed++ {
		s, o := newScene(seed), compute.Options{Device: compute.CPU}
		s.options = cluster.Options{Size: 3}
		want := s.run(t, o, 1, true, false)
		s.options.Size = 7
		got := s.run(t, o, 1, true, false)
		if got.hits = want.hits; differs(got, want, true, false) != "" {
			t.Errorf("seed %d: %s", seed, differs(got, want, true, false))
		}
	}
}
