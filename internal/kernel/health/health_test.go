package health

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// examine judges frames with a pedestal of 1000 and a threshold of 50.
func examine(t *testing.T, shape, group frame.Shape, value func(position, pixel int) int) Findings {
	t.Helper()
	var pixels []uint16
	for i := range LastFrames * shape.Pixels() {
		pixels = append(pixels, uint16(value(i/shape.Pixels(), i%shape.Pixels())))
	}
	src := testenv.Must(frame.FromMemory(shape, pixels))
	p := Pedestal{Mean: slices.Repeat([]float64{1000}, shape.Pixels()), Noise: slices.Repeat([]float64{10}, shape.Pixels())}
	found := testenv.Must(Run{Source: src, Start: p, End: p, Sigma: 5, Group: group, Hits: make([]uint32, shape.Pixels())}.Examine())
	return found
}

func TestEachRowIsJudgedOnceWhereCoresPartWithinOne(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	shape := frame.Shape{Rows: 251, Cols: 203}
	found := examine(t, shape, frame.Shape{}, func(position, pixel int) int {
		if pixel%shape.Cols == 7 {
			return 0
		}
		return 1000 + position%2
	})
	var want []int
	for y := range shape.Rows {
		want = append(want, y*shape.Cols+7)
	}
	if !slices.Equal(found.Dead, want) {
		t.Errorf("a dead column of %d pixels gave %v", shape.Rows, found.Dead)
	}
}

func TestAPixelThatMissesTheCommonModeIsAdrift(t *testing.T) {
	shape := frame.Shape{Rows: 6, Cols: 6}
	found := examine(t, shape, shape, func(position, pixel int) int {
		if pixel == 20 {
			return 1000 + position%2
		}
		return 1200 + position%2
	})
	if !slices.Equal(found.Adrift, []int{20}) {
		t.Errorf("found %+v", found)
	}
}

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
