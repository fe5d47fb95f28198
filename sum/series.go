package sum

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	calibrator "github.com/sluice-xray/sluice/internal/kernel/energy"
)

// blockFrames are settled together, at fixed positions in the run, once as many more have come.
// So what is learnt of the light and the pedestal serves the first frames too.
const blockFrames = 128

// series makes the regions' values of each frame, and finds the even signals that the pedestal has taken away.
type series struct {
	*book
	zones    *zones // nil without regions
	light    *light
	excessOf excessFinder
	follows  bool // the pedestal corrects itself, and each frame has an offset
	offsets  queue
	perADU   []float64 // each pixel's value for one ADU, if it follows
	perRise  []float64 // likewise, of each region

	waiting   []row
	spare     []row
	before    []offset // the offsets of the last settled block
	lifts     []lift   // by group
	pulsed    int
	point     Point
	missing   []part  // of each region
	saturated []int64 // likewise
}

// row is a frame that waits to be settled.
type row struct {
	meta   frame.Meta
	group  int
	offset offset
	excess excess
	sums   []float64 // of each region's pixels that are present
}

// part is some pixels of a region, and what they usually hold.
type part struct{ pixels, usual float64 }

func (s *series) begin(values frame.Type, noise []float64, gain energy.Constants, plain bool) error {
	regions := len(s.pixels)
	s.follows, s.perRise = noise != nil, make([]float64, regions)
	readNoise := make([]float64, regions)
	for pixel := range noise {
		perADU := 1.0
		if gain.Planes != nil {
			perADU = 1 / gain.Planes[0][pixel]
		}
		if s.isMasked(pixel) || !calibrator.IsGain(perADU) || math.IsNaN(noise[pixel]) {
			perADU = 0
		}
		if s.perADU = append(s.perADU, perADU); s.Regions == nil || perADU == 0 {
			continue
		}
		for _, region := range s.Regions.Of(pixel) {
			s.perRise[region] += perADU
			readNoise[region] += float64(noise[pixel] * perADU * noise[pixel] * perADU)
		}
	}
	if s.Regions == nil {
		return nil
	}
	if err := hostmem.Check(fmt.Sprintf("a series of %s", words.Count(regions, "region")), 8*(2*blockFrames*regions+4*len(s.Regions.Zones))); err != nil {
		return err
	}
	s.zones = newZones(s.book, values, plain)
	s.light, s.point.Regions, s.missing = newLight(s.book, s.zones, readNoise), make([]Value, regions), make([]part, regions)
	s.saturated = make([]int64, regions)
	return nil
}

// measure has the readers sum the regions of a batch.
func (s *series) measure(slot *pipeline.Slot, b frame.Batch) {
	if s.zones != nil {
		s.zones.measure(slot, b)
	}
}

// add takes the batch that has been measured.
func (s *series) add(slot *pipeline.Slot, b frame.Batch, indices []int) (err error) {
	for i := 0; i < b.Len() && (s.zones != nil || s.follows); i++ {
		var r row
		if last := len(s.spare) - 1; last >= 0 {
			r, s.spare = s.spare[last], s.spare[:last]
		}
		if r.meta, r.group = (frame.Meta{Number: b.Meta[i].Number, Header: b.Meta[i].Header, Lost: r.meta.Lost[:0]}), indices[i]; s.follows {
			r.offset = s.offsets.pop()
		}
		if s.zones != nil {
			r.meta.Lost, r.sums = append(r.meta.Lost, b.Meta[i].Lost...), append(r.sums[:0], s.zones.sumsOf(i)...)
			s.zones.shown = i
			if s.light.see(b.Frame(i), b.Meta[i].Lost, r.sums); s.zones.failure != nil {
				return s.zones.failure
			}
		}
		if r.excess = (excess{}); len(r.meta.Lost) > 0 {
			if r.excess, err = s.excessOf(slot, i, r.meta.Lost); err != nil {
				return err
			}
		}
		if s.waiting = append(s.waiting, r); len(s.waiting) == 2*blockFrames {
			if err := s.settle(blockFrames); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *series) finish() error { return s.settle(len(s.waiting)) }

// settle makes the first frames that wait final.
func (s *series) settle(frames int) error {
	for i, rise := range s.review(frames) {
		r := &s.waiting[i]
		if s.lifts = s.lifted(s.lifts, r, rise); rise > 0 && r.offset.measured {
			s.pulsed++
		}
		if s.zones == nil {
			continue
		} else if err := s.tell(s.pointOf(r, rise)); err != nil {
			return err
		}
	}
	s.before = s.before[:0]
	for _, r := range s.waiting[:frames] {
		s.before = append(s.before, r.offset)
	}
	s.spare = append(s.spare, s.waiting[:frames]...)
	s.waiting = slices.Delete(s.waiting, 0, frames)
	return nil
}

// provisional returns the moments and the lifts as they would be if the run ended now.
func (s *series) provisional() ([]Moments, []lift) {
	moments, lifts := slices.Clone(s.moments), slices.Clone(s.lifts)
	for i, rise := range s.review(len(s.waiting)) {
		if lifts = s.lifted(lifts, &s.waiting[i], rise); s.zones != nil {
			moments = s.note(moments, s.pointOf(&s.waiting[i], rise))
		}
	}
	return moments, lifts
}

// review readies pointOf for the first frames that wait, and returns the even signal in each, in ADU.
func (s *series) review(frames int) []float64 {
	if s.zones != nil && slices.ContainsFunc(s.waiting[:frames], func(r row) bool { return len(r.meta.Lost) > 0 }) {
		s.light.review()
	}
	if !s.follows {
		return make([]float64, frames)
	}
	offsets := slices.Clone(s.before)
	for _, r := range s.waiting {
		offsets = append(offsets, r.offset)
	}
	return pulses(offsets)[len(s.before):][:frames]
}

func (s *series) pointOf(r *row, rise float64) *Point {
	clear(s.missing)
	clear(s.saturated)
	for _, span := range r.meta.Lost {
		for pixel := span.Start; pixel < span.End; pixel++ {
			if s.isMasked(pixel) {
				continue
			}
			isSaturated := r.excess.certain.Has(pixel) || r.excess.marked.Has(pixel) && !s.light.unseen.Has(pixel)
			for _, region := range s.Regions.Of(pixel) {
				s.missing[region].pixels++
				if s.missing[region].usual += s.light.usualAt(pixel); isSaturated {
					s.saturated[region]++
				}
			}
		}
	}
	if s.described.Whole {
		rise = 0
	}
	for region, sum := range r.sums {
		v := Value{Sum: sum, Frames: 1, Pixels: s.pixels[region], Present: 1}
		if s.missing[region].pixels > 0 && s.saturated[region] == 0 {
			v.Sum, v.Present = s.light.complete(region, sum, s.missing[region])
		}
		switch {
		case v.Present == 0 || v.Pixels == 0:
			v = unmeasured(v.Pixels)
		case s.described.Quantity.isPoisson():
			v.Error = math.Sqrt(max(v.Sum, 1) / v.Present)
		default:
			v.Error = math.Sqrt(s.light.variance(region, v.Sum) / v.Present)
			v.Sum += float64(rise * s.perRise[region])
		}
		if v.Saturated = s.saturated[region]; v.Saturated > 0 {
			v.Error = math.NaN()
		}
		s.point.Regions[region] = v
	}
	s.point.Number, s.point.Header, s.point.Group = r.meta.Number, r.meta.Header, r.group
	return &s.point
}

func unmeasured(pixels float64) Value {
	return Value{Sum: math.NaN(), Error: math.NaN(), Frames: 1, Pixels: pixels}
}
