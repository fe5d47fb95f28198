package cluster

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// Layout is the form of a cluster's record, which is aare's: x and y as
// uint16, then Size×Size values in row-major order.
type Layout struct {
	Size int        `json:"size"`
	Type frame.Type `json:"dtype"`
}

// Check returns an error unless the size is 2, 3, 5, 7 or 9 and the type is
// int16, int32, float32 or float64.
func (l Layout) Check() error {
	switch l.Size {
	case 2, 3, 5, 7, 9:
	default:
		return fmt.Errorf("a cluster's size is 2, 3, 5, 7 or 9, not %d", l.Size)
	}
	switch l.Type {
	case frame.Int16, frame.Int32, frame.Float32, frame.Float64:
		return nil
	default:
		return fmt.Errorf("a cluster's values are int16, int32, float32 or float64, not %q", l.Type)
	}
}

// RecordBytes returns the size of one record.
func (l Layout) RecordBytes() int { return l.valuesAt() + l.Size*l.Size*l.Type.Size() }

// valuesAt is the offset of the values, which C++ aligns to their own size.
func (l Layout) valuesAt() int { return max(4, l.Type.Size()) }

func (l Layout) String() string { return fmt.Sprintf("%dx%d %s", l.Size, l.Size, l.Type) }
