package python

import (
	"encoding/json"
	"fmt"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// ndarray is a NumPy array in any layout, which Python keeps alive for the call.
type ndarray struct {
	Address        uintptr
	Type           frame.Type
	Shape, Strides []int
	Swapped        bool // big-endian
	Dense          bool // C-contiguous, aligned and little-endian
	Bytes          int
	GPU            bool // it is dense frames there, and has only the first three fields
}

// at returns the memory at an offset from the first value.
func (a *ndarray) at(offset, bytes int) []byte {
	address := a.Address + uintptr(offset)
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes)
}

// memory returns all of a dense array.
func (a *ndarray) memory() []byte { return a.at(0, a.Bytes) }

// npy returns a dense array as package npy has it.
func (a *ndarray) npy() npy.Array { return npy.Array{Shape: a.Shape, Type: a.Type, Data: a.memory()} }

// array is a dense NumPy array. As an argument it is Python's memory, valid
// for the call, and None leaves it zero. In a message Python copies it.
type array[T unsafeslice.Number] struct {
	values []T
	shape  []int
}

// arrayOf returns values as an array of a shape, which by default has one axis.
func arrayOf[T unsafeslice.Number](values []T, shape ...int) array[T] {
	if shape == nil {
		shape = []int{len(values)}
	}
	return array[T]{values, shape}
}

func planeOf[T unsafeslice.Number](values []T, shape frame.Shape) array[T] {
	return arrayOf(values, shape.Rows, shape.Cols)
}

func (a array[T]) dtype() frame.Type { return frame.Type(fmt.Sprintf("%T", T(0))) }

// plane returns the last two axes. Python has checked that there are two.
func (a array[T]) plane() frame.Shape {
	return frame.Shape{Rows: a.shape[len(a.shape)-2], Cols: a.shape[len(a.shape)-1]}
}

func (a array[T]) MarshalJSON() ([]byte, error) {
	if a.values == nil {
		return json.Marshal(nil)
	}
	return json.Marshal(object{"$array": addressOf(a.values), "bytes": len(unsafeslice.Bytes(a.values)), "dtype": a.dtype(), "shape": a.shape})
}

func (a *array[T]) UnmarshalJSON(text []byte) error {
	var given *ndarray
	if err := json.Unmarshal(text, &given); err != nil || given == nil {
		return err
	}
	if !given.Dense || given.Type != a.dtype() {
		return fmt.Errorf("an array of %s is not a dense one of %s", given.Type, a.dtype())
	}
	a.values, a.shape = unsafeslice.As[T](given.memory()), given.Shape
	return nil
}

func addressOf[T any](values []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(values))) }
