package fit

import (
	"math"
	"slices"
)

// halfWidth is how many σ from its middle a bell has half its height.
const halfWidth = 1.1774100225154747

// smooth returns the running mean of y, which tames the noise of many points,
// and the variance in x that this adds to a peak. It borrows w.value.
func (w *workspace) smooth(sign float64) (mean []float64, blur float64) {
	y, side := w.y[:w.points], w.points/32
	mean, sum, scale := w.value[:len(y)], 0.0, sign/float64(2*side+1)
	for _, v := range y[:2*side] {
		sum += v
	}
	entering := y[2*side:]
	leaving, middle := y[:len(entering)], mean[side:][:len(entering)]
	for i, v := range entering {
		middle[i] = (sum + v) * scale
		sum += v - leaving[i]
	}
	for i := range side {
		mean[i], mean[len(y)-1-i] = middle[0], middle[len(middle)-1]
	}
	return mean, w.spacing() * w.spacing() * float64(side*(side+1)) / 3
}

func (w *workspace) spacing() float64 {
	return (w.x[w.points-1] - w.x[0]) / float64(max(w.points-1, 1))
}

// sharpen takes the blur out of a width, which stays wide enough to touch a point.
func (w *workspace) sharpen(sigma, blur float64) float64 {
	return math.Sqrt(max(sigma*sigma-blur, sigma*sigma/4, w.spacing()*w.spacing()/4))
}

// extremes returns the least value, and where the largest is.
func extremes(y []float64) (lowest float64, top int) {
	lowest, highest, whole := y[0], y[0], len(y)/lanes*lanes
	if whole > 0 {
		var e [2][lanes]float64
		extent(&e, y[:whole])
		lowest, highest = min(e[0][0], e[0][1], e[0][2], e[0][3]), max(e[1][0], e[1][1], e[1][2], e[1][3])
	}
	for _, v := range y[whole:] {
		lowest, highest = min(lowest, v), max(highest, v)
	}
	return lowest, max(slices.Index(y, highest), 0)
}

// crossing walks from point i in steps of ±1, and returns the x at which y
// passes level, and the first point after that. Found is false at the curve's end.
func (w *workspace) crossing(y []float64, i, direction int, level float64) (x float64, after int, found bool) {
	for next := i + direction; next >= 0 && next < len(y); i, next = next, next+direction {
		if (y[next] < level) != (y[i] < level) {
			return w.x[i] + (w.x[next]-w.x[i])*(level-y[i])/(y[next]-y[i]), next, true
		}
	}
	return w.x[i], i, false
}

func mean(y []float64) (m float64) {
	for _, v := range y {
		m += v
	}
	return m / float64(len(y))
}

func guessLevel(w *workspace, p *vector) { p[0] = mean(w.y[:w.points]) }

func guessGaussian(w *workspace, p *vector) {
	sign := 1.0
	y, blur := w.smooth(sign)
	lowest, top := extremes(y)
	if -lowest > y[top] {
		sign = -1
		y, _ = w.smooth(sign)
		_, top = extremes(y)
	}
	left, _, hasLeft := w.crossing(y, top, -1, y[top]/2)
	right, _, hasRight := w.crossing(y, top, 1, y[top]/2)
	mu, width := (left+right)/2, (right-left)/2/halfWidth
	if !hasLeft || !hasRight {
		mu = w.x[top]
		width = max(mu-left, right-mu) / halfWidth
	}
	sigma := w.sharpen(width, blur)
	p[0], p[1], p[2] = sign*y[top]*max(width/sigma, 1), mu, sigma
}

// flank measures a bell by one side alone, since a plateau may hide the other.
func (w *workspace) flank(y []float64, top, direction int, base float64) (mu, sigma float64) {
	const upperLevel, upperWidth = 0.85, 0.570
	half, below, _ := w.crossing(y, top, direction, (y[top]+base)/2)
	upper, _, _ := w.crossing(y, below, -direction, base+upperLevel*(y[top]-base))
	sigma = min(math.Abs(half-upper)/(halfWidth-upperWidth), math.Abs(half-w.x[top])/halfWidth*1.5)
	return half - float64(direction)*halfWidth*sigma, sigma
}

// peak is a bell with a plateau on its left, above a base.
type peak struct{ mu, sigma, height, plateau, base float64 }

func (w *workspace) findPeak(hasBase bool) (p peak) {
	y, blur := w.smooth(1)
	_, top := extremes(y)
	if hasBase {
		p.base, _ = extremes(y[top:])
	}
	p.mu, p.sigma = w.flank(y, top, 1, p.base)
	p.sigma, p.height = w.sharpen(p.sigma, blur), y[top]-p.base
	p.plateau = min(max(mean(y[:top/3+1])-p.base, p.height/100), p.height/2)
	p.height -= p.plateau / 2
	return p
}

func guessPlateau(w *workspace, p *vector) {
	k := w.findPeak(false)
	*p = vector{k.height, k.plateau, k.mu, k.sigma}
}

func guessSharing(w *workspace, p *vector) {
	k := w.findPeak(true)
	*p = vector{k.base, 0, k.mu, k.sigma, k.height, k.plateau / k.height}
}

// Kβ lies about a tenth above Kα, and is an eighth as strong, from titanium to silver.
func guessSharingKb(w *workspace, p *vector) {
	guessSharing(w, p)
	p[6], p[7] = 1.105, 0.125
}

// guessScurve finds the edge as the peak of the curve's slope.
func guessScurve(direction float64) func(*workspace, *vector) {
	return func(w *workspace, p *vector) {
		y, blur := w.smooth(1)
		slope, side, last := w.counting[:len(y)], 1+len(y)/32, len(y)-1
		for i := range slope {
			slope[i] = direction * (y[max(i-side, 0)] - y[min(i+side, last)])
		}
		_, top := extremes(slope)
		foot, _, _ := w.crossing(slope, top, int(direction), slope[top]/2)
		low, high := y[last], y[0]
		if direction == rising {
			low, high = high, low
		}
		*p = vector{low, 0, w.x[top], w.sharpen(math.Abs(foot-w.x[top])/halfWidth, 2*blur), (high - low) / 2}
	}
}
