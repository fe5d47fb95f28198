package sum

import (
	"math"

	"github.com/sluice-xray/sluice/internal/engine/absence"
)

// rates learns where the photons usually fall, which says what share of a region's photons its absent pixels would have counted.
// A pixel's rate is its count over the light that came while it was there, so a beam that changes does not bias it.
type rates struct {
	*book
	unseen absence.Unseen
	known  []float64 // the pixels of each region that are neither masked nor unseen

	counts        []uint32
	light         float64   // the photons of all frames, with an estimate for those that were not seen
	missed        []float64 // of that light, by each pixel; nil until one is absent
	frames, stale int       // so far, and from when the rates are to be worked out again

	// review sets these.
	ofPixels, ofRegions []float64
	ofAll               float64
	missing             []part // of each region in the frame
}

// see comes before a frame's photons are counted. It returns the share of all light that the frame can show.
func (r *rates) see(lost absence.Spans) (share float64) {
	if r.counts == nil {
		r.counts, r.missing = make([]uint32, r.described.Shape.Pixels()), make([]part, len(r.pixels))
	}
	if r.unseen.See(lost) || r.known == nil {
		r.known, r.stale = r.without(r.unseen.Spans, r.pixels), 0
	}
	clear(r.missing)
	if r.frames++; lost.Pixels() == r.unseen.Pixels() {
		return 1
	} else if r.frames >= r.stale {
		r.review()
	}
	var all float64
	for pixel := range lost.All {
		if r.isMasked(pixel) || r.unseen.Has(pixel) {
			continue
		}
		all += r.ofPixels[pixel]
		for _, region := range r.Regions.Of(pixel) {
			r.missing[region].pixels++
			r.missing[region].usual += r.ofPixels[pixel]
		}
	}
	return shareOf(all, r.ofAll, 1-float64(lost.Pixels())/float64(len(r.counts)))
}

// shareOf returns what is present of so many usual photons. While they are few, it is near the share of the pixels.
func shareOf(missing, usual, ofPixels float64) float64 {
	const fewPhotons = 8
	return (max(0, usual-missing) + float64(fewPhotons*ofPixels)) / (usual + fewPhotons)
}

// conclude takes the light of the frame.
func (r *rates) conclude(lost absence.Spans, photons int, share float64) {
	light := float64(photons) / max(share, leastPresent)
	if r.light += light; r.missed == nil && len(lost) > 0 {
		r.missed = make([]float64, len(r.counts))
	}
	for pixel := range lost.All {
		r.missed[pixel] += light
	}
}

// review works out the count that each pixel would have if it had always been there. That of one which seldom was is near the mean.
func (r *rates) review() {
	const seldom, mostFrames = 1.0 / 256, 256
	if r.ofPixels == nil {
		r.ofPixels, r.ofRegions = make([]float64, len(r.counts)), make([]float64, len(r.pixels))
	}
	clear(r.ofRegions)
	r.ofAll, r.stale = 0, r.frames+min(1+r.frames/4, mostFrames)
	mean := r.light / float64(len(r.counts))
	for pixel, count := range r.counts {
		rate := float64(count)
		if r.isMasked(pixel) || r.unseen.Has(pixel) {
			continue
		} else if r.missed != nil && r.missed[pixel] > 0 {
			borrowed := seldom * r.missed[pixel] / r.light
			rate = (rate + float64(borrowed*mean)) / (max(0, 1-r.missed[pixel]/r.light) + borrowed)
		}
		r.ofPixels[pixel], r.ofAll = rate, r.ofAll+rate
		for _, region := range r.Regions.Of(pixel) {
			r.ofRegions[region] += rate
		}
	}
}

// value returns that of a region which has counted so many photons in the frame.
func (r *rates) value(region int, count float64) Value {
	pixels, missing, present := r.known[region], r.missing[region], 1.0
	if missing.pixels == pixels {
		return unmeasured(pixels)
	} else if missing.pixels > 0 {
		if present = shareOf(missing.usual, r.ofRegions[region], 1-missing.pixels/pixels); present < leastPresent {
			return unmeasured(pixels)
		}
		present = asWeight(present)
	}
	return Value{Sum: count / present, Error: math.Sqrt(max(count, 1)) / present, Frames: 1, Pixels: pixels, Present: present}
}

// asWeight rounds a share that is less than all.
func asWeight(present float64) float64 {
	return min(math.Round(present/weightStep)*weightStep, 1-weightStep)
}

// without returns how many of each region's pixels remain if some are taken away.
func (b *book) without(spans absence.Spans, pixels []float64) []float64 {
	rest := append([]float64{}, pixels...)
	for pixel := range spans.All {
		for _, region := range b.Regions.Of(pixel) {
			if !b.isMasked(pixel) {
				rest[region]--
			}
		}
	}
	return rest
}
