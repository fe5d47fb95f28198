package hdf5

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// Writer makes a file. After its first error every call does nothing, and
// Err and Finish return that error. The same calls give the same bytes,
// however the values are divided among Appends of one array.
//
// A Writer is for one goroutine at a time.
type Writer struct {
	path   string
	id     id
	handle *os.File
	arrays []*Array
	err    error
}

// Create starts a file, replacing what is at path.
func Create(path string) (*Writer, error) {
	if err := Load(); err != nil {
		return nil, err
	}
	handle, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	const truncate = 2
	w := &Writer{path: path, handle: handle}
	s := begin()
	w.id = s.open("H5Fcreate", s.cString(path), truncate, s.creationList("H5P_CLS_FILE_CREATE_ID_g"), 0)
	if err := w.end(s); err != nil {
		handle.Close()
		return nil, err
	}
	return w, nil
}

// creationList borrows a property list that leaves times out of the file.
func (s *session) creationList(class string) id {
	list := s.borrow("H5Pcreate", s.global(class))
	s.do("H5Pset_obj_track_times", list, 0)
	return list
}

func (w *Writer) begin() *session {
	s := begin()
	s.fail(w.err)
	return s
}

func (w *Writer) end(s *session) error {
	if err := s.unlock(); err != nil && w.err == nil {
		w.err = &fs.PathError{Op: "write", Path: w.path, Err: err}
	}
	return w.err
}

// Group adds a group to one that exists.
func (w *Writer) Group(name string) {
	s := w.begin()
	s.borrow("H5Gcreate2", w.id, s.cString(name), 0, s.creationList("H5P_CLS_GROUP_CREATE_ID_g"), 0)
	_ = w.end(s)
}

// Attribute sets an attribute of an object to a string or an int.
func (w *Writer) Attribute(name, attribute string, value any) {
	s := w.begin()
	datatype, memory := s.scalar(value)
	object := s.borrow("H5Oopen", w.id, s.cString(name), 0)
	s.do("H5Awrite", s.borrow("H5Acreate2", object, s.cString(attribute), datatype, s.borrow("H5Screate", 0), 0, 0), datatype, memory)
	_ = w.end(s)
}

// Value adds a dataset of one string or int.
func (w *Writer) Value(name string, value any) {
	s := w.begin()
	datatype, memory := s.scalar(value)
	// Compact storage is written with the file's metadata, so closing the dataset cannot fail.
	const layoutCompact = 0
	list := s.creationList("H5P_CLS_DATASET_CREATE_ID_g")
	s.do("H5Pset_layout", list, layoutCompact)
	dataset := s.borrow("H5Dcreate2", w.id, s.cString(name), datatype, s.borrow("H5Screate", 0), 0, list, 0)
	s.do("H5Dwrite", dataset, datatype, 0, 0, 0, memory)
	_ = w.end(s)
}

// Array is a dataset that grows along its first axis, without compression.
type Array struct {
	w          *Writer
	id         id
	typ        frame.Type
	dims       []int
	rowBytes   int
	chunkBytes int
	pending    []byte // less than a chunk
}

// Array adds an empty dataset whose rows have that type and shape. A chunk
// holds as many rows as fit chunkBytes, and at least one.
func (w *Writer) Array(name string, t frame.Type, chunkBytes int, row ...int) *Array {
	a := &Array{w: w, typ: t, dims: append([]int{0}, row...), rowBytes: max(1, product(row)*t.Size())}
	chunk, limits := slices.Clone(a.dims), slices.Clone(a.dims)
	chunk[0], limits[0] = max(1, chunkBytes/a.rowBytes), unlimited
	a.chunkBytes = chunk[0] * a.rowBytes

	const fillNever = 1
	s := w.begin()
	list, access := s.creationList("H5P_CLS_DATASET_CREATE_ID_g"), s.borrow("H5Pcreate", s.global("H5P_CLS_DATASET_ACCESS_ID_g"))
	s.do("H5Pset_chunk", list, uintptr(len(chunk)), first(s, chunk))
	// With neither fill values nor a cache, values go straight to the file, and
	// a full disk shows in the call that meets it.
	s.do("H5Pset_fill_time", list, fillNever)
	s.setCache(access, 0)
	space := s.borrow("H5Screate_simple", uintptr(len(a.dims)), first(s, a.dims), first(s, limits))
	a.id = s.open("H5Dcreate2", w.id, s.cString(name), s.typeID(t), space, 0, list, access)
	w.arrays = append(w.arrays, a)
	_ = w.end(s)
	return a
}

// Append adds values to the array. By Finish they must make whole rows.
func (a *Array) Append(values []byte) {
	for len(values) > 0 && a.w.err == nil {
		n := min(len(values), a.chunkBytes-len(a.pending))
		a.pending = append(a.pending, values[:n]...)
		if len(a.pending) == a.chunkBytes {
			a.flush()
		}
		values = values[n:]
	}
}

// AppendLarge is Append without the copy where values fill a chunk. It makes
// values escape to the heap.
func (a *Array) AppendLarge(values []byte) {
	for len(a.pending) == 0 && len(values) >= a.chunkBytes {
		a.write(values[:a.chunkBytes])
		values = values[a.chunkBytes:]
	}
	a.Append(values)
}

func (a *Array) flush() {
	if len(a.pending) > 0 {
		a.write(a.pending)
		a.pending = a.pending[:0]
	}
}

func (a *Array) write(values []byte) {
	s := a.w.begin()
	if len(values)%a.rowBytes != 0 {
		s.fail(fmt.Errorf("%d bytes are not whole rows of %d", len(values), a.rowBytes))
	}
	row, rows := a.dims[0], len(values)/a.rowBytes
	a.dims[0] += rows
	s.do("H5Dset_extent", a.id, first(s, a.dims))
	memory, stored := s.selectRows(a.id, a.dims, row, rows)
	s.do("H5Dwrite", a.id, s.typeID(a.typ), memory, stored, 0, first(s, values))
	_ = a.w.end(s)
}

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Finish completes and closes the file.
func (w *Writer) Finish() error {
	for _, a := range w.arrays {
		a.flush()
	}
	return w.close()
}

// Close abandons the file, unless Finish has been called. It may be called again.
func (w *Writer) Close() { _ = w.close() }

// close never asks libhdf5 to close a file that it could not write: that fails
// halfway, and leaves the library in a state in which it can crash. Such a file
// keeps its descriptor until the process ends, so it is emptied to free the disk.
func (w *Writer) close() error {
	if w.handle == nil {
		return w.err
	}
	s := w.begin()
	s.do("H5Fflush", w.id, 0)
	for _, a := range w.arrays {
		s.do("H5Dclose", a.id)
	}
	s.do("H5Fclose", w.id)
	err := w.end(s)
	if err != nil {
		_ = w.handle.Truncate(0)
	}
	w.handle.Close()
	w.handle = nil
	if err == nil {
		w.err = &fs.PathError{Op: "write", Path: w.path, Err: fs.ErrClosed}
	}
	return err
}
