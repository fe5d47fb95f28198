package photonfit

// A photon's unknowns, in their order among the equations.
const (
	byX = iota
	byY
	byEnergy
	unknowns
)

const (
	// damping holds a photon still along a direction of which the values say nothing.
	damping = 10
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
func (w *window) step(c *Cloud, photons []Photon, towards []Line) {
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

	var e equations
	n := unknowns * len(photons)
	var weightSums [4][4]line
	var restSums [4]line
	for a := range 2 * len(photons) {
		restSums[a] = w.across(&rest, &inX[a])
		for b := range a + 1 {
			both := w.product(&inX[a], &inX[b])
			weightSums[a][b] = w.across(&w.weights, &both)
			weightSums[b][a] = weightSums[a][b]
		}
	}
	for row := range n {
		e[row][rightSide] = w.dot(&restSums[factorOf(row, byX)], &inY[factorOf(row, byY)])
		for column := row; column < n; column++ {
			both := w.product(&inY[factorOf(row, byY)], &inY[factorOf(column, byY)])
			e[row][column] = w.dot(&weightSums[factorOf(row, byX)][factorOf(column, byX)], &both)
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

// solve eliminates without pivoting, which the damping allows.
func (e *equations) solve(n int) (solution [2 * unknowns]float32) {
	var inverse [2 * unknowns]float32
	for pivot := range n {
		inverse[pivot] = 1 / e[pivot][pivot]
		for row := pivot + 1; row < n; row++ {
			factor := mul(e[pivot][row], inverse[pivot])
			for column := row; column < n; column++ {
				e[row][column] -= mul(factor, e[pivot][column])
			}
			e[row][rightSide] -= mul(factor, e[pivot][rightSide])
		}
	}
	for row := n - 1; row >= 0; row-- {
		sum := e[row][rightSide]
		for column := n - 1; column > row; column-- {
			sum -= mul(e[row][column], solution[column])
		}
		solution[row] = mul(sum, inverse[row])
	}
	return solution
}
