package photonfit

// MostLines is how many lines of a spectrum the fits know.
const MostLines = 6

// Never is a cost that nothing reaches.
const Never = 1e30

// Model is what the fits know of the sensor and the light. A cost is a χ², or twice a negative log-probability.
type Model struct {
	Cloud      Cloud
	RoughReach float32 // that of the g⁴/2 that is nearest to the cloud
	PerEnergy  float32 // 1 over the noise
	// Spread is the square of the share by which a value may be off, through its pixel's
	// gain and the depth of absorption. SingleSpread leaves out what a position can absorb.
	Spread, SingleSpread float32
	// Lines that the spectrum lacks come last, and cost Never.
	Lines [MostLines]Line
	Usual Line // covers the whole spectrum
	// Any other energy costs OtherCost, and ExcessCost more for each unit above Highest.
	OtherCost, ExcessCost, Highest float32
	// Divisible is the least energy that two photons would give.
	Divisible float32
}

// Line is a Gaussian peak of the spectrum.
type Line struct {
	Energy float32
	Pull   float32 // 1/σ²
	Cost   float32 // of a photon at its centre
}

// Cloud gives the share of a photon's charge that lies beyond a pixel's edge. At a distance
// t it is g³·P(g), with g = 1 - t·Steepness, until g reaches 0.
type Cloud struct {
	Steepness float32
	P         [4]float32
}

// Photon is a position and an energy.
type Photon struct{ X, Y, Energy float32 }

// beyond returns the share at a distance, and its derivative.
func (c *Cloud) beyond(distance float32) (share, slope float32) {
	g := most(fms(distance, c.Steepness, 1), 0)
	p := fma(fma(fma(c.P[3], g, c.P[2]), g, c.P[1]), g, c.P[0])
	d := fma(fma(fma(6*c.P[3], g, 5*c.P[2]), g, 4*c.P[1]), g, 3*c.P[0])
	return mul(g*g, g*p), mul(g*g, d*(0-c.Steepness))
}

// Shares returns the charge in a photon's own column and the two beside it, from its place in its pixel.
// It is for code that is not translated, and so fuses nothing, which is slow in plain Go.
func (c *Cloud) Shares(within float32) (before, own, after float32) {
	before, after = c.share(within), c.share(1-within)
	return before, 1 - before - after, after
}

func (c *Cloud) share(distance float32) float32 {
	g := max(1-mul(distance, c.Steepness), 0)
	return mul(g*g, g*(mul(mul(mul(c.P[3], g)+c.P[2], g)+c.P[1], g)+c.P[0]))
}

// Saturated is the finder's mark for a value at the end of the ADC's range.
const Saturated = 1 << 24

// scaled takes an energy to the unit of the fits, within limits that keep all their products finite.
func (m *Model) scaled(energy float32) float32 {
	const largest = 1e5
	return least(most(energy*m.PerEnergy, -largest), largest)
}

// feeblePull leaves an energy to the values, unless those say nothing of it.
const feeblePull = 1e-4

// nearest returns the line that explains an energy best, and the cost of such a photon.
func (m *Model) nearest(energy float32, lines int) (best Line, cost float32) {
	best, cost = m.Usual, Never
	for i := range lines {
		off := energy - m.Lines[i].Energy
		if c := fma(off*off, m.Lines[i].Pull, m.Lines[i].Cost); c < cost {
			best, cost = m.Lines[i], c
		}
	}
	return best, cost
}

// likeliest is nearest, except that an energy far from all lines is its own.
func (m *Model) likeliest(energy float32, lines int) (best Line, cost float32) {
	best, cost = m.nearest(energy, lines)
	if other := m.OtherCost + mul(m.ExcessCost, most(energy-m.Highest, 0)); other < cost {
		best, cost = Line{energy, feeblePull, 0}, other
	}
	return best, cost
}

// mayBeTwo reports whether an energy is enough for two photons, and with a misfit costs more than they might.
func (m *Model) mayBeTwo(energy, misfit float32, lines int) bool {
	_, cost := m.likeliest(energy, lines)
	return energy > m.Divisible && cost+misfit > 2*m.Usual.Cost
}
