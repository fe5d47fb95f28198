package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// visit calls do with each cluster and its values until that returns false, and counts
// the frames. It leaves out saturated clusters, whose charge is not known.
func visit(ctx context.Context, from cluster.Source, do func(x, y int, values []float64) bool) (frames int64, err error) {
	var scratch cluster.Batch
	values := make([]float64, from.Layout().Size*from.Layout().Size)
	for position := range from.Len() {
		if ctx.Err() != nil {
			return frames, fmt.Errorf("stopped reading clusters: %w", context.Cause(ctx))
		}
		f, err := from.ReadFrame(position, &scratch)
		if err != nil {
			return frames, err
		}
		frames++
		for j := range f.Len() {
			c := f.At(j)
			widen(values, c, f.Layout)
			if !slices.Contains(values, cluster.Saturated) && !do(c.X(), c.Y(), values) {
				return frames, nil
			}
		}
	}
	return frames, nil
}

// firstClusters returns how far the first clusters reach, and their sums.
func firstClusters(ctx context.Context, from cluster.Source) (reach frame.Shape, sums []float64, err error) {
	_, err = visit(ctx, from, func(x, y int, values []float64) bool {
		reach = including(reach, x, y)
		sum := 0.0
		for _, v := range values {
			sum += v
		}
		if sum > 0 && sum < math.MaxFloat32/4 {
			sums = append(sums, sum)
		}
		return len(sums) < enoughSums
	})
	return reach, sums, err
}

const enoughSums = 1 << 19

func including(shape frame.Shape, x, y int) frame.Shape {
	return frame.Shape{Rows: max(shape.Rows, y+1), Cols: max(shape.Cols, x+1)}
}

// axisFor returns bins for the sums that resolve the strongest peak and reach past the last line.
func axisFor(sums []float64, whole bool, o Options) (hist.Axis, error) {
	if len(sums) == 0 {
		return hist.Axis{}, fmt.Errorf("%w: there are no clusters", ErrNoPeak)
	}
	// Whole sums lie in the middle of bins of whole widths.
	axis := func(width, reach float64) hist.Axis {
		lo := 0.0
		if whole {
			lo, width = 0.5, math.Ceil(width)
		}
		bins := min(math.Ceil(reach/width), 4096)
		return hist.Axis{Bins: int(bins), Lo: lo, Hi: lo + bins*width}
	}
	slices.Sort(sums)
	reach := 1.5 * max(sums[len(sums)*98/100], o.Near)
	all, err := hist.New(frame.Shape{Rows: 1, Cols: 1}, axis(reach/400, reach), hist.Sums)
	if err != nil {
		return hist.Axis{}, err
	}
	for _, sum := range sums {
		all.Add(0, sum)
	}
	_, b, err := newSpectra(all, 1).strongest(o.Near)
	if err != nil {
		return hist.Axis{}, err
	}
	return axis(b.position/128, 1.8*b.position*slices.Max(o.Energies)/slices.Min(o.Energies)), nil
}

// CheckClusters returns the error with which FromClusters would refuse to start:
// that the memory is too small, or the clusters too few, or that they show no
// peak. Otherwise it returns the sensor's shape, which saves FromClusters a pass
// if Options had none.
func CheckClusters(ctx context.Context, from cluster.Source, o Options) (frame.Shape, error) {
	shape, _, err := survey(ctx, from, o)
	return shape, err
}

// survey returns the sensor's shape and the bins for the sums. It refuses as early as it can.
func survey(ctx context.Context, from cluster.Source, o Options) (shape frame.Shape, axis hist.Axis, err error) {
	layout := from.Layout()
	if err := o.Check(); err != nil {
		return shape, axis, err
	} else if layout.Size%2 == 0 {
		return shape, axis, fmt.Errorf("clusters of %d×%[1]d do not say which pixels their cells are, so they cannot give gains", layout.Size)
	}
	reach, sums, err := firstClusters(ctx, from)
	if err != nil {
		return shape, axis, err
	}
	// If the clusters are few, their number says more than that they show no peak.
	axis, noPeak := axisFor(sums, layout.Type == frame.Int16 || layout.Type == frame.Int32, o)
	if noPeak != nil && (len(sums) == 0 || len(sums) == enoughSums) {
		return shape, axis, noPeak
	}
	clusters := 0
	for position := range from.Len() {
		clusters += from.Count(position)
	}
	fits := func() error {
		if err := shape.Check(); err != nil {
			return err
		}
		return checkMemory(shape, mixtureBytes+byteCountsSize(axis.Bins, clusters/shape.Pixels()), o)
	}
	shape = cmp.Or(o.Shape, reach)
	if err := fits(); err != nil {
		return shape, axis, err
	}
	if o.Shape == (frame.Shape{}) && len(sums) == enoughSums {
		_, err := visit(ctx, from, func(x, y int, _ []float64) bool {
			shape = including(shape, x, y)
			return true
		})
		if err = cmp.Or(err, fits()); err != nil {
			return shape, axis, err
		}
	}
	return shape, axis, cmp.Or(checkPhotons(ctx, from, shape, clusters), noPeak)
}

// mostPasses limits the iteration, which usually ends after three.
const mostPasses = 6

// FromClusters finds the lines in the sums of the clusters centred on each
// pixel. Since a sum mixes in the neighbours' gains, it corrects each cell by
// the gains so far and reads the clusters again, until the gains stay.
func FromClusters(ctx context.Context, from cluster.Source, o Options) (*Peaks, error) {
	shape, axis, err := survey(ctx, from, o)
	if err != nil {
		return nil, err
	}
	defer dropGarbage(shape)
	m := newMixture(shape, axis, from.Layout().Size)
	s := readSpectra(m.Description, m.counts.newReader, o.Threads)
	s.leaks = func(pixel int) bool { return m.missing[pixel] != 0 }
	p := &Peaks{Shape: shape, NoiseSource: EmptyCells}
	near, lo, hi := o.Near, axis.Lo, axis.Hi
	var strongest *fitted
	for settled := false; !settled; {
		if err := m.fill(ctx, from, lo, hi); err != nil {
			return nil, err
		}
		dropGarbage(shape)
		p.Passes++
		if p.Passes == 1 {
			p.Status = s.leaveOutEmpty()
		}
		if strongest, err = s.fitStrongest(ctx, near); err != nil {
			return nil, err
		}
		near, lo, hi = strongest.position, 0.6*strongest.position, strongest.position+3*strongest.sigma
		change, err := m.update(ctx, strongest, p.Passes == 1)
		if err != nil {
			return nil, err
		}
		dropGarbage(shape)
		chance := medianOf(strongest.peaks, func(p peak) float64 { return p.muError }) / near
		settled = p.Passes > 1 && change < max(chance, 5e-4)
		if !settled && p.Passes == mostPasses {
			p.warnf("after %d passes the gains still change by %.2f%%", mostPasses, 100*change)
			break
		}
	}
	if _, err := s.addLines(ctx, p, strongest, o); err != nil {
		return nil, err
	}
	for _, line := range p.Lines {
		for pixel, gain := range m.gains {
			line.Position[pixel] *= gain * strongest.position / strongest.positions[pixel]
			line.Errors[pixel] *= gain / m.tallies[pixel].shares[centre]
			if math.IsNaN(line.Position[pixel]) && p.Status[pixel] == Good {
				p.Status[pixel] = NoPhotonPeak
			}
		}
	}
	p.Noise = m.noise()
	m.warn(p)
	return p, nil
}

// Beyond these, gains from clusters are off by about 1% rms and more.
const (
	mostCover  = 0.35 // clusters that cover a pixel in a frame
	leastShare = 0.5  // of a cluster's charge in its centre
)

// warn tells of what biases the gains although every fit looks right.
func (m *mixture) warn(p *Peaks) {
	median := func(value func(t *tally) float64) float64 {
		return robust.MedianOf(len(m.tallies), func(pixel int) float64 {
			if p.Status[pixel] != Good {
				return math.NaN()
			}
			return value(&m.tallies[pixel])
		})
	}
	area := float64(m.size * m.size)
	if rate := median(func(t *tally) float64 { return t.clusters / float64(m.Frames) }); rate*area > mostCover {
		p.warnf("at %.2g clusters for each pixel and frame, many hold another photon's charge, which raises the gains by 0.5%% and more; stay below %.2g with clusters of %d×%[3]d",
			rate, mostCover/area, m.size)
	}
	if share := median(func(t *tally) float64 { return t.shares[centre] }); share < leastShare {
		p.warnf("a cluster's centre holds only %.0f%% of its charge, so the gains of neighbours are hard to tell apart, and may be off by several percent", 100*share)
	}
}
