package eta_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
)

// wild returns clusters of any layout, in frames of any length, some with
// values that no detector gives.
func wild(random *rand.Rand, layout cluster.Layout, shape frame.Shape) *cluster.Batch {
	odd := []float64{0, -30000, 30000, math.NaN(), math.Inf(1), 3e38, 1e-30}
	if layout.Type == frame.Int16 || layout.Type == frame.Int32 {
		odd = odd[:3]
	}
	mark := float64(cluster.Saturated)
	if layout.Type == frame.Int16 {
		mark = 0
	}
	b, values := newBatch(layout), make([]float64, layout.Size*layout.Size)
	for number := range 40 {
		f := b.Add(uint64(number), random.IntN(1+random.IntN(1500)))
		for i := range f.Len() {
			for cell := range values {
				values[cell] = 200*random.Float64() - 30
			}
			values[len(values)/2] = 1500 * random.Float64()
			switch random.IntN(50) {
			case 0:
				values[random.IntN(len(values))] = odd[random.IntN(len(odd))]
			case 2:
				values[random.IntN(len(values))] = mark
			case 1:
				clear(values)
			}
			set(f, i, random.IntN(shape.Cols), random.IntN(shape.Rows), values...)
		}
	}
	return b
}

func TestOneAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rounds := 40
	if testing.Short() {
		rounds = 4
	}
	for round := range rounds {
		layout := cluster.Layout{Size: []int{3, 3, 3, 5, 2}[random.IntN(5)], Type: []frame.Type{frame.Int32, frame.Float32, frame.Int32, frame.Int16, frame.Float64}[random.IntN(5)]}
		o := eta.Options{Shape: frame.Shape{Rows: 9 + random.IntN(30), Cols: 9 + random.IntN(30)}, Zoom: 1 + random.IntN(7), Seed: random.Uint64(),
			Method: methods[random.IntN(len(methods))], Transform: []eta.Transform{eta.Rosenblatt, eta.Conditional}[round%2]}
		if layout.Size == 2 {
			o.Method = methods[1+round%2]
		}
		for i := 0; round%3 == 0 && i < o.Shape.Pixels(); i++ {
			o.Gain = append(o.Gain, float64(random.IntN(40))/20)
		}
		if round%4 < 2 {
			o.Windows = []cluster.EnergyRange{{Lo: 300, Hi: 1500}, {Lo: 1000, Hi: math.Inf(1)}}
		}
		clusters := wild(random, layout, o.Shape)

		o.Compute = compute.Options{Threads: 1, Plain: true}
		tables := learn(clusters, o)
		want, wantPhotons := place(tables, clusters, o)

		o.Compute = compute.Options{Threads: 1 + random.IntN(6)}
		saved, loaded := must(json.Marshal(learn(clusters, o))), new(eta.Tables)
		check(json.Unmarshal(saved, loaded))
		var photons []eta.Photon
		o.Photons = func(some []eta.Photon) error {
			photons = append(photons, some...)
			return nil
		}
		got := must(eta.NewImager(loaded, o))
		for first, end := 0, 0; first < clusters.Len(); first = end {
			end = min(clusters.Len(), first+1+random.IntN(30))
			check(got.Write(addFrames(newBatch(layout), clusters, first, end)))
			must(got.Images())
		}

		sameImages := slices.EqualFunc(must(got.Images()), must(want.Images()), func(a, b eta.Image) bool { return slices.Equal(a.Counts, b.Counts) })
		if !bytes.Equal(saved, must(json.Marshal(tables))) || !slices.Equal(photons, wantPhotons) || !sameImages || got.Totals() != want.Totals() {
			t.Fatalf("round %d, %v, %s: the results differ; %+v against %+v", round, layout, o.Method, got.Totals(), want.Totals())
		}
		if totals := got.Totals(); totals.Clusters != int64(clusters.Clusters()) || totals.Placed != int64(len(photons)) {
			t.Fatalf("round %d: %+v for %d clusters and %d photons", round, totals, clusters.Clusters(), len(photons))
		}
	}
}

func TestTheSeedChoosesTheDither(t *testing.T) {
	o := eta.Options{Shape: sensor.Shape, Method: eta.Matched}
	tables := learn(smallFlat(), o)
	_, first := place(tables, smallFlat(), o)
	o.Seed = 1 << 40
	_, second := place(tables, smallFlat(), o)
	if slices.Equal(first, second) || !slices.EqualFunc(first, second, func(a, b eta.Photon) bool { return a.Energy == b.Energy }) {
		t.Error("the seed moves no photon, or changes an energy")
	}
}

func savedTables() string {
	return string(must(json.Marshal(learn(one(int3x3, 5, 5, 0, 9, 0, 0, 100, 30, 0, 0, 0), eta.Options{Shape: sensor.Shape, Method: eta.Matched}))))
}

func TestDamagedTablesAreRefused(t *testing.T) {
	for from, to := range map[string]string{
		`"eta_x":[0,`: `"eta_x":[`, `"eta_y":[0,`: `"eta_y":[1,`, `"ranks":[0,`: `"ranks":[-1,`, `"energy_cuts":[]`: `"energy_cuts":[5]`, `"matched"`: `"best"`,
	} {
		if err := json.Unmarshal([]byte(strings.Replace(savedTables(), from, to, 1)), new(eta.Tables)); !errors.Is(err, frame.ErrCorrupt) {
			t.Errorf("%s gives %v", to, err)
		}
	}
	newer := strings.Replace(savedTables(), `"format_version":1`, `"format_version":2`, 1)
	if err := json.Unmarshal([]byte(newer), new(eta.Tables)); !strings.Contains(fmt.Sprint(err), "update Sluice") {
		t.Errorf("a newer format gives %v", err)
	}
}

// FuzzTables splices into saved tables, which are too long to be mutated well.
func FuzzTables(f *testing.F) {
	saved := savedTables()
	f.Add(uint16(0), uint8(0), "")
	for _, field := range []string{`"gain"`, `"median_energy"`, `"photons"`, `"eta_x"`} {
		f.Add(uint16(strings.Index(saved, field)), uint8(0), field+":null,")
	}
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, text string) {
		first := min(int(at), len(saved))
		var tables eta.Tables
		if json.Unmarshal([]byte(saved[:first]+text+saved[min(first+int(cut), len(saved)):]), &tables) != nil || tables.Description().Gain {
			return
		}
		imager, photons := place(&tables, one(int3x3, 0, 5, 0, 9, 0, 0, 100, 30, 0, 0, 0), eta.Options{Shape: sensor.Shape})
		if len(photons) != 1 && imager.Totals().OffSensor != 1 {
			t.Errorf("a cluster gave %+v", imager.Totals())
		}
	})
}
