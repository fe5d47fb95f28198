package sls

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// readAll reads a whole run, and checks that ReadMeta and reads of single frames agree.
func readAll(t failer, path string, o Options) (frame.Info, frame.Batch) {
	t.Helper()
	s, err := Open(path, o)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer s.Close()
	info := s.Info()
	all, one, meta := frame.NewBatch(info, info.Frames), frame.NewBatch(info, 1), make([]frame.Meta, info.Frames)
	if err := s.Read(0, all); err != nil {
		t.Fatalf("%v", err)
	}
	if err := s.ReadMeta(0, meta); err != nil {
		t.Fatalf("%v", err)
	}
	for i := info.Frames - 1; i >= 0; i-- {
		if err := s.Read(i, one); err != nil {
			t.Fatalf("%v", err)
		}
		if !bytes.Equal(one.Pixels, all.Frame(i)) || !sameMeta(one.Meta[0], all.Meta[i]) || !sameMeta(meta[i], all.Meta[i]) ||
			one.Meta[0].Header != all.Meta[i].Header || meta[i].Header != all.Meta[i].Header {
			t.Fatalf("frame %d depends on how it is read", i)
		}
	}
	return info, all
}

func sameMeta(a, b frame.Meta) bool {
	return a.Number == b.Number && a.LostPackets == b.LostPackets && slices.Equal(a.Lost, b.Lost)
}

func wantText(t failer, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q lacks %q", got, part)
		}
	}
}

func wantRefusal(t failer, path string, o Options, parts ...string) {
	t.Helper()
	s, err := Open(path, o)
	if err == nil {
		s.Close()
		t.Fatalf("%s opened, want an error with %q", path, parts)
	}
	wantText(t, option.Flags.Text(err), parts...)
}

// checkLostAreOnes checks that the lost pixels of a padded frame are exactly those that hold all ones.
func checkLostAreOnes(t *testing.T, info frame.Info, pixels []byte, meta frame.Meta) {
	t.Helper()
	size := info.Type.Size()
	var want []frame.Span
	for i := range info.Shape.Pixels() {
		if bytes.Count(pixels[i*size:(i+1)*size], []byte{0xFF}) == size {
			want = spanlist.Append(want, frame.Span{Start: i, End: i + 1})
		}
	}
	if !slices.Equal(meta.Lost, want) {
		t.Errorf("frame %d: lost %v, but the padding is at %v", meta.Number, meta.Lost, want)
	}
}
