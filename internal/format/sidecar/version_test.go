package sidecar

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"testing"
)

// A new kind or version must join the files that every later Sluice has to open.
func TestEveryVersionHasAStoredFile(t *testing.T) {
	testdata, stored := os.DirFS("../../../cmd/sluice/testdata"), map[Header]bool{}
	err := fs.WalkDir(testdata, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".json" {
			return err
		}
		text, err := fs.ReadFile(testdata, name)
		if header := (Header{}); json.Unmarshal(text, &header) == nil {
			stored[header] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for kind, newest := range versions {
		for version := 1; version <= newest; version++ {
			if !stored[Header{kind, version}] {
				t.Errorf("cmd/sluice/testdata/format-%d has no file of the kind %s", version, kind)
			}
		}
	}
}
