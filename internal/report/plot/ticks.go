package plot

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// widened returns a range around lo and hi that is wide enough to label.
func widened(lo, hi float64) (float64, float64) {
	size := max(math.Abs(lo), math.Abs(hi))
	switch {
	case size < 1e-300:
		return 0, 1
	case hi-lo < size*1e-9:
		return lo - size/100, hi + size/100
	}
	return lo, hi
}

// roundTicks marks four to eight multiples of 1, 2 or 5 times a power of ten.
func roundTicks(lo, hi float64) (ticks []plot.Tick) {
	const most = 8
	least := hi/most - lo/most
	exponent := math.Floor(math.Log10(least))
	step := math.Pow(10, exponent)
	for _, factor := range []float64{1, 2, 5, 10} {
		if factor*step >= least {
			step *= factor
			break
		}
	}
	for i := range most + 1 {
		// Adding zero drops the sign of -0.
		if value := (math.Ceil(lo/step-1e-9)+float64(i))*step + 0; finite(value) && value <= hi+step*1e-9 {
			ticks = append(ticks, plot.Tick{Value: min(max(value, lo), hi), Label: tickLabel(value, step)})
		}
	}
	return ticks
}

func tickLabel(value, step float64) string {
	if step < 1e-5 || step > 1e6 {
		return strconv.FormatFloat(value, 'g', 10, 64)
	}
	return strconv.FormatFloat(value, 'f', max(0, -int(math.Floor(math.Log10(step)+1e-9))), 64)
}
