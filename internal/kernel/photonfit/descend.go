package photonfit

// descend fits photons. Their energies keep first to the whole spectrum, and then each to its nearest line. Only the last
// step lets one go, since a photon that may have any energy explains its neighbour's charge too readily.
func (w *window) descend(m *Model, photons []Photon, steps int) {
	cloud, towards := m.Cloud, [2]Line{m.Usual, m.Usual}
	if len(photons) == 2 {
		cloud.Steepness = least(cloud.Steepness, gentleSteepness)
	}
	var done float32
	for range steps {
		w.step(&cloud, photons, towards[:], leastDamping)
		cloud.Steepness, done = least(sharpening*cloud.Steepness, m.Cloud.Steepness), done+1
		for i, p := range photons {
			if line, _ := m.nearest(p.Energy, w.lines); done >= 2 {
				towards[i] = line
			}
			if line, _ := m.likeliest(p.Energy, w.lines); done >= float32(steps-1) {
				towards[i] = line
			}
		}
	}
}

// split adds a photon where most charge is left beside one. One with the charge of two lies between
// them, so it first goes to the middle of its pixel.
func (w *window) split(m *Model, p Photon) [2]Photon {
	if p.Energy > m.Highest+mul(0.5, m.Usual.Energy) {
		p.X, p.Y = middleOf(p.X), middleOf(p.Y)
	}
	p.Energy = least(p.Energy, m.Highest)
	one := [1]Photon{p}
	rest := w.rest(&m.Cloud, one[:])
	_, x, y := w.excess(&rest, p)
	q := Photon{w.confine(x), w.confine(y), m.Usual.Energy}
	if dx, dy := q.X-p.X, q.Y-p.Y; mul(dx, dx)+mul(dy, dy) < leastOffset*leastOffset {
		q.X, q.Y = w.confine(p.X+leastOffset), w.confine(p.Y+leastOffset/2)
	}
	return [2]Photon{p, q}
}

func middleOf(at float32) (middle float32) {
	for pixel := 1; pixel < Side-1; pixel++ {
		if at >= float32(pixel) {
			middle = float32(pixel) + 0.5
		}
	}
	return middle
}

// towardsGaps moves a photon to the absent pixels beside it, by the share of its line's energy that it lacks. From
// where its present pixels put it, the way there may be too flat for the steps.
func (w *window) towardsGaps(m *Model, p Photon) Photon {
	var gaps, x, y, seen float32
	for row := range Side {
		for column := range Side {
			dx, dy := float32(column)+0.5-p.X, float32(row)+0.5-p.Y
			near := mul(most(1.5-most(dx, 0-dx), 0), most(1.5-most(dy, 0-dy), 0))
			if w.weights[row][column] == 0 {
				gaps, x, y = gaps+near, fma(near, dx, x), fma(near, dy, y)
			}
			if near > 0 && w.weights[row][column] > 0 {
				seen += w.values[row][column]
			}
		}
	}
	line, _ := m.nearest(seen, w.lines)
	way := least(most(1-seen/line.Energy, 0), 1) / most(gaps, inside)
	return Photon{w.confine(fma(way, x, p.X)), w.confine(fma(way, y, p.Y)), p.Energy}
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
