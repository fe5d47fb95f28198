package eta

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/photon"
)

// Clusters that are enough to show a spectrum, and to rank by.
const enoughForLight, enoughForRanks = 1 << 15, 1 << 17

// exposure is some frames of a run, to learn from.
type exposure struct {
	clusters cluster.Source
	noise    float64         // of a pixel, in the clusters' unit; 0 if it is not known
	hot      []cluster.Pixel // that are not masked from the first frame on
	// resolve passes on the records of each frame, one call at a time.
	resolve func(ctx context.Context, rule *resolve.Rule, visit func([]resolve.Record)) error
	// values returns those of some pixels in each frame. It is nil for a file of clusters.
	values func(ctx context.Context, pixels []int) ([][]float32, error)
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
	var values []float32
	s.Clusters, centres = make([]pileup.Cluster, 0, cluster.Count(src)), make([]sampled, 0, cluster.Count(src))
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
			values = appendCells(values[:0], c)
			if whole, ok := middleOf(c, values, scales, shape.Cols); ok && isApart(taken, x, y, shape) {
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
	if s.Focus = census.Focus(); s.Focus != nil {
		if err = e.expose(ctx, s.Focus, scales); err == nil && s.Focus.IsHotPixel() {
			s.Focus = nil
		}
	}
	return s, centres, err
}

// middleOf reports whether every cell of the 3×3 is a measurement.
func middleOf(c cluster.Cluster, values, scales []float32, cols int) (whole pileup.Cluster, ok bool) {
	size := c.Layout().Size
	whole.X, whole.Y, ok = c.X(), c.Y(), true
	for y := range whole.Cells {
		for x, value := range values[(size/2-1+y)*size+size/2-1:][:3] {
			scale := float32(1)
			if scales != nil {
				scale = scales[(whole.Y-1+y)*cols+whole.X-1+x]
			}
			whole.Cells[y][x], ok = value*scale, ok && scale != 0 && value != cluster.Saturated && abs(value*scale) < largestEnergy
		}
	}
	return whole, ok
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
