package fit

// system is the normal equations of the parameters that may move, factored as L·D·Lᵀ.
type system struct {
	size       int
	parameters [MaxParameters]int
	lower      [MaxParameters]vector
	inverse    vector // of D
}

// factor reports whether the equations have one solution. Damping is a share of the diagonal.
func (e *system) factor(s *state, count int, held set, damping float64) bool {
	// A smaller pivot, as a share of its diagonal, is rounding.
	const leastPivot = 1e-13
	e.size = 0
	var scaled vector // a row of L·D
	for k := range count {
		diagonal := s.row(k)[k]
		if held.has(k) || diagonal == 0 && damping > 0 {
			continue
		}
		row, pivot := &e.lower[e.size], diagonal*(1+damping)
		for j, other := range e.parameters[:e.size] {
			sum := s.row(k)[other]
			for m := range j {
				sum -= scaled[m] * e.lower[j][m]
			}
			scaled[j], row[j] = sum, sum*e.inverse[j]
			pivot -= sum * row[j]
		}
		if !(pivot > leastPivot*diagonal) {
			return false
		}
		e.parameters[e.size], e.inverse[e.size] = k, 1/pivot
		e.size++
	}
	return true
}

// solve sets the moving parameters of move, and returns pull·move.
func (e *system) solve(pull, move *vector) (product float64) {
	var v vector
	for i, k := range e.parameters[:e.size] {
		sum := pull[k]
		for j := range i {
			sum -= e.lower[i][j] * v[j]
		}
		v[i] = sum
		product += sum * sum * e.inverse[i]
	}
	for i := e.size - 1; i >= 0; i-- {
		sum := v[i] * e.inverse[i]
		for j := i + 1; j < e.size; j++ {
			sum -= e.lower[j][i] * v[j]
		}
		v[i], move[e.parameters[i]] = sum, sum
	}
	return product
}

// variances sets the diagonal of the inverse, for the moving parameters.
func (e *system) variances(into *vector) {
	for _, k := range e.parameters[:e.size] {
		var unit, column vector
		unit[k] = 1
		into[k] = e.solve(&unit, &column)
	}
}
