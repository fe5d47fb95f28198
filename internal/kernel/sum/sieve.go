package sum

import (
	"math"
	"math/bits"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// Lack says that some frames of the plane with an index had marks in some pixels, none of which is masked.
type Lack struct {
	frame.Span
	Index, Frames int
}

// A sifter is a fast kernel that skips each pixel with a mark in any of the frames, and says by a bit which those are.
type sifter func(sums []int64, marked []uint32, pixels []byte, starts []int, rounder float64)

// sifters are filled in where there is assembly.
var sifters map[frame.Type]sifter

// A picker is a plain kernel that counts each pixel's marks in place of adding them.
type picker func(sums []int64, marks []uint8, pixels []byte, starts []int, rounder float64)

var pickers = map[frame.Type]picker{frame.Uint16: pickUint16, frame.Float32: pickRounded}

func pickUint16(sums []int64, marks []uint8, pixels []byte, starts []int, _ float64) {
	for _, start := range starts {
		for i, value := range unsafeslice.As[uint16](pixels[start:])[:len(sums)] {
			if value == frame.Absent {
				marks[i]++
			} else {
				sums[i] += int64(value)
			}
		}
	}
}

func pickRounded(words []int64, marks []uint8, pixels []byte, starts []int, rounder float64) {
	sums := unsafeslice.As[float64](words)
	for _, start := range starts {
		for i, value := range unsafeslice.As[float32](pixels[start:])[:len(sums)] {
			if math.IsNaN(float64(value)) {
				marks[i]++
			} else {
				sums[i] += (float64(value) + rounder) - rounder
			}
		}
	}
}

// sieve adds frames with marks on the host. Each band has its own part of the scratch.
type sieve struct {
	Rule
	sift           sifter // or nil
	pick           picker
	band           int
	masked, marked []uint32
	marks          []uint8
	ofBands        [][]Lack
	lacks          []Lack
}

func newSieve(c Config, plain bool) *sieve {
	s := &sieve{Rule: c.Rule, pick: pickers[c.Type], band: c.bandPixels(), masked: c.bitsOf(c.Masked), marked: c.bitsOf(nil), marks: make([]uint8, c.Pixels)}
	if s.ofBands = make([][]Lack, c.Pixels/s.band+1); !plain {
		s.sift = sifters[c.Type]
	}
	return s
}

// bitWords returns how many hold a bit for each pixel.
func (r Rule) bitWords() int { return (r.Pixels + vectorPixels - 1) / vectorPixels }

func (r Rule) bitsOf(spans []frame.Span) []uint32 {
	words := make([]uint32, r.bitWords())
	for _, span := range spans {
		for pixel := span.Start; pixel < span.End; pixel++ {
			words[pixel/vectorPixels] |= 1 << (pixel % vectorPixels)
		}
	}
	return words
}

// eachSpan visits the stretches of bits that are set in marked and not in masked.
func eachSpan(marked, masked []uint32, visit func(frame.Span)) {
	var span frame.Span
	for i, word := range marked {
		for word &^= masked[i]; word != 0; word &= word - 1 {
			if pixel := i*vectorPixels + bits.TrailingZeros32(word); pixel != span.End {
				if span.Start < span.End {
					visit(span)
				}
				span = frame.Span{Start: pixel, End: pixel}
			}
			span.End++
		}
	}
	if span.Start < span.End {
		visit(span)
	}
}

func (s *sieve) addBand(passes []pass, pixels []byte, first, end int) {
	middle, lacks := first, s.ofBands[first/s.band]
	if s.sift != nil {
		middle += (end - first) / vectorPixels * vectorPixels
	}
	for _, p := range passes {
		if first < middle {
			marked := s.marked[first/vectorPixels : middle/vectorPixels]
			s.sift(p.plane[first:middle], marked, pixels[first*s.Type.Size():], p.starts, s.rounder())
			eachSpan(marked, s.masked[first/vectorPixels:], func(span frame.Span) { lacks = s.addSpan(lacks, p, pixels, first+span.Start, first+span.End) })
		}
		if middle < end {
			lacks = s.addSpan(lacks, p, pixels, middle, end)
		}
	}
	s.ofBands[first/s.band] = lacks
}

func (s *sieve) addSpan(lacks []Lack, p pass, pixels []byte, first, end int) []Lack {
	marks := s.marks[first:end]
	s.pick(p.plane[first:end], marks, pixels[first*s.Type.Size():], p.starts, s.rounder())
	for i, count := range marks {
		switch pixel, last := first+i, len(lacks)-1; {
		case count == 0 || s.masked[pixel/vectorPixels]>>(pixel%vectorPixels)&1 != 0:
		case last >= 0 && lacks[last].End == pixel && lacks[last].Index == p.index && lacks[last].Frames == int(count):
			lacks[last].End++
		default:
			lacks = append(lacks, Lack{frame.Span{Start: pixel, End: pixel + 1}, p.index, int(count)})
		}
	}
	clear(marks)
	return lacks
}

// take returns what the bands have met since the last call.
func (s *sieve) take() []Lack {
	s.lacks = s.lacks[:0]
	for i, lacks := range s.ofBands {
		s.lacks, s.ofBands[i] = append(s.lacks, lacks...), lacks[:0]
	}
	return s.lacks
}
