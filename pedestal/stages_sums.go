package pedestal

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// A JUNGFRAU's value is two gain bits and 14 of the ADC.
const (
	gainShift   = 14
	adcBits     = 1<<gainShift - 1
	invalidBits = 2
)

// stageBits are the gain bits of G0, G1 and G2.
var stageBits = [3]int{0, 1, 3}

// A count sits above its sum in one word, so that a value costs one addition.
const (
	countShift    = 39
	maxStageDarks = 1<<(64-countShift) - 1
)

// A uniformAdder is addByStage for a positive number of whole vectors. It stops
// at the first that has an absent value or mixes gain bits, and returns its index.
type uniformAdder func(words []uint64, raw []uint16, stride int) int

// addUniform is nil where there is no assembly.
var addUniform uniformAdder

// stageSums adds up darks by their gain bits, exactly.
type stageSums struct {
	team    *parallel.Team
	uniform uniformAdder
	pixels  int
	words   []uint64 // a plane for each value of the gain bits

	darks      [3]int
	firstStage []int // positions of the frames in G0
}

func newStageSums(pixels int, members *parallel.Team, plain bool) *stageSums {
	s := &stageSums{team: members, pixels: pixels, words: make([]uint64, 4*pixels)}
	if !plain {
		s.uniform = addUniform
	}
	return s
}

func (s *stageSums) add(member int, batch frame.Batch) {
	raw := unsafeslice.As[uint16](batch.Pixels)
	if member == 0 {
		for values := range slices.Chunk(raw, s.pixels) {
			stage := commonestStage(values)
			if stage == 0 {
				s.firstStage = append(s.firstStage, s.darks[0]+s.darks[1]+s.darks[2])
			}
			s.darks[stage]++
		}
	}
	for first, end := s.team.Share(member, s.pixels); first < end; first += chunkPixels {
		for start := 0; start < len(raw); start += s.pixels {
			s.addRun(s.words[first:], raw[start+first:start+min(first+chunkPixels, end)])
		}
	}
}

func (s *stageSums) addRun(words []uint64, raw []uint16) {
	for s.uniform != nil && len(raw) >= simd.Lanes {
		done := s.uniform(words, raw[:len(raw)-len(raw)%simd.Lanes], s.pixels)
		next := min(done+simd.Lanes, len(raw))
		addByStage(words[done:], raw[done:next], s.pixels)
		words, raw = words[next:], raw[next:]
	}
	addByStage(words, raw, s.pixels)
}

func addByStage(words []uint64, raw []uint16, stride int) {
	for i, r := range raw {
		if r != frame.Absent {
			words[int(r>>gainShift)*stride+i] += 1<<countShift | uint64(r&adcBits)
		}
	}
}

// commonestStage judges a frame by a sample of its pixels, since a forced gain
// moves nearly all of them. A frame that is wholly lost counts as G0.
func commonestStage(values []uint16) (stage int) {
	var seen [4]int
	for i, step := 0, len(values)/1024|1; i < len(values); i += step {
		if values[i] != frame.Absent {
			seen[values[i]>>gainShift]++
		}
	}
	for other, bits := range stageBits {
		if seen[bits] > seen[stageBits[stage]] {
			stage = other
		}
	}
	return stage
}

// finish returns the means, and the number of values with invalid gain bits.
func (s *stageSums) finish() (stages *Stages, invalid uint64) {
	planes := slices.Collect(slices.Chunk(s.words, s.pixels))
	stages = &Stages{Darks: s.darks}
	for stage, bits := range stageBits {
		stages.Mean[stage] = slices.Repeat([]float64{math.NaN()}, s.pixels)
		for i, word := range planes[bits] {
			if word != 0 {
				stages.Mean[stage][i] = float64(word&(1<<countShift-1)) / float64(word>>countShift)
			}
		}
	}
	for _, word := range planes[invalidBits] {
		invalid += word >> countShift
	}
	return stages, invalid
}
