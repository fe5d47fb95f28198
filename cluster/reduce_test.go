package cluster_test

import (
	"bytes"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

func TestReduce(t *testing.T) {
	five := []float64{
		99, 99, 99, 99, 99,
		99, 1, 2, 3, 0,
		99, 4, 5, 6, 0,
		99, 7, 8, 9, 0,
		99, 0, 0, 0, 0,
	}
	for name, c := range map[string]struct {
		from, to     int
		values, want []float64
	}{
		"the middle":              {5, 3, five, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}},
		"only blocks at a centre": {5, 2, five, []float64{5, 6, 8, 9}},
		"the first of a tie":      {3, 2, []float64{0, 0, 1, 0, 5, 0, 1, 0, 1}, []float64{0, 1, 5, 0}},
		"negative sums":           {3, 2, []float64{-9, -1, -9, -1, -1, -1, -2, -1, -9}, []float64{-1, -1, -2, -1}},
		"no change":               {2, 2, []float64{1, 2, 3, 4}, []float64{1, 2, 3, 4}},
	} {
		for _, typ := range []frame.Type{frame.Int16, frame.Int32, frame.Float32, frame.Float64} {
			from := cluster.Layout{Size: c.from, Type: typ}
			to := testenv.Must(from.Reduced(c.to))
			var b cluster.Batch
			b.Reset(to)
			b.Append(cluster.Frame{Number: 7, Layout: from, Records: clustertest.Record(from, 11, 300, c.values...)})
			if got := b.Frame(0); got.Number != 7 || !bytes.Equal(got.Records, clustertest.Record(to, 11, 300, c.want...)) {
				t.Errorf("%s, %s: got %v", name, typ, got)
			}
		}
	}
}

func TestReducedRefusesOtherSizes(t *testing.T) {
	for _, sizes := range [][2]int{{2, 3}, {9, 5}, {3, 1}} {
		if _, err := (cluster.Layout{Size: sizes[0], Type: frame.Int32}).Reduced(sizes[1]); err == nil {
			t.Errorf("reducing %d to %d gave no error", sizes[0], sizes[1])
		}
	}
}
