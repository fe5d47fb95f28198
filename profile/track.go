package profile

import (
	"math"
	"slices"
)

// track is a curve that is being fitted to the sample.
//
// Only the photons in a window around it count. Their offsets from the curve have the density 1 + a·k(offset/σ), where
// k is a Gaussian for a line and its integral for an edge, less its mean. Each slice of the sensor has its own a. So the
// light may vary along the curve, and may end.
type track struct {
	axes
	light  *light
	of     Feature
	middle float64   // of the sensor, in u
	terms  []float64 // of the polynomial in u/middle − 1
	sigma  float64   // in v
	slice  float64   // their length

	near     []place // the photons around the curve, as u and v
	from, to float64 // where the feature is seen
	length   float64 // of an even feature with the same spread in u
	factor   triangle
	misfit   float64 // the χ² of the ridge
	ridge    []Point
}

// The window reaches so many σ each way, in so many bins.
const (
	reach      = 6
	windowBins = 96
)

// follow grows a seed over the whole sensor, along the axis that suits the whole feature. It returns nil if that loses it.
func follow(l *light, of Feature, s seed) *track {
	t := grow(l, of, s)
	if t == nil {
		return nil
	}
	centre := (t.from + t.to) / 2
	if slope := t.at(centre+0.5) - t.at(centre-0.5); math.Abs(slope) > 1 {
		length := min(s.to-s.from, t.to-t.from) / 2
		s.alongY, s.from, s.v, s.slope = !s.alongY, t.at(centre)-length/2, centre-length/2/slope, 1/slope
		s.to = s.from + length
		const steepest = 2
		if other := grow(l, of, s); other != nil || math.Abs(slope) > steepest {
			return other
		}
	}
	return t
}

func grow(l *light, of Feature, s seed) *track {
	length, _ := s.sides(l.sensor)
	side := float64(length)
	t := &track{axes: s.axes, light: l, of: of, middle: side / 2, sigma: 0.8 * s.cell}
	t.terms = []float64{s.v + s.slope*(t.middle-s.from), s.slope * t.middle}
	// A slice should show the feature by 5 standard deviations.
	from, to := s.from, min(s.to, side)
	if to-from < 2 {
		return nil
	}
	t.slice = side / math.Ceil(side/min(max((to-from)*25/(s.significance*s.significance), side/32, 2), to-from))

	// While the curve is a guess beyond its ends, the window stays wide.
	for range 3 {
		if !t.settle(from, to, 0.35*s.cell, 2) {
			return nil
		}
	}
	for {
		if !t.settle(from, to, 0.35*s.cell, mostTerms) {
			return nil
		}
		if from <= 0 && to >= side {
			return t.sharpened()
		}
		more := (to - from) / 4
		from, to = from-more, to+more
	}
}

// sharpened lets the window close in on the feature, or returns nil if that loses it.
func (t *track) sharpened() *track {
	for round := range 12 {
		before, narrowest := *t, leastSigma
		if t.of == Edge { // whose place is told by the few photons right beside it
			const beside = 150
			narrowest = max(narrowest, min(t.sigma, beside*3*reach*t.sigma/float64(len(t.near))))
		}
		if !t.settle(0, 2*t.middle, narrowest, mostTerms) || t.to-t.from < (before.to-before.from)/2 {
			if *t = before; round == 0 {
				return nil
			}
			break
		}
		if math.Abs(t.sigma/before.sigma-1) < 0.03 {
			break
		}
	}
	return t
}

func (t *track) at(u float64) float64 { return polynomial(t.terms, u/t.middle-1) }

// settle improves the curve with the photons in a range of u. It reports whether those show the feature.
func (t *track) settle(from, to, narrowest float64, terms int) bool {
	const most = 1 << 17 // photons, which place the curve to a 300th of its σ
	t.near = nil
	for _, p := range t.light.sample {
		u, v := t.turn(float64(p.x), float64(p.y))
		centre, flank := t.at(u), min(3*t.sigma, 0.5)
		// A masked pixel that takes one flank would shift the curve.
		if u >= from && u < to && math.Abs(v-centre) < 3*reach*t.sigma && !t.light.isMasked(t.turn(u, centre-flank)) && !t.light.isMasked(t.turn(u, centre+flank)) {
			t.near = append(t.near, place{float32(u), float32(v)})
		}
	}
	if stride := len(t.near)/(3*most) + 1; stride > 1 {
		for i := range len(t.near) / stride {
			t.near[i] = t.near[i*stride]
		}
		t.near = t.near[:len(t.near)/stride]
	}
	_, breadth := t.sides(t.light.sensor)
	for range 4 {
		counts := t.count()
		k := kernelOf(t.of, 1)
		strengths := t.strengths(counts, k)
		if strengths == nil || !t.move(strengths, k, terms) {
			return false
		}
		t.sigma = min(max(t.sigma*widening(t.of, counts, strengths), narrowest), float64(breadth)/4)
	}
	return true
}

// binOf returns a photon's slice and its bin of the window, if it is in that.
func (t *track) binOf(p place) (slice, bin int, ok bool) {
	u, half := float64(p.x), reach*t.sigma
	centre := t.at(u)
	at := (float64(p.y) - centre + half) / (2 * half) * windowBins
	if !(at >= 0 && at < windowBins) {
		return 0, 0, false
	}
	// The end of the sensor would pass for an edge.
	if t.of == Edge && !(t.light.isInner(t.turn(u, centre-half)) && t.light.isInner(t.turn(u, centre+half))) {
		return 0, 0, false
	}
	return min(int(u/t.slice), t.slices()-1), int(at), true
}

func (t *track) slices() int { return int(2*t.middle/t.slice + 0.5) }

type window [windowBins]float64

func (t *track) count() []window {
	counts := make([]window, t.slices())
	for _, p := range t.near {
		if slice, bin, ok := t.binOf(p); ok {
			counts[slice][bin]++
		}
	}
	return counts
}

// kernel is k in each bin, and its derivative by the feature's place, in σ.
type kernel struct{ value, shift window }

// kernelOf is for a feature that is wider than σ by a factor.
func kernelOf(of Feature, wider float64) (k kernel) {
	var mean, meanShift float64
	for bin := range windowBins {
		z := ((float64(bin)+0.5)/windowBins*2 - 1) * reach / wider
		if of == Edge {
			k.value[bin], k.shift[bin] = 2*normalBelow(z)-1, -2*normal(z)/wider
		} else {
			k.value[bin] = 2 * reach / wider * normal(z)
			k.shift[bin] = k.value[bin] * z / wider
		}
		mean, meanShift = mean+k.value[bin]/windowBins, meanShift+k.shift[bin]/windowBins
	}
	for bin := range windowBins {
		k.value[bin] -= mean
		k.shift[bin] -= meanShift
	}
	return k
}

// strength returns the likeliest a, and twice the logarithm of how much likelier it is than 0.
func (k *kernel) strength(counts *window) (a, gain float64) {
	const strongest = 0.98 // leaves room for stray photons
	lo, hi := -0.2, strongest
	if k.value[windowBins-1] > 0 { // an edge may face either way
		lo = -strongest
	}
	for range 14 {
		slope := 0.0
		a = (lo + hi) / 2
		for bin, count := range counts {
			slope += count * k.value[bin] / max(1+a*k.value[bin], 0.01)
		}
		if slope > 0 {
			lo = a
		} else {
			hi = a
		}
	}
	for bin, count := range counts {
		if count > 0 {
			gain += 2 * count * math.Log(max(1+a*k.value[bin], 0.01))
		}
	}
	return a, gain
}

// strengths returns each slice's a, which is 0 beyond the feature's ends, or nil if no slice shows it.
func (t *track) strengths(counts []window, k kernel) []float64 {
	const sure, likely = 10, 3
	strengths, gains := make([]float64, len(counts)), make([]float64, len(counts))
	facing := 0.0
	for i := range counts {
		strengths[i], gains[i] = k.strength(&counts[i])
		facing += math.Copysign(gains[i], strengths[i])
	}
	if t.of == Line {
		facing = 1
	}
	// However many photons there are, so faint a trace is the unevenness of the light or of the sensor.
	faint := 0.0
	for i, a := range strengths {
		if a*facing > 0 && gains[i] >= sure {
			faint = max(faint, math.Abs(a)/10)
		}
	}
	first, last := -1, -1
	for i, a := range strengths {
		if a*facing <= 0 || math.Abs(a) < faint {
			strengths[i], gains[i] = 0, 0
		} else if gains[i] >= sure {
			if last = i; first < 0 {
				first = i
			}
		}
	}
	if first < 0 {
		return nil
	}
	for first > 0 && gains[first-1] >= likely {
		first--
	}
	for last+1 < len(gains) && gains[last+1] >= likely {
		last++
	}
	clear(strengths[:first])
	clear(strengths[last+1:])
	t.from, t.to = float64(first)*t.slice, float64(last+1)*t.slice
	return strengths
}

// widening returns the factor on σ that suits the feature's slices best, within a step that keeps the window steady.
func widening(of Feature, counts []window, strengths []float64) float64 {
	const step = 1.25
	var all window
	for i, a := range strengths {
		for bin := 0; a != 0 && bin < windowBins; bin++ {
			all[bin] += counts[i][bin]
		}
	}
	var gains [3]float64
	for i, wider := range [...]float64{1 / step, 1, step} {
		k := kernelOf(of, wider)
		_, gains[i] = k.strength(&all)
	}
	steps := math.Copysign(1, gains[2]-gains[0])
	if bend := 2*gains[1] - gains[0] - gains[2]; bend > 0 {
		steps = min(max((gains[2]-gains[0])/(2*bend), -1), 1)
	}
	return math.Pow(step, steps)
}

// move takes one step of Fisher scoring, with as many terms as the photons call for, and measures the ridge.
func (t *track) move(strengths []float64, k kernel, terms int) bool {
	// A photon's score says how far it pulls the curve, and its information how much it weighs.
	scores, information := make([]window, len(strengths)), make([]float64, len(strengths))
	for i, a := range strengths {
		for bin := range windowBins {
			// An edge's two sides weigh alike. Otherwise a σ that does not fit would shift it.
			expected := 1 + a*k.value[bin]
			if t.of == Edge {
				expected = 1
			}
			scores[i][bin] = a * k.shift[bin] / expected / t.sigma
			information[i] += expected * scores[i][bin] * scores[i][bin] / windowBins
		}
	}
	type stretch struct{ weight, u, uu, pull float64 }
	stretches, all, equations := make([]stretch, len(strengths)), stretch{}, newNormalEquations(terms)
	for _, p := range t.near {
		if i, bin, ok := t.binOf(p); ok && strengths[i] != 0 {
			u, weight, s := float64(p.x), information[i], &stretches[i]
			powers := powersOf(u/t.middle - 1)
			equations.add(powers[:], weight, scores[i][bin])
			*s = stretch{s.weight + weight, s.u + weight*u, s.uu + weight*u*u, s.pull + scores[i][bin]}
		}
	}
	step := t.stepOf(equations)
	if step == nil {
		return false
	}
	t.ridge, t.misfit = nil, 0
	for _, s := range stretches {
		if s.weight > 0 {
			u, offset := s.u/s.weight, s.pull/s.weight
			x, y := t.turn(u, t.at(u)+offset)
			t.ridge = append(t.ridge, Point{x, y, 1 / math.Sqrt(s.weight)})
			t.misfit += s.weight * math.Pow(offset-polynomial(step, u/t.middle-1), 2)
			all = stretch{weight: all.weight + s.weight, u: all.u + s.u, uu: all.uu + s.uu}
		}
	}
	t.length = math.Sqrt(12 * max(all.uu/all.weight-squared(all.u/all.weight), 0))
	for i, term := range t.terms {
		step[i] += term
	}
	t.terms = step
	return !slices.ContainsFunc(step, math.IsNaN)
}

func powersOf(x float64) (powers [mostTerms]float64) {
	for i, power := 0, 1.0; i < mostTerms; i, power = i+1, power*x {
		powers[i] = power
	}
	return powers
}

// stepOf solves for a parabola, and for further terms once they are plainly needed.
func (t *track) stepOf(e normalEquations) []float64 {
	const plainly = 16 // in χ²
	all := len(e.right)
	terms := max(min(all, 3), len(t.terms))
	if factor := e.factor(all, 1e-14); factor != nil && terms < all && len(t.terms) >= 3 {
		// What even they would leave of the ridge's misfit raises the bar.
		pulls, left := factor.whiten(e.right), t.misfit
		for _, pull := range pulls[terms:] {
			left -= pull * pull
		}
		for i := terms; i < all && i+1 < len(t.ridge); i++ {
			if pulls[i]*pulls[i] > plainly*max(1, left/float64(len(t.ridge)-i)) {
				terms = i + 1
			}
		}
	}
	if t.factor = e.factor(terms, 1e-14); t.factor == nil {
		return nil
	}
	return t.factor.solve(e.right)
}

// errorOf returns that of a coefficient of the curve.
func (t *track) errorOf(term int) float64 {
	var derivatives [mostTerms]float64
	derivatives[term] = math.Pow(t.middle, -float64(term))
	scatter := math.Sqrt(max(1, t.misfit/float64(max(len(t.ridge)-len(t.terms), 3))))
	return scatter * t.factor.errorOf(derivatives[:])
}

func (t *track) curve() Curve {
	c := Curve{Sensor: t.light.sensor, Along: "x", Middle: t.middle, From: t.from, To: t.to}
	if t.alongY {
		c.Along = "y"
	}
	for k, term := range t.terms {
		c.Coefficients = append(c.Coefficients, term/math.Pow(t.middle, float64(k)))
	}
	slope := c.Coefficients[1]
	secant := math.Hypot(1, slope)
	c.Sigma = t.sigma * c.cosine()
	c.Tilt, c.TiltError = math.Atan(slope)*180/math.Pi, t.errorOf(1)/(secant*secant)*180/math.Pi
	c.Curvature, c.CurvatureError = 2*c.Coefficients[2]/(secant*squared(secant)), 2*t.errorOf(2)/(secant*squared(secant))
	return c
}
