package npy

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// Array is a whole array in memory, little-endian and in C order.
type Array struct {
	Shape []int
	Type  frame.Type
	Data  []byte
}

// ReadArray reads a whole plain array. Booleans become uint8.
func ReadArray(path string) (Array, error) {
	file, h, err := openFile(path)
	if err != nil {
		return Array{}, err
	}
	defer file.Close()
	if h.structured {
		return Array{}, fmt.Errorf("%s: it is a structured array (%s), not a plain one", path, h.fieldNames())
	}
	a := Array{h.shape, h.fields[0].Type, hostmem.Large[byte](h.dataBytes)}
	failures := parallel.Gather(len(a.Data), func(first, end int) error {
		_, err := file.ReadAt(a.Data[first:end], h.dataAt+int64(first))
		return err
	})
	if err := cmp.Or(failures...); err != nil {
		return Array{}, fmt.Errorf("reading %s: %w", path, err)
	}
	h.fields[0].toLittleEndian(a.Data)
	if h.fortran {
		a.Data = toCOrder(a.Data, a.Shape, h.itemBytes)
	}
	return a, nil
}

func (h header) fieldNames() string {
	var names []string
	for _, f := range h.fields {
		if f.Name != "" {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, ", ")
}

// toCOrder returns a copy of Fortran-ordered data with the last axis fastest.
func toCOrder(data []byte, shape []int, itemBytes int) []byte {
	strides, index := make([]int, len(shape)), make([]int, len(shape))
	stride := itemBytes
	for axis, length := range shape {
		strides[axis] = stride
		stride *= length
	}
	out := make([]byte, len(data))
	for to, from := 0, 0; to < len(out); to += itemBytes {
		copy(out[to:to+itemBytes], data[from:])
		for axis := len(shape) - 1; axis >= 0; axis-- {
			from += strides[axis]
			index[axis]++
			if index[axis] < shape[axis] {
				break
			}
			from -= strides[axis] * shape[axis]
			index[axis] = 0
		}
	}
	return out
}

// Float64s returns a copy of the values as float64.
func (a Array) Float64s() []float64 {
	switch a.Type {
	case frame.Uint8:
		return widen[uint8](a.Data)
	case frame.Uint16:
		return widen[uint16](a.Data)
	case frame.Uint32:
		return widen[uint32](a.Data)
	case frame.Uint64:
		return widen[uint64](a.Data)
	case frame.Int8:
		return widen[int8](a.Data)
	case frame.Int16:
		return widen[int16](a.Data)
	case frame.Int32:
		return widen[int32](a.Data)
	case frame.Int64:
		return widen[int64](a.Data)
	case frame.Float32:
		return widen[float32](a.Data)
	case frame.Float64:
		return widen[float64](a.Data)
	}
	panic("npy: unknown type " + a.Type)
}

func widen[T unsafeslice.Number](data []byte) []float64 {
	values := unsafeslice.As[T](data)
	out := make([]float64, len(values))
	for i, v := range values {
		out[i] = float64(v)
	}
	return out
}

// WriteArray writes a whole .npy file.
func WriteArray(w io.Writer, a Array) error {
	if size, fits := product(a.Type.Size(), a.Shape); a.Type.Size() == 0 || !fits || size != len(a.Data) {
		return fmt.Errorf("npy: %d bytes are not an array of shape %s and type %q", len(a.Data), tuple(a.Shape), a.Type)
	}
	if _, err := w.Write(Header(a.Type, a.Shape)); err != nil {
		return err
	}
	_, err := w.Write(a.Data)
	return err
}
