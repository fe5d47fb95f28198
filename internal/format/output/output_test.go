package output

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func contents(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		all = append(all, entry.Name()+"="+string(text))
	}
	return strings.Join(all, " ")
}

func TestOldFileStaysUntilCommit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	if err := os.WriteFile(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"out=old", "out=new"} {
		file, err := Policy{Force: true}.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err = file.Write([]byte("new")); err == nil && want == "out=new" {
			err = Commit(file)
		}
		file.Discard()
		if err != nil || contents(t, dir) != want {
			t.Errorf("got %q, %v; want %q", contents(t, dir), err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	late, err := Policy{}.Create("input")
	if err != nil {
		t.Fatal(err)
	}
	defer late.Discard()
	if os.WriteFile("input", nil, 0o666) != nil || os.Symlink("input", "link") != nil {
		t.Fatal("cannot make the input")
	}
	if err := Commit(late); err == nil {
		t.Error("a file that appeared during the work was replaced")
	}
	for path, want := range map[string]string{"link": "it is an input", ".": "not a regular file", "missing/out": "no folder missing", "input/out": "not a directory"} {
		if _, err := (Policy{Force: true, Inputs: []string{"input"}}).Create(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
