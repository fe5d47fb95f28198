package photonfit

// Pair asks what explains a window best: the one or two photons that it has, or none, one or two others.
// fitPair tries the likeliest answer, and refitPair the others if that leaves room for them.
type Pair struct {
	Energies grid    // of which absent and saturated ones count for nothing
	Others   grid    // the charge of all other photons
	Had      float32 // photons: 1 or 2
	Most     float32 // that the answer may have

	Photons [2]Photon
	Count   float32
	// Gain is by how much the answer lowers the cost.
	Gain float32
	// Doubtful is as in Single, for each photon.
	Doubtful [2]float32
	// Again is 1 if refitPair is worth its time.
	Again float32

	cost  float32   // of the answer
	tried [2]Photon // by fitPair
	one   Photon    // for the photons that it had
	_     [3]float32
}

const (
	// spill is the share of a window's peak by which any of its values may be off, since clouds differ with the depth of absorption.
	spill = 0.015
	// worthwhile is the gain for which the number of photons changes, so that two fits do not undo each other.
	worthwhile = 1
	// doubtfulExcess is the χ² of one pixel that noise seldom gives.
	doubtfulExcess = 14
	// Two photons start at least twice this far apart, since no step parts two that coincide.
	leastOffset = 0.25
	// Other answers fit nearly as well as two photons that are nearer than ambiguous, or of which one costs so much more than it could.
	ambiguous, unlikely = 0.9, 7
	// A fit of two photons starts with a wide cloud, which feels charge that the true one would not reach, and sharpens it with each step.
	gentleSteepness, sharpening = 0.55, 2.1
	// The steps of a fit. More of them would place one photon in a thousand more.
	stepsOfTwo, stepsOfOne = 4, 3
)

func (t *Pair) window(m *Model, lines int) window {
	w := window{side: Side, lines: lines}
	var peak float32
	for y := 1; y < Side-1; y++ {
		for x := 1; x < Side-1; x++ {
			if energy := t.Energies[y][x]; energy != Saturated {
				peak = most(energy, peak)
			}
		}
	}
	peak = m.scaled(peak)
	floor := fma(spill*spill, peak*peak, 1)
	for y := range Side {
		for x := range Side {
			value := m.scaled(t.Energies[y][x])
			w.values[y][x], w.weights[y][x] = value-t.Others[y][x], 1/fma(m.Spread, value*value, floor)
			if isAbsent(t.Energies[y][x]) || t.Energies[y][x] == Saturated {
				w.weights[y][x] = 0
			}
			if t.Energies[y][x] == Saturated {
				t.Most = t.Had // what spills from it is no photon of its own
			}
		}
	}
	return w
}

func fitPair(t *Pair, m *Model, lines int) {
	w := t.window(m, lines)
	t.Count, t.Gain, t.tried = t.Had, 0, t.Photons
	if t.Had == 1 {
		t.Photons[1] = Photon{t.Photons[0].X, t.Photons[0].Y, 0}
	}
	t.one = joined(t.Photons)
	rest := w.rest(&m.Cloud, t.Photons[:])
	_, first := m.likeliest(t.Photons[0].Energy, w.lines)
	_, second := m.likeliest(t.Photons[1].Energy, w.lines)
	if t.Had == 1 {
		t.tried, second = w.split(m, t.Photons[0]), 0
	}
	t.cost = w.chiSquared(&rest) + first + second

	w.descend(m, t.tried[:], stepsOfTwo)
	rest = w.rest(&m.Cloud, t.tried[:])
	_, first = m.likeliest(t.tried[0].Energy, w.lines)
	_, second = m.likeliest(t.tried[1].Energy, w.lines)
	t.consider(t.tried, 2, w.chiSquared(&rest)+first+second)
	// The doubts are those of the answer, or else there is a second fit.
	t.doubt(&w, m, &rest, t.tried)
	dx, dy := t.tried[0].X-t.tried[1].X, t.tried[0].Y-t.tried[1].Y
	t.Again = most(t.Doubtful[0], t.Doubtful[1])
	if t.Count == 1 || fma(dx, dx, dy*dy) < ambiguous*ambiguous || most(first, second) > m.Usual.Cost+unlikely {
		t.Again = 1
	}
	// Beside a gap, one photon may do where two were found, of which one hides in it.
	for y := 1; y < Side-1; y++ {
		for x := 1; x < Side-1; x++ {
			if w.weights[y][x] == 0 {
				t.Again = 1
			}
		}
	}
}

func refitPair(t *Pair, m *Model, lines int) {
	w := t.window(m, lines)
	one := [1]Photon{w.towardsGaps(m, t.one)}
	w.descend(m, one[:], stepsOfOne)
	t.consider([2]Photon{one[0], {one[0].X, one[0].Y, 0}}, 1, w.cost(m, one[:]))
	// Two photons that lie across each other's place give nearly the same values, and no step leads from one answer to the other.
	two := w.turned(m, t.tried)
	w.descend(m, two[:], stepsOfTwo)
	t.consider(two, 2, w.cost(m, two[:]))
	t.consider(t.Photons, 0, w.chiSquared(&w.values))
	rest := w.rest(&m.Cloud, t.Photons[:])
	t.doubt(&w, m, &rest, t.Photons)
}

// consider takes another answer, if it is better.
func (t *Pair) consider(photons [2]Photon, count, cost float32) {
	if count != t.Had {
		cost += worthwhile
	}
	if count <= t.Most && cost < t.cost {
		t.Photons, t.Count, t.Gain, t.cost = photons, count, t.Gain+(t.cost-cost), cost
	}
}

func (t *Pair) doubt(w *window, m *Model, rest *grid, photons [2]Photon) {
	for i, p := range photons {
		t.Doubtful[i] = 0
		if excess, _, _ := w.excess(rest, p); excess > doubtfulExcess || m.mayBeTwo(p.Energy, excess, w.lines) {
			t.Doubtful[i] = 1
		}
	}
}
