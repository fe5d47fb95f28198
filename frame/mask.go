package frame

import "fmt"

// Mask marks the pixels to leave out. The zero Mask marks none.
type Mask struct {
	Name  string // what messages call it
	Shape Shape
	Bad   []bool // in row-major order
}

// CheckFor returns an error unless the mask is empty or has the shape of such frames.
func (m Mask) CheckFor(info Info) error {
	if m.Bad != nil && (m.Shape != info.Shape || len(m.Bad) != info.Shape.Pixels()) {
		return fmt.Errorf("the mask %s is %v, but %s is %v (rows x columns)", m.Name, m.Shape, info.Name, info.Shape)
	}
	return nil
}
