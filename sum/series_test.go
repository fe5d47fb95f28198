package sum

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/region"
)

func poisson(r *rand.Rand, mean float64) (n int) {
	for left := mean - r.ExpFloat64(); left > 0; left -= r.ExpFloat64() {
		n++
	}
	return n
}

// pulls gathers how many of their errors some values are off.
type pulls struct{ n, sum, squares float64 }

func (p *pulls) add(v Value, truth float64) {
	pull := (v.Sum - truth) / v.Error
	p.n, p.sum, p.squares = p.n+1, p.sum+pull, p.squares+pull*pull
}

func (p pulls) check(t *testing.T, what string) {
	t.Helper()
	if mean, rms := p.sum/p.n, math.Sqrt(p.squares/p.n); !(math.Abs(mean) < 0.35 && rms > 0.8 && rms < 1.2) {
		t.Errorf("the pulls of %s have a mean of %.2f and an rms of %.2f", what, mean, rms)
	}
}

// The light is a spot whose strength alternates, each photon shares its charge with the next pixel, and every fifth frame lacks most of the spot.
func TestErrorsAreTrueAndLostPacketsMakeNoDip(t *testing.T) {
	const frames, level, signal, noise = 1200, 3000, 1000, 15
	rng, shape := rand.New(rand.NewPCG(7, 8)), frame.Shape{Rows: 32, Cols: 32}
	pixels, photons := shape.Pixels(), func(f int) float64 { return 200 + 150*float64(f%2) }
	values := filled(frames*pixels, func() uint16 { return uint16(level + 0.5 + noise*rng.NormFloat64()) })
	for f := range frames {
		for range poisson(rng, photons(f)) {
			at, part := f*pixels+int(16+2.5*rng.NormFloat64())*shape.Cols+int(16+2.5*rng.NormFloat64()), uint16(rng.IntN(signal))
			values[at], values[at+1] = values[at]+part, values[at+1]+signal-part
		}
	}
	src := testenv.Spoilt(testenv.Must(frame.FromMemory(shape, values)), "", func(f int, _ []byte, m *frame.Meta) {
		if f%5 == 1 {
			m.LostPackets, m.Lost = 1, append(m.Lost, frame.Span{Start: 14 * shape.Cols, End: 18 * shape.Cols})
		}
	})
	for _, rule := range []string{"cycle=300", "cycle=1200"} {
		var whole, lacking, groups pulls
		next := uint64(0)
		o := Options{Wanted: Wanted{Groups: sorter(src, rule), Regions: region.Whole(shape), NoImages: true}, Threshold: "fixed",
			Pedestal: energy.Constants{Shape: shape, Planes: [][]float64{slices.Repeat([]float64{level}, pixels)}}}
		o.EachFrame = func(p *Point) error {
			if p.Number != next || (p.Regions[0].Present < 1) != (next%5 == 1) {
				t.Fatalf("frame %d is %+v", next, p)
			}
			map[bool]*pulls{false: &whole, true: &lacking}[next%5 == 1].add(p.Regions[0], signal*photons(int(next)))
			next++
			return nil
		}
		r, _ := sumOf(t, src, o)
		for g := range r.Len() {
			groups.add(r.Region(g, 0), signal*photons(g)*float64(r.FramesOf(g)))
		}
		whole.check(t, "whole frames")
		lacking.check(t, "frames with a lost packet")
		groups.check(t, rule)
		if r.Images != nil || next != frames {
			t.Errorf("%d images, and %d points", len(r.Images), next)
		}
	}
}

func TestErrorsFollowAScanThatStartsInTheDark(t *testing.T) {
	const frames, level, signal, noise = 450, 3000, 1000, 15
	rng, shape := rand.New(rand.NewPCG(13, 14)), frame.Shape{Rows: 160, Cols: 160}
	pixels, photons := shape.Pixels(), func(f int) float64 { return []float64{0, 2000, 200}[3*f/frames] }
	values := filled(frames*pixels, func() uint16 { return uint16(level + 0.5 + noise*rng.NormFloat64()) })
	for f := range frames {
		for range poisson(rng, photons(f)) {
			values[f*pixels+rng.IntN(pixels)] += signal
		}
	}
	var steps [3]pulls
	sumOf(t, testenv.Must(frame.FromMemory(shape, values)), Options{Wanted: Wanted{Regions: region.Whole(shape), EachFrame: func(p *Point) error {
		steps[3*p.Number/frames].add(p.Regions[0], float64(level*pixels)+signal*photons(int(p.Number)))
		return nil
	}}})
	for i, step := range steps {
		step.check(t, fmt.Sprint("step ", i))
	}
}

func TestTheErrorOfAGroupIncludesTheBeamsJitter(t *testing.T) {
	const frames, each = 8000, 40
	rng, shape, beam, drawn := rand.New(rand.NewPCG(9, 10)), frame.Shape{Rows: 8, Cols: 8}, 0.0, 0
	src := testenv.Must(frame.FromMemory(shape, filled(frames*64, func() uint8 {
		if drawn++; drawn%64 == 1 {
			beam = 10 * rng.Float64()
		}
		return uint8(poisson(rng, beam))
	})))
	r, _ := sumOf(t, src, Options{Wanted: Wanted{Groups: sorter(src, "block=40"), Regions: region.Whole(shape)}})
	var groups pulls
	for g := range r.Len() {
		groups.add(r.Region(g, 0), 5*64*each)
	}
	groups.check(t, "blocks")
}

func TestASnapshotIsTheSumSoFar(t *testing.T) {
	shape := frame.Shape{Rows: 2, Cols: 2}
	src := testenv.Must(frame.FromMemory(shape, slices.Repeat([]int16{1, 2, 3, -4}, 400)))
	var summer *Summer
	check := func(r *Result, err error) {
		if testenv.Check(t, err); !slices.Equal(r.Images[0].Whole, []int64{r.Frames, 2 * r.Frames, 3 * r.Frames, -4 * r.Frames}) ||
			r.Region(0, 0).Sum != float64(2*r.Frames) || r.Region(0, 0).Frames != r.Frames {
			t.Errorf("%d frames give %v and %+v", r.Frames, r.Images, r.Region(0, 0))
		}
	}
	summer = testenv.Must(NewSummer(src, Options{Wanted: Wanted{Regions: region.Whole(shape)},
		Compute: compute.Options{Batch: 70, Progress: func(int) { check(summer.Snapshot()) }}}))
	r, _, err := summer.Run(t.Context())
	check(r, err)
	_, err = summer.Snapshot()
	testenv.WantError(t, err, "ended")
}

func TestPhotonsAreCountedInTheirWindowAndRegions(t *testing.T) {
	shape := frame.Shape{Rows: 2, Cols: 3}
	var b photon.Batch
	for number := range uint64(8) {
		b.Add(number, 0)
		for _, p := range [][3]float64{{0.5, 0.5, 8}, {1.5, 1.9, 8}, {2.5, 0.5, 8}, {1.5, 0.5, 9}}[:1+3*(number%2)] {
			b.Append(photon.Photon{X: p[0], Y: p[1], Energy: p[2], Shared: 1})
		}
	}
	c := testenv.Must(NewCounter(shape, CounterOptions{Most: new(9.0), Wanted: Wanted{
		Groups:  testenv.Must(group.NewSorter(group.Rule{Kind: group.Cycle, N: 2}, group.Run{Frames: 8})),
		Mask:    frame.Mask{Shape: shape, Bad: []bool{false, false, true, false, false, false}},
		Regions: testenv.Must(region.FromRectangles(shape, image.Rect(0, 0, 3, 2), image.Rect(1, 0, 2, 2))),
	}}))
	testenv.Check(t, c.Write(&b))
	r := c.Result()
	outside, masked := c.LeftOut()
	if !slices.Equal(r.Images[1].Whole, []int64{4, 0, 0, 0, 4, 0}) || outside != 4 || masked != 4 ||
		r.Region(0, 0) != (Value{4, 2, 4, 5, 1, 0}) || r.Region(1, 1) != (Value{4, 2, 4, 2, 1, 0}) {
		t.Errorf("%+v, less %d and %d photons", r, outside, masked)
	}
	b.Append(photon.Photon{X: 3, Shared: 1})
	testenv.WantError(t, c.Write(&b), "not on the sensor")
}
