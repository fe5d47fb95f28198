package frame

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// FromMemory returns a Source of the frames in pixels, which it shares. They
// are numbered from 0, and name no detector; see WithDetector.
func FromMemory[T Value](shape Shape, pixels []T) (Source, error) {
	if err := shape.Check(); err != nil {
		return nil, err
	}
	if len(pixels)%shape.Pixels() != 0 {
		return nil, fmt.Errorf("%s %s not a whole number of %v frames", words.Count(len(pixels), "pixel"), words.Pick(len(pixels), "is", "are"), shape)
	}
	info := Info{Name: "frames in memory", Format: "memory", Shape: shape, Type: Type(fmt.Sprintf("%T", T(0))), Frames: len(pixels) / shape.Pixels()}
	return &memory{info, Bytes(pixels)}, nil
}

type memory struct {
	info   Info
	pixels []byte
}

func (m *memory) Info() Info   { return m.info }
func (m *memory) Close() error { return nil }

func (m *memory) Read(first int, into Batch) error {
	if err := m.info.CheckRead(first, into); err != nil {
		return err
	}
	copy(into.Pixels, m.View(first, into.Meta))
	return nil
}

func (m *memory) View(first int, meta []Meta) []byte {
	Renumber(first, meta)
	size := m.info.FrameBytes()
	return m.pixels[first*size : (first+len(meta))*size]
}
