package format

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/parquet"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/errorfs"
)

const oldSeed, newSeed = 7, 11

func ignore(int) {}

// eachCall runs a test with the fault at each call in turn, in a folder of its own, until one has met no fault.
func eachCall(t *testing.T, faults []errorfs.Fault, test func(t *testing.T, folder string, inject func() *errorfs.Disk, fault errorfs.Fault)) {
	for _, fault := range faults {
		t.Run(string(fault), func(t *testing.T) {
			root, at := t.TempDir(), 0
			for struck := true; struck; at++ {
				folder := filepath.Join(root, "out")
				testenv.Check(t, errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o777)))
				var disk *errorfs.Disk
				test(t, folder, func() *errorfs.Disk {
					disk = errorfs.Inject(fault, at, 1)
					return disk
				}, fault)
				if struck = disk.Struck(); t.Failed() {
					t.Fatalf("at call %d, which left %v", at, namesIn(folder))
				}
			}
			if at < 4 {
				t.Errorf("there were only %d calls", at-1)
			}
		})
	}
}

func eachSample(t *testing.T, suits func(sample) bool, test func(t *testing.T, s sample, old, whole []string)) {
	defer func(bytes int) { parquet.GroupBytes = bytes }(parquet.GroupBytes)
	parquet.GroupBytes = 3000
	for _, s := range samples() {
		if !suits(s) {
			continue
		}
		t.Run(s.file, func(t *testing.T) {
			if filepath.Ext(s.file) == ".h5" {
				needHDF5(t)
			}
			contents := func(seed uint64) []string {
				path := filepath.Join(t.TempDir(), s.file)
				testenv.Check(t, s.write(path, seed, CreateOptions{}, ignore))
				return testenv.Must(s.read(path))
			}
			test(t, s, contents(oldSeed), contents(newSeed))
		})
	}
}

func anySample(sample) bool { return true }

// salvage runs on a disk that does not wait, and must finish all that it finds.
func salvage(t *testing.T, folder string) Salvaged {
	defer errorfs.Inject(errorfs.Error, 1<<30, 0).Restore()
	done, err := Salvage(t.Context(), folder)
	if err != nil || len(done.InUse) > 0 {
		t.Errorf("salvage: %+v, %v", done, err)
	}
	return done
}

func TestAFaultLeavesTheOldFileOrTheNew(t *testing.T) {
	eachSample(t, anySample, func(t *testing.T, s sample, old, whole []string) {
		faults := []errorfs.Fault{errorfs.Error, errorfs.FullDisk, errorfs.Kill, errorfs.PowerCut}
		eachCall(t, faults, func(t *testing.T, folder string, inject func() *errorfs.Disk, fault errorfs.Fault) {
			path := filepath.Join(folder, s.file)
			testenv.Check(t, s.write(path, oldSeed, CreateOptions{}, ignore))
			before, disk := namesIn(folder), inject()
			err := s.write(path, newSeed, CreateOptions{Force: true}, ignore)
			disk.Restore()

			got, readErr := s.read(path)
			switch cut := fault == errorfs.Kill || fault == errorfs.PowerCut; {
			case cut && errors.Is(readErr, fs.ErrNotExist) || cut && !slices.Contains(namesIn(folder), s.file):
			case readErr != nil, err == nil && !slices.Equal(got, whole), !slices.Equal(got, old) && (!cut && err != nil || !slices.Equal(got, whole)):
				t.Errorf("after %v it reads as %.40q, %v", err, got, readErr)
			case !cut && err != nil && !slices.Equal(namesIn(folder), before):
				t.Error("a failure left files")
			}
			if done := salvage(t, folder); len(done.Failed) > 0 {
				t.Error(done.Failed)
			}
			if got, readErr = s.read(path); readErr != nil || !slices.Equal(got, whole) && (err == nil || !slices.Equal(got, old)) {
				t.Errorf("after %v and salvage it reads as %.40q, %v", err, got, readErr)
			}
		})
	})
}

func TestTheOutputsOfAGroupAppearTogetherOrNotAtAll(t *testing.T) {
	all := slices.DeleteFunc(samples(), func(s sample) bool {
		return !slices.Contains([]string{"clusters.clust", "clusters.parquet", "events.npy", "image.tif"}, s.file)
	})
	eachCall(t, []errorfs.Fault{errorfs.Error, errorfs.FullDisk, errorfs.Kill}, func(t *testing.T, folder string, inject func() *errorfs.Disk, fault errorfs.Fault) {
		disk, group := inject(), new(Group)
		var err error
		for i := 0; i < len(all) && err == nil; i++ {
			err = all[i].write(filepath.Join(folder, all[i].file), newSeed, CreateOptions{Group: group}, ignore)
		}
		if err == nil {
			err = group.Commit()
		}
		group.Discard()
		if disk.Restore(); fault == errorfs.Kill {
			salvage(t, folder)
		}
		visible := slices.DeleteFunc(namesIn(folder), func(name string) bool { return strings.HasPrefix(name, ".") })
		if len(visible) == 0 && err != nil {
			return
		}
		for _, s := range all {
			if _, readErr := s.read(filepath.Join(folder, s.file)); readErr != nil || len(visible) != 8 || err != nil && fault != errorfs.Kill {
				t.Errorf("after %v there are %v: %v", err, visible, readErr)
			}
		}
	})
}

// stream writes a sample as live does. It returns the units that were written, and synced, before the fault.
func stream(s sample, path string, disk *errorfs.Disk) (outcome output.Outcome, written, synced int) {
	group, batches := output.Kept(output.Keeping{SyncEvery: time.Hour}), 0
	err := s.write(path, newSeed, CreateOptions{Group: (*Group)(group)}, func(units int) {
		if !disk.Struck() {
			written = units
		}
		if batches++; batches%2 == 0 || s.stays {
			if output.JournalOf(group, path).Sync(); !disk.Struck() {
				synced = units
			}
		}
	})
	return output.Conclude(group, err), written, synced
}

func isKept(s sample) bool { return s.grows || s.stays }

// prefix returns how many units the file holds, which must be the first of the whole.
func prefix(t *testing.T, s sample, path string, whole []string) int {
	if _, err := os.Stat(path); err != nil {
		return 0
	}
	got, err := s.read(path)
	if err != nil || len(got) > len(whole) || !slices.Equal(got, whole[:len(got)]) {
		t.Errorf("it reads as %.60q, %v", got, err)
	}
	return len(got)
}

func TestAStreamKeepsWhatIsWholeWhenAWriteFails(t *testing.T) {
	eachSample(t, isKept, func(t *testing.T, s sample, _, whole []string) {
		eachCall(t, []errorfs.Fault{errorfs.Error, errorfs.FullDisk}, func(t *testing.T, folder string, inject func() *errorfs.Disk, fault errorfs.Fault) {
			path, disk := filepath.Join(folder, s.file), inject()
			outcome, written, _ := stream(s, path, disk)
			disk.Restore()
			kept := prefix(t, s, path, whole)
			if outcome.Losses == nil {
				if kept != len(whole) || outcome.Paths[path] != path {
					t.Errorf("%d of %d are there, and no loss is told", kept, len(whole))
				}
				return
			}
			loss := outcome.Losses[0]
			// A fault in the naming, or a disk that fills just after the room for the file's end was released.
			if left := strings.Contains(loss.Err.Error(), "sluice salvage"); left && (fault == errorfs.Error || written == len(whole) && !formatOf(path).sidecar) {
				salvage(t, folder)
				kept, loss.Count, loss.Lost = prefix(t, s, path, whole), 0, 0
			} else if int(loss.Count) != kept || kept+int(loss.Lost) != len(whole) || left {
				t.Errorf("it holds %d of %d, but is told as %+v", kept, len(whole), loss)
			}
			if kept < written {
				t.Errorf("it holds %d of the %d that were written", kept, written)
			}
		})
	})
}

func TestSalvageGivesATruePrefix(t *testing.T) {
	eachSample(t, isKept, func(t *testing.T, s sample, _, whole []string) {
		eachCall(t, []errorfs.Fault{errorfs.Kill, errorfs.PowerCut}, func(t *testing.T, folder string, inject func() *errorfs.Disk, fault errorfs.Fault) {
			path, disk := filepath.Join(folder, s.file), inject()
			_, least, synced := stream(s, path, disk)
			if disk.Restore(); fault == errorfs.PowerCut {
				least = synced
			}
			prefix(t, s, path, whole)
			done := salvage(t, folder)
			if kept := prefix(t, s, path, whole); kept < least || len(done.Saved) > 0 && int(done.Saved[0].Count) != kept {
				t.Errorf("it holds %d, not at least %d: %+v", kept, least, done)
			}
			// Only a power cut before the first sync can leave a journal that says nothing.
			if len(done.Failed) > 0 && (fault == errorfs.Kill || synced > 0) {
				t.Error(done.Failed)
			}
			if rest := slices.DeleteFunc(namesIn(folder), func(name string) bool { return strings.HasPrefix(name, s.file[:6]) && len(name) <= len(s.file)+7 }); len(rest) > 0 && done.Failed == nil {
				t.Errorf("salvage left %v", rest)
			}
		})
	})
}

func TestSalvageCanItselfBeCutOff(t *testing.T) {
	eachSample(t, isKept, func(t *testing.T, s sample, _, whole []string) {
		// The last kill that leaves the output without its final batch.
		killed, written := t.TempDir(), 0
		for at := 0; written < len(whole)*3/4; at++ {
			killed = t.TempDir()
			disk := errorfs.Inject(errorfs.Kill, at, 1)
			_, written, _ = stream(s, filepath.Join(killed, s.file), disk)
			disk.Restore()
		}
		faults := []errorfs.Fault{errorfs.Error, errorfs.FullDisk, errorfs.Kill, errorfs.PowerCut}
		eachCall(t, faults, func(t *testing.T, folder string, inject func() *errorfs.Disk, _ errorfs.Fault) {
			testenv.Check(t, os.CopyFS(folder, os.DirFS(killed)))
			disk := inject()
			_, _ = Salvage(t.Context(), folder)
			disk.Restore()
			salvage(t, folder)
			if kept := prefix(t, s, filepath.Join(folder, s.file), whole); kept != written {
				t.Errorf("it holds %d of %d", kept, written)
			}
		})
	})
}

// FuzzSalvage changes a journal. Whatever it says, the files of others stay, and nothing is made outside the folder.
func FuzzSalvage(f *testing.F) {
	var killed []string
	for _, s := range samples() {
		if !isKept(s) {
			continue
		}
		folder, written := "", 0
		for at := 0; written < 2; at++ {
			folder = f.TempDir()
			disk := errorfs.Inject(errorfs.Kill, at, 1)
			_, written, _ = stream(s, filepath.Join(folder, s.file), disk)
			disk.Restore()
		}
		f.Add(uint8(len(killed)), testenv.Must(os.ReadFile(testenv.Must(filepath.Glob(folder + "/*.journal"))[0])))
		killed = append(killed, folder)
	}
	f.Fuzz(func(t *testing.T, which uint8, journal []byte) {
		root := t.TempDir()
		folder := filepath.Join(root, "out")
		testenv.Check(t, os.CopyFS(folder, os.DirFS(killed[int(which)%len(killed)])))
		testenv.Check(t, os.WriteFile(testenv.Must(filepath.Glob(folder + "/*.journal"))[0], journal, 0o666))
		testenv.Check(t, os.WriteFile(filepath.Join(folder, "frames.npy"), []byte("other"), 0o666))
		defer errorfs.Inject(errorfs.Error, 1<<30, 0).Restore()
		_, err := Salvage(t.Context(), folder)
		if other, _ := os.ReadFile(filepath.Join(folder, "frames.npy")); err != nil || string(other) != "other" || len(namesIn(root)) != 1 {
			t.Errorf("%v, with %v", err, namesIn(root))
		}
	})
}
