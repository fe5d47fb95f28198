package eta

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/photon"
)

// resolving is what the tables of Resolve hold.
type resolving struct {
	Steepness  float32        `json:"steepness"` // of the cloud, as in photonfit.Cloud
	Polynomial [4]float32     `json:"polynomial"`
	Places     *pileup.Places `json:"places"`
	Even       bool           `json:"even"` // from pixel to pixel
}

func (r *resolving) cloud() photonfit.Cloud {
	return photonfit.Cloud{Steepness: r.Steepness, P: r.Polynomial}
}

// Clusters that are enough to show a spectrum, and to rank by.
const enoughForLight, enoughForRanks = 1 << 15, 1 << 17

// exposure is some frames of a run, to learn from.
type exposure struct {
	clusters cluster.Source
	noise    float64         // of a pixel, in the clusters' unit; 0 if it is not known
	hot      []cluster.Pixel // that are not masked from the first frame on
	// resolve passes on the records of each frame, one call at a time.
	resolve func(ctx context.Context, rule *resolve.Rule, visit func([]resolve.Record)) error
}

func exposureOf(src cluster.Source, clusters int, o Options) exposure {
	src = cluster.Thinned(src, clusters)
	return exposure{clusters: src, resolve: func(ctx context.Context, rule *resolve.Rule, visit func([]resolve.Record)) error {
		return newWindowResolvers(rule, o).run(ctx, src, nil, nil, eachFrame(visit))
	}}
}

// scales returns the keV of one ADU in each pixel, 0 where that is not known, or nil without a gain map.
func (o Options) scales() (scales []float32) {
	for _, gain := range o.Gain {
		scale := 1 / gain
		if !(scale > 0 && scale <= math.MaxFloat32) {
			scale = 0
		}
		scales = append(scales, float32(scale))
	}
	return scales
}

// sample returns the whole clusters that lie apart. It also returns the centres of all off the sensor's edge.
func (e exposure) sample(ctx context.Context, o Options) (s pileup.Sample, centres []sampled, err error) {
	src, shape, scales := e.clusters, o.Shape, o.scales()
	if err := Resolve.accepts(src.Layout()); err != nil {
		return s, nil, fmt.Errorf("%s: %w", src.Name(), err)
	}
	census := pileup.Census{Shape: shape, Size: src.Layout().Size, Hits: make([]uint32, shape.Pixels())}
	hot, taken := map[cluster.Pixel]bool{}, make([]bool, shape.Pixels())
	for _, pixel := range e.hot {
		hot[pixel] = true
	}
	var scratch cluster.Batch
	for position := range src.Len() {
		if ctx.Err() != nil {
			return s, nil, fmt.Errorf("stopped reading %s: %w", src.Name(), context.Cause(ctx))
		}
		f, err := src.ReadFrame(position, &scratch)
		if err != nil {
			return s, nil, err
		}
		if err := checkOnSensor(f, shape); err != nil {
			return s, nil, fmt.Errorf("%s: %w", src.Name(), err)
		}
		mark := func(present bool) {
			for i := range f.Len() {
				taken[f.At(i).Y()*shape.Cols+f.At(i).X()] = present
			}
		}
		mark(true)
		for i := range f.Len() {
			c := f.At(i)
			x, y := c.X(), c.Y()
			census.Hits[y*shape.Cols+x]++
			if zoneOf(x, y, shape) == onEdge || len(hot) > 0 && hot[cluster.Pixel{X: x, Y: y}] {
				continue
			}
			centres = append(centres, sampled{centre: uint32(x | y<<16)})
			if whole, ok := middleOf(c, f.Layout.Size, scales, shape.Cols); ok && isApart(taken, x, y, shape) {
				s.Clusters = append(s.Clusters, whole)
			}
		}
		mark(false)
		census.AddFrame(f.Len())
	}
	s.Estimate, s.Noise = census.Estimate(), e.noise
	if scales != nil {
		s.Noise /= robust.RoughMedian(slices.DeleteFunc(slices.Clone(o.Gain), func(gain float64) bool { return !(gain > 0) }))
	}
	if !(s.Noise <= math.MaxFloat32) {
		s.Noise = 0
	}
	return s, centres, nil
}

// middleOf reports whether every cell of the 3×3 is a measurement.
func middleOf(c cluster.Cluster, size int, scales []float32, cols int) (pileup.Cluster, bool) {
	whole := pileup.Cluster{X: c.X(), Y: c.Y()}
	for y := range whole.Cells {
		for x := range whole.Cells[y] {
			value, scale := c.Value((size/2-1+y)*size+size/2-1+x), float32(1)
			if scales != nil {
				scale = scales[(whole.Y-1+y)*cols+whole.X-1+x]
			}
			if whole.Cells[y][x] = float32(value) * scale; scale == 0 || value == cluster.Saturated || !(math.Abs(value*float64(scale)) < largestEnergy) {
				return whole, false
			}
		}
	}
	return whole, true
}

// largestEnergy is far above that of any photon, in any unit.
const largestEnergy = 1e12

func isApart(taken []bool, x, y int, shape frame.Shape) bool {
	near := 0
	for row := max(y-resolve.Reach, 0); row <= min(y+resolve.Reach, shape.Rows-1); row++ {
		for _, is := range taken[row*shape.Cols+max(x-resolve.Reach, 0) : row*shape.Cols+min(x+resolve.Reach+1, shape.Cols)] {
			near += oneIf(is)
		}
	}
	return near == 1
}

// light returns what the lone photons show.
func (e exposure) light(ctx context.Context, o Options) (photon.Light, error) {
	sample, _, err := e.sample(ctx, o)
	light, _ := sample.Light()
	return light, err
}

// evenness says where and along which axes some light can teach.
type evenness struct {
	lighting
	shape  frame.Shape
	remedy Remedy
	axes   [2]bool
}

func evennessOf(centres []sampled, shape frame.Shape) evenness {
	e := evenness{lighting: lightingOf(centres, 1, shape), shape: shape}
	var possible bool
	if e.remedy, possible = e.lighting.remedy(); !possible {
		e.remedy = ShapesOnly
	} else if e.remedy == "" {
		// With few photons, or across the border between two pixels, a focus may not look sharp.
		e.remedy = map[[2]bool]Remedy{{true, true}: ShapesOnly, {true, false}: AlongY, {false, true}: AlongX}[[2]bool{e.narrowX, e.narrowY}]
	}
	e.axes = [2]bool{e.remedy != ShapesOnly && e.remedy != AlongY, e.remedy != ShapesOnly && e.remedy != AlongX}
	return e
}

func (e *evenness) teaches(x, y int) bool {
	return zoneOf(x, y, e.shape) == inside && (e.remedy != EvenPart || !e.isUneven(uint32(x|y<<16)))
}

// places resolves the exposure without ranks, and counts where its photons come to lie.
func (e exposure) places(ctx context.Context, rule *resolve.Rule, light photon.Light, even evenness) (*pileup.Places, error) {
	if even.remedy == ShapesOnly {
		return new(pileup.Places), nil
	}
	var teachers []resolve.Record
	rule.Ranks = new(pileup.Places).Ranks(light, light, false)
	err := e.resolve(ctx, rule, func(records []resolve.Record) {
		for _, r := range records {
			// Beside lines, other energies are mostly of noise and of photons that lost charge, which are not even.
			if even.teaches(int(r.X>>resolve.PositionBits), int(r.Y>>resolve.PositionBits)) && (r.Class != resolve.OffLine || !pileup.HasLines(light)) {
				teachers = append(teachers, r)
			}
		}
	})
	return pileup.Count(teachers, even.axes), err
}

// learn makes the tables of Resolve.
func (e exposure) learn(ctx context.Context, o Options) (*Tables, error) {
	const (
		enoughForCloud = 500
		// Of the photons in a large window, the one nearest to its pixel's middle gives the cluster, so those are even only if few are lost.
		fewLost = 0.1
	)
	sample, centres, err := e.sample(ctx, o)
	if err != nil {
		return nil, err
	}
	light, lone := sample.Light()
	even, cloud := evennessOf(centres, o.Shape), pileup.CloudOfShapes(lone, light.Noise)
	lone = slices.DeleteFunc(lone, func(c pileup.Cluster) bool { return !even.teaches(c.X, c.Y) || !isUsual(light, c.Energy()) })
	if even.remedy != ShapesOnly && len(lone) >= enoughForCloud && (e.clusters.Layout().Size == 3 || sample.Lost < fewLost) {
		cloud = pileup.CloudOfRanks(lone, even.axes)
	}
	learnt := &resolving{cloud.Steepness, cloud.P, new(pileup.Places), even.remedy == "" && isEvenlyLit(centres, o.Shape)}
	t := &Tables{stored: storedTables{Header: tablesHeader, Resolving: learnt, Description: Description{Method: Resolve, Gain: o.Gain != nil,
		EnergyCuts: []float64{}, MedianEnergy: light.Mean, Remedy: even.remedy, Cloud: pileup.Width(cloud), Light: &light}}}
	if len(light.Lines) > 0 {
		t.stored.MedianEnergy = light.Lines[0].Energy
	}
	if learnt.Places, err = e.places(ctx, t.rule(light, o), light, even); err != nil {
		return nil, err
	}
	t.stored.Photons = []int64{max(learnt.Places.Photons(), int64(len(lone)))}
	return t, nil
}

// ruleFor returns that for a sample's light. If that is much brighter than the tables' was, and even, more of the sample
// teaches where photons that overlap come to lie.
func (t *Tables) ruleFor(ctx context.Context, light photon.Light, more func() (exposure, error), o Options) (*resolve.Rule, error) {
	const brighter, crowded = 1.5, 0.025
	rule, learnt := t.rule(light, o), t.stored.Resolving
	if light.Flux < max(brighter*t.stored.Light.Flux, crowded) {
		return rule, nil
	}
	e, err := more()
	if err != nil {
		return nil, err
	}
	_, centres, err := e.sample(ctx, o)
	if err != nil {
		return nil, err
	}
	own, err := e.places(ctx, rule, light, evennessOf(centres, o.Shape))
	if err != nil {
		return nil, err
	}
	rule.Ranks = learnt.Places.WithSharedOf(own).Ranks(light, *t.stored.Light, learnt.Even)
	return rule, nil
}

// isUsual reports whether an energy is that of a line, or else of the upper part of the spectrum, whose shares the noise blurs least.
func isUsual(light photon.Light, energy float64) bool {
	if !pileup.HasLines(light) {
		return energy >= light.Mean && energy <= light.Highest
	}
	return slices.ContainsFunc(light.Lines, func(line photon.Line) bool { return math.Abs(energy-line.Energy) < 3*line.Width })
}

func isEvenlyLit(centres []sampled, shape frame.Shape) bool {
	cols := max(shape.Cols-2, 0)
	counts := make([]float64, max(shape.Rows-2, 0)*cols)
	for _, p := range centres {
		x, y := split(p.centre)
		counts[(y-1)*cols+x-1]++
	}
	return areEven(counts)
}

// rule returns that for a light.
func (t *Tables) rule(light photon.Light, o Options) *resolve.Rule {
	learnt := t.stored.Resolving
	rule := &resolve.Rule{Shape: o.Shape, Model: pileup.Model(light, learnt.cloud()), Ranks: learnt.Places.Ranks(light, *t.stored.Light, learnt.Even),
		Noise: float32(light.Noise), Scale: o.scales(), Seed: mix(uint32(o.Seed) ^ mix(uint32(o.Seed>>32)))}
	if pileup.HasLines(light) {
		rule.Typical = float32(light.Mean / light.Noise)
	}
	return rule
}

// lightFor returns a sample's own light, unless that has too few photons and the tables had more.
func (t *Tables) lightFor(ctx context.Context, sample exposure, o Options) (photon.Light, error) {
	const enough = 200
	light, err := sample.light(ctx, o)
	if light.Photons < min(enough, t.stored.Light.Photons) || !pileup.IsMoreThanNoise(light) && pileup.IsMoreThanNoise(*t.stored.Light) {
		light = *t.stored.Light
	}
	return light, err
}

// spectrum is wholeSpectrum for any method.
func (t *Tables) spectrum(ctx context.Context, e exposure, o Options) (spectrum, error) {
	if len(o.Windows) == 0 || t.stored.Method != Resolve {
		return newReading(t.stored.Method, o).wholeSpectrum(ctx, e.clusters, o)
	}
	light, err := t.lightFor(ctx, e, o)
	if err != nil {
		return nil, err
	}
	var all []sampled
	err = e.resolve(ctx, t.rule(light, o), func(records []resolve.Record) {
		for _, r := range records {
			if r.Energy > 0 {
				all = append(all, sampled{energy: r.Energy})
			}
		}
	})
	return spectrumOf(all), err
}
