package h5

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/hdf5test"
)

func TestADataFileThatShrinksIsNamed(t *testing.T) {
	for _, isOpen := range []bool{false, true} {
		r := newRun(t, 50)
		r.data(0, 0, halfMoench, 1, 2)
		path := r.data(0, 1, halfMoench, 3, 4)
		source := testenv.Must(Open(path, Options{}))
		defer source.Close()
		batch := frame.NewBatch(source.Info(), 4)
		if isOpen {
			testenv.Check(t, source.Read(0, batch))
		}
		testenv.Check(t, os.Truncate(path, testenv.Must(os.Stat(path)).Size()*3/4))
		testenv.WantError(t, source.Read(0, batch), filepath.Base(path), "damaged")
	}
}

// libhdf5 checks the length only of a file that it does not have open yet.
func TestAFileThatShrankBetweenTwoOpenings(t *testing.T) {
	needLibrary(t)
	path := hdf5test.Write(t, filepath.Join(t.TempDir(), "a.h5"), func(w *hdf5test.Writer) {
		w.Value("/count", 7)
		w.Array("/data", frame.Uint8, 1, 100, 100).Append(noise(1, make([]byte, 30_000)))
	})
	first := testenv.Must(hdf5.Open(path))
	defer first.Close()
	testenv.Check(t, os.Truncate(path, testenv.Must(os.Stat(path)).Size()-1))
	second := testenv.Must(hdf5.Open(path))
	defer second.Close()
	_, err := second.Value("/count")
	testenv.WantError(t, err, "a.h5", "become shorter")
	testenv.WantError(t, testenv.Must(second.Dataset("/data")).Read(2, make([]byte, 10_000), frame.Uint8), "a.h5", "become shorter")
}
