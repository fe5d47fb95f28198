package hist

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// GuessClusterAxis is GuessAxis for the sums of a megabyte of clusters, from all
// over src. It leaves out those that hold a cluster.Saturated value.
func GuessClusterAxis(src cluster.Source, bins int) (Axis, error) {
	return ClusterSums{}.GuessAxis(src, bins)
}

// GuessAxis is GuessClusterAxis with the Gain.
func (s ClusterSums) GuessAxis(src cluster.Source, bins int) (Axis, error) {
	byCentre, err := s.sampleSums(src)
	if err != nil {
		return Axis{}, err
	}
	return axisOfHits(src.Name(), byCentre, bins, isWhole(src.Layout()) && s.Gain == nil)
}

// axisOfHits takes a sample of energies by their pixel.
func axisOfHits(name string, byCentre map[[2]int][]float64, bins int, whole bool) (Axis, error) {
	// A hot pixel counts for no more than a few others.
	var counts, sums []float64
	for _, own := range byCentre {
		counts = append(counts, float64(len(own)))
	}
	most := 4 * robust.Median(counts)
	for _, own := range byCentre {
		sums = append(sums, own[:min(len(own), int(most))]...)
	}
	if len(sums) == 0 {
		return Axis{}, nothingToGuessFrom(name)
	}
	sums = sorted(sums)
	sums = upTo(sums, max(wildFactor*math.Abs(quantile(sums, 0.5)), headroom*highestLine(sums)))
	lo, hi := quantile(sums, 0.001), quantile(sums, 0.999)
	// A small sample ends within the peak.
	return axisOver(lo, hi+math.Abs(hi)/10, bins, whole)
}

// highestLine returns the top of the highest narrow peak that holds a good share of
// the sums, or 0. So rare photons count even where most clusters are noise.
func highestLine(sums []float64) float64 {
	const width = 0.8
	for i, top := range slices.Backward(sums) {
		before, start, after := len(upTo(sums, width*width*top)), len(upTo(sums, width*top)), len(upTo(sums, top/width))
		if i-start >= max(20, len(sums)/30, 4*(start-before), 4*(after-i)) {
			return top
		}
	}
	return 0
}

// sampleSums reads a few stretches of frames, since a file may be slow to jump in.
func (s *ClusterSums) sampleSums(src cluster.Source) (map[[2]int][]float64, error) {
	const stretches, stretchBytes, frameHeaderBytes = 16, 64 << 10, 8
	byCentre := map[[2]int][]float64{}
	var scratch cluster.Batch
	for stretch := range stretches {
		end := (stretch + 1) * src.Len() / stretches
		for position, bytes := stretch*src.Len()/stretches, 0; position < end && bytes < stretchBytes; position++ {
			f, err := src.ReadFrame(position, &scratch)
			if err != nil {
				return nil, err
			}
			bytes += frameHeaderBytes + len(f.Records)
			for i := range f.Len() {
				c := f.At(i)
				if s.Gain != nil && math.IsNaN(s.gainAt(c.X(), c.Y())) {
					continue
				}
				if sum, centre := s.sum(c), [2]int{c.X(), c.Y()}; math.Abs(sum) < math.MaxFloat32/8 && !isSaturated(c, f.Layout) {
					byCentre[centre] = append(byCentre[centre], sum)
				}
			}
		}
	}
	return byCentre, nil
}

func isSaturated(c cluster.Cluster, l cluster.Layout) bool {
	for cell := range l.Size * l.Size {
		if c.Value(cell) == cluster.Saturated {
			return true
		}
	}
	return false
}
