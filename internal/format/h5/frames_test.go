package h5

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/hdf5test"
)

func writeFrames(t testing.TB, info frame.Info, batch frame.Batch, step int) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "frames.h5")
	w, err := CreateFrames(create(t, path), info)
	testenv.Check(t, err)
	for at := 0; at < batch.Len(); at += step {
		testenv.Check(t, w.Write(batch.Slice(at, min(batch.Len(), at+step))))
	}
	testenv.Check(t, w.Finish(slices.Values(batch.Meta), nil))
	return path
}

func create(t testing.TB, path string) *os.File {
	file, err := os.Create(path)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func appendAll[T unsafeslice.Number](array *hdf5test.Array, values ...T) {
	array.Append(unsafeslice.Bytes(values))
}

func sameMeta(a, b frame.Meta) bool {
	return a.Number == b.Number && a.LostPackets == b.LostPackets && slices.Equal(a.Lost, b.Lost)
}

func TestFramesRoundTrip(t *testing.T) {
	needLibrary(t)
	types := []frame.Type{frame.Uint8, frame.Uint16, frame.Uint32, frame.Uint64, frame.Int8, frame.Int16, frame.Int32, frame.Int64, frame.Float32, frame.Float64}
	for seed, typ := range types {
		info := frame.Info{Shape: frame.Shape{Rows: 3 + 37*seed, Cols: 201}, Type: typ, Detector: frame.Jungfrau}
		want := frame.NewBatch(info, 11-seed)
		noise(seed, want.Pixels)
		for i := range want.Meta {
			want.Meta[i] = frame.Meta{Number: 1<<63 + uint64(3*i), LostPackets: i % 3, Lost: []frame.Span{{Start: i, End: 50}, {Start: 60, End: 603}}[:i%3]}
		}
		path := writeFrames(t, info, want, 4)
		for _, dataset := range []string{"", "entry/data/data", "/entry"} {
			got, batch := readAll(t, path, Options{Dataset: dataset})
			if got.Shape != info.Shape || got.Type != typ || got.Detector != frame.Jungfrau || len(got.Warnings) > 0 ||
				!bytes.Equal(batch.Pixels, want.Pixels) || !slices.EqualFunc(batch.Meta, want.Meta, sameMeta) {
				t.Fatalf("%s, dataset %q: got %+v, %+v", typ, dataset, got, batch.Meta)
			}
		}
		sameFiles(t, path, writeFrames(t, info, want, 1))
	}
}

func sameFiles(t *testing.T, a, b string) {
	t.Helper()
	first, err := os.ReadFile(a)
	testenv.Check(t, err)
	second, err := os.ReadFile(b)
	testenv.Check(t, err)
	if !bytes.Equal(first, second) {
		t.Error("the batch size changed the file's bytes")
	}
}

func TestNoFrames(t *testing.T) {
	needLibrary(t)
	info := frame.Info{Shape: frame.Shape{Rows: 2, Cols: 3}, Type: frame.Uint16}
	if got, _ := readAll(t, writeFrames(t, info, frame.Batch{}, 1), Options{}); got.Frames != 0 || got.Shape != info.Shape {
		t.Errorf("got %+v", got)
	}
}

func TestSeriesReadsConcurrently(t *testing.T) {
	needLibrary(t)
	const parts, frameBytes = 3 * spareParts, 6
	want := noise(1, make([]byte, parts*2*frameBytes))
	path := hdf5test.Write(t, filepath.Join(t.TempDir(), "series.h5"), func(w *hdf5test.Writer) {
		w.Group("/entry")
		w.Group("/entry/data")
		for i := range parts {
			w.Array(fmt.Sprintf("/entry/data/data_%06d", i+1), frame.Uint8, 1, 2, 3).Append(want[2*i*frameBytes:][:2*frameBytes])
		}
	})
	source, err := Open(path, Options{})
	testenv.Check(t, err)
	var group sync.WaitGroup
	for first := range 2*parts - 4 {
		group.Go(func() {
			batch := frame.NewBatch(source.Info(), 5)
			if err := source.Read(first, batch); err != nil || !bytes.Equal(batch.Pixels, want[first*frameBytes:][:5*frameBytes]) || batch.Meta[4].Number != uint64(first+4) {
				t.Errorf("from %d: wrong frames, error %v", first, err)
			}
		})
	}
	group.Wait()
	testenv.Check(t, source.Close())
	testenv.WantError(t, source.Read(0, frame.NewBatch(source.Info(), 1)), "closed")
}

func TestChoosingADataset(t *testing.T) {
	needLibrary(t)
	path := hdf5test.Write(t, filepath.Join(t.TempDir(), "two.h5"), func(w *hdf5test.Writer) {
		w.Group("/g")
		w.Array("/a", frame.Uint8, 1, 1, 2).Append([]byte{1, 2})
		w.Array("/g/b", frame.Uint8, 1, 1, 2).Append([]byte{3, 4})
		w.Array("/line", frame.Uint8, 1).Append([]byte{5})
	})
	_, err := Open(path, Options{})
	testenv.WantError(t, err, path, "--dataset", "/a [1 1 2]", "/g/b")
	_, err = Open(path, Options{Dataset: "/c"})
	testenv.WantError(t, err, "no dataset /c", "/g/b")
	_, err = Open(path, Options{Dataset: "line"})
	testenv.WantError(t, err, "/line", "(frames, rows, columns)")
	if _, batch := readAll(t, path, Options{Dataset: "g"}); !bytes.Equal(batch.Pixels, []byte{3, 4}) {
		t.Errorf("the group gave %v", batch.Pixels)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	needLibrary(t)
	newer := func(format string) string {
		return hdf5test.Write(t, filepath.Join(t.TempDir(), "new.h5"), func(w *hdf5test.Writer) {
			w.Attribute("/", formatAttribute, format)
			w.Attribute("/", versionAttribute, formatVersion+1)
		})
	}
	_, err := Open(newer(framesFormat), Options{})
	testenv.WantError(t, err, "new.h5", "format version 2")
	_, err = OpenClusters(newer(clustersFormat))
	testenv.WantError(t, err, "new.h5", "format version 2")
}

func TestCutFileIsRefused(t *testing.T) {
	needLibrary(t)
	info := frame.Info{Shape: frame.Shape{Rows: 400, Cols: 400}, Type: frame.Uint16}
	path := writeFrames(t, info, frame.NewBatch(info, 3), 3)
	for _, size := range []int64{700_000, 100, 0} {
		testenv.Check(t, os.Truncate(path, size))
		_, err := Open(path, Options{})
		testenv.WantError(t, err, path)
		if !errors.Is(err, frame.ErrCorrupt) {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
}

func BenchmarkFrames(b *testing.B) {
	needLibrary(b)
	info := frame.Info{Shape: frame.Shape{Rows: 400, Cols: 400}, Type: frame.Uint16}
	benchmarkRead(b, writeFrames(b, info, frame.NewBatch(info, 256), 16))
}

// BenchmarkFile reads the file that SLUICE_BENCH_HDF5 names, on as many goroutines as -cpu says.
func BenchmarkFile(b *testing.B) {
	path := os.Getenv("SLUICE_BENCH_HDF5")
	if path == "" {
		b.Skip("SLUICE_BENCH_HDF5 is not set")
	}
	benchmarkRead(b, path)
}

func benchmarkRead(b *testing.B, path string) {
	source, err := Open(path, Options{})
	testenv.Check(b, err)
	defer source.Close()
	info := source.Info()
	b.SetBytes(int64(info.FrameBytes()))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		batch := frame.NewBatch(info, 1)
		for i := 0; pb.Next(); i++ {
			if err := source.Read(i%info.Frames, batch); err != nil {
				b.Error(err)
			}
		}
	})
}
