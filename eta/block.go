package eta

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// A block is small enough to stay in the first-level cache. Its columns have
// room for a vector past the end.
const (
	blockClusters = 248
	columnLength  = blockClusters + simd.Lanes
)

type column[T any] = [columnLength]T

// marks have a bit for each cluster of a block.
type marks [columnLength / 64]uint64

// among yields the marked ones of the first n clusters.
func (m *marks) among(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for word, set := range m {
			for ; set != 0; set &= set - 1 {
				if i := word*64 + bits.TrailingZeros64(set); i >= n || !yield(i) {
					return
				}
			}
		}
	}
}

func (m *marks) set(i int) { m[i/64] |= 1 << (i % 64) }

// block holds clusters as columns, which each step fills in turn.
type block struct {
	cells        [9]column[float32] // the 3×3 around the centre
	scales       [9]column[float32] // their keV per ADU
	centre       column[uint32]     // x in the low half, y in the high
	key          column[uint32]     // of the frame's dither
	energy       column[float32]
	etaX, etaY   column[float32]
	table        column[int32]   // the energy bin
	nodeX, nodeY column[int32]   // where η lies in the tables of ranks
	u, v         column[float32] // the position, from 0 to 1
	windows      column[uint32]  // a bit for each that holds the energy; 0 if the cluster is left out
	corner       column[int32]
	binX, binY   column[int32]
	frame        column[uint64] // a place among the worker's numbers
	onEdge       marks
	saturated    marks
	n            int
}

// Totals counts what an Imager took. Each photon is placed, or left out for one reason, and so is each cluster of
// a method that makes one photon of it. With Resolve, NoGain, NotFinite and Saturated count clusters, and the other reasons photons.
type Totals struct {
	Frames        int64 `json:"frames"`
	Clusters      int64 `json:"clusters"`
	Photons       int64 `json:"photons,omitzero"`    // that were resolved, or came placed already
	Overlapped    int64 `json:"overlapped,omitzero"` // of those photons, the ones that shared their patch
	Placed        int64 `json:"placed"`
	OutsideEnergy int64 `json:"outside_energy"`    // in no window
	NoGain        int64 `json:"no_gain"`           // centred on a pixel without a gain
	NotFinite     int64 `json:"not_finite"`        // holding NaN or infinity
	OffSensor     int64 `json:"off_sensor"`        // placed beyond the sensor's edge
	Saturated     int64 `json:"saturated"`         // holding cluster.Saturated
	NotLone       int64 `json:"not_lone,omitzero"` // left out by Options.Lone

	// These are for Resolve.
	Unresolved    int64 `json:"unresolved,omitzero"`     // about so many photons could not be told from another
	BeyondWindows int64 `json:"beyond_windows,omitzero"` // about so many more left no trace in the windows of the clusters
	OffLine       int64 `json:"off_line,omitzero"`       // lone photons in none of the spectrum's lines, if it has any
	CrowdedFrames int64 `json:"crowded_frames,omitzero"` // with too much light to resolve
}

// reading is what all workers need to take clusters to η.
type reading struct {
	kernels
	method  Method
	shape   frame.Shape
	scale   []float32 // keV per ADU, with a margin of zeros; or nil
	dither  Dither
	seed    uint64
	windows [][2]float32
	uneven  *lighting // where photons teach nothing; or nil
}

// margin is how far the largest cluster reaches past the sensor's edge.
const margin = 4

func newReading(m Method, o Options) *reading {
	r := &reading{kernels: fastKernels, method: m, shape: o.Shape, dither: o.Dither, seed: o.Seed, windows: o.roundedWindows()}
	if o.Compute.Plain {
		r.kernels = plainKernels
	}
	if o.Gain != nil {
		r.scale = make([]float32, (o.Shape.Rows+2*margin)*(o.Shape.Cols+2*margin))
		for i, gain := range o.Gain {
			if scale := 1 / gain; scale > 0 && scale <= math.MaxFloat32 {
				r.scale[r.scaleAt(i%o.Shape.Cols, i/o.Shape.Cols)] = float32(scale)
			}
		}
	}
	return r
}

func (o Options) roundedWindows() (windows [][2]float32) {
	for _, w := range o.windows() {
		windows = append(windows, [2]float32{roundUp(w.Lo), roundUp(w.Hi)})
	}
	return windows
}

// roundUp returns the float32 limit that sorts every float32 as limit does.
func roundUp(limit float64) float32 {
	rounded := float32(limit)
	if float64(rounded) < limit {
		return math.Nextafter32(rounded, float32(math.Inf(1)))
	}
	return rounded
}

func (r *reading) scaleAt(x, y int) int { return (y+margin)*(r.shape.Cols+2*margin) + x + margin }

func split(centre uint32) (x, y int) { return int(centre & 0xFFFF), int(centre >> 16) }

// worker takes frames to blocks of η on one goroutine.
type worker struct {
	block block // first, to start on a cache line
	*reading
	scratch cluster.Batch
	layout  cluster.Layout
	numbers []uint64 // of the frames in its piece of work
	totals  Totals
}

func (r *reading) newWorkers(count int) []*worker {
	workers := make([]*worker, count)
	for i := range workers {
		workers[i] = &worker{reading: r}
	}
	return workers
}

// totalsOf adds those of some workers to t.
func totalsOf(t Totals, workers []*worker) Totals {
	for _, w := range workers {
		t.Frames += w.totals.Frames
		t.Clusters += w.totals.Clusters
		t.OutsideEnergy += w.totals.OutsideEnergy
		t.NoGain += w.totals.NoGain
		t.NotFinite += w.totals.NotFinite
		t.Saturated += w.totals.Saturated
		t.OffSensor += w.totals.OffSensor
	}
	t.Placed = t.Clusters + t.Photons - t.NotLone - t.OutsideEnergy - t.NoGain - t.NotFinite - t.OffSensor - t.Saturated
	return t
}

// add loads a frame, and visits each block that fills up.
func (w *worker) add(f cluster.Frame, visit func(*block)) error {
	b, stride := &w.block, f.Layout.RecordBytes()
	w.layout, w.numbers = f.Layout, append(w.numbers, f.Number)
	w.totals.Frames++
	// A .clust file keeps only 32 bits of a frame's number.
	key := mix(mix(mix(uint32(f.Number))^uint32(w.seed)) ^ uint32(w.seed>>32))
	for records := f.Records; len(records) > 0; {
		count := min(len(records)/stride, blockClusters-b.n)
		fill(b.key[b.n:][:count], key)
		fill(b.frame[b.n:][:count], uint64(len(w.numbers)-1))
		w.load(records, count)
		records = records[count*stride:]
		if b.n == blockClusters {
			if err := w.flush(visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func fill[T any](values []T, value T) {
	values[0] = value
	for done := 1; done < len(values); done *= 2 {
		copy(values[done:], values[:done])
	}
}

// load appends the first count records to the block.
func (w *worker) load(records []byte, count int) {
	b, t, stride := &w.block, w.layout.Type, w.layout.RecordBytes()
	records = records[:count*stride]
	clear(b.energy[b.n:][:count])
	if whole := count &^ (simd.Lanes - 1); whole > 0 && w.transpose != nil && w.layout.Size == 3 && t.Size() == 4 {
		w.transpose(b, records, whole, t == frame.Int32, w.method.usesBlock())
		records, b.n = records[whole*stride:], b.n+whole
	}
	switch t {
	case frame.Int32:
		loadAs[int32](w, records)
	case frame.Float32:
		loadAs[float32](w, records)
	case frame.Int16:
		loadAs[int16](w, records)
	default:
		loadAs[float64](w, records)
	}
	b.n += len(records) / stride
}

// loadAs stores records after the block's last. As energy it stores what lies outside the 3×3.
func loadAs[Stored int16 | int32 | float](w *worker, records []byte) {
	b, size, stride := &w.block, w.layout.Size, w.layout.RecordBytes()
	valuesAt := stride - size*size*w.layout.Type.Size()
	var v [9]float32
	for i := b.n; len(records) > 0; i, records = i+1, records[stride:] {
		stored := unsafeslice.As[Stored](records[valuesAt:stride])
		b.centre[i], b.corner[i] = binary.LittleEndian.Uint32(records), int32(middle(&v, stored, size, w.method))
		for cell, value := range v {
			b.cells[cell][i] = value
		}
		if size <= 3 {
			continue
		}
		if !w.method.usesBlock() {
			b.energy[i] = rimEnergy(w, stored, b.centre[i])
		}
		if holdsMark(stored) {
			b.cells[4][i] = cluster.Saturated // since the kernels see only the 3×3
		}
	}
}

func holdsMark[Stored int16 | int32 | float](stored []Stored) bool {
	saturated := int32(cluster.Saturated)
	mark := Stored(saturated)
	return int32(mark) == saturated && slices.Contains(stored, mark)
}

func rimEnergy[Stored int16 | int32 | float](w *worker, stored []Stored, centre uint32) (sum float32) {
	x, y := split(centre)
	size, reach := w.layout.Size, w.layout.Size/2
	corrected := w.scale != nil && x < w.shape.Cols && y < w.shape.Rows // flush refuses the others
	for dy := -reach; dy <= reach; dy++ {
		for dx := -reach; dx <= reach; dx++ {
			if dx == -1 && dy >= -1 && dy <= 1 {
				dx = 2
			}
			value := float32(stored[(dy+reach)*size+dx+reach])
			if corrected {
				value = float32(value * w.scale[w.scaleAt(x+dx, y+dy)])
			}
			sum += value
		}
	}
	return sum
}

// flush takes the loaded clusters to η, visits them and empties the block.
func (w *worker) flush(visit func(*block)) error {
	b := &w.block
	defer func() { b.n = 0 }()
	if b.n == 0 {
		return nil
	}
	if err := w.findEdges(); err != nil {
		return err
	}
	w.findSaturated(b) // before a gain of 0 can hide the mark
	// Dither is there for the ratios. The energy is more exact without it.
	if w.scale == nil {
		w.sum(b)
	} else {
		w.sumScaled(b, w.scale[w.scaleAt(-1, -1):], w.shape.Cols+2*margin)
	}
	if t := w.layout.Type; w.dither != NoDither && (t == frame.Int32 || t == frame.Int16) {
		if w.dither == Truncated {
			ditherTruncated(b)
		} else {
			w.ditherRounded(b)
		}
	}
	if w.scale != nil {
		w.rescale(b)
	}
	w.measure(b, w.method)
	w.choose()
	visit(b)
	return nil
}

// choose marks the windows of each cluster, and counts those that are left out.
func (w *worker) choose() {
	b := &w.block
	w.totals.Clusters += int64(b.n)
	clear(b.windows[:])
	fill(b.energy[b.n:][:simd.Lanes], float32(math.NaN())) // so that no kernel counts the rest of a vector
	for bit, window := range w.windows {
		w.mark(b, window[0], window[1], 1<<bit)
	}
	var noGain int64
	if w.scale != nil {
		for i, scale := range b.scales[4][:b.n] {
			if scale == 0 {
				b.windows[i], b.energy[i] = 0, float32(math.NaN())
				noGain++
			}
		}
	}
	var saturated int64
	for i := range b.saturated.among(b.n) {
		if w.scale == nil || b.scales[4][i] != 0 {
			b.windows[i], b.energy[i] = 0, float32(math.NaN())
			saturated++
		}
	}
	finite, kept := w.count(b)
	w.totals.Saturated += saturated
	w.totals.NoGain += noGain
	w.totals.NotFinite += int64(b.n) - finite - noGain - saturated
	w.totals.OutsideEnergy += finite - kept
}
