package eta

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/photon"
)

// Transform says how a pair of η becomes a position.
type Transform string

// The transforms.
const (
	// Rosenblatt ranks ηx among all photons, and ηy among those with that ηx. It
	// makes a flat field exactly flat.
	Rosenblatt Transform = "rosenblatt"
	// Conditional ranks each η among the photons that share the other, as aare
	// does by default.
	Conditional Transform = "conditional"
)

// Dither says how integer clusters become real numbers. Left as integers, their
// ratios gather on simple fractions, which draws lines in an image.
type Dither string

// The dithers. Each is a pure function of the seed and the cluster.
const (
	Rounded   Dither = "rounded"   // n stands for [n−½, n+½)
	Truncated Dither = "truncated" // n was cut towards zero, as by aare before 2026.3.17
	NoDither  Dither = "none"
)

// MaxZoom is the most bins along a pixel's side.
const MaxZoom = 256

// Limits of the other options.
const (
	maxWindows    = 32
	maxEnergyBins = 64
	maxSide       = 1 << 16 // what a cluster's coordinates can count
)

// Options are the settings of Learn and NewImager; give both the same. Only
// Shape is required.
type Options struct {
	Shape frame.Shape // of the sensor
	// Gain holds each pixel's ADU per keV in row-major order, or is nil. A cluster
	// centred on a pixel without a positive gain is left out; elsewhere in a cluster
	// such a pixel counts as 0.
	Gain []float64
	// Windows are the energies to keep, each with an image of its own. They may
	// overlap. The default is one window that holds everything.
	Windows []cluster.EnergyRange
	Dither  Dither // Rounded by default
	Seed    uint64 // of the dither

	// These are for Learn. An Imager takes them from its tables.
	Method    Method    // DefaultMethod by default, but Matched with a Transform or EnergyCuts
	Transform Transform // Rosenblatt by default
	// EnergyCuts are the rising energies at which one table gives way to the next.
	// If nil, they are chosen from the flat field's spectrum.
	EnergyCuts []float64

	// These are for an Imager.
	Zoom int  // bins of the image along a pixel's side; 0 makes no image
	Lone bool // leaves out the photons that shared their patch of charge
	// Groups, if set, gives each group of frames images of its own as well. It
	// gets the frames of all sources in turn, so it serves one Imager.
	Groups *group.Sorter
	// Sink, if set, receives every frame with its placed photons in the order of the
	// clusters, one call at a time.
	Sink photon.Sink
	// Photons, if set, receives the same without the frames. The slice is valid only until it returns.
	Photons func([]Photon) error

	// Compute's Threads (by default all cores), Plain and Progress apply. Clusters
	// are placed on the CPU, whatever its Device. Frames have their own options.
	Compute compute.Options
}

// Check returns an error if an option other than Shape and Gain is out of range.
func (o Options) Check() error {
	switch {
	case o.Zoom < 0 || o.Zoom > MaxZoom:
		return fmt.Errorf("the zoom must be from 1 to %d, not %d", MaxZoom, o.Zoom)
	case len(o.Windows) > maxWindows:
		return fmt.Errorf("%d energy windows are past the limit of %d", len(o.Windows), maxWindows)
	case o.Method == Resolve && (o.Transform != "" || o.EnergyCuts != nil):
		return fmt.Errorf("the method %s has no transform and no energy cuts; those are for %s and the other methods of η", Resolve, Matched)
	case o.Dither != "" && o.Dither != Rounded && o.Dither != Truncated && o.Dither != NoDither:
		return fmt.Errorf("the dither is rounded, truncated or none, not %q", o.Dither)
	}
	for _, w := range o.Windows {
		if !(w.Lo < w.Hi) {
			return fmt.Errorf("the energy window %v:%v is empty", w.Lo, w.Hi)
		}
	}
	return cmp.Or(cmp.Or(o.Method, Matched).check(), cmp.Or(o.Transform, Rosenblatt).check(), checkCuts(o.EnergyCuts), o.Compute.Check())
}

func (t Transform) check() error {
	if t != Rosenblatt && t != Conditional {
		return fmt.Errorf("the transform is rosenblatt or conditional, not %q", t)
	}
	return nil
}

func checkCuts(cuts []float64) error {
	if len(cuts) >= maxEnergyBins {
		return fmt.Errorf("%d energy bins are past the limit of %d", len(cuts)+1, maxEnergyBins)
	}
	for i, cut := range cuts {
		if !(math.Abs(cut) <= math.MaxFloat32) || i > 0 && cut <= cuts[i-1] {
			return fmt.Errorf("the cuts between energy bins must be finite and rising, not %v", cuts)
		}
	}
	return nil
}

func (o Options) checkAll() error {
	switch err := cmp.Or(o.Check(), o.Shape.Check()); {
	case err != nil:
		return err
	case max(o.Shape.Rows, o.Shape.Cols) > maxSide:
		return fmt.Errorf("a sensor of %v is past the limit of %d rows or columns", o.Shape, maxSide)
	case o.Gain != nil && len(o.Gain) != o.Shape.Pixels():
		return fmt.Errorf("a gain map of %s does not fit a sensor of %v", words.Count(len(o.Gain), "value"), o.Shape)
	}
	return nil
}

func (o Options) threads() int { return parallel.AllThreads(o.Compute.Threads) }

func (o Options) windows() []cluster.EnergyRange {
	if len(o.Windows) == 0 {
		return []cluster.EnergyRange{{Lo: math.Inf(-1), Hi: math.Inf(1)}}
	}
	return o.Windows
}
