// Package hdf5test writes HDF5 files with any contents.
package hdf5test

import (
	"os"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/hdf5/compose"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// Writer collects the contents.
type Writer struct {
	*compose.File
	arrays []*Array
}

// Array is a chunked dataset that grows along its first axis.
type Array struct {
	name       string
	t          frame.Type
	chunkBytes int
	row        []int
	values     []byte
}

// Array adds a dataset whose rows have that type and shape. A chunk holds as many rows as fit chunkBytes, and at least one.
func (w *Writer) Array(name string, t frame.Type, chunkBytes int, row ...int) *Array {
	w.arrays = append(w.arrays, &Array{name: name, t: t, chunkBytes: chunkBytes, row: row})
	return w.arrays[len(w.arrays)-1]
}

// Append adds values. In the end they must make whole rows.
func (a *Array) Append(values []byte) { a.values = append(a.values, values...) }

// Write makes a file with what fill adds, and returns its path.
func Write(t testing.TB, path string, fill func(w *Writer)) string {
	t.Helper()
	w := &Writer{File: compose.New()}
	fill(w)
	contents := make([]byte, compose.Head)
	for _, a := range w.arrays {
		rowBytes, at := a.t.Size(), len(contents)
		for _, dim := range a.row {
			rowBytes *= dim
		}
		rows := max(1, a.chunkBytes/rowBytes)
		chunkBytes := rows * rowBytes
		contents = append(append(contents, a.values...), make([]byte, (chunkBytes-len(a.values)%chunkBytes)%chunkBytes)...)
		w.Chunks(a.name, a.t, append([]int{len(a.values) / rowBytes}, a.row...), rows, func(chunk int) int64 { return int64(at + chunk*chunkBytes) })
	}
	testenv.Check(t, os.WriteFile(path, contents, 0o666))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	testenv.Check(t, err)
	defer file.Close()
	testenv.Check(t, w.Finish(file, int64(len(contents))))
	return path
}
