package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

var usual = cluster.Layout{Size: 3, Type: frame.Int32}

// eachFormat runs a test with the path of a new file of each extension.
func eachFormat(t *testing.T, extensions string, test func(t *testing.T, path string)) {
	for extension := range strings.FieldsSeq(extensions) {
		t.Run(extension, func(t *testing.T) {
			if extension == "h5" {
				needHDF5(t)
			}
			test(t, filepath.Join(t.TempDir(), "a."+extension))
		})
	}
}

const clusterFormats = "clust parquet npy h5"

func writeClusters(t testing.TB, path string, d Description, batches ...*cluster.Batch) {
	t.Helper()
	w, err := CreateClusters(path, batches[0].Layout(), CreateOptions{Force: true})
	testenv.Check(t, err)
	defer w.Close()
	for _, b := range batches {
		testenv.Check(t, w.Write(b))
	}
	testenv.Check(t, w.Commit(d))
}

func readClusters(t testing.TB, path string, o ClusterOptions) (*cluster.Batch, ClusterInfo) {
	t.Helper()
	r, err := OpenClusters(path, o)
	testenv.Check(t, err)
	defer r.Close()
	var all, b cluster.Batch
	all.Reset(r.Layout())
	for err = r.Read(&b, 3); err == nil; err = r.Read(&b, 3) {
		for i := range b.Len() {
			all.Append(b.Frame(i))
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return &all, r.Info()
}

func same(a, b *cluster.Batch) bool {
	for i := range min(a.Len(), b.Len()) {
		if a.Frame(i).Number != b.Frame(i).Number {
			return false
		}
	}
	return a.Layout() == b.Layout() && bytes.Equal(a.Bytes(), b.Bytes())
}

func TestClustersSurviveEveryFormat(t *testing.T) {
	// Few numbers, so that they repeat, run on, go back and wrap around.
	numbers := rapid.SampledFrom([]uint64{0, 1, 2, 3, 1 << 31, 1<<40 + 1, 1<<40 + 2, math.MaxUint64})
	frames := rapid.Custom(func(t *rapid.T) clustertest.Frame {
		return clustertest.Frame{Number: numbers.Draw(t, "number"), Count: rapid.IntRange(0, 3).Draw(t, "count")}
	})
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		for seed := range 100 {
			layouts := clustertest.Layouts()
			want := clustertest.Random(1, layouts[seed%len(layouts)], rapid.SliceOfN(frames, 0, 12).Example(seed)...)
			writeClusters(t, path, Description{}, want)
			got, info := readClusters(t, path, ClusterOptions{})
			if !same(got, want) || info.Warnings != nil || info.Frames != want.Len() || info.Clusters != int64(want.Clusters()) {
				t.Fatalf("seed %d: the clusters changed; %+v", seed, info)
			}
		}
	})
}

func TestExtremeValuesSurvive(t *testing.T) {
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		for typ, values := range map[frame.Type][]float64{
			frame.Int16:   {math.MinInt16, math.MaxInt16},
			frame.Int32:   {math.MinInt32, math.MaxInt32},
			frame.Float32: {math.NaN(), math.Inf(-1), math.Copysign(0, -1)},
			frame.Float64: {math.NaN(), math.MaxFloat64, math.SmallestNonzeroFloat64},
		} {
			l, want := cluster.Layout{Size: 2, Type: typ}, new(cluster.Batch)
			want.Reset(l)
			clustertest.Add(want, 1, clustertest.Record(l, 65535, 0, values...), clustertest.Record(l, 0, 65535, values[1], values[0]))
			writeClusters(t, path, Description{}, want)
			if got, _ := readClusters(t, path, ClusterOptions{}); !same(got, want) {
				t.Errorf("%s values changed", typ)
			}
		}
	})
}

func TestBytesDoNotDependOnBatches(t *testing.T) {
	whole := clustertest.Random(1, usual, clustertest.Run(1, 700, 0, 30000, 5)...)
	var pieces []*cluster.Batch
	for i := range whole.Len() {
		b := new(cluster.Batch)
		b.Reset(usual)
		b.Append(whole.Frame(i))
		pieces = append(pieces, b)
	}
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		writeClusters(t, path, Description{}, whole)
		want, _ := os.ReadFile(path)
		writeClusters(t, path, Description{}, pieces...)
		if got, _ := os.ReadFile(path); len(got) == 0 || !bytes.Equal(got, want) {
			t.Error("the files differ")
		}
	})
}

func TestDescriptionSeekingAndSelection(t *testing.T) {
	b := clustertest.Random(1, usual, clustertest.Run(10, 40, 0, 50, 60, 0)...)
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		shape := frame.Shape{Rows: 400, Cols: 400}
		writeClusters(t, path, Description{Shape: shape, Settings: map[string]int{"sigma": 5}}, b)
		r, err := OpenClusters(path, ClusterOptions{})
		testenv.Check(t, err)
		defer r.Close()
		if settings, _ := json.Marshal(r.Info().Settings); string(settings) != `{"sigma":5}` || r.Info().Shape != shape || r.Info().Summary != nil {
			t.Errorf("the description is %+v", r.Info().Description)
		}
		var got cluster.Batch
		for _, position := range []int{3, 0, 4, 2} {
			testenv.Check(t, errors.Join(r.SeekFrame(position), r.Read(&got, 1)))
			if f := got.Frame(0); got.Len() != 1 || f.Number != uint64(10+position) || !bytes.Equal(f.Records, b.Frame(position).Records) {
				t.Errorf("position %d gave frame %d", position, f.Number)
			}
		}
		testenv.WantError(t, r.SeekFrame(6), "outside its 5 frames")

		selection := cluster.Selection{ROI: new(image.Rect(50, 100, 300, 400))}
		var want cluster.Batch
		want.Reset(cluster.Layout{Size: 2, Type: frame.Int32})
		for i := range b.Len() {
			f := b.Frame(i)
			f.Records = slices.Clone(f.Records)
			f, _ = selection.Filter(f)
			want.Append(f)
		}
		if got, _ := readClusters(t, path, ClusterOptions{Select: selection, Reduce: 2}); !same(got, &want) || got.Clusters() == 0 {
			t.Error("selecting while reading differs from selecting afterwards")
		}

		_, err = OpenClusters(path, ClusterOptions{Size: 5})
		testenv.WantError(t, err, "3x3 int32, but --size states 5")
		noise := &cluster.NoiseMap{Shape: frame.Shape{Rows: 1, Cols: 2}, Values: []float64{1, 1}}
		_, err = OpenClusters(path, ClusterOptions{Select: cluster.Selection{Noise: noise}})
		testenv.WantError(t, err, "400x400, but the noise map is 1x2")
	})
}

func TestClusterReaderIsASourceForSeveralGoroutines(t *testing.T) {
	whole := clustertest.Random(1, cluster.Layout{Size: 5, Type: frame.Int32}, clustertest.Run(1, 4, 0, 9, 1, 30, 2)...)
	var reduced cluster.Batch
	reduced.Reset(usual)
	for i := range whole.Len() {
		reduced.Append(whole.Frame(i))
	}
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		writeClusters(t, path, Description{}, whole)
		for size, want := range map[int]*cluster.Batch{0: whole, 3: &reduced} {
			r, err := OpenClusters(path, ClusterOptions{Reduce: size})
			testenv.Check(t, err)
			var readers sync.WaitGroup
			for position := range r.Len() {
				readers.Go(func() {
					if f, err := r.ReadFrame(position, new(cluster.Batch)); err != nil || !bytes.Equal(f.Records, want.Frame(position).Records) {
						t.Errorf("frame %d differs: %v", position, err)
					}
				})
			}
			readers.Wait()
			testenv.WantError(t, failure(r.ReadFrame(r.Len(), new(cluster.Batch))), path, "outside its 6 frames")
			r.Close()
		}
	})
}

func TestNothingIsLeftWithoutCommit(t *testing.T) {
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		w, err := CreateClusters(path, usual, CreateOptions{})
		testenv.Check(t, err)
		testenv.Check(t, w.Write(clustertest.Random(1, usual, clustertest.Run(1, 5)...)))
		testenv.WantError(t, w.Write(clustertest.Random(1, cluster.Layout{Size: 5, Type: frame.Int32}, clustertest.Run(2, 5)...)), "not 5x5")
		testenv.WantError(t, w.Commit(Description{}), "not 5x5")
		testenv.Check(t, w.Close())
		if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func TestSidecarIsCheckedAtCreate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.clust")
	testenv.Check(t, os.WriteFile(path+".json", nil, 0o666))
	_, err := CreateClusters(path, usual, CreateOptions{})
	testenv.WantError(t, err, "a.clust.json: file already exists")
	_, err = CreateClusters(path, usual, CreateOptions{Force: true, Inputs: []string{path + ".json"}})
	testenv.WantError(t, err, "it is an input")
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("%v is left", left)
	}
}

func TestLargeNumbersWarnInClustOnly(t *testing.T) {
	eachFormat(t, "clust npy", func(t *testing.T, path string) {
		w, err := CreateClusters(path, usual, CreateOptions{})
		testenv.Check(t, err)
		defer w.Close()
		for _, number := range []uint64{1<<31 - 1, 1 << 31} {
			testenv.Check(t, w.Write(clustertest.Random(1, usual, clustertest.Run(number, 1)...)))
			if want := number == 1<<31 && filepath.Ext(path) == ".clust"; (w.Warnings() != nil) != want {
				t.Errorf("frame %d gave %q", number, w.Warnings())
			}
		}
	})
}

func TestEditedClusterSidecars(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	writeClusters(t, path, Description{}, clustertest.Random(1, usual, clustertest.Run(1, 2, 0, 3)...))
	text, err := os.ReadFile(path + ".json")
	testenv.Check(t, err)
	edit := func(old, replacement string) {
		testenv.Check(t, os.WriteFile(path+".json", bytes.ReplaceAll(text, []byte(old), []byte(replacement)), 0o666))
	}
	for want, change := range map[string][2]string{
		"format version 2": {`"format_version": 1`, `"format_version": 2`},
		"not JSON":         {"}", ""},
		"past the limit":   {`"frames": 3`, `"frames": 3000000000000`},
		"is 2, 3, 5, 7":    {`"size": 3`, `"size": 4`},
	} {
		edit(change[0], change[1])
		_, err := OpenClusters(path, ClusterOptions{})
		testenv.WantError(t, err, want)
	}
	edit(`"first": 1`, `"first": 2`)
	if got, info := readClusters(t, path, ClusterOptions{}); got.Clusters() != 5 || got.Len() != 2 || len(info.Warnings) != 1 {
		t.Errorf("a stale sidecar gave %+v", info)
	}
}

func TestClustWriteDoesNotAllocate(t *testing.T) {
	w, err := CreateClusters(filepath.Join(t.TempDir(), "a.clust"), usual, CreateOptions{})
	testenv.Check(t, err)
	defer w.Close()
	var b cluster.Batch
	number := uint64(0)
	if n := testing.AllocsPerRun(100, func() {
		b.Reset(usual)
		b.Add(number, 10)
		number++
		testenv.Check(t, w.Write(&b))
	}); n > 0 {
		t.Errorf("%v allocations for each batch", n)
	}
}

// BenchmarkClusters counts the bytes of the clusters as a .clust file.
func BenchmarkClusters(b *testing.B) {
	const frames = 1000
	for _, size := range []int{3, 9} {
		batch := clustertest.Random(1, cluster.Layout{Size: size, Type: frame.Int32}, clustertest.Run(1, slices.Repeat([]int{2300}, 20)...)...)
		batches := slices.Repeat([]*cluster.Batch{batch}, frames/batch.Len())
		total := int64(len(batches) * len(batch.Bytes()))
		for extension := range strings.FieldsSeq(clusterFormats) {
			b.Run(fmt.Sprintf("%dx%d/%s", size, size, extension), func(b *testing.B) {
				if extension == "h5" {
					needHDF5(b)
				}
				path := filepath.Join(b.TempDir(), "a."+extension)
				writeClusters(b, path, Description{}, batches...)
				stat, err := os.Stat(path)
				testenv.Check(b, err)
				b.Run("read", func(b *testing.B) {
					b.SetBytes(total)
					b.ReportAllocs()
					var into cluster.Batch
					for b.Loop() {
						r, err := OpenClusters(path, ClusterOptions{})
						for err == nil {
							err = r.Read(&into, frames)
						}
						if !errors.Is(err, io.EOF) {
							b.Fatal(err)
						}
						r.Close()
					}
				})
				b.Run("write", func(b *testing.B) {
					b.SetBytes(total)
					b.ReportAllocs()
					for b.Loop() {
						testenv.Check(b, os.Remove(path))
						writeClusters(b, path, Description{}, batches...)
					}
					b.ReportMetric(float64(stat.Size())/float64(total), "of-clust")
				})
			})
		}
	}
}

func TestOtherValuesInTheSameFramesAreRefused(t *testing.T) {
	eachFormat(t, "clust npy", func(t *testing.T, path string) {
		writeClusters(t, path, Description{}, clustertest.Random(1, usual, clustertest.Run(1, 2, 0, 3)...))
		text := testenv.Must(os.ReadFile(path + ".json"))
		writeClusters(t, path, Description{}, clustertest.Random(2, usual, clustertest.Run(1, 2, 0, 3)...))
		testenv.Check(t, os.WriteFile(path+".json", text, 0o666))
		testenv.WantError(t, failure(OpenClusters(path, ClusterOptions{})), "does not belong")
	})
}

func TestAJSONWithoutASealCannotSwapIntegersAndFloats(t *testing.T) {
	dir := t.TempDir()
	write := func(typ frame.Type) string {
		layout, path := cluster.Layout{Size: 3, Type: typ}, filepath.Join(dir, string(typ)+".clust")
		var b cluster.Batch
		b.Reset(layout)
		clustertest.Add(&b, 1, slices.Repeat([][]byte{clustertest.Record(layout, 5, 6, 3, -8, 0, 21, 900, 250, -1, 7, 12)}, 5)...)
		writeClusters(t, path, Description{}, &b)
		unseal(t, path)
		readClusters(t, path, ClusterOptions{})
		return path
	}
	a, b := write(frame.Int32), write(frame.Float32)
	textA, textB := testenv.Must(os.ReadFile(a+".json")), testenv.Must(os.ReadFile(b+".json"))
	testenv.Check(t, errors.Join(os.WriteFile(a+".json", textB, 0o666), os.WriteFile(b+".json", textA, 0o666)))
	testenv.WantError(t, failure(OpenClusters(a, ClusterOptions{})), "its values are int32")
	testenv.WantError(t, failure(OpenClusters(b, ClusterOptions{})), "its values are float32")
}
