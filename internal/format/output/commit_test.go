package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// withoutLinks is a disk like FAT.
type withoutLinks struct{ Disk }

func (withoutLinks) Link(string, string) error { return syscall.EPERM }

// start writes a text into files that have yet to be committed.
func start(t *testing.T, p Policy, text string, paths ...string) (files []*File) {
	for _, path := range paths {
		file, err := p.Create(path)
		if err == nil {
			_, err = file.Write([]byte(text))
		}
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func TestOfCommandsThatRaceForANameOneWins(t *testing.T) {
	defer func(disk Disk) { Storage = disk }(Storage)
	for _, Storage = range []Disk{Storage, withoutLinks{Storage}} {
		for round := range 200 {
			dir := t.TempDir()
			paths := []string{filepath.Join(dir, "a.json"), filepath.Join(dir, "a")}[round%2:]
			var racers [4][]*File
			for i := range racers {
				racers[i] = start(t, Policy{}, fmt.Sprint(i), paths...)
			}
			var errs [len(racers)]error
			var race sync.WaitGroup
			for i, files := range racers {
				race.Go(func() { errs[i] = Commit(files...) })
			}
			race.Wait()
			var want []string
			for i, err := range errs {
				if err == nil {
					want = append(want, fmt.Sprintf([]string{"a=%d a.json=%[1]d", "a=%d"}[round%2], i))
				} else if !errors.Is(err, fs.ErrExist) {
					t.Fatal(err)
				}
			}
			if len(want) != 1 || contents(t, dir) != want[0] {
				t.Fatalf("%v left %q", errs, contents(t, dir))
			}
		}
	}
}

func TestTheJSONOfAReplacedFileGoesWithIt(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a": "old", "a.json": `{"kind": "gain", "format_version": 1}`, "b": "old", "b.json": "notes"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	err := Commit(start(t, Policy{Force: true}, "new", filepath.Join(dir, "a"), filepath.Join(dir, "b"))...)
	if want := "a=new b=new b.json=notes"; err != nil || contents(t, dir) != want {
		t.Errorf("got %q, %v; want %q", contents(t, dir), err, want)
	}
}

// failsAt lets so many links be made, and then nothing more, as a kill does.
type failsAt struct {
	Disk
	links *int
}

func (d failsAt) Link(from, to string) error {
	if *d.links--; *d.links < 0 {
		return syscall.EIO
	}
	return d.Disk.Link(from, to)
}

func (d failsAt) Rename(from, to string) error {
	if *d.links < 0 {
		return syscall.EIO
	}
	return d.Disk.Rename(from, to)
}

func TestACommitAcrossFoldersIsFinishedAfterTheyHaveMoved(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	if err := errors.Join(os.MkdirAll("run/one", 0o777), os.Mkdir("run/t\xe9o", 0o777)); err != nil {
		t.Fatal(err)
	}
	files := start(t, Policy{}, "new", "run/t\xe9o/\xe9 %.npy", filepath.Join(root, "run/t\xe9o/b"), "run/one/c")
	disk := Storage
	Storage = failsAt{disk, new(1)}
	err := Commit(files...)
	if Storage = disk; err == nil || os.Rename("run", "moved") != nil {
		t.Fatal("the commit was not cut off")
	}
	done, err := Salvage(t.Context(), "moved/one", nil)
	if got := contents(t, "moved/t\xe9o") + " " + contents(t, "moved/one"); err != nil || len(done.Named) != 3 || got != "b=new \xe9 %.npy=new c=new" {
		t.Errorf("got %q, %+v, %v", got, done, err)
	}
}
