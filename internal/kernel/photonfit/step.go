package photonfit

// A photon's unknowns, in their order among the equations.
const (
	byX = iota
	byY
	byEnergy
	unknowns
)

const (
	leastDamping = 10
	// longestStep, in pixels, is about as far as a cloud is straight.
	longestStep = 0.4
	// leastEnergy keeps a photon that is not needed from turning negative.
	leastEnergy = 2
)

// equations is the upper half of a symmetric system, with its right side in the last column.
type equations [2 * unknowns][2*unknowns + 1]float32

const rightSide = 2 * unknowns

// factorOf returns which of the profiles along an axis makes up an unknown's derivative: the
// shares of its photon or, if it is the position along that axis, their slopes.
func factorOf(unknown, axis int) int {
	if unknown%unknowns == axis {
		return unknown/unknowns*2 + 1
	}
	return unknown / unknowns * 2
}

// step is one of Gauss and Newton's, which draws each photon's energy towards a line.
// Its unknowns for a position are the step times the energy, so that all derivatives are products of two profiles.
// The damping, in 1/pixel², holds a photon still along a direction of which the values say little.
func (w *window) step(c *Cloud, photons []Photon, towards []Line, damping float32) {
	var inX, inY [4]line
	rest := w.values
	for i, p := range photons {
		inX[2*i], inX[2*i+1] = w.profile(c, p.X)
		inY[2*i], inY[2*i+1] = w.profile(c, p.Y)
		w.subtract(&rest, p.Energy, &inX[2*i], &inY[2*i])
	}
	for y := range w.side {
		rest[y] = w.product(&rest[y], &w.weights[y])
	}

	// Each sum across the window serves all the unknowns that have its profiles along x.
	var e equations
	n := unknowns * len(photons)
	for a := range 2 * len(photons) {
		sums := w.across(&rest, &inX[a])
		for row := range n {
			if factorOf(row, byX) == a {
				e[row][rightSide] = w.dot(&sums, &inY[factorOf(row, byY)])
			}
		}
	}
	for a := range 2 * len(photons) {
		for b := range a + 1 {
			both := w.product(&inX[a], &inX[b])
			sums := w.across(&w.weights, &both)
			w.fill(&e, n, a, b, &sums, &inY)
		}
	}
	var perEnergy [2]float32
	for i, p := range photons {
		at := unknowns * i
		perEnergy[i] = 1 / p.Energy
		e[at+byX][at+byX] += mul(damping, perEnergy[i]*perEnergy[i])
		e[at+byY][at+byY] += mul(damping, perEnergy[i]*perEnergy[i])
		e[at+byEnergy][at+byEnergy] += towards[i].Pull
		e[at+byEnergy][rightSide] += mul(towards[i].Pull, towards[i].Energy-p.Energy)
	}

	steps := e.solve(n)
	var longest float32 = longestStep
	for i := range photons {
		for axis := range byEnergy {
			along := mul(steps[unknowns*i+axis], perEnergy[i])
			steps[unknowns*i+axis], longest = along, most(most(along, 0-along), longest)
		}
	}
	share := longestStep / longest
	for i, p := range photons {
		at := unknowns * i
		photons[i] = Photon{w.confine(p.X + mul(share, steps[at+byX])), w.confine(p.Y + mul(share, steps[at+byY])),
			most(p.Energy+mul(share, steps[at+byEnergy]), leastEnergy)}
	}
}

// fill sets the coefficients of the unknowns that have two profiles along x, from the sums of their product.
func (w *window) fill(e *equations, n, a, b int, sums *line, inY *[4]line) {
	for one := range n {
		for other := 0; other < n && factorOf(one, byX) == a; other++ {
			if factorOf(other, byX) == b && (a != b || other <= one) {
				both := w.product(&inY[factorOf(one, byY)], &inY[factorOf(other, byY)])
				e[min(one, other)][max(one, other)] = w.dot(sums, &both)
			}
		}
	}
}

// solve eliminates without pivoting, which the damping allows.
func (e *equations) solve(n int) (solution [2 * unknowns]float32) {
	var inverse [2 * unknowns]float32
	for pivot := range n {
		inverse[pivot] = 1 / e[pivot][pivot]
		for row := pivot + 1; row < n; row++ {
			factor := mul(e[pivot][row], inverse[pivot])
			for column := row; column < n; column++ {
				e[row][column] = fms(factor, e[pivot][column], e[row][column])
			}
			e[row][rightSide] = fms(factor, e[pivot][rightSide], e[row][rightSide])
		}
	}
	for row := n - 1; row >= 0; row-- {
		sum := e[row][rightSide]
		for column := n - 1; column > row; column-- {
			sum = fms(e[row][column], solution[column], sum)
		}
		solution[row] = mul(sum, inverse[row])
	}
	return solution
}
