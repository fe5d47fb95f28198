package pedestal

import (
	"math"
	"slices"
)

// blankDead makes the pixels absent that read one value in all the frames, and lists
// them. They follow no shift, and would mislead those of their groups. There are none if
// the other pixels are so quiet that chance could keep one still.
func blankDead(frames [][]float32) (dead []int) {
	var varying, repeats float64
	for i, value := range frames[0] {
		if slices.ContainsFunc(frames, func(values []float32) bool { return values[i] != value }) {
			if other := frames[len(frames)-1][i]; !math.IsNaN(float64(value + other)) {
				varying++
				if other == value {
					repeats++
				}
			}
		} else {
			dead = append(dead, i)
		}
	}
	pixels := float64(len(frames[0]))
	if varying < max(16, pixels/10) || math.Pow((repeats+1)/varying, float64(len(frames)-1))*pixels > 1e-3 {
		return nil
	}
	for _, values := range frames {
		for _, i := range dead {
			values[i] = float32(math.NaN())
		}
	}
	return dead
}
