package hdf5

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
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
	_, openErr := Open(os.Args[0])
	_, createErr := Create(filepath.Join(t.TempDir(), "new.h5"))
	for _, err := range []error{openErr, createErr} {
		if !errors.Is(err, ErrNoLibrary) || !strings.Contains(err.Error(), "install") || !strings.Contains(err.Error(), "absent.so") {
			t.Errorf("got %v", err)
		}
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

func writeSample(path string, values []byte) error {
	w, err := Create(path)
	if err != nil {
		return err
	}
	defer w.Close()
	w.Group("/g")
	w.Attribute("/g", "count", 7)
	w.Array("/g/a", frame.Uint16, 4096, 3).Append(values)
	w.Value("/text", strings.Repeat("µ", 3000))
	return w.Finish()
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

// A limit on the size of files stands in for a full disk, at every stage of writing.
func TestFullDisk(t *testing.T) {
	needLibrary(t)
	if !inChild(t) {
		return
	}
	signal.Ignore(syscall.SIGXFSZ)
	var original syscall.Rlimit
	testenv.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original) }()
	dir, values := t.TempDir(), bytes.Repeat([]byte("sluice"), 3000)
	for limit := uint64(0); limit < 1<<20; limit += 499 {
		testenv.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: original.Max}))
		path := filepath.Join(dir, fmt.Sprint(limit))
		err := writeSample(path, values)
		if err == nil {
			checkSample(t, path, values)
			return
		}
		if !errors.Is(err, syscall.EFBIG) {
			t.Fatalf("with room for %d bytes: %v", limit, err)
		}
	}
	t.Fatal("no write succeeded")
}
