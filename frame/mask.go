package frame

import "fmt"

// Mask marks the pixels to leave out. The zero Mask marks none.
type Mask struct {
	Name  string // what messages call it
	Shape Shape
	Bad   []bool // in row-major order
}

// Check returns an error unless the mask is empty or has the shape of the named frames.
func (m Mask) Check(name string, shape Shape) error {
	if m.Bad != nil && (m.Shape != shape || len(m.Bad) != shape.Pixels()) {
		return fmt.Errorf("the mask %s is %v, but %s is %v (rows x columns)", m.Name, m.Shape, name, shape)
	}
	return nil
}
