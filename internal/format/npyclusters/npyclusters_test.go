package npyclusters

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

func TestForeignClusterFields(t *testing.T) {
	const text = "{'descr': [('y', '>i2'), ('', '|V3'), ('x', '|u1'), ('data', '>i2', (4,)), ('frame', '>i4')], 'fortran_order': False, 'shape': (2,)}"
	path := testenv.TempFile(t, "a.npy", slices.Concat([]byte("\x93NUMPY\x01\x00"), []byte{byte(len(text)), 0}, []byte(text), []byte{
		1, 2, 9, 9, 9, 200, 0, 1, 0, 2, 0, 3, 0xFF, 0xFC, 0, 0, 1, 0,
		0xFF, 0xFF, 9, 9, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
	}))
	table, err := Open(path)
	testenv.Check(t, err)
	defer table.Close()
	want := clustertest.Record(cluster.Layout{Size: 2, Type: frame.Int16}, 200, 258, 1, 2, 3, -4)
	record, number := make([]byte, len(want)), []uint64{0}
	if err := errors.Join(table.ReadRecords(0, record), table.ReadNumbers(0, number)); err != nil || !bytes.Equal(record, want) || number[0] != 256 {
		t.Errorf("got frame %d, %v, %v", number, record, err)
	}
	if table.ReadRecords(1, record) == nil {
		t.Error("y = -1 was read")
	}
}
