package pedestal

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/commonmode"
	"github.com/sluice-xray/sluice/internal/finder"
	"github.com/sluice-xray/sluice/internal/simd"
	"github.com/sluice-xray/sluice/internal/team"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// chunkPixels is how many pixels' sums stay in the L1 cache while a batch is added to them.
const chunkPixels = 1024

// measurement is a pedestal in the making.
type measurement struct {
	*Pedestal
	team       *team.Team
	largest    uint16
	bad        []bool
	accumulate accumulator
	common     *commonmode.Estimator

	// Integer sums are exact, so no order of adding can change them.
	count, sum, lowest, highest []uint32
	squares                     []uint64

	variance, residual []float64
	absent             int64
	unmeasured, lit    int
}

func newMeasurement(p *Pedestal, members *team.Team, largest uint16, o Options) *measurement {
	pixels := p.Shape.Pixels()
	p.Mean, p.Noise, p.WarmNoise = make([]float64, pixels), make([]float64, pixels), make([]float64, pixels)
	m := &measurement{
		Pedestal: p, team: members, largest: largest, bad: o.Mask.Bad, accumulate: fastAccumulate,
		count: make([]uint32, pixels), sum: make([]uint32, pixels), squares: make([]uint64, pixels),
		lowest: slices.Repeat([]uint32{frame.Absent}, pixels), highest: make([]uint32, pixels), variance: make([]float64, pixels),
	}
	if o.Compute.Plain {
		m.accumulate = accumulate
	}
	return m
}

func (m *measurement) addRaw(member int, batch frame.Batch) {
	pixels, raw := m.Shape.Pixels(), unsafeslice.As[uint16](batch.Pixels)
	add := func(kernel accumulator, a, b int) {
		for start := 0; a < b && start < len(raw); start += pixels {
			kernel(raw[start+a:start+b], m.count[a:b], m.sum[a:b], m.lowest[a:b], m.highest[a:b], m.squares[a:b], uint32(m.largest))
		}
	}
	first, end := m.team.Share(member, pixels)
	whole := end - (end-first)%simd.Lanes
	for ; first < whole; first += chunkPixels {
		add(m.accumulate, first, min(first+chunkPixels, whole))
	}
	add(accumulate, whole, end)
}

func (m *measurement) endRaw() {
	warm := int64(min(m.Samples, m.Darks))
	for i := range m.Mean {
		if m.bad != nil && m.bad[i] {
			m.mask(i)
			continue
		}
		n, sum := uint64(m.count[i]), uint64(m.sum[i])
		m.absent += warm - int64(n)
		if n < 2 {
			m.mask(i)
			m.unmeasured++
			continue
		}
		m.Mean[i] = float64(sum) / float64(n)
		// MaxSamples keeps both products within 64 bits.
		m.setWarmVariance(i, float64(n*m.squares[i]-sum*sum)/float64(n*n))
		// Noise reaches as far below the mean as above it. Photons only add.
		if above, below := float64(m.highest[i])-m.Mean[i], m.Mean[i]-float64(m.lowest[i]); (above-8)/3 > below {
			m.lit++
		}
	}
	m.sum, m.squares, m.lowest, m.highest = nil, nil, nil, nil
	if m.common != nil {
		m.residual = make([]float64, len(m.Mean))
		clear(m.variance)
	}
}

// litTooOften says whether more pixels are lopsided than noise would make so.
func (m *measurement) litTooOften() bool {
	share := float64(m.lit) / float64(len(m.Mean))
	warm := min(m.Samples, m.Darks)
	return warm >= 50 && share > 0.001 || warm >= 10 && share > 0.05
}

func (m *measurement) setWarmVariance(i int, variance float64) {
	m.variance[i] = max(variance, finder.LeastVariance)
	m.Noise[i] = math.Sqrt(m.variance[i])
	m.WarmNoise[i] = m.Noise[i]
}
