package follow

import (
	"slices"

	"github.com/sluice-xray/sluice/internal/base/simd"
)

// sampler reads the samples of a row of groups in the order of their addresses, since
// it is the first to touch a frame. Each goes to a slot, and a group's slots fill whole vectors.
type sampler struct {
	bands     [][]slotted
	slots     []int // where each group's begin, and where the last one's end
	reference []int16
}

type slotted struct {
	sample
	slot int32
}

func (c *CPU) newSampler() sampler {
	s := sampler{slots: []int{0}}
	for row := range slices.Chunk(c.groups, len(c.edges)-1) {
		var band []slotted
		for _, g := range row {
			first := s.slots[len(s.slots)-1]
			for i, one := range c.samples[g.first:g.end] {
				band = append(band, slotted{one, int32(first + i)})
			}
			s.slots = append(s.slots, first+simd.Padded(max(1, int(g.end-g.first))))
		}
		slices.SortFunc(band, func(a, b slotted) int { return int(a.pixel - b.pixel) })
		s.bands = append(s.bands, band)
	}
	s.reference = make([]int16, s.slots[len(c.groups)])
	for band := range s.bands {
		s.takeReferences(band, c.reference)
	}
	return s
}

func (s *sampler) takeReferences(band int, reference []int16) {
	for _, one := range s.bands[band] {
		s.reference[one.slot] = reference[one.at]
	}
}

// measureRoughly starts the shifts of a row of groups in a frame. The lower quartile of a
// group's samples marks the noise peak, unless there is no such peak, as under a bright light.
func (m *member) measureRoughly(keys []uint16, band int, shifts []shift) {
	sampled := m.sampledKeys
	for _, one := range m.sampler.bands[band] {
		sampled[one.slot] = keys[one.pixel]
	}
	largest, _, _ := m.keyRange()
	lift, width := m.roughWindow()
	for across, g := len(m.edges)-1, band*(len(m.edges)-1); g < (band+1)*across; g++ {
		first, end := m.sampler.slots[g], m.sampler.slots[g+1]
		values := m.sampled[:end-first]
		present := m.offsets(values, sampled[first:end], m.sampler.reference[first:end], largest)
		if shifts[g] = (shift{sampled: int16(present)}); present == 0 {
			continue
		}
		shifts[g].quartile = int16(m.order.Select(values, (present-1)/4))
		rough := int32(shifts[g].quartile) + lift
		below := func(limit int32) int { return m.order.CountBelow(values, clamp16(limit)) }
		peak := below(rough+width+1) - below(rough-width)
		isPeak := 4*peak >= present && 8*below(rough-2*width) <= present
		if m.Dense && 8*peak < 5*present {
			low := int32(m.order.Select(values, (present-1)/denseQuantile)) + lift
			if 16*below(low+strongWidths*width) <= 13*present {
				// Where most pixels are lit, the peak is a small one at the lower end.
				if shifts[g].sampled |= strongLight; !isPeak {
					rough, isPeak = low, 16*(below(low+width+1)-below(low-width)) >= present
				}
			}
		}
		if isPeak {
			shifts[g].rough = int16(clamp16(rough))
		}
	}
}
