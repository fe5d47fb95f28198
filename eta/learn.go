package eta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// Learn makes tables from a flat field: clusters of photons that lit each pixel
// evenly. It uses those within the energy windows, or the flat field's main line
// for a window in which it has no line. Of plainly uneven light it uses what a
// Remedy allows, and it refuses a narrow spot.
//
// Resolve learns from all energies, and refuses nothing: from a spot or from few
// photons it takes only their shapes. So a sample may serve as its own flat field.
func Learn(ctx context.Context, flat cluster.Source, o Options) (*Tables, error) {
	if err := o.checkAll(); err != nil {
		return nil, err
	}
	if o.Method = o.MethodFor(flat.Layout()); o.Method == Resolve {
		return exposureOf(flat, enoughForRanks, o).learn(ctx, o)
	}
	s := storedTables{Header: tablesHeader, Description: Description{
		Method: o.Method, Transform: cmp.Or(o.Transform, Rosenblatt), Gain: o.Gain != nil, EnergyCuts: o.EnergyCuts,
	}}
	r := newReading(s.Method, o)

	// A sample settles the energy bins, and ranks well enough to sort the whole
	// flat field into the grid.
	sample, remedy, err := r.chooseTeachers(ctx, flat, o)
	if err != nil {
		return nil, err
	}
	energies := spectrumOf(sample)
	s.MedianEnergy, s.Remedy = float64(energies.median()), remedy
	if s.EnergyCuts == nil {
		s.EnergyCuts = chooseCuts(energies, len(sample), r.windows)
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
		if remedy == AlongX || remedy == AlongY {
			bin.mirror(remedy)
		}
	}
	return &Tables{stored: s, lookup: newLookup(s)}, nil
}

func stepOf(share, steps float32) int {
	step, _ := locate(share, steps)
	return step
}

// ErrUneven is the cause when a flat field is too uneven to learn from.
var ErrUneven = errors.New("its light is focused to about a pixel along both axes, so it cannot teach where in a pixel a photon lands")

// chooseTeachers narrows the reading to the photons that can teach, and returns a sample of them.
func (r *reading) chooseTeachers(ctx context.Context, flat cluster.Source, o Options) ([]sampled, Remedy, error) {
	if len(o.EnergyCuts) == 0 { // given cuts ask for a table in each window
		energies, err := r.wholeSpectrum(ctx, flat, o)
		if err != nil {
			return nil, "", err
		}
		r.windows = energies.teaching(r.windows)
	}
	sample, stride, err := r.sample(ctx, flat, sampleSize, o.threads())
	if err != nil {
		return nil, "", err
	}
	if len(sample) == 0 {
		return nil, "", r.nothingToLearn(flat)
	}
	light := lightingOf(sample, stride, r.shape)
	remedy, possible := light.remedy()
	if !possible {
		return nil, "", fmt.Errorf("%s: %w", flat.Name(), ErrUneven)
	}
	if remedy == EvenPart {
		r.uneven = &light
		if sample, _, err = r.sample(ctx, flat, sampleSize, o.threads()); err == nil && len(sample) == 0 {
			err = r.nothingToLearn(flat)
		}
	}
	return sample, remedy, err
}

func (r *reading) nothingToLearn(flat cluster.Source) error {
	clusters, unit := cluster.Count(flat), "ADU"
	if r.scale != nil {
		unit = "keV, with a gain map"
	}
	return fmt.Errorf("%s: %s is within the energy windows (in %s) and off the sensor's edge, so there is nothing to learn from",
		flat.Name(), words.Pick(clusters, "no cluster", fmt.Sprintf("none of its %d clusters", clusters)), unit)
}

// keepTeachers leaves out the clusters that lack some neighbours, or lie in uneven light.
func (r *reading) keepTeachers(b *block) {
	for i := range b.edgeClusters() {
		b.windows[i] = 0
	}
	for i := 0; r.uneven != nil && i < b.n; i++ {
		if r.uneven.isUneven(b.centre[i]) {
			b.windows[i] = 0
		}
	}
}

type sampled struct {
	x, y, energy float32
	centre       uint32
}

const sampleSize = 1 << 17

// sample returns about so many photons, of one frame in every stride.
func (r *reading) sample(ctx context.Context, flat cluster.Source, size, threads int) (all []sampled, stride int, err error) {
	clusters := cluster.Count(flat)
	workers, pieces := r.newWorkers(threads), make([][]sampled, threads)
	all = make([]sampled, 0, min(clusters, 2*size))
	for stride = max(1, clusters/size); ; stride = max(1, stride/4) {
		all = all[:0]
		s := sweep{source: flat, stride: stride, block: func(worker int, b *block) {
			piece := pieces[worker]
			r.keepTeachers(b)
			for i, windows := range b.windows[:b.n] {
				if windows != 0 {
					piece = append(piece, sampled{b.etaX[i], b.etaY[i], b.energy[i], b.centre[i]})
				}
			}
			pieces[worker] = piece
		}, inOrder: func(worker int) error {
			all, pieces[worker] = append(all, pieces[worker]...), pieces[worker][:0]
			return nil
		}}
		if err := s.run(ctx, workers); err != nil || len(all) >= size/2 || stride == 1 {
			return all, stride, err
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

// chooseCuts centres a bin on the median energy, and also cuts where windows end.
func chooseCuts(some spectrum, photons int, windows [][2]float32) []float64 {
	var candidates []float32
	up := float64(some.median()) * math.Sqrt(binRatio)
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
		r.keepTeachers(b)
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
