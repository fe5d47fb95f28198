package eta

import (
	"context"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
)

// windowResolver resolves clusters. It lays a frame's windows out on the sensor, all other pixels of which are absent.
type windowResolver struct {
	*resolve.Resolver
	laid     finder.Frame
	values   []float32 // of one window
	ordered  bool
	first    int      // the first cluster that is laid out
	totals   Totals   // of the clusters
	numbers  []uint64 // of the frames since the last hand-over
	ends     []int
	records  []resolve.Record
	ofFrames [][]resolve.Record
}

type windowResolvers struct {
	all     []*windowResolver
	workers []*worker
}

var unknown = math.Float32frombits(commonmode.AbsentBits)

func isUnknown(value float32) bool { return math.Float32bits(value) == commonmode.AbsentBits }

func newWindowResolvers(rule *resolve.Rule, o Options) (w windowResolvers) {
	const mostPixels = 128 << 20 // in all, since each thread takes 12 bytes for each
	threads, peakStride := max(1, min(o.threads(), mostPixels/o.Shape.Pixels())), (o.Shape.Cols+63)/64*8
	for _, r := range resolve.NewResolvers(rule, o.Compute.Plain, threads) {
		w.all = append(w.all, &windowResolver{Resolver: r, laid: finder.Frame{Stride: o.Shape.Cols, PeakStride: peakStride, Places: make([][]uint32, 1)}})
	}
	w.workers = (&reading{method: Resolve}).newWorkers(threads)
	return w
}

// run resolves a source into a canvas and for a sink, any of which may be nil.
func (w windowResolvers) run(ctx context.Context, src cluster.Source, progress func(int), canvas *resolve.Canvas, sink func([]uint64, [][]resolve.Record) error) error {
	s := sweep{source: src, progress: progress, frame: func(worker int, f cluster.Frame) error {
		r := w.all[worker]
		if err := checkOnSensor(f, r.Shape); err != nil {
			return err
		}
		if r.ordered = sink != nil; sink == nil {
			r.records, r.numbers, r.ends = r.records[:0], r.numbers[:0], r.ends[:0]
		}
		before := len(r.records)
		if counts := r.add(f); canvas != nil {
			canvas.Add(r.records[before:], counts)
		}
		return nil
	}}
	if sink != nil {
		s.inOrder = func(worker int) error { return w.all[worker].handOn(sink) }
	}
	return s.run(ctx, w.workers)
}

func checkOnSensor(f cluster.Frame, sensor frame.Shape) error {
	for i := range f.Len() {
		if c := f.At(i); c.X() >= sensor.Cols || c.Y() >= sensor.Rows {
			return outsideSensor(f.Number, c.X(), c.Y(), sensor)
		}
	}
	return nil
}

func (r *windowResolver) handOn(sink func([]uint64, [][]resolve.Record) error) error {
	r.ofFrames = r.ofFrames[:0]
	start := 0
	for _, end := range r.ends {
		r.ofFrames, start = append(r.ofFrames, r.records[start:end]), end
	}
	numbers := r.numbers
	r.records, r.numbers, r.ends = r.records[:0], r.numbers[:0], r.ends[:0]
	return sink(numbers, r.ofFrames)
}

// add appends a frame's records. Windows that contradict each other are not of one exposure, and are resolved apart.
func (r *windowResolver) add(f cluster.Frame) (counts resolve.Counts) {
	if r.laid.Values == nil {
		r.laid.Values, r.laid.Peaks = slices.Repeat([]float32{unknown}, r.Shape.Pixels()), make([]byte, r.Shape.Rows*r.laid.PeakStride)
	}
	r.first, r.totals.Clusters = 0, r.totals.Clusters+int64(f.Len())
	for i := range f.Len() {
		if !r.read(f, i) {
			r.totals.NotFinite++
			continue
		}
		if !r.fits(f, i) {
			r.resolveLaid(f, i, &counts)
		}
		r.lay(f, i)
	}
	r.resolveLaid(f, f.Len(), &counts)
	r.numbers, r.ends = append(r.numbers, f.Number), append(r.ends, len(r.records))
	return counts
}

// read takes a cluster's values, and reports whether they are finite.
func (r *windowResolver) read(f cluster.Frame, i int) bool {
	r.values = appendCells(r.values[:0], f.At(i))
	return !slices.ContainsFunc(r.values, func(value float32) bool { return !(abs(value) <= math.MaxFloat32) })
}

// appendCells appends a cluster's values, with 0 for -0.
func appendCells(values []float32, c cluster.Cluster) []float32 {
	switch layout := c.Layout(); layout.Type {
	case frame.Int32:
		for _, value := range unsafeslice.As[int32](c.Values()) {
			values = append(values, float32(value))
		}
	case frame.Float32:
		for _, value := range unsafeslice.As[float32](c.Values()) {
			values = append(values, value+0)
		}
	default:
		for cell := range layout.Size * layout.Size {
			values = append(values, float32(c.Value(cell))+0)
		}
	}
	return values
}

// eachRow visits the part of each row of a window that is on the sensor.
func (r *windowResolver) eachRow(f cluster.Frame, i int, visit func(laid []float32, cell, x, y int)) {
	c, size := f.At(i), f.Layout.Size
	left, top := c.X()-size/2, c.Y()-size/2
	first, end := max(left, 0), min(left+size, r.Shape.Cols)
	for y := max(top, 0); y < min(top+size, r.Shape.Rows); y++ {
		visit(r.laid.Values[y*r.Shape.Cols:][first:end], (y-top)*size+first-left, first, y)
	}
}

func (r *windowResolver) peak(x, y int) (*byte, byte) {
	return &r.laid.Peaks[y*r.laid.PeakStride+x>>3], 1 << (x & 7)
}

func (r *windowResolver) fits(f cluster.Frame, i int) bool {
	set, bit := r.peak(f.At(i).X(), f.At(i).Y())
	fits := *set&bit == 0
	r.eachRow(f, i, func(laid []float32, cell, _, _ int) {
		for k, value := range laid {
			fits = fits && (isUnknown(value) || value == r.values[cell+k])
		}
	})
	return fits
}

func (r *windowResolver) lay(f cluster.Frame, i int) {
	r.eachRow(f, i, func(laid []float32, cell, _, _ int) { copy(laid, r.values[cell:]) })
	set, bit := r.peak(f.At(i).X(), f.At(i).Y())
	*set |= bit
}

// resolveLaid resolves the clusters before an end, and takes them away again.
func (r *windowResolver) resolveLaid(f cluster.Frame, end int, sum *resolve.Counts) {
	if r.first == end {
		return
	}
	for i := r.first; f.Layout.Size > 3 && i < end; i++ {
		r.eachRow(f, i, r.markPeaks)
	}
	places := r.laid.Places[0][:0]
	for y := range r.Shape.Rows {
		places = finder.AppendPeaks(places, r.laid.Peaks[y*r.laid.PeakStride:][:r.laid.PeakStride], y)
	}
	r.laid.Places[0] = places
	var counts resolve.Counts
	r.records, counts = r.Append(r.records, r.laid, r.ordered)
	sum.Add(counts)
	for i := r.first; i < end; i++ {
		r.eachRow(f, i, func(laid []float32, _, _, _ int) { fill(laid, unknown) })
	}
	clear(r.laid.Peaks)
	r.first = end
}

// markPeaks finds the weaker photons in a row of a large window, by the finder's usual threshold.
func (r *windowResolver) markPeaks(laid []float32, _, left, y int) {
	const sigmas = 5
	for k, value := range laid {
		x, energy := left+k, value
		if r.Scale != nil {
			energy *= r.Scale[y*r.Shape.Cols+x]
		}
		isPeak := energy > sigmas*r.Noise
		for row := max(y-1, 0); isPeak && row <= min(y+1, r.Shape.Rows-1); row++ {
			isPeak = slices.Max(r.laid.Values[row*r.Shape.Cols:][max(x-1, 0):min(x+2, r.Shape.Cols)]) <= value
		}
		if set, bit := r.peak(x, y); isPeak {
			*set |= bit
		}
	}
}
