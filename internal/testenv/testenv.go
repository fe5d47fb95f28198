// Package testenv finds what some tests need from outside the repository, and
// skips them where it is missing. It also has the checks that many tests share.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// Shared returns the path of something in the folder that SLUICE_TESTDATA names.
func Shared(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("SLUICE_TESTDATA")
	if root == "" {
		t.Skip("SLUICE_TESTDATA is not set, so there is no recorded detector data")
	}
	return filepath.Join(root, name)
}

// Long skips a slow test under -short.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes seconds")
	}
}

// TempFile writes a file into a new folder of the test's, and returns its path.
func TempFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, data, 0o600))
	return path
}

// Unpack unpacks an archive of recorded data, such as "receiver/moench_single",
// and returns the folder of its files.
func Unpack(t testing.TB, name string) string {
	t.Helper()
	archive, dir := Shared(t, name+".tar.xz"), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("unpacking %s: %v\n%s", archive, err, out)
	}
	return filepath.Join(dir, filepath.Base(name))
}

// Check fails the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns the value, and panics if there is an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// WantError fails the test unless err is an error that holds all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(Said(err), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

// Said returns errors or warnings as the command prints them, one on each line.
func Said(messages ...error) string { return strings.Join(option.Flags.Texts(messages), "\n") }
