package health

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSparingTheSortChangesNoVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10000 {
		others := make([]uint32, 1+random.IntN(25))
		for i := range others {
			others[i] = random.Uint32N(100)
		}
		count := random.Uint32N(400)
		if want := float64(count) > hotLimit(slices.Clone(others)); standsOut(count, others) != want {
			t.Fatalf("%d among %v: want %t", count, others, want)
		}
	}
}
