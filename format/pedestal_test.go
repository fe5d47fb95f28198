package format

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// savedRobust returns a pedestal with a common mode and a hot pixel, its file, and that file's two arrays.
func savedRobust(t *testing.T) (p *pedestal.Pedestal, path string, first, second []byte) {
	run := synth.Standard().Resized(frame.Shape{Rows: 16, Cols: 32})
	run.Wander, run.CommonMode, run.Hot.Pixels = 20, "row", 1
	p, _, err := pedestal.Measure(t.Context(), testenv.Must(run.Darks(100)), pedestal.Options{})
	testenv.Check(t, err)
	path = filepath.Join(t.TempDir(), "pedestal.npy")
	w := testenv.Must(CreatePedestal(path, CreateOptions{}))
	defer w.Close()
	testenv.Check(t, w.Commit(p))
	both := testenv.Must(os.ReadFile(path))
	cut := bytes.LastIndex(both, []byte("\x93NUMPY"))
	return p, path, both[:cut], both[cut:]
}

func TestAPedestalKeepsItsRobustPlanes(t *testing.T) {
	p, path, first, _ := savedRobust(t)
	if got := testenv.Must(ReadPedestal(path)); !reflect.DeepEqual(got.Auto, p.Auto) || len(got.Auto.Hot) != 1 || got.Auto.CommonMode(p.Shape) != "row" {
		t.Errorf("got the groups %v and the hot pixels %v, or other planes", got.Auto.Groups, got.Auto.Hot)
	}
	// NumPy loads and saves only the first array.
	testenv.Check(t, os.WriteFile(path, first, 0o600))
	testenv.WantError(t, failure(ReadPedestal(path)), "does not belong with", `remove its key "seal"`)
	unseal(t, path)
	if got := testenv.Must(ReadPedestal(path)); got.Auto != nil || !slices.Equal(got.Mean, p.Mean) {
		t.Error("the first array alone does not give the plain pedestal")
	}
}

func TestADamagedSecondArrayIsRefused(t *testing.T) {
	_, path, first, second := savedRobust(t)
	unseal(t, path)
	replaced := func(old, with string) []byte { return bytes.Replace(second, []byte(old), []byte(with), 1) }
	for name, damaged := range map[string][]byte{
		"cut in its magic":  second[:3],
		"cut in its header": second[:40],
		"cut in its values": second[:len(second)-1],
		"no array":          replaced("NUMPY", "GUMPY"),
		"another shape":     replaced("16, 32", "32, 16"),
		"another type":      replaced("<f8", "<i8"),
	} {
		testenv.Check(t, os.WriteFile(path, slices.Concat(first, damaged), 0o600))
		_, err := ReadPedestal(path)
		if testenv.WantError(t, err, path, "second array"); !errors.Is(err, frame.ErrCorrupt) {
			t.Errorf("%s: %v does not say that the file is damaged", name, err)
		}
	}
	testenv.Check(t, os.WriteFile(path, slices.Concat(first, second[:len(second)-8], bytes.Repeat([]byte{0xFF}, 8)), 0o600))
	testenv.WantError(t, failure(ReadPedestal(path)), path, "x=31, y=15", "noise NaN")
}
