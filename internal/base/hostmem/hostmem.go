// Package hostmem makes large allocations quick, and refuses one that this
// machine cannot back: the system would grant it, and kill the process later,
// without a word.
package hostmem

import (
	"fmt"
	"math"
	"os"
	"path"
	"regexp"
	"strconv"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// unknownLimit applies where the system does not say what it has.
const unknownLimit = 1 << 40

// Error is the refusal of an allocation.
type Error string

func (e Error) Error() string { return string(e) }

// Check returns an error that states both sizes if what needs more bytes than there are.
func Check(what string, bytes int) error {
	if available := Available(); bytes > available {
		return Error(fmt.Sprintf("%s needs %s of memory, and %s is available", what, Size(bytes), Size(available)))
	}
	return nil
}

// Size writes bytes for people.
func Size(bytes int) string {
	if bytes < 1e9 {
		return fmt.Sprintf("%.0f MB", math.Ceil(float64(bytes)/1e6))
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
}

// Available returns the free memory, or the limit of the process's control
// group, as Slurm and containers set one, if that is less.
func Available() int {
	available := unknownLimit
	if kB, err := strconv.Atoi(match("/proc/meminfo", `MemAvailable:\s*(\d+) kB`)); err == nil {
		available = kB << 10
	}
	for group := path.Clean("/" + match("/proc/self/cgroup", `(?m)^0::(.*)$`)); ; group = path.Dir(group) {
		if limit, err := strconv.Atoi(match(path.Join("/sys/fs/cgroup", group, "memory.max"), `(\d+)`)); err == nil {
			available = min(available, limit)
		}
		if group == "/" {
			return available
		}
	}
}

func match(file, pattern string) string {
	text, _ := os.ReadFile(file)
	if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}

// CheckHistogram is Check for the counts of a spectrum for each pixel.
func CheckHistogram(rows, cols, bins int) error {
	return Check(NameHistogram(rows, cols, bins), 4*rows*cols*bins)
}

// NameHistogram is what messages call one.
func NameHistogram(rows, cols, bins int) string {
	return fmt.Sprintf("a histogram of %dx%d pixels by %s", rows, cols, words.Count(bins, "bin"))
}
