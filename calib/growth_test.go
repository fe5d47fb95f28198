package calib_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// tiled is a large sensor that repeats the inner pixels of a small one. A frame has a cluster in each pixel of one row.
type tiled struct {
	cluster.Source // of the small sensor
	small          *sensor
	shape          frame.Shape
	framesRead     int
}

func newTiled(shape frame.Shape, photons int) *tiled {
	s := newSensor(0.27)
	s.photons = photons
	for pixel := range s.gains { // so that the tiles fit together
		s.gains[pixel] = s.gains[pixel/12%7*12+pixel%12%10]
	}
	return &tiled{Source: s.clusters(8.05), small: s, shape: shape}
}

func (t *tiled) original(x, y int) int { return (1+y%7)*12 + 1 + x%10 }
func (t *tiled) Len() int              { return t.shape.Rows * t.small.photons }
func (t *tiled) Count(int) int         { return t.shape.Cols }

func (t *tiled) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	t.framesRead++
	all, err := t.Source.ReadFrame(0, nil)
	from, y := unsafeslice.As[int32](all.Records)[position/t.shape.Rows*len(t.small.gains)*10:], position%t.shape.Rows
	scratch.Reset(t.Layout())
	f := scratch.Add(uint64(position), t.shape.Cols)
	for x, words := 0, unsafeslice.As[int32](f.Records); x < t.shape.Cols; x++ {
		copy(words[10*x:][:10], from[10*t.original(x, y):])
		words[10*x] = int32(x | y<<16)
	}
	return f, err
}

// peakHeap returns by how many bytes the heap grows at most, garbage included.
func peakHeap(work func()) int {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	heap := func() int { metrics.Read(sample); return int(sample[0].Value.Uint64()) }
	runtime.GC()
	before, peak, done := heap(), 0, make(chan struct{})
	go func() { defer close(done); work() }()
	for {
		select {
		case <-done:
			return peak - before
		case <-time.After(200 * time.Microsecond):
			peak = max(peak, heap())
		}
	}
}

var copper = calib.Options{Energies: []float64{8.05}}

func TestClustersOfALargeSensorTakeLittleMemory(t *testing.T) {
	testenv.Long(t)
	from := newTiled(frame.Shape{Rows: 200, Cols: 250}, 80)
	var p *calib.Peaks
	var err error
	if peak, most := peakHeap(func() { p, err = calib.FromClusters(t.Context(), from, copper) }), 475*from.shape.Pixels()+20<<20; peak > most {
		t.Errorf("it took %d bytes, not at most %d", peak, most)
	}
	testenv.Check(t, err)
	squares, good := 0.0, 0.0
	for pixel, position := range p.Lines[0].Position {
		if off := position/8.05/from.small.gains[from.original(pixel%250, pixel/250)] - 1; !math.IsNaN(off) {
			squares, good = squares+off*off, good+1
		}
	}
	if rms := math.Sqrt(squares / good); good < 0.98*200*250 || rms > 0.03 {
		t.Errorf("%v pixels have gains, which are off by %.2f%% rms", good, 100*rms)
	}
}

func TestASensorTooLargeForTheMemoryIsRefusedAtOnce(t *testing.T) {
	if hostmem.Available() > 100e9 {
		t.Skip("this machine could calibrate the largest sensor")
	}
	from := newTiled(frame.Shape{Rows: 16384, Cols: 16384}, 100)
	for _, shape := range []frame.Shape{from.shape, {}} {
		o := copper
		o.Shape, from.framesRead = shape, 0
		_, err := calib.FromClusters(t.Context(), scattered{from}, o)
		testenv.WantError(t, err, "calibrating 16384x16384 pixels needs 12", "GB of memory")
		if !errors.As(err, new(hostmem.Error)) || from.framesRead > 40 {
			t.Errorf("%v, after %d frames", err, from.framesRead)
		}
	}
}

// scattered starts with the last row, since the first clusters of a real run lie all over the sensor.
type scattered struct{ *tiled }

func (s scattered) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	return s.tiled.ReadFrame(s.Len()-1-position, scratch)
}

func TestTooFewPhotonsAreRefusedBeforeTheSpectraAreMade(t *testing.T) {
	from := newTiled(frame.Shape{Rows: 1000, Cols: 1000}, 2)
	var err error
	if peak := peakHeap(func() { _, err = calib.FromClusters(t.Context(), from, copper) }); peak > 40<<20 {
		t.Errorf("it took %d bytes", peak)
	}
	testenv.WantError(t, err, "too few photons, 2,000,000 in 1,000,000 pixels", "1,500,000,000 for this sensor")
	if !errors.Is(err, calib.ErrNoPeak) {
		t.Errorf("got %v", err)
	}
}

func TestTooFewPhotonsAreRefusedBeforeEveryPixelIsFitted(t *testing.T) {
	testenv.Long(t)
	s := newSensor(0.08)
	s.photons = 12
	small := s.spectra(hist.Subtracted, hist.Axis{Bins: 50, Lo: 700, Hi: 1700}, 8.05)
	h := testenv.Must(hist.New(frame.Shape{Rows: 2500, Cols: small.Pixels()}, small.Axis, hist.Subtracted))
	copy(h.Counts, slices.Repeat(small.Counts, h.Rows))
	var err error
	if peak := peakHeap(func() { _, err = calib.FromSpectra(t.Context(), h, copper) }); peak > 30*h.Pixels() {
		t.Errorf("it took %d bytes, which is room for the fits of all pixels", peak)
	}
	testenv.WantError(t, err, "too few photons", "needs about 40 photons in each pixel")
}

func TestASpotOnADarkSensorIsCalibrated(t *testing.T) {
	s, o := newSensor(0.27), copper
	s.photons, o.Shape = 200, frame.Shape{Rows: 100, Cols: 100}
	p := testenv.Must(calib.FromClusters(t.Context(), s.clusters(8.05), o))
	if got := p.Lines[0].Position[4*100+5] / 8.05 / s.gains[4*12+5]; !(math.Abs(got-1) < 0.04) || p.Status[5000] != calib.Empty {
		t.Errorf("a gain in the spot is %v of the truth, and a pixel outside is %v", got, p.Status[5000])
	}
}

func TestBinsCountPastAByte(t *testing.T) {
	s := newSensor(0.27)
	s.shape, s.gains, s.photons = frame.Shape{Rows: 3, Cols: 3}, s.gains[:9], 100
	once := testenv.Must(s.clusters(8.05).ReadFrame(0, nil)).Records
	const repeats = 300
	for _, sample := range testenv.Must(calib.FromClusters(t.Context(), oneFrame(slices.Repeat(once, repeats)), copper)).Lines[0].Samples {
		if slices.Max(sample.Counts) == 0 || slices.ContainsFunc(sample.Counts, func(count float64) bool { return int(count)%repeats != 0 }) {
			t.Errorf("%d times the same clusters give the counts %v", repeats, sample.Counts)
		}
	}
}

// The time and the memory for each pixel must not grow with their number.
func BenchmarkClustersOfALargeSensor(b *testing.B) {
	for _, shape := range []frame.Shape{{Rows: 250, Cols: 400}, {Rows: 1000, Cols: 1000}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			from, o, peak := newTiled(shape, 100), copper, 0
			o.Shape = shape
			var p *calib.Peaks
			for b.Loop() {
				peak = peakHeap(func() { p = testenv.Must(calib.FromClusters(b.Context(), from, o)) })
			}
			b.ReportMetric(float64(peak)/float64(shape.Pixels()), "B/pixel")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*shape.Pixels()*p.Passes), "µs/pixel/pass")
		})
	}
}
