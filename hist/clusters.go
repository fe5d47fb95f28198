package hist

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	energykernel "github.com/sluice-xray/sluice/internal/kernel/energy"
	"github.com/sluice-xray/sluice/region"
)

// ClusterSums is a cluster.Sink that counts each cluster's sum at its centre.
// A histogram of one pixel, without Regions, takes the clusters of the whole sensor.
type ClusterSums struct {
	Histogram *Histogram
	Mask      frame.Mask // leaves out the clusters centred on its bad pixels

	// The rest may be zero. If it is not, call Begin, which makes the Histogram, and Finish at the end.

	Sensor frame.Shape
	// Gain has the ADU per keV of each of the Sensor's pixels, by which each cell is divided. A cluster centred on
	// a pixel without a gain is left out. Elsewhere in a cluster, such a pixel counts as 0.
	Gain    []float64
	Regions *region.Set
	Groups  *group.Sorter
}

// Begin makes the Histogram, with a spectrum for each of the Regions, or else with this shape.
// It refuses one that the memory cannot hold for all groups.
func (s *ClusterSums) Begin(shape frame.Shape, axis Axis) error {
	d := Description{Shape: shape, Axis: axis, Quantity: Sums}
	if s.Regions != nil {
		d.Shape, d.Regions = shapeOf(s.Regions.Regions), s.Regions.Regions
	}
	if s.Gain != nil {
		d.Unit, d.GainApplied = KeV, true
	}
	if s.Regions != nil && s.Regions.Shape != s.Sensor || s.Gain != nil && len(s.Gain) != s.Sensor.Pixels() || s.Mask.Bad != nil && s.Mask.Shape != s.Sensor {
		return fmt.Errorf("the regions, the gains and the mask must be of the sensor's %v pixels", s.Sensor)
	}
	if err := d.check(); err != nil {
		return err
	}
	if err := d.Reserve(s.Groups, 1); err != nil {
		return err
	}
	// Memory that is never touched costs nothing, and the groups then never have to move.
	room := s.Groups.Most() * d.CountBytes()
	if s.Groups.Most() > math.MaxInt/d.CountBytes() || hostmem.Check("", room) != nil {
		room = d.CountBytes()
	}
	s.Histogram = FromBytes(d, hostmem.Large[byte](max(room, d.CountBytes())))
	if s.Groups != nil {
		s.Histogram.Counts = s.Histogram.Counts[:0]
	}
	return nil
}

// Finish puts the Histogram's groups in ascending order, and describes them.
func (s ClusterSums) Finish() {
	h := s.Histogram
	list, order := s.Groups.List()
	h.List = list
	h.holdGroups(len(order))
	counts, each := h.Bytes(), h.Pixels()*h.Bins*h.CountType().Size()
	of := func(g int) []byte { return counts[g*each:][:each] }
	arrivals := slices.Clone(order)
	for start := range order {
		// Each swap brings one group to its place, along a cycle of the permutation.
		at := start
		for ; order[at] != start; at, order[at] = order[at], at {
			swap(unsafeslice.As[uint32](of(at)), unsafeslice.As[uint32](of(order[at])))
		}
		order[at] = at
	}
	h.Measured, h.fitted = h.fitted.rest(h, arrivals), fitted{}
}

func swap(a, b []uint32) {
	for i := range a {
		a[i], b[i] = b[i], a[i]
	}
}

// holdGroups makes room for at least so many.
func (h *Histogram) holdGroups(groups int) {
	if counts := groups * h.Pixels() * h.Bins; h.Wide && counts > len(h.WideCounts) {
		h.WideCounts = slices.Grow(h.WideCounts, counts-len(h.WideCounts))[:counts]
	} else if !h.Wide && counts > len(h.Counts) {
		h.Counts = slices.Grow(h.Counts, counts-len(h.Counts))[:counts]
	}
}

// Write counts the clusters of a batch.
func (s ClusterSums) Write(b *cluster.Batch) error {
	s.Histogram.Whole, s.Sensor = isWhole(b.Layout()) && s.Gain == nil, s.sensor()
	for f := range b.Len() {
		clusters := b.Frame(f)
		g, err := s.nextFrame(clusters.Number)
		if err != nil {
			return err
		}
		for i := 0; g != group.None && i < clusters.Len(); i++ {
			if c := clusters.At(i); !s.addAt(g, c.X(), c.Y(), s.sum(c), false) {
				return fmt.Errorf("frame %d has a cluster at x=%d, y=%d, outside %v pixels", clusters.Number, c.X(), c.Y(), s.Sensor)
			}
		}
	}
	return nil
}

// nextFrame counts a frame, and returns its group.
func (s *ClusterSums) nextFrame(number uint64) (g int, err error) {
	if s.Groups != nil {
		g, err = s.Groups.SortNumber(int(s.Histogram.Frames), number)
		s.Histogram.holdGroups(g + 1)
	}
	s.Histogram.Frames++
	return g, err
}

// sensor is zero if nothing tells its shape.
func (s *ClusterSums) sensor() frame.Shape {
	if s.Mask.Bad != nil {
		return s.Mask.Shape
	} else if s.Histogram.Pixels() > 1 {
		return cmp.Or(s.Sensor, s.Histogram.Shape)
	}
	return s.Sensor
}

// gainAt is NaN off the sensor, and for a pixel without a gain.
func (s *ClusterSums) gainAt(x, y int) float64 {
	if x >= 0 && y >= 0 && x < s.Sensor.Cols && y < s.Sensor.Rows && energykernel.IsGain(s.Gain[y*s.Sensor.Cols+x]) {
		return s.Gain[y*s.Sensor.Cols+x]
	}
	return math.NaN()
}

func (s *ClusterSums) sum(c cluster.Cluster) (sum float64) {
	if s.Gain == nil {
		return c.Sum()
	}
	size := c.Layout().Size
	centre := size / 2 * (size + 1)
	for cell := 3; size == 2 && cell >= 0; cell-- { // a 2×2 block may lie on any side of its tallest pixel
		if c.Value(cell) >= c.Value(centre) {
			centre = cell
		}
	}
	left, top := c.X()-centre%size, c.Y()-centre/size
	for row := range size {
		for col := range size {
			if gain := s.gainAt(left+col, top+row); !math.IsNaN(gain) {
				sum += c.Value(row*size+col) / gain
			}
		}
	}
	return sum
}

// addAt counts a hit in a group, unless it is off the sensor.
func (s *ClusterSums) addAt(g, x, y int, value float64, isFitted bool) (onSensor bool) {
	if s.Sensor != (frame.Shape{}) && (x >= s.Sensor.Cols || y >= s.Sensor.Rows) {
		return false
	}
	h, pixel := s.Histogram, y*s.Sensor.Cols+x
	spectra := []int{pixel}
	if s.Regions != nil {
		spectra = s.Regions.Of(pixel)
	} else if h.Pixels() == 1 {
		spectra[0] = 0
	}
	switch {
	case len(spectra) == 0:
		h.Elsewhere++
	case s.Mask.Bad != nil && s.Mask.Bad[pixel]:
		h.Masked += int64(len(spectra))
	case s.Gain != nil && !energykernel.IsGain(s.Gain[pixel]):
		h.NoGain += int64(len(spectra))
	default:
		for _, spectrum := range spectra {
			h.Add(g*h.Pixels()+spectrum, value)
		}
		if isFitted {
			h.fitted.count(h, g, spectra, value)
		}
	}
	return true
}

func isWhole(l cluster.Layout) bool { return l.Type == frame.Int32 || l.Type == frame.Int16 }
