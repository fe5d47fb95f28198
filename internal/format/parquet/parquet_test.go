package parquet

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

var usual = cluster.Layout{Size: 3, Type: frame.Int32}

func encode(t testing.TB, l cluster.Layout, batches ...*cluster.Batch) []byte {
	t.Helper()
	var file memory
	w := NewWriter(&file, Clusters(l), nil)
	for _, b := range batches {
		testenv.Check(t, w.Write(records.AppendClusters(nil, b)))
	}
	testenv.Check(t, w.Finish([]byte("{}")))
	return file
}

type memory []byte

func (m *memory) WriteAt(data []byte, offset int64) (int, error) {
	_ = m.Truncate(max(int64(len(*m)), offset+int64(len(data))))
	return copy((*m)[offset:], data), nil
}

func (m *memory) Truncate(size int64) error {
	*m = append(*m, make([]byte, max(0, int(size)-len(*m)))...)[:size]
	return nil
}

func decode(file []byte) (*Table, error) {
	t := &Table{columnFile: columnFile{path: "a.parquet", closer: io.NopCloser(nil)}}
	return t, t.readFooter(bytes.NewReader(file), int64(len(file)))
}

func TestReadsInAnyOrderAcrossRowGroups(t *testing.T) {
	const rows, copies = 10_000, 12
	l := cluster.Layout{Size: 9, Type: frame.Int32}
	b := clustertest.Random(1, l, clustertest.Run(1, rows)...)
	table, err := decode(encode(t, l, slices.Repeat([]*cluster.Batch{b}, copies)...))
	testenv.Check(t, err)
	defer table.Close()
	if groups := len(table.columns[0].groups); table.Rows() != rows*copies || groups != 2 {
		t.Fatalf("%d rows in %d groups", table.Rows(), groups)
	}
	got := make([]byte, rows*l.RecordBytes())
	for _, i := range []int64{10, 11, 3, 0, 9, 1, 10} {
		if err := table.ReadRecords(i*rows, got); err != nil || !bytes.Equal(got, b.Frame(0).Records) {
			t.Errorf("copy %d is wrong: %v", i, err)
		}
	}
}

func TestBytesDoNotDependOnCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b := clustertest.Random(1, usual, clustertest.Run(1, 20_000, 0, 3)...)
	want := encode(t, usual, b, b)
	for _, cores := range []int{2, 16} {
		runtime.GOMAXPROCS(cores)
		if !bytes.Equal(encode(t, usual, b, b), want) {
			t.Errorf("the file differs on %d cores", cores)
		}
	}
}

func TestAtMostAThirdOfClust(t *testing.T) {
	b := clustertest.Random(1, usual, clustertest.Run(1, slices.Repeat([]int{2300}, 50)...)...)
	if share := float64(len(encode(t, usual, b))) / float64(len(b.Bytes())); share > 1.0/3 {
		t.Errorf("the file has %.3f of the size of .clust", share)
	}
}

func TestDamageIsNoticed(t *testing.T) {
	file := encode(t, usual, clustertest.Random(1, usual, clustertest.Run(1, 500)...))
	for size := 0; size < len(file); size += 97 {
		if _, err := decode(file[:size]); !errors.Is(err, frame.ErrCorrupt) {
			t.Fatalf("cut at %d: %v", size, err)
		}
	}
	file[len(file)/3] ^= 1
	table, err := decode(file)
	testenv.Check(t, err)
	if err := table.ReadRecords(0, make([]byte, 40)); !errors.Is(err, frame.ErrCorrupt) {
		t.Errorf("a flipped bit gave %v", err)
	}
}

func TestLargeClaimsAllocateLittle(t *testing.T) {
	l := cluster.Layout{Size: 2, Type: frame.Int32}
	good := encode(t, l, clustertest.Random(1, l, clustertest.Run(1, 5, 3)...))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for at := range good {
		file := bytes.Clone(good)
		copy(file[at:], []byte{0xFC, 0xFF, 0xFF, 0xFF, 0x07}) // a varint of 2^30
		readAny(t, file)
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > 64<<20 {
			t.Fatalf("damage at byte %d allocated %d bytes", at, after.TotalAlloc-before.TotalAlloc)
		}
		before = after
	}
}

func FuzzOpen(f *testing.F) {
	for _, l := range []cluster.Layout{{Size: 2, Type: frame.Int32}, {Size: 2, Type: frame.Float32}} {
		f.Add(encode(f, l, clustertest.Random(1, l, clustertest.Run(1, 2, 1)...)))
	}
	f.Fuzz(readAny)
}

func readAny(t *testing.T, file []byte) {
	table, err := decode(file)
	if err != nil {
		return
	}
	defer table.Close()
	if err := table.Layout().Check(); err != nil || table.Rows() < 0 {
		t.Fatalf("%d rows: %v", table.Rows(), err)
	}
	rows := int(min(table.Rows(), 1000))
	_ = table.ReadNumbers(0, make([]uint64, rows))
	_ = table.ReadRecords(0, make([]byte, rows*table.Layout().RecordBytes()))
}
