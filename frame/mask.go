package frame

// Mask marks the pixels to leave out. The zero Mask marks none.
type Mask struct {
	Name  string // what messages call it
	Shape Shape
	Bad   []bool // in row-major order
}
