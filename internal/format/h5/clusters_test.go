package h5

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/hdf5test"
)

// clusterBatch returns frames [first, end) of a made-up run with empty frames and one dense one.
func clusterBatch(layout cluster.Layout, first, end int) *cluster.Batch {
	var batch cluster.Batch
	batch.Reset(layout)
	for i := first; i < end; i++ {
		count := i % 3
		if i == 5 {
			count = pieceClusters + 7
		}
		records := noise(i, batch.Add(1<<40+uint64(i), count).Records)
		for at := 0; at < len(records); at += layout.RecordBytes() {
			clear(records[at+4 : at+layout.RecordBytes()-valueBytes(layout)])
		}
	}
	return &batch
}

func writeClusters(t testing.TB, layout cluster.Layout, frames, step int) string {
	path := filepath.Join(t.TempDir(), "clusters.h5")
	w, err := CreateClusters(create(t, path), layout)
	testenv.Check(t, err)
	for at := 0; at < frames; at += step {
		testenv.Check(t, w.Write(records.AppendClusters(nil, clusterBatch(layout, at, min(frames, at+step)))))
	}
	testenv.Check(t, w.Finish(fmt.Appendf(nil, `{"kind": "clusters", "size": %d, "dtype": %q, "settings": "σ"}`, layout.Size, layout.Type)))
	return path
}

func TestClustersRoundTrip(t *testing.T) {
	needLibrary(t)
	for layout, frames := range map[cluster.Layout]int{
		{Size: 3, Type: frame.Int32}:   2*pieceFrames + 1,
		{Size: 2, Type: frame.Int16}:   pieceFrames,
		{Size: 5, Type: frame.Float64}: 10,
		{Size: 7, Type: frame.Int32}:   1,
		{Size: 9, Type: frame.Float32}: 0,
	} {
		path := writeClusters(t, layout, frames, 1000)
		sameFiles(t, path, writeClusters(t, layout, frames, 3))
		if holds, err := HoldsClusters(path); !holds {
			t.Errorf("%v: not taken for clusters: %v", layout, err)
		}
		_, err := Open(path, Options{})
		testenv.WantError(t, err, "holds clusters")

		r, err := OpenClusters(path)
		testenv.Check(t, err)
		if r.Layout != layout || r.Index.Len() != frames || string(r.Meta.Settings) != `"σ"` {
			t.Fatalf("got %v, %d frames, %+v", r.Layout, r.Index.Len(), r.Meta)
		}
		var got cluster.Batch
		for _, first := range []int{frames / 2, 0, frames} {
			want := clusterBatch(layout, first, frames)
			testenv.Check(t, readFrom(r, first, &got))
			if !bytes.Equal(got.Bytes(), want.Bytes()) {
				t.Fatalf("%v: other clusters from frame %d", layout, first)
			}
			for i := range want.Len() {
				if number := got.Frame(i).Number; number != want.Frame(i).Number {
					t.Fatalf("%v: frame %d has number %d", layout, first+i, number)
				}
			}
		}
		testenv.Check(t, r.Close())
	}
}

// writeColumns writes 2×2 clusters as a user might, with a table of frames if counts is not nil.
func writeColumns(t testing.TB, frames, x, counts []int64) string {
	return hdf5test.Write(t, filepath.Join(t.TempDir(), "columns.h5"), func(w *hdf5test.Writer) {
		appendAll(w.Array(listFrames, frame.Int64, 4096), frames...)
		appendAll(w.Array(clusterX, frame.Int64, 4096), x...)
		appendAll(w.Array(clusterY, frame.Int64, 4096), x...)
		appendAll(w.Array(clusterData, frame.Int16, 4096, 2, 2), make([]int16, 4*len(x))...)
		if counts != nil {
			w.Group(tableGroup)
			appendAll(w.Array(tableNumbers, frame.Int64, 4096), make([]int64, len(counts))...)
			appendAll(w.Array(tableCounts, frame.Int64, 4096), counts...)
		}
	})
}

func readClusters(path string) (*cluster.Batch, error) {
	r, err := OpenClusters(path)
	if err != nil {
		return nil, err
	}
	batch := new(cluster.Batch)
	return batch, errors.Join(readFrom(r, 0, batch), r.Close())
}

// readFrom replaces a batch with the frames from position first on.
func readFrom(r *records.File, first int, into *cluster.Batch) (err error) {
	into.Reset(r.Layout)
	for position := first; position < r.Index.Len() && err == nil; position++ {
		err = r.ReadFrame(position, into.Add(r.Index.Numbers[position], r.Index.Count(position)).Records)
	}
	return err
}

func TestClustersWithoutATable(t *testing.T) {
	needLibrary(t)
	var frames, x []int64
	for i := range int64(5 * (2*pieceFrames + 3)) {
		frames, x = append(frames, i/5*2), append(x, i)
	}
	batch, err := readClusters(writeColumns(t, frames, x, nil))
	testenv.Check(t, err)
	if batch.Len() != len(x)/5 {
		t.Fatalf("got %d frames", batch.Len())
	}
	for i := range batch.Len() {
		if f := batch.Frame(i); f.Number != uint64(2*i) || f.Len() != 5 || f.At(4).X() != 5*i+4 {
			t.Fatalf("frame %d has number %d and %d clusters", i, f.Number, f.Len())
		}
	}
}

func TestBadColumnsAreRefused(t *testing.T) {
	needLibrary(t)
	for want, c := range map[string][3][]int64{
		"negative value -1": {{1}, {-1}},
		"coordinate 65536":  {{1}, {65536}},
		"does not fit":      {{1, 2}, {3}},
		"does not add up":   {{1, 1}, {3, 4}, {1}},
		"the 1 cluster;":    {{1}, {3}, {1 << 40}},
	} {
		_, err := readClusters(writeColumns(t, c[0], c[1], c[2]))
		testenv.WantError(t, err, "columns.h5", want)
	}
}

func FuzzClusterColumns(f *testing.F) {
	needLibrary(f)
	f.Add([]byte{1, 1, 2}, []byte{2, 0, 1})
	f.Add([]byte{1, 2, 1, 255}, []byte{})
	widen := func(values []byte) (wide []int64) {
		for _, value := range values {
			wide = append(wide, int64(int8(value)))
		}
		return wide
	}
	f.Fuzz(func(t *testing.T, frames, counts []byte) {
		batch, err := readClusters(writeColumns(t, widen(frames), widen(frames), widen(counts)))
		if err == nil && batch.Clusters() != len(frames) || err != nil && !errors.Is(err, frame.ErrCorrupt) {
			t.Fatalf("neither all %d clusters nor a damaged file: %v", len(frames), err)
		}
	})
}
