package cluster_test

import (
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

func TestSelection(t *testing.T) {
	l := cluster.Layout{Size: 3, Type: frame.Int32}
	records := slices.Concat(
		clustertest.Record(l, 0, 0, 0, 0, 0, 0, 31),                 // passes every noise test
		clustertest.Record(l, 1, 0, 0, 30, 0, 0, 10),                // centre = n
		clustertest.Record(l, 2, 1, 0, 0, 9, 0, 11, 0, 9, 0, 9),     // best block = 2n
		clustertest.Record(l, 3, 1, 0, 0, 0, 0, 31, 0, 0, 0, -1),    // sum = 3n
		clustertest.Record(l, 4, 0, 0, 0, 0, 0, 1000, 0, 0, 0, 200), // on a noisy pixel
	)
	noise := &cluster.NoiseMap{Shape: frame.Shape{Rows: 2, Cols: 5}, Values: []float64{10, 10, 10, 10, 400, 10, 10, 10, 10, 10}}
	for name, c := range map[string]struct {
		selection cluster.Selection
		want      []int
	}{
		"nothing":    {cluster.Selection{}, []int{0, 1, 2, 3, 4}},
		"columns":    {cluster.Selection{ROI: new(image.Rect(1, 0, 3, 2))}, []int{1, 2}},
		"rows":       {cluster.Selection{ROI: new(image.Rect(0, 0, 9, 1))}, []int{0, 1, 4}},
		"noise":      {cluster.Selection{Noise: noise}, []int{0}},
		"energy":     {cluster.Selection{Energy: &cluster.EnergyRange{Lo: 31, Hi: 40}}, []int{0, 2}},
		"two of all": {cluster.Selection{ROI: new(image.Rect(1, 0, 9, 2)), Energy: &cluster.EnergyRange{Lo: 31, Hi: 40}}, []int{2}},
	} {
		kept, err := c.selection.Filter(cluster.Frame{Layout: l, Records: slices.Clone(records)})
		var got []int
		for i := range kept.Len() {
			got = append(got, kept.At(i).X())
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: kept %v, %v; want %v", name, got, err, c.want)
		}
	}

	_, err := cluster.Selection{Noise: noise}.Filter(cluster.Frame{Layout: l, Records: clustertest.Record(l, 5, 0)})
	if err == nil || !strings.Contains(err.Error(), "outside the noise map of 2x5") {
		t.Errorf("a cluster outside the map gave %v", err)
	}
}
