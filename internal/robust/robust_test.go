package robust

import (
	"math"
	"testing"
)

func TestWildValuesPlayNoPart(t *testing.T) {
	values := []float64{math.NaN(), 1e9, 3, math.Inf(-1), 1, 2}
	if median, spread := Median(values), Spread(values); median != 2.5 || spread != 1.4826 || !math.IsNaN(Median(values[:1])) {
		t.Errorf("got %v and %v", median, spread)
	}
}
