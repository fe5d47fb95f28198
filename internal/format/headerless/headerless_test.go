package headerless

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestOpen(t *testing.T) {
	data := make([]byte, 72)
	for i := range data {
		data[i] = byte(i)
	}
	path := testenv.TempFile(t, "frames.bin", data)
	for _, c := range []struct {
		shape   frame.Shape
		t       frame.Type
		frames  int
		message string
	}{
		{frame.Shape{Rows: 2, Cols: 3}, frame.Float32, 3, ""},
		{frame.Shape{Rows: 2, Cols: 5}, frame.Uint16, 3, "the 12 bytes after its 3 whole frames"},
		{frame.Shape{Rows: 400, Cols: 400}, frame.Uint16, 0, "cannot hold one frame of 400x400 uint16"},
		{frame.Shape{Rows: 0, Cols: 3}, frame.Uint16, 0, "no pixels"},
		{frame.Shape{Rows: 2, Cols: 3}, "short", 0, `"short" is not a type`},
	} {
		s, err := Open(path, c.shape, c.t)
		if c.frames == 0 {
			testenv.WantError(t, err, c.message, path)
			continue
		}
		testenv.Check(t, err)
		defer s.Close()
		info := s.Info()
		if info.Frames != c.frames || (len(info.Warnings) > 0) != (c.message != "") || !strings.Contains(fmt.Sprint(info.Warnings), c.message) {
			t.Errorf("got %+v", info)
		}
		batch := frame.NewBatch(info, 2)
		if err := s.Read(1, batch); err != nil || !bytes.Equal(batch.Pixels, data[info.FrameBytes():3*info.FrameBytes()]) || batch.Meta[1].Number != 2 {
			t.Errorf("got %v and %v", batch, err)
		}
		if s.Read(2, batch) == nil {
			t.Error("read past the last whole frame")
		}
	}
}
