package photonfit

// Single is the fit of one photon in the middle pixel of 3×3.
type Single struct {
	Energies [3][4]float32 // the last column is left out, and only makes a row one move

	Photon Photon
	Sum    float32
	// Doubtful is 1 if the values may hold more than one photon, and else 0.
	Doubtful   float32
	ChiSquared float32
	// Odd is 1 if a value may be absent or saturated, or equals the middle one. The fit takes all as they are.
	Odd float32
	_   float32
}

// doubtfulChi is a χ² that a photon by itself seldom reaches.
const doubtfulChi = 23

// trustInGuess is the damping for each unit of energy². In the middle of a pixel, a strong photon's position
// is off more by the depth at which it was absorbed than by the noise, and a full step would overshoot.
const trustInGuess = 0.08

func fitSingle(t *Single, m *Model, lines int) {
	w := window{side: 3, lines: lines}
	t.Odd = 0
	for y := range 3 {
		for x := range 3 {
			energy := t.Energies[y][x]
			if energy == 0 || energy == Saturated || (x != 1 || y != 1) && energy == t.Energies[1][1] {
				t.Odd = 1
			}
			value := m.scaled(energy)
			w.values[y][x], w.weights[y][x] = value, 1/fma(m.SingleSpread, value*value, 1)
		}
	}
	var columns, rows, inX line
	for i := range 3 {
		rows[i], columns[i] = w.values[i][0]+w.values[i][1]+w.values[i][2], w.values[0][i]+w.values[1][i]+w.values[2][i]
	}
	t.Sum = rows[0] + rows[1] + rows[2]
	// A row without charge would add only noise to the profile along x.
	inY := w.across(&w.values, &columns)
	for x := range 3 {
		inX[x] = fma(w.values[2][x], rows[2], fma(w.values[1][x], rows[1], w.values[0][x]*rows[0]))
	}
	energy := most(t.Sum, leastEnergy)
	photon := [1]Photon{{m.guess(&inX), m.guess(&inY), energy}}
	var towards [1]Line
	towards[0], _ = m.likeliest(energy, w.lines)
	w.step(&m.Cloud, photon[:], towards[:], fma(trustInGuess, energy*energy, leastDamping))

	rest := w.rest(&m.Cloud, photon[:])
	t.Photon, t.ChiSquared, t.Doubtful = photon[0], w.chiSquared(&rest), 0
	if t.ChiSquared > doubtfulChi || m.mayBeTwo(energy, t.ChiSquared*0.5, w.lines) {
		t.Doubtful = 1
	}
}

// guess returns a position from a profile. As a photon moves, the shares on its two sides stay near a
// hyperbola, and only the place along that counts. The larger share is then close to g⁴/2.
func (m *Model) guess(profile *line) float32 {
	perCharge := 1 / most(profile[0]+profile[1]+profile[2], leastEnergy)
	before, after := most(profile[0]*perCharge, 0), most(profile[2]*perCharge, 0)
	along := fms(before, before, after*after)
	// Both shares of a photon in the middle are equal, and this is the square of twice their product.
	g := most(1-0.5/m.RoughReach, 0)
	g = g * g * (g * g)
	inMiddle := 0.25 * (g * g) * (g * g)
	twiceSquared := mul(2, most(along, 0-along)+root(fma(along, along, inMiddle)))
	fromEdge := most(least((1-root(root(root(twiceSquared))))*m.RoughReach, 0.5), inside)
	at := 1 + fromEdge
	if profile[2] > profile[0] {
		at = 2 - fromEdge
	}
	return at
}
