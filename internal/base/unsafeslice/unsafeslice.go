// Package unsafeslice views the memory of a slice as another type of number.
// Sluice runs on little-endian machines only, so such a view is also the
// layout of its files.
package unsafeslice

import "unsafe"

// Number is any type that a pixel or a cluster value may have.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// As returns the whole values of type To in the memory of s.
func As[To, From Number](s []From) []To {
	size := len(s) * int(unsafe.Sizeof(From(0))) / int(unsafe.Sizeof(To(0)))
	if size == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size)
}

// Bytes returns the memory of s.
func Bytes[From Number](s []From) []byte { return As[byte](s) }

const cacheLine = 64

// Aligned returns n zeros that start on a cache line.
func Aligned[T Number](n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	s := make([]T, n+cacheLine/size)
	skip := int(-uintptr(unsafe.Pointer(&s[0]))%cacheLine) / size
	return s[skip : skip+n : skip+n]
}
