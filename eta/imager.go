package eta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/photon"
)

// Photon is a placed photon. Those of a Method have their cluster to themselves.
type Photon = photon.Photon

// Imager places photons, and counts them into an image for each energy window.
// It is a cluster.Sink, so it can follow the finder directly. But for Snapshot it is not safe
// for concurrent use, and it is of no use after an error.
type Imager struct {
	options Options
	tables  *Tables // nil if it takes only photons
	workers []*worker
	pieces  []piece
	given   Totals // of the photons that came placed already
	// canvases are counts for all windows. Workers borrow one for each piece, which
	// is faster than atomic additions, and takes less memory than one each.
	canvases chan []uint32
	overflow atomic.Bool
	resolver *resolver     // takes the place of the workers, for Resolve
	groups   *groupCounter // nil without any
	mutex    sync.Mutex    // keeps Snapshot and Write apart
}

// piece is what a worker has placed and not yet handed on.
type piece struct {
	bins    []int
	photons photon.Batch
	_       [64]byte // keeps workers off each other's cache lines
}

// addFrames adds those of the numbers that its photons do not have yet.
func (p *piece) addFrames(numbers []uint64) {
	for _, number := range numbers[p.photons.Len():] {
		p.photons.Add(number, 0)
	}
}

// spareCanvasBytes bounds the memory that is spent on more than one canvas.
const spareCanvasBytes = 256 << 20

func (o Options) bins() int { return len(o.windows()) * o.Shape.Pixels() * o.Zoom * o.Zoom }

// binAt takes a position in 1/pixel.
func (o *Options) binAt(x, y int) int {
	return y*o.Zoom>>fineBits*o.Shape.Cols*o.Zoom + x*o.Zoom>>fineBits
}

func (o Options) canvases() int { return min((o.threads()+1)/2, 1+spareCanvasBytes/(4*o.bins()+1)) }

// NewImager returns an empty Imager.
func NewImager(t *Tables, o Options) (*Imager, error) {
	switch err := o.checkAll(); {
	case err != nil:
		return nil, err
	case t == nil || t.stored.Method == "":
		return nil, errNoTables
	case t.stored.Gain && o.Gain == nil:
		return nil, errors.New("the tables were learnt with a gain map, so they need one")
	case !t.stored.Gain && o.Gain != nil:
		return nil, errors.New("the tables were learnt without a gain map, so they take none")
	}
	canvases := o.canvases()
	if t.stored.Method == Resolve {
		canvases = 1
	}
	m, err := newImager(o, canvases)
	if err != nil {
		return nil, err
	}
	if m.tables = t; t.stored.Method == Resolve {
		m.startResolver()
	} else {
		m.workers = newReading(t.stored.Method, o).newWorkers(o.threads())
	}
	return m, nil
}

var errNoTables = errors.New("the tables are empty; learn them from a flat field, or load saved ones")

func newImager(o Options, canvases int) (*Imager, error) {
	if err := hostmem.Check(fmt.Sprintf("counting %v at a zoom of %d", o.Shape, o.Zoom), canvases*o.bins()*4); err != nil {
		return nil, err
	}
	m := &Imager{options: o, pieces: make([]piece, o.threads()), canvases: make(chan []uint32, canvases)}
	for range cap(m.canvases) {
		m.canvases <- hostmem.Large[uint32](o.bins()) // in huge pages, since photons land all over an image
	}
	var err error
	m.groups, err = newGroupCounter(&m.options)
	return m, err
}

// Add places the photons of a whole source.
func (m *Imager) Add(ctx context.Context, src cluster.Source) error {
	if m.resolver != nil {
		if err := m.adaptTo(ctx, src); err != nil {
			return err
		}
	}
	return m.add(ctx, src, m.options.Compute.Progress)
}

// Write places the photons of a batch.
func (m *Imager) Write(b *cluster.Batch) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.add(context.Background(), cluster.FromMemory(b), nil)
}

func (m *Imager) add(ctx context.Context, src cluster.Source, progress func(int)) error {
	if m.tables == nil {
		return errNoTables
	}
	if m.resolver != nil {
		return m.resolveWindows(ctx, src, progress)
	}
	s := sweep{source: src, progress: progress, block: m.place, endPiece: m.paint}
	if m.handsOn() {
		s.inOrder = func(worker int) error {
			m.pieces[worker].addFrames(m.workers[worker].numbers)
			return m.handOn(&m.pieces[worker].photons)
		}
	}
	return s.run(ctx, m.workers)
}

func (o Options) lists() bool { return o.Sink != nil || o.Photons != nil }

func (m *Imager) handsOn() bool { return m.options.lists() || m.groups != nil }

// handOn also empties the batch.
func (m *Imager) handOn(b *photon.Batch) error {
	if m.groups != nil {
		if err := m.groups.addPhotons(b); err != nil {
			return err
		}
	}
	return m.list(b)
}

// list is handOn but for the groups.
func (m *Imager) list(b *photon.Batch) (err error) {
	defer b.Reset()
	if m.options.Sink != nil {
		err = m.options.Sink.Write(b)
	}
	if m.options.Photons != nil && err == nil {
		err = m.options.Photons(b.Photons())
	}
	return err
}

func (m *Imager) place(worker int, b *block) {
	w, p := m.workers[worker], &m.pieces[worker]
	if w.method == Matched {
		w.restoreEdges(float32(m.tables.stored.MedianEnergy))
	}
	m.tables.lookup.apply(w.kernels, b)
	zoom, usesBlock := max(m.options.Zoom, 1), w.method.usesBlock()
	w.bins(b, zoom, usesBlock)
	width, height := w.shape.Cols*zoom, w.shape.Rows*zoom
	// Only a block that reaches over the edge can place a photon beyond it.
	for i := range b.edgeClusters() {
		if b.windows[i] != 0 && (uint(b.binX[i]) >= uint(width) || uint(b.binY[i]) >= uint(height)) {
			b.windows[i] = 0
			w.totals.OffSensor++
		}
	}
	for window := 0; m.options.Zoom > 0 && window < len(w.windows); window++ {
		p.bins = b.appendBins(p.bins, window, width, window*width*height)
	}
	for i, handsOn := 0, m.handsOn(); handsOn && i < b.n; i++ {
		if x, y := b.position(i, usesBlock); b.windows[i] != 0 {
			p.addFrames(w.numbers[:b.frame[i]+1])
			p.photons.Append(Photon{X: float64(x) / pixel, Y: float64(y) / pixel, Energy: float64(b.energy[i]), Shared: 1})
		}
	}
}

// appendBins has no branch on the window, which would be hard to predict.
func (b *block) appendBins(bins []int, window, width, first int) []int {
	kept := len(bins)
	bins = slices.Grow(bins, b.n)[:kept+b.n]
	for i, windows := range b.windows[:b.n] {
		bins[kept] = first + int(b.binY[i])*width + int(b.binX[i])
		kept += int(windows >> (window & (maxWindows - 1)) & 1)
	}
	return bins[:kept]
}

func (m *Imager) paint(worker int) {
	p := &m.pieces[worker]
	if len(p.bins) == 0 {
		return
	}
	canvas := <-m.canvases
	for _, bin := range p.bins {
		canvas[bin]++
		if canvas[bin] == 0 {
			m.overflow.Store(true)
		}
	}
	m.canvases <- canvas
	p.bins = p.bins[:0]
}

// Totals counts the clusters and photons so far.
func (m *Imager) Totals() (t Totals) {
	if m.resolver == nil {
		return totalsOf(m.given, m.workers)
	}
	_ = m.look(func(_ []uint32, totals Totals) { t = totals }) // Images meets the same error
	return t
}

// Images returns the counts so far, for each energy window. They share the
// Imager's storage, so they are valid until more photons are added.
func (m *Imager) Images() (images []Image, err error) {
	err = m.look(func(counts []uint32, _ Totals) { images = m.options.images(counts) })
	return images, err
}

// Snapshot returns a copy of the Images, and their Totals. It may be called during Find or Write, which it holds up.
func (m *Imager) Snapshot() (images []Image, t Totals, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.copyImages()
}

func (m *Imager) copyImages() (images []Image, t Totals, err error) {
	err = m.look(func(counts []uint32, totals Totals) { images, t = m.options.images(slices.Clone(counts)), totals })
	return images, t, err
}

func (o Options) images(counts []uint32) []Image {
	images := make([]Image, len(o.windows()))
	for i := range images {
		plane := len(counts) / len(images)
		images[i] = Image{o.Shape, o.Zoom, counts[i*plane:][:plane:plane]}
	}
	return images
}

// look calls a function with the counts of all windows, while they stand still.
func (m *Imager) look(at func([]uint32, Totals)) (err error) {
	given := totalsOf(m.given, m.workers)
	if r := m.resolver; r == nil {
		at(m.joinCanvases(), given)
	} else {
		err = r.canvas.Look(func(t resolve.Totals) {
			m.overflow.CompareAndSwap(false, t.Overflows > 0)
			at(r.canvas.Counts, r.totals(t, given))
		})
	}
	if m.overflow.Load() {
		return errors.New("a bin of the image has passed 4,294,967,295 photons; raise the zoom, or split the run")
	}
	return err
}

func (m *Imager) joinCanvases() []uint32 {
	sums := <-m.canvases
	for range cap(m.canvases) - 1 {
		canvas := <-m.canvases
		for i, count := range canvas {
			sums[i] += count
			if sums[i] < count {
				m.overflow.Store(true)
			}
		}
		clear(canvas)
		m.canvases <- canvas
	}
	m.canvases <- sums
	return sums
}

// Image counts photons in Zoom×Zoom bins for each pixel of a sensor.
type Image struct {
	Sensor frame.Shape
	Zoom   int
	Counts []uint32 // in row-major order
}

// Shape returns the rows and columns of bins.
func (m Image) Shape() frame.Shape {
	return frame.Shape{Rows: m.Sensor.Rows * m.Zoom, Cols: m.Sensor.Cols * m.Zoom}
}

// Photons returns the sum of the counts.
func (m Image) Photons() (sum int64) {
	for _, count := range m.Counts {
		sum += int64(count)
	}
	return sum
}
