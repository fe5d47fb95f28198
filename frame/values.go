package frame

import "github.com/sluice-xray/sluice/internal/base/unsafeslice"

// Value is the Go type of each Type.
type Value interface {
	uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64
}

// Values returns stored pixels, or a cluster's cells, as the numbers that they
// are, sharing their storage. T must be their Type: nothing is converted.
func Values[T Value](stored []byte) []T { return unsafeslice.As[T](stored) }

// Bytes is the reverse of Values, for writing.
func Bytes[T Value](values []T) []byte { return unsafeslice.Bytes(values) }
