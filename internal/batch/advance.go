package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/batch/slurm"
	"github.com/sluice-xray/sluice/pedestal"
)

func (s *submission) locate() (err error) {
	if s.program, err = os.Executable(); err != nil {
		return err
	}
	if s.here, err = syscall.Getwd(); err != nil {
		return err
	}
	beside, name := filepath.Split(s.folder().Path)
	if !filepath.IsAbs(beside) {
		beside = s.here + string(filepath.Separator) + beside
	}
	beside, err = filepath.EvalSymlinks(beside)
	s.parts = filepath.Join(beside, name)
	return err
}

// advance starts whatever is neither done nor under way.
func (s *submission) advance(ctx context.Context) (r submitReport, err error) {
	folder, id := s.folder(), s.plan.Job()
	r = submitReport{Output: s.output(), Further: s.further(), Folder: folder.Path, DryRun: s.DryRun, Tasks: []taskReport{}, Jobs: []slurmReport{}}
	r.Complete = s.isMerged(id)
	if r.Complete {
		return r, nil
	}
	if err := s.rehearse(); err != nil {
		return r, err
	}
	if err := s.locate(); err != nil {
		return r, err
	}
	if !s.DryRun {
		unlock, err := lockFolder(folder.Path)
		if err != nil {
			return r, err
		}
		defer unlock()
	}
	saved, err := folder.ReadPlan()
	if err != nil {
		return r, err
	}
	// The queue comes before the parts, so that a task that ends now is seen in one of them.
	var queue []slurm.Entry
	if saved != nil && !s.PlanOnly && (!s.DryRun || slurm.Installed()) {
		if queue, err = s.underWay(ctx); err != nil {
			return r, err
		}
	}
	replaces := saved != nil && saved.Job() != id
	switch {
	case replaces && len(queue) > 0:
		return r, s.waitOrCancel("a job with other inputs or settings is still writing to "+folder.Path, queue[0])
	case replaces && !s.Force && folder.HasParts() && saved.Settings != s.plan.Settings && s.isPlannedWithTrack(saved):
		return r, fmt.Errorf("%s holds the parts of a job with %w; give that to finish it, or %w to replace them",
			folder.Path, option.With("threshold", pedestal.Track), option.Named("force"))
	case replaces && !s.Force && folder.HasParts():
		return r, fmt.Errorf("%s holds the parts of a job with other inputs or settings; give %w to replace them", folder.Path, option.Named("force"))
	}
	r.Tasks = s.taskReports(id, queue)
	r.Complete = s.isMerged(id)
	if r.Complete {
		return r, nil
	}
	if !s.DryRun && len(queue) == 0 {
		if err := folder.Sweep(replaces); err != nil {
			return r, err
		}
		if err := folder.Save(s.plan); err != nil {
			return r, err
		}
	}
	if !s.PlanOnly {
		err = s.submit(ctx, &r, queue)
		return r, err
	}
	for _, index := range r.inState(taskNew) {
		r.Tasks[index].Command = s.taskCommand(strconv.Itoa(index))
	}
	r.MergeCommand = s.mergeCommand()
	return r, nil
}

// lockFolder keeps two calls from both submitting what is missing.
func lockFolder(path string) (unlock func(), err error) {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(path, ".lock"), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	// Some cluster file systems have no locks. A task that runs twice there writes the same part.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	return func() { _ = file.Close() }, nil
}

func (s *submission) taskReports(id string, queue []slurm.Entry) (tasks []taskReport) {
	folder, runs := s.folder(), s.runs
	for i, t := range s.plan.Tasks {
		state := taskNew
		if slices.ContainsFunc(queue, func(e slurm.Entry) bool { return e.Index == i }) {
			state = taskQueued
		} else if folder.Done(id, i) {
			state = taskDone
		}
		tasks = append(tasks, taskReport{Index: i, Data: runs[t.Run][0], First: t.First, End: t.End, Part: folder.Parts(i)[0], State: state})
	}
	return tasks
}

func (s *submission) taskCommand(index string) []string {
	return append([]string{s.program}, s.commands.Task(index)...)
}

func (s *submission) mergeCommand() []string {
	outputs := [][2]string{{"output", s.output()}}
	for _, p := range s.products[1:] {
		outputs = append(outputs, [2]string{p.Option, *p.Path})
	}
	return append([]string{s.program}, s.commands.Merge(s.parts, outputs, s.Force)...)
}

// further returns the outputs after the first.
func (s *submission) further() (paths []string) {
	for _, p := range s.products[1:] {
		paths = append(paths, *p.Path)
	}
	return paths
}
