package hdf5

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/hdf5test"
)

func needLibrary(t *testing.T) {
	t.Helper()
	if err := Load(); errors.Is(err, ErrNoLibrary) && os.Getenv("SLUICE_REQUIRE_HDF5") != "1" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// inChild runs the test again in a process of its own, which must pass and
// print nothing to standard error. It returns true in that process.
func inChild(t *testing.T, env ...string) bool {
	t.Helper()
	if os.Getenv("SLUICE_TEST_CHILD") != "" {
		return true
	}
	var stderr bytes.Buffer
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stderr = append(append(os.Environ(), env...), "SLUICE_TEST_CHILD=1"), &stderr
	if stdout, err := child.Output(); err != nil || stderr.Len() > 0 {
		t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	return false
}

func TestWithoutTheLibrary(t *testing.T) {
	if !inChild(t, "SLUICE_HDF5="+filepath.Join(t.TempDir(), "absent.so")) {
		return
	}
	if _, err := Open(os.Args[0]); !errors.Is(err, ErrNoLibrary) || !strings.Contains(err.Error(), "install") || !strings.Contains(err.Error(), "absent.so") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsAreSilentOnEveryThread(t *testing.T) {
	needLibrary(t)
	if !inChild(t) {
		return
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			runtime.LockOSThread() // The thread ends with the goroutine, so each has a new one.
			_, err := Open("hdf5_test.go")
			if !errors.Is(err, frame.ErrCorrupt) || !strings.Contains(err.Error(), "hdf5_test.go: damaged file: file signature not found") {
				t.Errorf("got %v", err)
			}
		})
	}
	group.Wait()
}

func writeSample(t *testing.T, values []byte, chunkBytes int) string {
	return hdf5test.Write(t, filepath.Join(t.TempDir(), "sample.h5"), func(w *hdf5test.Writer) {
		w.Group("/g")
		w.Attribute("/g", "count", 7)
		w.Array("/g/a", frame.Uint16, chunkBytes, 3).Append(values)
		w.Value("/text", strings.Repeat("µ", 3000))
	})
}

func checkSample(t *testing.T, path string, want []byte) {
	t.Helper()
	f, err := Open(path)
	testenv.Check(t, err)
	defer f.Close()
	d, err := f.Dataset("g/a")
	testenv.Check(t, err)
	got := make([]byte, len(want))
	readErr := d.Read(0, got, frame.Uint16)
	count, countErr := f.Attribute("g", "count")
	text, textErr := f.Value("text")
	if err := errors.Join(readErr, countErr, textErr); err != nil || !bytes.Equal(got, want) || count != 7 || text != strings.Repeat("µ", 3000) {
		t.Fatalf("other contents, error %v", err)
	}
	if d.Read(1, got, frame.Uint16) == nil {
		t.Error("read past the end")
	}
}

// The index of chunks has one level up to 64, and three from 4097.
func TestTheLibraryReadsWhatWasComposed(t *testing.T) {
	needLibrary(t)
	for _, chunks := range []int{1, 64, 65, 4096, 4097, 9000} {
		values := make([]byte, 12*chunks-6)
		for i := range values {
			values[i] = byte(i * i >> 3)
		}
		checkSample(t, writeSample(t, values, 12), values)
	}
}
