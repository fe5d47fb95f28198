package profile

import "math"

// normalEquations are those of a weighted linear fit. Only the lower triangle of the matrix is kept.
type normalEquations struct {
	matrix [][]float64
	right  []float64
}

func newNormalEquations(unknowns int) normalEquations {
	e := normalEquations{make([][]float64, unknowns), make([]float64, unknowns)}
	for i := range e.matrix {
		e.matrix[i] = make([]float64, i+1)
	}
	return e
}

// add takes an observation's derivatives, its weight, and its residual times that weight.
func (e normalEquations) add(derivatives []float64, weight, pull float64) {
	for i, row := range e.matrix {
		e.right[i] += pull * derivatives[i]
		for j := range row {
			row[j] += weight * derivatives[i] * derivatives[j]
		}
	}
}

// triangle is the Cholesky factor of a matrix.
type triangle [][]float64

// factor is for the first so many unknowns, with the diagonal raised by a share. It is nil if they are not determined.
func (e normalEquations) factor(unknowns int, damping float64) triangle {
	t := make(triangle, unknowns)
	for i := range t {
		t[i] = make([]float64, i+1)
		for j := range t[i] {
			rest := e.matrix[i][j]
			for k := range j {
				rest -= t[i][k] * t[j][k]
			}
			if j < i {
				t[i][j] = rest / t[j][j]
			} else if rest += damping * e.matrix[i][i]; rest > 0 && !math.IsInf(rest, 0) {
				t[i][i] = math.Sqrt(rest)
			} else {
				return nil
			}
		}
	}
	return t
}

// whiten returns a vector whose squares sum to vᵀ·M⁻¹·v.
func (t triangle) whiten(v []float64) []float64 {
	w := make([]float64, len(t))
	for i, row := range t {
		w[i] = v[i]
		for k := range i {
			w[i] -= row[k] * w[k]
		}
		w[i] /= row[i]
	}
	return w
}

func (t triangle) solve(right []float64) []float64 {
	x := t.whiten(right)
	for i := len(t) - 1; i >= 0; i-- {
		for k := i + 1; k < len(t); k++ {
			x[i] -= t[k][i] * x[k]
		}
		x[i] /= t[i][i]
	}
	return x
}

// errorOf returns that of a quantity with these derivatives by the unknowns.
func (t triangle) errorOf(derivatives []float64) float64 {
	variance := 0.0
	for _, w := range t.whiten(derivatives) {
		variance += w * w
	}
	return math.Sqrt(variance)
}
