package eta

import (
	"math"
	"sync"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/copula"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/photon"
)

// The resolution of the tables.
const (
	rankSteps = 2048 // over the span of η
	rankNodes = rankSteps + 1
	gridSteps = copula.Steps // over the ranks
	gridNodes = gridSteps + 1
)

// Tables take η to positions. They are safe for concurrent use, and are saved
// and loaded with encoding/json.
//
// For each energy bin they hold the distribution of ηx and of ηy, finely, and
// that of the two ranks together, which is nearly even and so needs few photons.
type Tables struct {
	stored storedTables
	lookup *lookup // nil for Resolve
	alone  struct {
		sync.Once
		*resolve.Rule
	}
}

// Description says how tables were learnt.
type Description struct {
	Method       Method    `json:"method"`
	Transform    Transform `json:"transform,omitempty"`
	Gain         bool      `json:"gain"` // with a gain map, so that energies are in keV
	EnergyCuts   []float64 `json:"energy_cuts"`
	MedianEnergy float64   `json:"median_energy"`
	// Photons counts what each energy bin learnt from. Clusters on the sensor's
	// edge teach nothing, since part of their charge is lost.
	Photons []int64 `json:"photons"`
	Remedy  Remedy  `json:"remedy,omitempty"` // if the light was plainly uneven

	// These are for Resolve.
	Cloud float64       `json:"cloud,omitzero"` // the σ in pixels of a Gaussian that shares as much charge
	Light *photon.Light `json:"light,omitempty"`
}

// Description says how the tables were learnt.
func (t *Tables) Description() Description { return t.stored.Description }

// singles are blocks of one cluster. A new block would cost Place many times its work.
var singles = sync.Pool{New: func() any { return &block{n: 1} }}

// Place returns the position of the photon that gave a cluster, from the η that
// the tables' method measured. It knows nothing of the sensor's edge, or of other photons.
func (t *Tables) Place(c cluster.Cluster, value Value) (x, y float64) {
	if t.stored.Method == Resolve {
		return t.placeAlone(c, value.Sum)
	}
	b := singles.Get().(*block)
	defer singles.Put(b)
	b.centre[0], b.corner[0] = uint32(c.X()|c.Y()<<16), int32(value.Corner)
	b.energy[0], b.etaX[0], b.etaY[0] = float32(value.Sum), float32(value.X), float32(value.Y)
	t.lookup.apply(plainKernels, b)
	fineX, fineY := b.position(0, t.stored.Method.usesBlock())
	return float64(fineX) / pixel, float64(fineY) / pixel
}

// Positions are whole numbers of 1/pixel, so that an image is exactly the
// histogram of its photons.
const (
	fineBits = 16
	pixel    = 1 << fineBits
)

func (b *block) position(i int, usesBlock bool) (x, y int) {
	x, y = split(b.centre[i])
	x, y = x<<fineBits+min(int(b.u[i]*pixel), pixel-1), y<<fineBits+min(int(b.v[i]*pixel), pixel-1)
	if usesBlock {
		// The ranks then run from the middle of one pixel to that of the next.
		x, y = x+int(b.corner[i]&1)*pixel-pixel/2, y+int(b.corner[i]>>1)*pixel-pixel/2
	}
	return x, y
}

// counts is what the flat field showed in one energy bin.
type counts struct {
	X     []int64 `json:"eta_x"` // in rankSteps
	Y     []int64 `json:"eta_y"`
	Joint []int64 `json:"ranks"` // in gridSteps², with the rank of ηx along a row
}

func newCounts(bins int) []counts {
	all := make([]counts, bins)
	for i := range all {
		all[i] = counts{make([]int64, rankSteps), make([]int64, rankSteps), make([]int64, gridSteps*gridSteps)}
	}
	return all
}

func total[T int64 | float64](values []T) (sum T) {
	for _, value := range values {
		sum += value
	}
	return sum
}

// lookup is the tables as the kernels read them, one energy bin after another.
type lookup struct {
	low, scale       float32 // take η to a share of its span
	cuts             []float32
	rankX, rankY     []float32
	xGivenY, yGivenX []float32 // the first is nil for Rosenblatt
}

// newRanks returns a lookup that only ranks each η by itself.
func newRanks(m Method, cuts []float64, bins []counts) *lookup {
	low, high := m.span()
	t := &lookup{low: low, scale: 1 / (high - low)}
	for _, cut := range cuts {
		t.cuts = append(t.cuts, roundUp(cut))
	}
	for _, bin := range bins {
		t.rankX, t.rankY = appendRanks(t.rankX, bin.X), appendRanks(t.rankY, bin.Y)
	}
	return t
}

func newLookup(s storedTables) *lookup {
	if s.Method == Resolve {
		return nil
	}
	t := newRanks(s.Method, s.EnergyCuts, s.Bins)
	for _, bin := range s.Bins {
		density := copula.Density(bin.Joint)
		t.yGivenX = copula.AppendConditional(t.yGivenX, copula.Transposed(density))
		if s.Transform == Conditional {
			t.xGivenY = copula.AppendConditional(t.xGivenY, density)
		}
	}
	return t
}

func (t *lookup) share(eta float32) float32 { return (eta - t.low) * t.scale }

func (t *lookup) binOf(energy float32) (bin int) {
	for _, cut := range t.cuts {
		if energy >= cut {
			bin++
		}
	}
	return bin
}

func (t *lookup) apply(k kernels, b *block) {
	k.rank(b, t)
	if t.xGivenY == nil {
		k.condition(b, t.yGivenX, &b.u, &b.v, &b.v)
		return
	}
	rankX := &b.cells[0] // which is done with
	*rankX = b.u
	k.condition(b, t.xGivenY, &b.v, rankX, &b.u)
	k.condition(b, t.yGivenX, rankX, &b.v, &b.v)
}

// appendRanks appends the cumulative distribution of counts. It runs straight
// between knots some 2√N photons apart: a small flat field would otherwise give
// a staircase, and so only a few positions. Knots are closer in the thin tails.
func appendRanks(nodes []float32, counts []int64) []float32 {
	all := float64(total(counts))
	first := len(nodes)
	nodes = append(nodes, make([]float32, rankNodes)...)
	ranks := nodes[first:]
	knot, atKnot, below := 0, 0.0, 0.0
	for step, count := range counts {
		below += float64(count)
		if below == 0 {
			knot = step + 1
		} else if below-atKnot >= min(2*math.Sqrt(all), atKnot, (all-atKnot)/2) {
			for node := knot + 1; node <= step+1; node++ {
				ranks[node] = between(float32(atKnot/all), float32(below/all), float32(node-knot)/float32(step+1-knot))
			}
			knot, atKnot = step+1, below
		}
	}
	return nodes
}
