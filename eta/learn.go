package eta

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// Learn makes tables from a flat field: clusters of photons that lit each pixel
// evenly. It uses those within the energy windows.
func Learn(ctx context.Context, flat cluster.Source, o Options) (*Tables, error) {
	if err := o.checkAll(); err != nil {
		return nil, err
	}
	s := storedTables{Header: tablesHeader, Description: Description{
		Method: cmp.Or(o.Method, DefaultMethod(flat.Layout())), Transform: cmp.Or(o.Transform, Rosenblatt), Gain: o.Gain != nil, EnergyCuts: o.EnergyCuts,
	}}
	r := newReading(s.Method, o)

	// A sample settles the energy bins, and ranks well enough to sort the whole
	// flat field into the grid.
	sample, err := r.sample(ctx, flat, o.threads())
	if err != nil {
		return nil, err
	}
	spectrum := someEnergies(sample)
	s.MedianEnergy = float64(spectrum[len(spectrum)/2])
	if s.EnergyCuts == nil {
		s.EnergyCuts = chooseCuts(spectrum, len(sample), r.windows)
	}
	s.Bins = newCounts(len(s.EnergyCuts) + 1)
	axes := newRanks(s.Method, s.EnergyCuts, nil)
	for _, p := range sample {
		bin := s.Bins[axes.binOf(p.energy)]
		x, y := stepOf(axes.share(p.x), rankSteps), stepOf(axes.share(p.y), rankSteps)
		bin.X[x]++
		bin.Y[y]++
	}
	for i, bin := range s.Bins {
		if total(bin.X) == 0 {
			return nil, fmt.Errorf("%s: it has no photons to learn from in energy bin %d of those cut at %v", flat.Name(), i, s.EnergyCuts)
		}
	}

	if s.Bins, err = r.tally(ctx, flat, newRanks(s.Method, s.EnergyCuts, s.Bins), o); err != nil {
		return nil, err
	}
	for _, bin := range s.Bins {
		s.Photons = append(s.Photons, total(bin.X))
	}
	return &Tables{s, newLookup(s)}, nil
}

func stepOf(share, steps float32) int {
	step, _ := locate(share, steps)
	return step
}

type sampled struct{ x, y, energy float32 }

const sampleSize = 1 << 17

// sample returns the photons of frames spread evenly over the flat field.
func (r *reading) sample(ctx context.Context, flat cluster.Source, threads int) ([]sampled, error) {
	clusters := 0
	for position := range flat.Len() {
		clusters += flat.Count(position)
	}
	workers, pieces := r.newWorkers(threads), make([][]sampled, threads)
	all := make([]sampled, 0, min(clusters, 2*sampleSize))
	for stride := max(1, clusters/sampleSize); ; stride = max(1, stride/4) {
		all = all[:0]
		s := sweep{source: flat, stride: stride, block: func(worker int, b *block) {
			piece := pieces[worker]
			b.dropEdges()
			for i, windows := range b.windows[:b.n] {
				if windows != 0 {
					piece = append(piece, sampled{b.etaX[i], b.etaY[i], b.energy[i]})
				}
			}
			pieces[worker] = piece
		}, inOrder: func(worker int) error {
			all, pieces[worker] = append(all, pieces[worker]...), pieces[worker][:0]
			return nil
		}}
		switch err := s.run(ctx, workers); {
		case err != nil:
			return nil, err
		case len(all) >= sampleSize/2 || stride == 1 && len(all) > 0:
			return all, nil
		case stride == 1:
			unit := "ADU"
			if r.scale != nil {
				unit = "keV, with a gain map"
			}
			return nil, fmt.Errorf("%s: %s is within the energy windows (in %s) and off the sensor's edge, so there is nothing to learn from",
				flat.Name(), words.Pick(clusters, "no cluster", fmt.Sprintf("none of its %d clusters", clusters)), unit)
		}
	}
}

// Energy bins are wide enough to hold a line whole: cutting through one would
// sort its photons by their noise. Each needs enough photons to rank by.
const (
	binRatio      = 1.4
	binsEachWay   = 12
	leastInSample = 2000
)

// someEnergies returns a few thousand of a sample's energies, in rising order.
func someEnergies(sample []sampled) (some []float32) {
	for i := 0; i < len(sample); i += 1 + len(sample)/4096 {
		some = append(some, sample[i].energy)
	}
	slices.Sort(some)
	return some
}

// chooseCuts centres a bin on the median energy, and also cuts where windows end.
func chooseCuts(some []float32, photons int, windows [][2]float32) []float64 {
	var candidates []float32
	up := float64(some[len(some)/2]) * math.Sqrt(binRatio)
	for i, down := 0, up/binRatio; i < binsEachWay; i, up, down = i+1, up*binRatio, down/binRatio {
		candidates = append(candidates, float32(up), float32(down))
	}
	for _, window := range windows {
		candidates = append(candidates, window[:]...)
	}
	slices.Sort(candidates)

	cuts, atCut := []float64{}, 0
	for _, cut := range candidates {
		rank, _ := slices.BinarySearch(some, cut)
		below := rank * photons / len(some)
		if below-atCut >= leastInSample && photons-below >= leastInSample && len(cuts) < maxEnergyBins-1 {
			cuts, atCut = append(cuts, float64(cut)), below
		}
	}
	return cuts
}

// tally counts the whole flat field.
func (r *reading) tally(ctx context.Context, flat cluster.Source, ranks *lookup, o Options) ([]counts, error) {
	// A worker's share holds one energy bin after another, as the lookup does.
	const gridCells = gridSteps * gridSteps
	bins, shares := newCounts(len(ranks.cuts)+1), make([]counts, o.threads())
	s := sweep{source: flat, progress: o.Compute.Progress, block: func(worker int, b *block) {
		if shares[worker].X == nil {
			shares[worker] = counts{make([]int64, len(bins)*rankNodes), make([]int64, len(bins)*rankNodes), make([]int64, len(bins)*gridCells)}
		}
		b.dropEdges()
		r.rank(b, ranks)
		share := shares[worker]
		for i, windows := range b.windows[:b.n] {
			kept := int64(min(windows, 1)) // without a branch, which would be hard to predict
			share.X[b.nodeX[i]] += kept
			share.Y[b.nodeY[i]] += kept
			share.Joint[int(b.table[i])*gridCells+min(int(b.v[i]*gridSteps), gridSteps-1)*gridSteps+min(int(b.u[i]*gridSteps), gridSteps-1)] += kept
		}
	}}
	if err := s.run(ctx, r.newWorkers(o.threads())); err != nil {
		return nil, err
	}
	for _, share := range shares {
		for i := 0; share.X != nil && i < len(bins); i++ {
			addTo(bins[i].X, share.X[i*rankNodes:])
			addTo(bins[i].Y, share.Y[i*rankNodes:])
			addTo(bins[i].Joint, share.Joint[i*gridCells:])
		}
	}
	return bins, nil
}

func addTo(sums, counts []int64) {
	for i := range sums {
		sums[i] += counts[i]
	}
}
