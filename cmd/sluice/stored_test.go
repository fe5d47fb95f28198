package main

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

// What a release stored opens, whole, in every later one. The script of each
// folder starts among a copy of its files, and has the command "contents".
func TestStoredFilesStillOpen(t *testing.T) {
	folders, _ := filepath.Glob("testdata/format-*")
	if len(folders) == 0 {
		t.Fatal("there are no stored files")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			testscript.Run(t, testscript.Params{
				Dir:       folder,
				Cmds:      map[string]func(*testscript.TestScript, bool, []string){"contents": printContents},
				Condition: hasLibrary,
				Setup: func(env *testscript.Env) error {
					return errors.Join(hideGPU(env), unpack(filepath.Join(folder, "files"), env.WorkDir))
				},
			})
		})
	}
}

func hasLibrary(name string) (bool, error) {
	if name != "hdf5" {
		return false, errors.New("there is no condition " + name)
	}
	return os.Getenv("SLUICE_REQUIRE_HDF5") == "1" || !errors.Is(hdf5.Load(), hdf5.ErrNoLibrary), nil
}

// unpack copies a folder. Files that are mostly zeros are kept as .gz.
func unpack(from, to string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	packed, _ := filepath.Glob(filepath.Join(to, "*.gz"))
	for _, path := range packed {
		if err := gunzip(path); err != nil {
			return err
		}
	}
	return nil
}

func gunzip(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(reader)
	return errors.Join(err, os.WriteFile(strings.TrimSuffix(path, ".gz"), data, 0o666))
}
