package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// The bytes for each pixel, besides its spectrum.
const (
	fitBytes       = 120 // its peak, its results, and the copies that medians take
	lineBytes      = 64  // for each line after the first
	mixtureBytes   = 124
	noisePeakBytes = 24
)

// fixedBytes is for the clusters that are kept as samples.
const fixedBytes = 32 << 20

func checkMemory(shape frame.Shape, bytesPerPixel int, o Options) error {
	bytesPerPixel += fitBytes + lineBytes*(len(o.Energies)-1)
	return hostmem.Check(fmt.Sprintf("calibrating %v pixels", shape), shape.Pixels()*bytesPerPixel+fixedBytes)
}

// dropGarbage frees a step's maps before the next makes its own. Go would wait
// until they were as large as the spectra.
func dropGarbage(shape frame.Shape) {
	const manyPixels = 1 << 14
	if shape.Pixels() >= manyPixels {
		runtime.GC()
	}
}

// No peak can be fitted to fewer than leastPhotons, and goodPhotons place it to about 0.3%.
const leastPhotons, goodPhotons = 20, 1500

var photonAdvice = fmt.Sprintf("a fit needs about %d photons in each pixel, and a good one %d", 2*leastPhotons, goodPhotons)

// checkPhotons refuses clusters of which hardly any pixel has enough. Pixels in the shade do not count.
func checkPhotons(ctx context.Context, from cluster.Source, shape frame.Shape, clusters int) error {
	if clusters >= leastPhotons*shape.Pixels() {
		return nil
	}
	counts := make([]uint8, shape.Pixels())
	var outside error
	photons := 0
	_, err := visit(ctx, from, func(x, y int, _ []float64) bool {
		photons++
		if outside = checkInside(shape, x, y); outside == nil && counts[y*shape.Cols+x] < math.MaxUint8 {
			counts[y*shape.Cols+x]++
		}
		return outside == nil
	})
	if err = cmp.Or(err, outside); err != nil {
		return err
	}
	var lit, inPoor, inRich int
	for _, count := range counts {
		lit += min(int(count), 1)
		if count < leastPhotons {
			inPoor += int(count)
		} else {
			inRich += int(count)
		}
	}
	// A spot on a dim sensor can be calibrated, but a few hot pixels are no spot.
	if 10*inRich > inPoor {
		return nil
	}
	return fmt.Errorf("%w can be fitted: there are too few photons, %s in %s of %v; %s, which is %s for this sensor", ErrNoPeak,
		words.Grouped(photons), words.CountOf(lit, "pixel"), shape, photonAdvice, words.Grouped(goodPhotons*shape.Pixels()))
}

func checkInside(shape frame.Shape, x, y int) error {
	if x >= shape.Cols || y >= shape.Rows {
		return fmt.Errorf("a cluster at x = %d, y = %d lies outside the sensor of %v", x, y, shape)
	}
	return nil
}
