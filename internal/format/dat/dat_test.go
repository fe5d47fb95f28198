package dat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

const firstNumber = 5_000_000_000

var chip = frame.Shape{Rows: 256, Cols: 256}

func pixelsOf(shape frame.Shape, position int) []byte {
	pixels := make([]byte, 2*shape.Pixels())
	_, _ = rand.NewChaCha8([32]byte{byte(position)}).Read(pixels) // it cannot fail
	return pixels
}

// write writes a series with these numbers of frames in its files.
func write(t testing.TB, shape frame.Shape, counts ...int) (paths []string) {
	dir, position := t.TempDir(), 0
	for f, count := range counts {
		var data []byte
		for range count {
			data = binary.LittleEndian.AppendUint64(data, uint64(firstNumber+position))
			data = append(append(data, "bunch id"...), pixelsOf(shape, position)...)
			position++
		}
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("run_000007_%06d.dat", f)))
		testenv.Check(t, os.WriteFile(paths[f], data, 0o600))
	}
	return paths
}

func wantFrames(t *testing.T, path string, shape frame.Shape, warning string, positions ...int) {
	t.Helper()
	s, err := Open(path)
	testenv.Check(t, err)
	defer s.Close()
	info := s.Info()
	if info.Shape != shape || info.Frames != len(positions) ||
		(len(info.Warnings) > 0) != (warning != "") || !strings.Contains(fmt.Sprint(info.Warnings), warning) {
		t.Fatalf("got %+v", info)
	}
	batch, meta := frame.NewBatch(info, info.Frames), make([]frame.Meta, info.Frames)
	testenv.Check(t, s.Read(0, batch.Slice(0, 1)))
	testenv.Check(t, s.Read(1, batch.Slice(1, info.Frames)))
	testenv.Check(t, s.(*source).ReadMeta(0, meta))
	for i, position := range positions {
		if want := uint64(firstNumber + position); batch.Meta[i].Number != want || meta[i].Number != want || !bytes.Equal(batch.Frame(i), pixelsOf(shape, position)) {
			t.Errorf("frame %d is wrong", i)
		}
		want := frame.Header{Fields: frame.HasBunchID, BunchID: binary.LittleEndian.Uint64([]byte("bunch id"))}
		if info.Fields != want.Fields || batch.Meta[i].Header != want || meta[i].Header != want {
			t.Errorf("frame %d has %+v", i, batch.Meta[i].Header)
		}
	}
}

func wantRefusal(t *testing.T, path, want string) {
	t.Helper()
	_, err := Open(path)
	testenv.WantError(t, err, want)
}

func TestSeries(t *testing.T) {
	for _, shape := range []frame.Shape{{Rows: 512, Cols: 1024}, {Rows: 256, Cols: 1024}, chip} {
		wantFrames(t, write(t, shape, 2, 2, 1, 0)[1], shape, "", 0, 1, 2, 3, 4)
	}
	paths := write(t, chip, 2, 2)
	alone := filepath.Join(filepath.Dir(paths[0]), "alone.dat")
	testenv.Check(t, os.Rename(paths[0], alone))
	wantFrames(t, alone, chip, "", 0, 1)
	wantFrames(t, paths[1], chip, "earlier files may be missing", 2, 3)
}

func TestDamagedSeries(t *testing.T) {
	paths := write(t, chip, 2, 2, 2)
	testenv.Check(t, os.Truncate(paths[0], 131088+5))
	wantFrames(t, paths[0], chip, paths[0]+": cut in mid-frame", 0, 2, 3, 4, 5)
	testenv.Check(t, os.Truncate(paths[2], 524304))
	wantRefusal(t, paths[0], paths[2]+": damaged file: its frames are not 256x256")
	testenv.Check(t, os.Remove(paths[1]))
	wantRefusal(t, paths[0], paths[1]+" is missing")

	only := write(t, chip, 10)[0]
	testenv.Check(t, os.Truncate(only, 9*131088+100))
	wantFrames(t, only, chip, "cut in mid-frame", 0, 1, 2, 3, 4, 5, 6, 7, 8)
	testenv.Check(t, os.Truncate(only, 1000))
	wantRefusal(t, only, "its 1000 bytes are not JUNGFRAU frames")
}

// The sizes of the files and the first two frame numbers are all that is parsed.
func FuzzOpen(f *testing.F) {
	f.Add(byte(2), int8(0), byte(1), int8(0), uint64(1), byte(2))
	f.Add(byte(1), int8(9), byte(0), int8(3), uint64(1), byte(0))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, records0 byte, extra0 int8, records1 byte, extra1 int8, second uint64, kind byte) {
		record := recordSize(shapes[int(kind)%len(shapes)])
		sizes := []int64{max(0, int64(records0%4)*record+int64(extra0)), max(0, int64(records1%4)*record+int64(extra1))}
		path := ""
		for i, size := range sizes {
			path = filepath.Join(dir, fmt.Sprintf("run_%06d.dat", i))
			file, err := os.Create(path)
			testenv.Check(t, err)
			_, err = file.WriteAt(binary.LittleEndian.AppendUint64(nil, second), record)
			testenv.Check(t, err)
			testenv.Check(t, file.Truncate(size))
			testenv.Check(t, file.Close())
		}
		s, err := Open(path)
		if err != nil {
			return
		}
		defer s.Close()
		info := s.Info()
		testenv.Check(t, s.Read(0, frame.NewBatch(info, info.Frames)))
		if unread := sizes[0] + sizes[1] - int64(info.Frames)*recordSize(info.Shape); unread < 0 || (unread > 0) != (len(info.Warnings) > 0) {
			t.Errorf("%d bytes are unread, with the warnings %q", unread, info.Warnings)
		}
	})
}
