// Package testenv finds what some tests need from outside the repository, and
// skips them where it is missing. It also has the checks that many tests share.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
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
