package sumfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/region"
	"github.com/sluice-xray/sluice/sum"
)

const frames = 20

// summed adds frames of random values in three groups, with a mask and with some values absent.
func summed[T frame.Value](t testing.TB, shape frame.Shape, absent T, value func(*rand.Rand) T, noImages bool) *sum.Result {
	random, pixels := rand.New(rand.NewPCG(1, 2)), make([]T, frames*shape.Pixels())
	for i := range pixels {
		if pixels[i] = value(random); random.IntN(9) == 0 || i%shape.Pixels() == 2 {
			pixels[i] = absent
		}
	}
	src, err := frame.FromMemory(shape, pixels)
	if err != nil {
		t.Fatal(err)
	}
	w := sum.Wanted{Mask: frame.Mask{Shape: shape, Bad: make([]bool, shape.Pixels())}, Regions: region.Whole(shape), NoImages: noImages}
	w.Mask.Bad[4], w.Mask.Bad[5] = true, true
	if w.Groups, err = group.NewSorter(group.Rule{Kind: group.Cycle, N: 3}, group.RunOf(src)); err != nil {
		t.Fatal(err)
	}
	r, _, err := sum.Frames(t.Context(), src, sum.Options{Wanted: w})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func write(t testing.TB, path string, r *sum.Result, mean bool) {
	files, err := CreateOutputs(path, "", output.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	if err := files.Commit(t.Context(), Facts{Mean: mean}, r); err != nil {
		t.Fatal(err)
	}
}

func wide(r *rand.Rand) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(20)) }

func TestAFileGivesBackItsResultExactly(t *testing.T) {
	small, large := frame.Shape{Rows: 3, Cols: 5}, frame.Shape{Rows: 120, Cols: 100}
	counts := func(r *rand.Rand) uint16 { return uint16(r.IntN(frame.Absent)) }
	huge := summed(t, small, frame.Absent, counts, false)
	huge.Images[1].Whole[0] = 1<<62 + 1
	for name, r := range map[string]*sum.Result{
		"whole":         summed(t, small, frame.Absent, counts, false),
		"past a float":  huge,
		"sixteenths":    summed(t, small, float32(math.NaN()), func(r *rand.Rand) float32 { return float32(r.IntN(1e6)-5e5) / 16 }, false),
		"with a rest":   summed(t, small, math.NaN(), wide, false),
		"in more files": summed(t, large, math.NaN(), wide, false),
		"regions alone": summed(t, small, frame.Absent, counts, true),
	} {
		for _, file := range []string{"s.npy", "s.tif", "s.h5"} {
			if file == "s.h5" && errors.Is(hdf5.Load(), hdf5.ErrNoLibrary) {
				continue
			}
			for _, mean := range []bool{false, true} {
				path := filepath.Join(t.TempDir(), file)
				write(t, path, r, mean)
				if read, _, err := Read(path); err != nil || !reflect.DeepEqual(read, r) {
					t.Errorf("%s in %s, with mean %v, comes back changed: %v", name, file, mean, err)
				}
			}
		}
	}
}

func TestAFileNeedsItsOwnCompanions(t *testing.T) {
	folder, r := t.TempDir(), summed(t, frame.Shape{Rows: 3, Cols: 5}, math.NaN(), wide, false)
	a, b := filepath.Join(folder, "a.npy"), filepath.Join(folder, "b.npy")
	write(t, a, r, false)
	r.Images[0].Absent[0]++
	write(t, b, r, false)
	if err := os.Rename(PathOf(b, Present), PathOf(a, Present)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Read(a); !errors.Is(err, frame.ErrCorrupt) {
		t.Errorf("another file's frames gave %v", err)
	}
	if _, _, err := Read(b); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("none gave %v", err)
	}
}

func manyGroups(groups int, shape frame.Shape) *sum.Result {
	r := &sum.Result{Description: sum.Description{Shape: shape, Quantity: sum.Raw, Whole: true, List: group.List{By: "block=1", Columns: []string{"block"}}}}
	for g := range groups {
		r.Groups = append(r.Groups, group.Group{Value: group.Value{group.Whole(uint64(g))}, Frames: 1})
		r.Images = append(r.Images, sum.Image{Whole: make([]int64, shape.Pixels())})
	}
	return r
}

func TestWritingMakesNoSecondCopy(t *testing.T) {
	const groups, pixels = 1000, 64 * 64
	r := manyGroups(groups, frame.Shape{Rows: 64, Cols: 64})
	for _, file := range []string{"s.npy", "s.tif", "s.h5"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		write(t, filepath.Join(t.TempDir(), file), r, true)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8*groups*pixels/4 {
			t.Errorf("%s took %d bytes", file, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func FuzzDescription(f *testing.F) {
	c, loaded := Encode(summed(f, frame.Shape{Rows: 2, Cols: 4}, math.NaN(), wide, false), Facts{Mean: true}), map[string]npy.Array{}
	for _, name := range c.Names() {
		var a npy.Array
		a.Type, a.Shape = c.LayoutOf(name)
		_ = c.Each(name, func(piece []byte) error { a.Data = append(a.Data, piece...); return nil })
		loaded[name] = a
	}
	text, _ := json.Marshal(c.Description)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		file := File{Loaded: map[string]npy.Array{}}
		if json.Unmarshal(text, &file.Description) != nil {
			return
		}
		for _, name := range file.Names() {
			a := loaded[name]
			a.Data = append([]byte{}, a.Data...)
			file.Loaded[name] = a
		}
		if file.Check() != nil {
			return
		}
		if r, err := file.result(); err == nil && len(Encode(r, file.Facts).Masked) > len(file.Masked) {
			t.Error("it has more masked pixels than its file")
		}
	})
}

func TestLargeFilesAreTheSameWithManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	values := make([]uint16, 70*251*255)
	for i := range values {
		values[i] = uint16(i * i >> 7)
	}
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 251, Cols: 255}, values))
	groups := testenv.Must(group.NewSorter(group.Rule{Kind: group.Block, N: 1}, group.RunOf(src)))
	r, _, err := sum.Frames(t.Context(), src, sum.Options{Wanted: sum.Wanted{Groups: groups}})
	testenv.Check(t, err)
	for name, mean := range map[string]bool{"s.npy": false, "s.h5": true, "s.tif": false} {
		var files [2][]byte
		for i, cores := range []int{1, 4} {
			runtime.GOMAXPROCS(cores)
			path := filepath.Join(t.TempDir(), name)
			write(t, path, r, mean)
			files[i] = testenv.Must(os.ReadFile(path))
		}
		if len(files[0]) < output.SharedWrite || !bytes.Equal(files[0], files[1]) {
			t.Errorf("%s has %d bytes, and %d others with many cores", name, len(files[0]), len(files[1]))
		}
	}
}
