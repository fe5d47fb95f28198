package sum

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
	"github.com/sluice-xray/sluice/region"
)

const (
	// The first pairs of frames are all looked at, and a burst of them when a region leaves the range in which it has been seen.
	firstPairs, burstPairs, mostBursts = 8, 2, 16
	// Other frames are passed over: one for every so many pixels that a pair takes, and more beyond manyPixels.
	pixelsPerFrame, manyPixels = 512, 1 << 14
	// They become rarer after each so many, up to so many times.
	learntPairs = 16
	// memory is about how many frames or pairs count in what is learnt.
	memory = 256
	// A small region borrows as many values from all regions.
	borrowedValues = 400
	// A region of which less is present has no value.
	leastPresent = 1.0 / 32
)

// light learns from a sample of the frames how the signal usually lies in each region, which says what
// absent pixels would have held, and how much a region's sum varies for its size.
//
// The variance comes from the difference between two frames in a row, in which a pedestal cancels. Photons
// correlate a pixel with its eight neighbours only, while a change of the beam or a common mode reaches further.
// So the products with those neighbours, less the products with pixels two away, add up to the variance of the sum.
type light struct {
	*book
	zones     *zones
	near      []frame.Span // the regions, and two pixels around them
	stride    int          // frames between two pairs
	idle      int          // frames since the last
	owed      int          // pairs that are taken at once
	bursts    int          // that may still be taken
	pairs     int          // so far
	inPair    bool
	readNoise []float64 // the variance of each region, as far as it is known

	// What no frame has had so far is taken out of the book's pixels, as if it were masked.
	unseen             absence.Unseen
	unmasked, allNoise []float64 // of each region, with those
	// Counts vary from frame to frame by their root, and ADC values by far less.
	compared, likeCounts float64

	first, second []float64 // a pair of frames, with NaN for what is absent
	usual         []float64
	seen          []uint16 // in how many frames, up to the memory
	ofZones       []evidence
	ofPair        []evidence // by region
	ofRegions     []history
	ofAll         evidence

	// review sets these.
	zoneMeans   []float64 // for pixels that were in no pair
	regionUsual []float64
}

// evidence is sums over the values of some pairs of frames.
type evidence struct{ values, signal, variance, readNoise float64 }

// history is what has been seen of a region.
type history struct {
	evidence
	dim         evidence // of the pairs with the least signal, which stand in for darks
	least, most float64  // of the sums of those frames
	margin      float64  // beyond those, from which a sum is new
}

// scaled returns the signal and the variance of one frame of so many pixels.
func (e evidence) scaled(pixels float64) (signal, variance float64) {
	return e.signal * pixels / e.values, max(0, e.variance) * pixels / e.values
}

func (h *history) note(pair evidence, pixels float64) {
	const near = 4 // errors
	h.add(h.evidence, -1.0/memory)
	if h.add(pair, 1); pair.values < pixels {
		return
	}
	signal, variance := h.dim.scaled(pixels)
	if h.dim.values == 0 || pair.signal < signal-float64(near*math.Sqrt(variance)) {
		h.dim = pair
	} else if pair.signal <= signal+float64(near*math.Sqrt(variance)) {
		h.dim.add(pair, 1)
	}
}

func (e *evidence) add(other evidence, times float64) {
	*e = evidence{e.values + float64(times*other.values), e.signal + float64(times*other.signal),
		e.variance + float64(times*other.variance), e.readNoise + float64(times*other.readNoise)}
}

func newLight(b *book, z *zones, readNoise []float64) *light {
	shape, pixels := b.described.Shape, b.described.Shape.Pixels()
	near, count := make([]bool, pixels), 0
	for _, s := range z.stretches {
		for dy := -2; dy <= 2; dy++ {
			for pixel := max(0, int(s.Start)+dy*shape.Cols-2); pixel < min(int(s.End)+dy*shape.Cols+2, pixels); pixel++ {
				if !near[pixel] && !b.isMasked(pixel) {
					near[pixel], count = true, count+1
				}
			}
		}
	}
	l := &light{book: b, zones: z, near: spansOf(near), stride: max(count, 4*(count-manyPixels)) / pixelsPerFrame, owed: firstPairs, bursts: mostBursts,
		readNoise: readNoise, allNoise: slices.Clone(readNoise), unmasked: slices.Clone(b.pixels),
		first: make([]float64, pixels), second: make([]float64, pixels), usual: make([]float64, pixels), seen: make([]uint16, pixels),
		ofZones: make([]evidence, len(b.Regions.Members)), ofPair: make([]evidence, len(readNoise)),
		ofRegions: slices.Repeat([]history{{least: math.Inf(1), most: math.Inf(-1)}}, len(readNoise)),
		zoneMeans: make([]float64, len(b.Regions.Members)), regionUsual: make([]float64, len(readNoise))}
	for pixel := range pixels {
		l.first[pixel], l.second[pixel] = math.NaN(), math.NaN()
	}
	return l
}

// see is given every frame, and the sums of its regions.
func (l *light) see(pixels []byte, lost []frame.Span, sums []float64) {
	if l.unseen.See(lost) {
		l.leaveOutUnseen()
	}
	isWhole := slices.Equal(lost, l.unseen.Spans)
	if !l.inPair && !l.startsPair(sums, isWhole) {
		return
	}
	values := l.first
	if l.inPair {
		values = l.second
	}
	for region := 0; region < len(sums) && isWhole; region++ {
		h := &l.ofRegions[region]
		h.least, h.most = min(h.least, sums[region]), max(h.most, sums[region])
	}
	l.zones.widen(values, pixels, l.near)
	for _, span := range lost {
		for pixel := span.Start; pixel < span.End; pixel++ {
			values[pixel] = math.NaN()
		}
	}
	if l.inPair = !l.inPair; !l.inPair {
		l.compare()
	}
}

func (l *light) leaveOutUnseen() {
	copy(l.pixels, l.without(l.unseen.Spans, l.unmasked))
	for region, pixels := range l.pixels {
		l.readNoise[region] = l.allNoise[region] * (pixels / max(1, l.unmasked[region]))
		l.ofRegions[region].least, l.ofRegions[region].most = math.Inf(1), math.Inf(-1)
	}
	if l.bursts > 0 {
		l.owed, l.bursts = max(l.owed, burstPairs), l.bursts-1
	}
}

func (l *light) startsPair(sums []float64, isWhole bool) bool {
	for region := 0; region < len(sums) && isWhole && l.owed == 0 && l.bursts > 0; region++ {
		if h := &l.ofRegions[region]; sums[region] > h.most+h.margin || sums[region] < h.least-h.margin {
			l.owed, l.bursts = burstPairs, l.bursts-1
		}
	}
	switch l.idle++; {
	case l.owed > 0:
		l.owed--
	case l.idle > (l.stride+1)*min(1+l.pairs/learntPairs, learntPairs)|1: // which is odd, so that pairs start in both phases of a pump
		l.idle, l.bursts = 0, min(l.bursts+1, mostBursts)
	default:
		return false
	}
	return true
}

// compare learns from a pair of frames, and leaves their difference in place of the second.
func (l *light) compare() {
	clear(l.ofZones)
	var n, sumD, sumU, sumDU, sumUU float64
	for _, span := range l.near {
		for pixel := span.Start; pixel < span.End; pixel++ {
			a, b, u := l.first[pixel], l.second[pixel], l.usual[pixel]
			l.remember(pixel, a)
			l.remember(pixel, b)
			d := b - a
			if l.first[pixel], l.second[pixel] = u, d; math.IsNaN(d) {
				continue
			}
			n, sumD, sumU, sumDU, sumUU = n+1, sumD+d, sumU+u, sumDU+float64(d*u), sumUU+float64(u*u)
			if l.described.Whole && a+b > 0 {
				const outlier = 4
				l.compared, l.likeCounts = l.compared+1, l.likeCounts+min(d*d/(a+b), outlier)
			}
			if zone := l.Regions.Zones[pixel]; zone != region.None {
				l.ofZones[zone].values++
				l.ofZones[zone].signal += float64((a + b) / 2)
			}
		}
	}
	l.pairs++
	// A beam that changes leaves its own shape in the difference.
	const enoughPixels = 9
	if spread := sumUU - sumU*sumU/n; n >= enoughPixels {
		slope := 0.0
		if spread > 1e-9*sumUU {
			slope = (sumDU - sumD*sumU/n) / spread
		}
		for _, span := range l.near {
			for pixel := span.Start; pixel < span.End; pixel++ {
				l.second[pixel] -= sumD/n + float64(slope*(l.first[pixel]-sumU/n))
			}
		}
	}
	for _, s := range l.zones.stretches {
		l.ofZones[s.Zone].variance += float64(l.products(s) / 2)
	}
	l.conclude()
}

// conclude passes what a pair has shown of each zone on to its regions.
func (l *light) conclude() {
	const surprise = 6 // errors
	clear(l.ofPair)
	l.ofAll.add(l.ofAll, -1.0/memory)
	for zone, e := range l.ofZones {
		for _, region := range l.Regions.Members[zone] {
			e.readNoise = l.readNoise[region] * e.values / max(1, l.pixels[region])
			l.ofPair[region].add(e, 1)
			l.ofAll.add(e, 1)
		}
	}
	for region, pair := range l.ofPair {
		h := &l.ofRegions[region]
		h.note(pair, l.pixels[region])
		h.margin = max(surprise*math.Sqrt(l.learntVariance(region, h.most)), (h.most-h.least)/2)
	}
}

func (l *light) remember(pixel int, value float64) {
	if !math.IsNaN(value) {
		l.seen[pixel] = min(l.seen[pixel]+1, memory)
		l.usual[pixel] += (value - l.usual[pixel]) / float64(l.seen[pixel])
	}
}

// products returns a stretch's part of the variance of its zone's difference.
func (l *light) products(s kernel.Stretch) (sum float64) {
	rows, cols, d, zones := l.described.Shape.Rows, l.described.Shape.Cols, l.second, l.Regions.Zones
	for pixel, x, y := int(s.Start), int(s.Start)%cols, int(s.Start)/cols; pixel < int(s.End); pixel, x = pixel+1, x+1 {
		if x == cols {
			x, y = 0, y+1
		}
		if math.IsNaN(d[pixel]) {
			continue
		}
		near, nearCount, far, farCount := d[pixel], 1.0, 0.0, 0.0
		for _, step := range [...]struct{ x, y int }{{-1, -1}, {0, -1}, {1, -1}, {-1, 0}, {1, 0}, {-1, 1}, {0, 1}, {1, 1}} {
			apart := step.y*cols + step.x
			if uint(x+step.x) < uint(cols) && uint(y+step.y) < uint(rows) && zones[pixel+apart] == s.Zone && !math.IsNaN(d[pixel+apart]) {
				near, nearCount = near+d[pixel+apart], nearCount+1
			}
			if uint(x+2*step.x) < uint(cols) && uint(y+2*step.y) < uint(rows) && !math.IsNaN(d[pixel+2*apart]) {
				far, farCount = far+d[pixel+2*apart], farCount+1
			}
		}
		sum += float64(d[pixel] * (near - nearCount*far/max(1, farCount)))
	}
	return sum
}

// variance returns that of a region's sum in a whole frame, or NaN if the frames do not show it. That of counts is at least Poisson's.
func (l *light) variance(region int, sum float64) float64 {
	const leastLikeCounts = 0.4
	variance := l.learntVariance(region, sum)
	if l.likeCounts > leastLikeCounts*l.compared {
		if !(variance > max(sum, 1)) {
			return max(sum, 1)
		}
	} else if variance == 0 {
		return math.NaN()
	}
	return variance
}

// learntVariance is the read noise, and a part that grows with the light.
func (l *light) learntVariance(region int, sum float64) float64 {
	own, dim, pixels := l.ofRegions[region].evidence, l.ofRegions[region].dim, l.pixels[region]
	if l.ofAll.values == 0 {
		return math.NaN()
	}
	if l.readNoise[region] == 0 && dim.values >= borrowedValues {
		signal, variance := own.scaled(pixels)
		if level, floor := dim.scaled(pixels); signal > level+float64(3*math.Sqrt(variance)) && variance > floor && sum > level-float64(6*math.Sqrt(floor)) {
			return floor + (variance-floor)*max(0, sum-level)/(signal-level)
		}
	}
	e := own
	e.add(l.ofAll, min(1, borrowedValues/l.ofAll.values))
	ofLight := max(0, e.variance-e.readNoise)
	if e.signal <= 3*math.Sqrt(max(0, e.variance)) || ofLight == 0 {
		return l.readNoise[region] + ofLight*pixels/e.values
	}
	// With few photons, a frame's own number says less of their mean than the other frames do.
	photon, usual := ofLight/e.signal, e.signal*pixels/e.values
	if own.signal > 0 {
		usual = own.signal * pixels / own.values
	}
	return l.readNoise[region] + photon*(max(0, sum)+photon)*usual/(usual+photon)
}

// review readies usualAt and complete.
func (l *light) review() {
	seen, unsampled := make([]float64, len(l.zoneMeans)), make([]float64, len(l.zoneMeans))
	clear(l.zoneMeans)
	clear(l.regionUsual)
	for _, s := range l.zones.stretches {
		for pixel := s.Start; pixel < s.End; pixel++ {
			if l.seen[pixel] > 0 {
				l.zoneMeans[s.Zone], seen[s.Zone] = l.zoneMeans[s.Zone]+l.usual[pixel], seen[s.Zone]+1
			} else if !l.unseen.Has(int(pixel)) {
				unsampled[s.Zone]++
			}
		}
	}
	for zone, members := range l.Regions.Members {
		l.zoneMeans[zone] /= max(1, seen[zone])
		for _, region := range members {
			l.regionUsual[region] += float64(l.zoneMeans[zone] * (seen[zone] + unsampled[zone]))
		}
	}
}

func (l *light) usualAt(pixel int) float64 {
	if l.seen[pixel] == 0 && !l.unseen.Has(pixel) {
		return l.zoneMeans[l.Regions.Zones[pixel]]
	}
	return l.usual[pixel]
}

// complete returns the sum that a region would have had with a part that is missing, and the share of it that is present.
func (l *light) complete(region int, sum float64, missing part) (whole, present float64) {
	const clearly = 5 // errors, by which a region must be lit for its light to count and not its area
	if missing.pixels -= l.unmasked[region] - l.pixels[region]; missing.pixels == 0 {
		return sum, 1
	}
	usual := l.regionUsual[region]
	present = 1 - missing.pixels/l.pixels[region]
	if present > 0 && usual > clearly*math.Sqrt(l.learntVariance(region, usual)/float64(min(2*l.pairs, memory))) {
		present = min(1-missing.usual/usual, 1)
	}
	if present < leastPresent {
		return math.NaN(), 0
	}
	return usual + (sum-(usual-missing.usual))/present, asWeight(present)
}
