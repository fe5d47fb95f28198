package robust

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWildValuesPlayNoPart(t *testing.T) {
	values := []float64{math.NaN(), 1e9, 3, math.Inf(-1), 1, 2}
	if median, spread := Median(values), Spread(values); median != 2.5 || spread != 1.4826 || !math.IsNaN(Median(values[:1])) {
		t.Errorf("got %v and %v", median, spread)
	}
}

func TestMedianIsTheMiddleOfTheSortedValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		values, kinds := make([]float64, 1+random.IntN(300)), 1+random.IntN(500)
		for i := range values {
			values[i] = float64(random.IntN(kinds))
		}
		got := Median(values)
		slices.Sort(values)
		if got != (values[(len(values)-1)/2]+values[len(values)/2])/2 {
			t.Fatalf("got %v for %v", got, values)
		}
	}
}
