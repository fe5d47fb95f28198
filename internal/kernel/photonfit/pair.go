package photonfit

// Pair asks what explains a window best: the one or two photons that it has, or none, one or two others.
type Pair struct {
	Values grid // less the charge of all other photons
	// Raw are the values before that, or infinity for an absent pixel. They set the weights.
	Raw  grid
	Most float32 // photons that the answer may have: 1 or 2
	_    [5]float32

	Photons [2]Photon
	Count   float32
	// Gain is by how much the answer lowers the cost.
	Gain float32
	// Doubtful is as in Single, for each photon.
	Doubtful [2]float32
	_        [6]float32
}

const (
	// worthwhile is the gain for which the number of photons changes, so that two fits do not undo each other.
	worthwhile = 1
	// doubtfulExcess is the χ² of one pixel that noise seldom gives.
	doubtfulExcess = 14
	// Two photons start at least twice this far apart, since no step parts two that coincide.
	leastOffset = 0.25
	// A fit starts with a cloud at least this wide, which feels the pixel's edges from its middle.
	gentleSteepness = 1.0
	never           = 1e30
)

func fitPair(t *Pair, m *Model) {
	w := window{side: Side, values: t.Values}
	for y := range Side {
		for x := range Side {
			w.weights[y][x] = 1 / (1 + mul(m.Spread, t.Raw[y][x]*t.Raw[y][x]))
		}
	}
	best, start := t.Photons, t.Photons
	if t.Count == 1 {
		best[1] = Photon{best[0].X, best[0].Y, 0}
	}
	rest := w.rest(&m.Cloud, best[:])
	_, first := m.likeliest(best[0].Energy)
	_, second := m.likeliest(best[1].Energy)
	if t.Count == 1 {
		start, second = w.split(m, &rest, best[0]), 0
	}
	before := w.chiSquared(&rest) + first + second
	lowest, count := before, t.Count

	one := [1]Photon{joined(best)}
	w.descend(m, one[:])
	if cost := w.cost(m, one[:]) + t.toll(1); cost < lowest {
		best, lowest, count = [2]Photon{one[0], {one[0].X, one[0].Y, 0}}, cost, 1
	}
	// Two photons that lie across each other's place give nearly the same values, and no step leads from one answer to the other.
	for range starts {
		w.descend(m, start[:])
		if cost := w.cost(m, start[:]) + t.toll(2); cost < lowest {
			best, lowest, count = start, cost, 2
		}
		start = w.turned(m, start)
	}
	if cost := w.chiSquared(&w.values) + t.toll(0); cost < lowest {
		lowest, count = cost, 0
	}

	rest = w.rest(&m.Cloud, best[:])
	for i, p := range best {
		t.Doubtful[i] = 0
		if excess, _, _ := w.excess(&rest, p); excess > doubtfulExcess || m.mayBeTwo(p.Energy) {
			t.Doubtful[i] = 1
		}
	}
	t.Photons, t.Count, t.Gain = best, count, before-lowest
}

// toll is what an answer with so many photons must gain.
func (t *Pair) toll(photons float32) (toll float32) {
	if photons != t.Count {
		toll = worthwhile
	}
	if photons > t.Most {
		toll = never
	}
	return toll
}

const descent = 4
const toLines = 2
const toAny = 3
const starts = 2

// descend fits photons. Their energies first keep to the whole spectrum, and then each to its likeliest line.
func (w *window) descend(m *Model, photons []Photon) {
	cloud, towards := m.Cloud, [2]Line{m.Usual, m.Usual}
	cloud.Steepness = least(cloud.Steepness, gentleSteepness)
	var steps float32
	for range descent {
		w.step(&cloud, photons, towards[:])
		cloud.Steepness, steps = m.Cloud.Steepness, steps+1
		for i, p := range photons {
			if line, _ := m.nearest(p.Energy); steps >= toLines {
				towards[i] = line
			}
			if line, _ := m.likeliest(p.Energy); steps >= toAny {
				towards[i] = line
			}
		}
	}
}

// split adds a photon where most charge is left beside one.
func (w *window) split(m *Model, rest *grid, p Photon) [2]Photon {
	_, x, y := w.excess(rest, p)
	q := Photon{w.confine(x), w.confine(y), m.Usual.Energy}
	if dx, dy := q.X-p.X, q.Y-p.Y; mul(dx, dx)+mul(dy, dy) < leastOffset*leastOffset {
		q.X, q.Y = w.confine(p.X+leastOffset), w.confine(p.Y+leastOffset/2)
	}
	p.Energy = least(p.Energy, m.Highest)
	return [2]Photon{p, q}
}

// joined returns one photon at the centre of the charge of two.
func joined(p [2]Photon) Photon {
	energy := p[0].Energy + p[1].Energy
	share := p[1].Energy / energy
	return Photon{p[0].X + mul(share, p[1].X-p[0].X), p[0].Y + mul(share, p[1].Y-p[0].Y), energy}
}

// turned turns two photons by a right angle about their middle.
func (w *window) turned(m *Model, p [2]Photon) [2]Photon {
	dx, dy := mul(0.5, p[1].X-p[0].X)+inside, mul(0.5, p[1].Y-p[0].Y)
	x, y := p[0].X+dx, p[0].Y+dy
	stretch := most(leastOffset/most(root(mul(dx, dx)+mul(dy, dy)), inside), 1)
	dx, dy = mul(dx, stretch), mul(dy, stretch)
	return [2]Photon{{w.confine(x + dy), w.confine(y - dx), m.Usual.Energy}, {w.confine(x - dy), w.confine(y + dx), m.Usual.Energy}}
}
