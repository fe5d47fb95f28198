package compare

import (
	"bytes"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

var (
	ints   = cluster.Layout{Size: 3, Type: frame.Int32}
	floats = cluster.Layout{Size: 3, Type: frame.Float32}
)

// file is a list of frames, each a number followed by (x, value) for each cluster.
type file [][]float64

func (f file) open(t *testing.T, l cluster.Layout) *format.ClusterReader {
	t.Helper()
	var b cluster.Batch
	b.Reset(l)
	for _, numbers := range f {
		var records [][]byte
		for c := range slices.Chunk(numbers[1:], 2) {
			records = append(records, clustertest.Record(l, int(c[0]), 1, c[1]))
		}
		clustertest.Add(&b, uint64(numbers[0]), records...)
	}
	path := filepath.Join(t.TempDir(), "a.clust")
	if err := os.WriteFile(path, b.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	r, err := format.OpenClusters(path, format.ClusterOptions{Size: l.Size, Type: l.Type})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestCounts(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		a, b    file
		options Options
		want    [4]int64 // matched, only in A, only in B, values differ
		advice  bool
	}{
		"empty":            {want: [4]int64{}},
		"shuffled":         {a: file{{1, 5, 9, 6, 8}, {2, 7, 7}}, b: file{{2, 7, 7}, {1, 6, 8, 5, 9}}, want: [4]int64{3, 0, 0, 0}},
		"each has its own": {a: file{{1, 5, 9, 6, 8}}, b: file{{1, 4, 1, 6, 7, 8, 1}}, want: [4]int64{1, 1, 2, 1}},
		"one is longer":    {a: file{{1, 5, 9}}, b: file{{0, 1, 1}, {1, 5, 9}, {2, 5, 9}}, want: [4]int64{1, 0, 2, 0}},
		"one centre twice": {a: file{{1, 5, 9, 5, 8}}, b: file{{1, 5, 8, 5, 9, 5, 10}}, want: [4]int64{2, 0, 1, 0}},
		"repeated numbers": {a: file{{0, 1, 1}, {0, 2, 2}}, b: file{{0, 1, 1}, {0, 2, 2}, {0, 3, 3}}, want: [4]int64{2, 0, 1, 0}},
		"tolerance":        {a: file{{1, 1, 9, 2, 9}}, b: file{{1, 1, 9.5, 2, 9.75}}, options: Options{Tolerance: 0.5}, want: [4]int64{2, 0, 0, 1}},
		"NaN":              {a: file{{1, 1, nan, 2, nan}}, b: file{{1, 1, nan, 2, 1}}, options: Options{Tolerance: 9}, want: [4]int64{2, 0, 0, 1}},
		"numbered from 0":  {a: file{{1, 1, 1}, {2, 2, 2}}, b: file{{1, 2, 2}, {0, 1, 1}}, want: [4]int64{0, 2, 2, 0}, advice: true},
		"by position":      {a: file{{1, 1, 1}, {2, 2, 2}}, b: file{{1, 2, 2}, {0, 1, 1}}, options: Options{ByPosition: true}, want: [4]int64{2, 0, 0, 0}},
		"two runs": {
			a: file{{1, 1, 1}, {2, 2, 2}, {1, 3, 3}}, b: file{{0, 1, 1}, {2, 3, 3}, {1, 2, 2}},
			options: Options{ByPosition: true}, want: [4]int64{3, 0, 0, 0},
		},
	} {
		r, err := Files(t.Context(), c.a.open(t, floats), c.b.open(t, floats), c.options)
		got := [4]int64{r.Matched, r.OnlyInA, r.OnlyInB, r.ValuesDiffer}
		if err != nil || got != c.want || r.Identical != (got[1]+got[2]+got[3] == 0) || (r.Warnings != nil) != c.advice {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}

func TestExamplesAndSpectraAcrossTypes(t *testing.T) {
	a, b := file{{4, 1, 100, 2, 50}}.open(t, ints), file{{4, 1, 100.25, 3, 50, 4, 50}}.open(t, floats)
	r, err := Files(t.Context(), a, b, Options{Examples: 3, Spectra: true})
	want := []Difference{{Values, 4, 1, 1}, {OnlyInA, 4, 2, 1}, {OnlyInB, 4, 3, 1}}
	if err != nil || !slices.Equal(r.Examples, want) || r.MaxDifference != 0.25 {
		t.Fatalf("got %+v, %v", r, err)
	}
	if s := r.Spectra; s.Width != 1 || s.A[50] != 1 || s.B[50] != 2 || s.A[100] != 1 || s.B[100] != 1 || s.Outside != 0 {
		t.Errorf("the spectra are %+v", s)
	}
}

func TestPlotOfNothing(t *testing.T) {
	r, err := Files(t.Context(), file{}.open(t, ints), file{{1}}.open(t, ints), Options{Spectra: true})
	if err != nil {
		t.Fatal(err)
	}
	var picture bytes.Buffer
	if err := r.WritePlot(&picture); err != nil {
		t.Fatal(err)
	}
	if _, err := png.DecodeConfig(&picture); err != nil {
		t.Error(err)
	}
}
