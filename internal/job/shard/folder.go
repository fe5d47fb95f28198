package shard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Folder holds a job's plan, parts and logs.
type Folder struct {
	Path    string
	Outputs []Output
}

func (f Folder) plan() string { return filepath.Join(f.Path, planName) }

// Logs returns the folder for logs.
func (f Folder) Logs() string { return filepath.Join(f.Path, "logs") }

// Parts returns the files that a task writes, one for each output.
func (f Folder) Parts(index int) (paths []string) {
	for i, o := range f.Outputs {
		name := fmt.Sprintf("%s%04d", partPrefix, index)
		if i > 0 {
			name += "." + o.Option
		}
		paths = append(paths, filepath.Join(f.Path, name+o.Extension))
	}
	return paths
}

const (
	planName   = "plan.json"
	partPrefix = "part-"
)

// ReadPlan returns the saved plan, or nil without one.
func (f Folder) ReadPlan() (*Plan, error) {
	text, err := os.ReadFile(f.plan())
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var p Plan
	if found, err := sidecar.Parse(f.plan(), text, planHeader.Kind, &p); err != nil {
		return nil, err
	} else if !found {
		return nil, fmt.Errorf("%s is not a plan that Sluice wrote", f.plan())
	}
	return &p, nil
}

// Save writes the plan.
func (f Folder) Save(p *Plan) error {
	if err := os.MkdirAll(f.Logs(), 0o777); err != nil {
		return err
	}
	return replaceJSON(f.plan(), p)
}

// Sweep removes what killed tasks left half written and, with parts, all parts too.
func (f Folder) Sweep(parts bool) error {
	entries, _ := os.ReadDir(f.Path)
	for _, e := range entries {
		partial, _ := filepath.Match(".sluice-*", e.Name())
		if part, _ := filepath.Match(partPrefix+"[0-9]*", e.Name()); partial || parts && part {
			if err := os.Remove(filepath.Join(f.Path, e.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// HasParts reports whether any task has written its part.
func (f Folder) HasParts() bool { return len(expand([]string{f.Path})) > 0 }

// Done reports whether a task's parts are there, whole, and of this job.
func (f Folder) Done(job string, index int) bool {
	return !slices.ContainsFunc(f.Parts(index), func(path string) bool {
		p, err := describe(path)
		return err != nil || p.origin.Job != job || p.origin.Task == nil || p.origin.Task.Index != index
	})
}

// IsMerged reports whether a file is the merged result of a job.
func IsMerged(path, job string) bool {
	p, err := describe(path)
	return err == nil && p.origin.Job == job && p.origin.Task == nil
}
