package headerless

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestOpen(t *testing.T) {
	path, data := filepath.Join(t.TempDir(), "frames.bin"), make([]byte, 72)
	for i := range data {
		data[i] = byte(i)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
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
			if err == nil || !strings.Contains(err.Error(), c.message) || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v, want %q", err, c.message)
			}
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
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
