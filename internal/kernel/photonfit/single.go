package photonfit

// Single is the fit of one photon in the middle pixel of 3×3, all of which are present.
type Single struct {
	Values [3][3]float32

	Photon Photon
	Sum    float32
	// Doubtful is 1 if the values may hold more than one photon, and else 0.
	Doubtful   float32
	ChiSquared float32
	_          float32 // fills a vector
}

// doubtfulChi is a χ² that a photon by itself seldom reaches.
const doubtfulChi = 20

func fitSingle(t *Single, m *Model) {
	w := window{side: 3}
	var columns, rows [3]float32
	for y := range t.Values {
		for x, value := range t.Values[y] {
			w.values[y][x], w.weights[y][x] = value, 1/(1+mul(m.SingleSpread, value*value))
		}
		rows[y], columns[y] = t.Values[y][0]+t.Values[y][1]+t.Values[y][2], t.Values[0][y]+t.Values[1][y]+t.Values[2][y]
	}
	t.Sum = rows[0] + rows[1] + rows[2]
	energy := most(t.Sum, leastEnergy)
	photon := [1]Photon{{guess(&m.Cloud, columns, energy), guess(&m.Cloud, rows, energy), energy}}
	var towards [1]Line
	towards[0], _ = m.likeliest(energy)
	for range 2 {
		w.step(&m.Cloud, photon[:], towards[:])
	}
	rest := w.rest(&m.Cloud, photon[:])
	t.Photon, t.ChiSquared, t.Doubtful = photon[0], w.chiSquared(&rest), 0
	if t.ChiSquared > doubtfulChi || m.mayBeTwo(energy) {
		t.Doubtful = 1
	}
}

// guess inverts a cloud roughly, since its share beyond an edge is close to g⁴/2.
func guess(c *Cloud, sums [3]float32, energy float32) float32 {
	share := most(most(sums[0], sums[2]), 0) / energy
	fromEdge := most(least((1-root(root(2*share)))/c.Steepness, 0.45), inside)
	at := 1 + fromEdge
	if sums[2] > sums[0] {
		at = 2 - fromEdge
	}
	return at
}
