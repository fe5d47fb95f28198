package pedestal

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

// residuals leaves out the photons and their neighbours, and each pixel's own mean. There are none without noise.
func (s *sight) residuals(frames [][]float32, shifts []float32, noise float64) [][]int16 {
	shape, pixels := s.darks.Info().Shape, len(s.level)
	if !(noise > 0) {
		return nil
	}
	const keysPerSigma, limit = 64, 4 * 64
	residuals, sums, counts := make([][]int16, len(frames)), make([]int16, pixels), make([]int16, pixels)
	loud := make([]bool, pixels+2*shape.Cols)
	for f, values := range frames {
		residuals[f] = hostmem.Large[int16](pixels)
		for i, value := range values {
			r := (float64(value-shifts[f]) - s.level[i]) * (keysPerSigma / noise)
			if residuals[f][i], loud[shape.Cols+i] = commonmode.Absent, r > limit; r >= -limit && r <= limit {
				residuals[f][i] = int16(math.Round(r))
			}
		}
		for i, r := range residuals[f] {
			if at := shape.Cols + i; loud[at-1] || loud[at+1] || loud[at-shape.Cols] || loud[at+shape.Cols] {
				residuals[f][i] = commonmode.Absent
			} else if r != commonmode.Absent {
				sums[i], counts[i] = sums[i]+r, counts[i]+1
			}
		}
	}
	for _, one := range residuals {
		for i, r := range one {
			if counts[i] < 2 {
				one[i] = commonmode.Absent
			} else if r != commonmode.Absent {
				one[i] -= sums[i] / counts[i]
			}
		}
	}
	return residuals
}

func skewnessOf(residuals [][]int16) float64 {
	var count, squares, cubes int64
	for _, one := range residuals {
		for _, r := range one {
			if d := int64(r); r != commonmode.Absent {
				count, squares, cubes = count+1, squares+d*d, cubes+d*d*d
			}
		}
	}
	return float64(cubes) * math.Sqrt(float64(count)/float64(squares)) / float64(squares)
}

// leastRest is the common mode, in units of the noise, that widens a 3×3 peak by 6% or more.
const leastRest = 0.2

// seekRest names a second common mode, such as that of the columns beside that of the rows.
func (s *sight) seekRest(residuals [][]int16) {
	info, groups := s.darks.Info(), s.groups
	down, across := groups.Indices(info.Shape)
	for _, one := range residuals {
		sums, counts := make([]int, groups.Count(info.Shape)), make([]int, groups.Count(info.Shape))
		each := func(visit func(r *int16, g int32)) {
			for y, row := range down {
				for x, column := range across {
					if r := &one[y*len(across)+x]; *r != commonmode.Absent {
						visit(r, row+column)
					}
				}
			}
		}
		each(func(r *int16, g int32) { sums[g], counts[g] = sums[g]+int(*r), counts[g]+1 })
		each(func(r *int16, g int32) { *r -= int16(sums[g] / counts[g]) })
	}
	if rest, size := commonmode.Seek(info, residuals); rest.Count(info.Shape) > 1 && size > leastRest {
		s.warnings = append(s.warnings, fmt.Errorf("%s: besides its common mode (%s), it has a second one (%s) of %.1f times the noise, which is not corrected",
			info.Name, groups.Name(info.Shape), rest.Name(info.Shape), size))
	}
}
