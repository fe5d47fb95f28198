package y4m

import (
	"bufio"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/frame"
)

// Writer writes grey video. It holds nothing back, so it suits a pipe.
type Writer struct {
	w                       *bufio.Writer
	headerBytes, frameBytes int
}

// NewWriter starts a video of uint8 or uint16 frames.
func NewWriter(w io.Writer, info frame.Info) (*Writer, error) {
	colour := map[frame.Type]string{frame.Uint8: "mono", frame.Uint16: "mono16"}[info.Type]
	if colour == "" {
		return nil, fmt.Errorf("a Y4M file holds pixels of type uint8 or uint16, not %s", info.Type)
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s W%d H%d", magic, info.Shape.Cols, info.Shape.Rows)
	for _, tag := range passedTags {
		value, _ := info.Details[tag.key].(string)
		if !tag.valid.MatchString(value) {
			value = tag.usual
		}
		fmt.Fprintf(out, " %c%s", tag.letter, value)
	}
	fmt.Fprintf(out, " C%s XCOLORRANGE=FULL\n", colour)
	return &Writer{out, out.Buffered(), info.FrameBytes()}, nil
}

// Write appends the frames of a batch.
func (w *Writer) Write(b frame.Batch) error {
	for i := range b.Len() {
		// Flush returns the first error.
		_, _ = w.w.WriteString(frameMark + "\n")
		_, _ = w.w.Write(b.Frame(i))
	}
	return w.w.Flush()
}

// Flush writes the header before the first frame.
func (w *Writer) Flush() error { return w.w.Flush() }

// Size returns that of the video with so many frames.
func (w *Writer) Size(frames int) int64 {
	return int64(w.headerBytes) + int64(frames)*int64(len(frameMark)+1+w.frameBytes)
}
