package session

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
)

// names gives each acquisition's files a number. Nothing that a stream says goes into them.
type names struct {
	options []*string // that name the stage's files
	given   []string  // what the user gave for each
	record  string
	// companions come with the stage's main output, and take their number where it does.
	main       string
	companions []string

	policy  output.Policy
	waiting []string // the names of unfinished outputs, which salvage is to give them

	mutex sync.Mutex
	last  int
}

func newNames(t job.Traits, record string) *names {
	n := &names{options: append([]*string{&t.Output, &t.Trace}, t.Outputs...), record: record, main: t.Output, companions: t.Companions}
	for _, option := range n.options {
		n.given = append(n.given, *option)
	}
	return n
}

func numbered(path string, number int) string {
	if path == "" {
		return ""
	}
	return output.Numbered(path, number)
}

// files returns all that an acquisition writes under a number.
func (n *names) files(number int) (files []string) {
	for _, path := range append([]string{n.record}, n.given...) {
		files = append(files, job.WithSidecars(numbered(path, number))...)
	}
	stem := func(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }
	for _, path := range n.companions {
		files = append(files, stem(numbered(n.main, number))+strings.TrimPrefix(path, stem(n.main)))
	}
	return files
}

// stageWrites reports whether the stage has any file.
func (n *names) stageWrites() bool { return strings.Join(n.given, "") != "" }

func (n *names) folders() (folders []string) {
	for _, path := range n.files(1) {
		if folder := filepath.Dir(path); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// findUnfinished returns a warning for each folder with outputs that an earlier session left.
func (n *names) findUnfinished() (warnings []error) {
	for _, folder := range n.folders() {
		if waiting := output.Waiting(folder); len(waiting) > 0 {
			for _, path := range waiting {
				n.waiting = append(n.waiting, filepath.Clean(path))
			}
			const mostListed = 5
			listed := strings.Join(n.waiting[len(n.waiting)-len(waiting):][:min(len(waiting), mostListed)], ", ")
			if len(waiting) > mostListed {
				listed += fmt.Sprintf(" and %d more", len(waiting)-mostListed)
			}
			warnings = append(warnings, fmt.Errorf("an earlier session left %s unfinished; %s", listed, output.SalvageAdvice(folder)))
		}
	}
	return warnings
}

func (n *names) isTaken(path string) bool {
	if _, err := os.Lstat(path); err != nil {
		return !n.policy.Force && slices.Contains(n.waiting, filepath.Clean(path))
	}
	return n.policy.Check(path) != nil
}

// next passes over the numbers at which a name is taken, since refusing it would lose an
// acquisition. It returns the first such name too.
func (n *names) next() (number int, taken string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for {
		n.last++
		files := n.files(n.last)
		at := slices.IndexFunc(files, n.isTaken)
		if at < 0 {
			return n.last, taken
		} else if taken == "" {
			taken = files[at]
		}
	}
}

// spares returns the numbers to which one acquisition's files may move. No other acquisition gets
// those, so none can replace such a file, and the files with one number are of one acquisition.
func (n *names) spares() func(i int) int {
	var numbers []int
	return func(i int) int {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		for ; i >= len(numbers); n.last++ {
			numbers = append(numbers, n.last+1)
		}
		return numbers[i]
	}
}

// apply puts a number into the stage's options.
func (n *names) apply(number int) {
	for i, option := range n.options {
		*option = numbered(n.given[i], number)
	}
}
