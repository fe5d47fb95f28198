package series

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"
)

// Folders finds the files of a run among the names in its folder. While a large
// folder does not change, its runs share one listing, so that opening them all
// takes linear time. It is safe for concurrent use.
type Folders struct {
	// RunOf returns what the names of one run's files have in common, or "" for
	// a name that is of no run. It sees every name, so it must be quick.
	RunOf func(name string) string

	mu     sync.Mutex
	latest map[string]*listing
}

type listing struct {
	folder  os.FileInfo
	since   time.Time // when the folder was first seen with this time of change
	expires time.Time
	runs    map[string][]string
}

const (
	mostFolders = 16
	// A listing serves for so many times as long as it took, which bounds both the
	// share of listing in the time and the harm of a folder that hides its changes.
	lifetimes = 20
)

// Siblings returns the names in a folder that are of the same run as name, in
// order. The folder is as filepath.Split gives it.
func (f *Folders) Siblings(dir, name string) ([]string, error) {
	// Opening a folder makes NFS ask its server, which a stat of the path does not.
	folder, err := os.Open(cmp.Or(dir, "."))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	info, err := folder.Stat()
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	start, l := time.Now(), f.latest[dir]
	if l == nil || !os.SameFile(l.folder, info) || !l.folder.ModTime().Equal(info.ModTime()) {
		if f.latest == nil || len(f.latest) == mostFolders {
			f.latest = map[string]*listing{}
		}
		l = &listing{folder: info, since: start}
		f.latest[dir] = l
	}
	if start.Before(l.expires) {
		return slices.Sorted(slices.Values(l.runs[f.RunOf(name)])), nil
	}
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	l.runs = map[string][]string{}
	for _, other := range names {
		if run := f.RunOf(other); run != "" {
			l.runs[run] = append(l.runs[run], other)
		}
	}
	// Until the file system's clock has moved on, a new file leaves the time of change as it is.
	if start.Sub(l.since) > tick(info.ModTime()) {
		l.expires = start.Add(lifetimes * time.Since(start))
	}
	return slices.Sorted(slices.Values(l.runs[f.RunOf(name)])), nil
}

// tick returns the longest step of a clock that gave this time.
func tick(stamp time.Time) time.Duration {
	if stamp.Nanosecond() == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}
