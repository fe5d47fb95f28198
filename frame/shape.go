package frame

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxPixels is the most pixels that a frame may have: 16384 by 16384.
const MaxPixels = 1 << 28

// Shape is the size of a frame in pixels.
type Shape struct {
	Rows int `json:"rows"`
	Cols int `json:"cols"`
}

// ParseShape reads a shape written as ROWSxCOLS.
func ParseShape(text string) (Shape, error) {
	rowText, colText, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(text), "×", "x"), "x")
	rows, rowErr := strconv.Atoi(strings.TrimSpace(rowText))
	cols, colErr := strconv.Atoi(strings.TrimSpace(colText))
	if rowErr != nil || colErr != nil {
		return Shape{}, fmt.Errorf("%q is not a shape: write ROWSxCOLS, such as 400x400", text)
	}
	shape := Shape{rows, cols}
	return shape, shape.Check()
}

// Check returns an error if the shape is empty or has more than MaxPixels.
func (s Shape) Check() error {
	if s.Rows < 1 || s.Cols < 1 {
		return fmt.Errorf("a frame of %v has no pixels", s)
	}
	if s.Rows > MaxPixels/s.Cols {
		return fmt.Errorf("a frame of %v is past the limit of %d pixels", s, MaxPixels)
	}
	return nil
}

// Pixels returns the number of pixels in a frame.
func (s Shape) Pixels() int { return s.Rows * s.Cols }

func (s Shape) String() string { return fmt.Sprintf("%dx%d", s.Rows, s.Cols) }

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
