package shard

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

var long = flag.Bool("long", false, "measure the agreement of shards on the runs that the manual lists")

// drifting is a synthetic run at the standard flux.
type drifting struct {
	side, size, samples, position, frames int
	drift                                 float64
	threshold                             cluster.Threshold
	recoverAfter                          int
}

type agreement struct {
	clusters, differ, settled int
	stalled                   bool
}

func (d drifting) String() string {
	return fmt.Sprintf("size %d samples %d drift %v %s", d.size, d.samples, d.drift, d.threshold)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// measure compares the frames after the position, in a shard and in the whole run.
func (d drifting) measure(t *testing.T) (a agreement) {
	run := synth.Standard().Resized(frame.Shape{Rows: d.side, Cols: d.side})
	run.Drift = d.drift
	data, cpu := must(run.Data(d.position+d.frames)), compute.Options{Device: compute.CPU, Threads: 1}
	darks, _, err := pedestal.Measure(t.Context(), must(run.Darks(d.samples)), pedestal.Options{Samples: d.samples, Compute: cpu})
	if err != nil {
		t.Fatal(err)
	}
	o := cluster.Options{Size: d.size, Threshold: d.threshold, RecoverAfter: d.recoverAfter, Compute: cpu}
	type place struct {
		frame uint64
		x, y  int
	}
	each := func(visit func(place, cluster.Cluster)) cluster.Sink {
		return cluster.SinkFunc(func(b *cluster.Batch) error {
			if b.Frame(b.Len()-1).Number > uint64(d.position) {
				b = b.Clone()
			}
			for i := range b.Len() {
				for j, f := 0, b.Frame(i); j < f.Len() && f.Number > uint64(d.position); j++ {
					visit(place{f.Number, f.At(j).X(), f.At(j).Y()}, f.At(j))
				}
			}
			return nil
		})
	}
	whole := map[place]cluster.Cluster{}
	summary := must(cluster.Find(t.Context(), data, darks, each(func(p place, c cluster.Cluster) { whole[p] = c }), o))
	a.clusters, a.stalled = len(whole), len(summary.Health.Stalls) > 0

	start, settled, err := Settle(t.Context(), data, d.position, darks, o, func(int) func(int) { return nil })
	if err != nil {
		t.Fatal(err)
	}
	must(cluster.Find(t.Context(), must(frame.Slice(data, d.position, math.MaxInt)), start, each(func(p place, c cluster.Cluster) {
		other, same := whole[p]
		delete(whole, p)
		for cell := 0; same && cell < d.size*d.size; cell++ {
			same = math.Abs(c.Value(cell)-other.Value(cell)) <= 1
		}
		if !same {
			a.differ++
		}
	}), o))
	a.differ, a.settled = a.differ+len(whole), settled
	t.Logf("%+v", a)
	if a.clusters < 10_000 || a.differ*10_000 > a.clusters {
		t.Errorf("%d of %d clusters differ, after settling on %d frames", a.differ, a.clusters, a.settled)
	}
	return a
}

// By its position, each run has drifted too far for the darks to follow.
func TestShardAgreesUnderDrift(t *testing.T) {
	before := 0
	for _, size := range []int{3, 5, 7, 9} {
		if size > 3 && testenv.Race {
			break
		}
		d := drifting{side: 28, size: size, samples: 160, position: 24_000, frames: 2500, drift: 0.004, threshold: cluster.Track}
		t.Run(d.String(), func(t *testing.T) {
			a := d.measure(t)
			if a.stalled || a.settled < max(before, 5*d.samples) || a.settled > d.position/2 {
				t.Errorf("settled on %d frames, and smaller windows on %d; stalled: %v", a.settled, before, a.stalled)
			}
			before = a.settled
		})
	}
}

func TestShardAgreesByDefaultWithoutGoingFarBack(t *testing.T) {
	for _, d := range []drifting{
		{side: 28, size: 3, samples: 160, position: 24_001, frames: 2500, drift: 0.004},
		{side: 28, size: 9, samples: 160, position: 15_000, frames: 2500, drift: 0.03},
		{side: 12, size: 3, samples: 64, position: 110_000, frames: 6000, drift: 0.1},
	} {
		d.threshold = cluster.Auto
		t.Run(d.String(), func(t *testing.T) {
			if a := d.measure(t); a.settled > 6500 {
				t.Errorf("%+v", a)
			}
		})
		if testenv.Race {
			break
		}
	}
}

func TestShardOfStalledRunSettlesFromItsStart(t *testing.T) {
	d := drifting{side: 28, size: 9, samples: 160, position: 6000, frames: 2000, drift: 0.03, threshold: cluster.Track}
	if a := d.measure(t); !a.stalled || a.settled != d.position {
		t.Errorf("%+v", a)
	}
}

func TestShardRecoversWhenTheWholeRunDoes(t *testing.T) {
	d := drifting{side: 28, size: 9, samples: 64, position: 6000, frames: 2000, drift: 0.004, recoverAfter: 40, threshold: cluster.Fixed}
	if a := d.measure(t); a.settled == d.position || a.settled%d.recoverAfter != 0 {
		t.Errorf("%+v", a)
	}
}

func TestShardFarIntoADriftStillSettlesNearby(t *testing.T) {
	if testenv.Race {
		t.Skip("too slow")
	}
	d := drifting{side: 12, size: 3, samples: 64, position: 110_000, frames: 6000, drift: 0.1, threshold: cluster.Track}
	if a := d.measure(t); a.stalled || a.settled > 2000 {
		t.Errorf("%+v", a)
	}
}

func TestLongAgreement(t *testing.T) {
	if !*long {
		t.Skip("give -long")
	}
	for _, d := range []drifting{
		{size: 3, samples: 1000}, {size: 5, samples: 1000}, {size: 7, samples: 1000}, {size: 9, samples: 1000},
		{size: 7, samples: 250}, {size: 9, samples: 250}, {size: 3, samples: 1000, threshold: cluster.Fixed},
		{size: 3, samples: 1000, threshold: cluster.Auto}, {size: 9, samples: 1000, threshold: cluster.Auto},
	} {
		d.threshold = cmp.Or(d.threshold, cluster.Track)
		d.side, d.position, d.frames, d.drift = 96, 60_000, 3000, 0.004
		t.Run(d.String(), func(t *testing.T) { d.measure(t) })
	}
}
