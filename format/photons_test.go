package format

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/photon"
)

var photonSensor = frame.Shape{Rows: 400, Cols: 400}

// randomPhotons returns consecutive frames with photons as fine as a resolver gives them.
func randomPhotons(seed, first uint64, counts ...int) *photon.Batch {
	random, b := rand.New(rand.NewPCG(seed, 2)), new(photon.Batch)
	for i, count := range counts {
		b.Add(first+uint64(i), 0)
		for k := range count {
			y := (float64(k) + random.Float64()) / float64(count)
			b.Append(photon.Photon{X: float64(random.IntN(400<<12)) / 4096, Y: math.Floor(y*(400<<12)) / 4096,
				Energy: math.Round((8+0.3*random.NormFloat64())*512) / 512, Shared: 1 + random.IntN(20)/17})
		}
	}
	return b
}

func readPhotons(path string, o PhotonOptions) (*photon.Batch, PhotonInfo, error) {
	all := new(photon.Batch)
	r, err := OpenPhotons(path, o)
	if err != nil {
		return all, PhotonInfo{}, err
	}
	defer r.Close()
	return all, r.Info(), photon.Copy(context.Background(), r, all, nil)
}

func writePhotons(t testing.TB, name string, sensor frame.Shape, batches ...*photon.Batch) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	w, err := CreatePhotons(path, PhotonFacts{Unit: photon.KeV}, CreateOptions{})
	testenv.Check(t, err)
	defer w.Close()
	for _, b := range batches {
		testenv.Check(t, w.Write(b))
	}
	testenv.Check(t, w.Commit(Description{Shape: sensor, Settings: 7}))
	return path
}

func samePhotons(a, b *photon.Batch) bool {
	for i := range min(a.Len(), b.Len()) {
		if a.Number(i) != b.Number(i) || !slices.Equal(a.Frame(i), b.Frame(i)) {
			return false
		}
	}
	return a.Len() == b.Len()
}

func eachPhotonFormat(t *testing.T, test func(t *testing.T, name string)) {
	for _, name := range []string{"a.npy", "a.parquet", "a.h5"} {
		t.Run(name, func(t *testing.T) {
			if name == "a.h5" {
				needHDF5(t)
			}
			test(t, name)
		})
	}
}

func TestPhotonsComeBackExactlyWithTheirEmptyFrames(t *testing.T) {
	eachPhotonFormat(t, func(t *testing.T, name string) {
		// The second run starts with the number that the first ends with.
		batches, want := []*photon.Batch{randomPhotons(1, 1<<63, 0, 70_000, 0, 3), randomPhotons(2, 1<<63+3, 5, 0), randomPhotons(3, 0, 1, 0)}, new(photon.Batch)
		batches[2].Frame(0)[0] = photon.Photon{X: math.Pi, Y: math.Nextafter(400, 0), Energy: -1.0 / 3, Shared: photon.MaxShared}
		for _, b := range batches {
			testenv.Check(t, want.Write(b))
		}
		path := writePhotons(t, name, photonSensor, batches...)
		got, info, err := readPhotons(path, PhotonOptions{})
		testenv.Check(t, err)
		if !samePhotons(got, want) || info.Shape != photonSensor || info.PhotonFacts != (PhotonFacts{Unit: photon.KeV}) ||
			string(info.Settings.(json.RawMessage)) != "7" || info.Warnings != nil || info.Photons != 70_009 {
			t.Errorf("got %d frames, and %+v", got.Len(), info)
		}
		if !bytes.Equal(testenv.Must(os.ReadFile(path)), testenv.Must(os.ReadFile(writePhotons(t, name, photonSensor, want)))) {
			t.Error("the bytes depend on the batches")
		}
		if got, info, err := readPhotons(writePhotons(t, name, photonSensor), PhotonOptions{}); err != nil || got.Len() != 0 || info.EmptyFramesUnknown {
			t.Errorf("a list without frames has %d, and %+v: %v", got.Len(), info, err)
		}
	})
}

func TestParquetTakesAtMostEightBytesForAPhoton(t *testing.T) {
	b := randomPhotons(1, 1, slices.Repeat([]int{2500}, 40)...)
	if size := testenv.Must(os.Stat(writePhotons(t, "a.parquet", photonSensor, b))).Size(); size > 8*100_000 {
		t.Errorf("100,000 photons take %d bytes", size)
	}
}

func TestSelectionKeepsEveryFrame(t *testing.T) {
	var all, want photon.Batch
	kept := photon.Photon{X: 10, Y: 29.9, Energy: 5, Shared: 1}
	for i, p := range []photon.Photon{{X: 20, Y: 25, Energy: 5, Shared: 1}, {X: 10, Y: 25, Energy: 6, Shared: 1}, kept, {X: 10, Y: 25, Energy: 5, Shared: 2}} {
		all.Add(uint64(i), 0)
		all.Append(p)
		if want.Add(uint64(i), 0); p == kept {
			want.Append(p)
		}
	}
	got, _, err := readPhotons(writePhotons(t, "a.npy", photonSensor, &all),
		PhotonOptions{ROI: new(image.Rect(10, 20, 20, 30)), Energy: &cluster.EnergyRange{Lo: 5, Hi: 6}, Lone: true})
	if err != nil || !samePhotons(got, &want) {
		t.Errorf("got %v: %v", got, err)
	}
}

func TestBadListsOfPhotonsAreRefusedByName(t *testing.T) {
	eachPhotonFormat(t, func(t *testing.T, name string) {
		b := randomPhotons(1, 1, 2000)
		path := writePhotons(t, name, frame.Shape{Rows: 400, Cols: 200}, b)
		_, _, err := readPhotons(path, PhotonOptions{})
		testenv.WantError(t, err, name, "not on the sensor of 400x200")
		_, err = OpenClusters(path, ClusterOptions{})
		testenv.WantError(t, err, name+" holds photons, not clusters")
		_, err = OpenFrames(path, FrameOptions{})
		testenv.WantError(t, err, name+" holds photons, not frames")

		path = writePhotons(t, name, photonSensor, b)
		testenv.Check(t, os.Truncate(path, testenv.Must(os.Stat(path)).Size()/2))
		_, _, err = readPhotons(path, PhotonOptions{})
		testenv.WantError(t, err, name)

		w := testenv.Must(CreatePhotons(filepath.Join(t.TempDir(), name), PhotonFacts{}, CreateOptions{}))
		defer w.Close()
		b.Photons()[7].Y = math.NaN()
		testenv.WantError(t, w.Write(b), name, "y = NaN")
		testenv.WantError(t, w.Commit(Description{}), "y = NaN")
	})
}

// Whatever opens gives only photons that pass their check, and as many as it states.
func FuzzPhotons(f *testing.F) {
	for _, name := range []string{"a.npy", "a.parquet"} {
		path := writePhotons(f, name, photonSensor, randomPhotons(1, 1, 3, 0, 2))
		description, _ := os.ReadFile(path + ".json")
		f.Add(name == "a.npy", testenv.Must(os.ReadFile(path)), bytes.Replace(description, []byte(`"seal"`), []byte(`"none"`), 1))
	}
	f.Fuzz(func(t *testing.T, isArray bool, file, description []byte) {
		path := testenv.TempFile(t, map[bool]string{true: "a.npy", false: "a.parquet"}[isArray], file)
		testenv.Check(t, os.WriteFile(path+".json", description, 0o666))
		all, info, err := readPhotons(path, PhotonOptions{})
		if err != nil {
			return
		}
		if all.Len() != info.Frames || int64(len(all.Photons())) != info.Photons {
			t.Errorf("read %d photons in %d frames of %+v", len(all.Photons()), all.Len(), info)
		}
		for _, p := range all.Photons() {
			testenv.Check(t, p.Check(info.Shape))
		}
	})
}
