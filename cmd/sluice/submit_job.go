package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/batch/shard"
	"github.com/sluice-xray/sluice/internal/batch/slurm"
)

// job is one call of submit.
type job struct {
	*submitCommand
	work
	arguments []string // as the user gave them

	plan    *shard.Plan
	first   frame.Info // of the runs
	inputs  []string
	program string
	here    string // the working folder
	parts   string // the folder's one true path, which names the job in Slurm
}

// makePlan opens every input, so that what would fail in each task fails here.
func (j *job) makePlan(ctx context.Context, c *console) error {
	add := func(run []string) error {
		in, err := j.input.openInputs(run, j.pipeline.Frames, j.from)
		if err != nil {
			return err
		}
		defer in.close()
		info := in.data.Info()
		if j.plan == nil {
			start, err := shard.NewStart(in.darks, in.saved, j.pedestal.Mask)
			if err := cmp.Or(err, j.checkStart(c, info)); err != nil {
				return err
			}
			j.first, j.plan = info, shard.NewPlan(j.submitCommand.settings(j.work), start)
		} else if first := j.first; info.Shape != first.Shape || info.Type != first.Type {
			return fmt.Errorf("%s holds %v %s frames, but %s holds %v %s frames", info.Name, info.Shape, info.Type, first.Name, first.Shape, first.Type)
		}
		j.inputs = append(j.inputs, in.filesAnd(j.pedestal.Mask)...)
		c.warn(info.Warnings...)
		return j.plan.Add(in.all, j.pipeline.Frames.first, j.pipeline.Frames.first+info.Frames, j.Shards, j.period)
	}
	for _, run := range j.runs(j.work) {
		if err := cmp.Or(context.Cause(ctx), add(run)); err != nil {
			return err
		}
	}
	return j.plan.Check()
}

// checkStart refuses a saved pedestal or a mask that does not fit the frames.
func (j *job) checkStart(c *console, run frame.Info) error {
	if j.from.Saved == "" {
		mask, err := j.pedestal.readMask(c)
		return cmp.Or(err, mask.CheckFor(run))
	}
	p, err := j.pedestal.load(c, j.from.Saved)
	if err != nil {
		return err
	}
	return p.CheckFor(run)
}

func (j *job) locate() (err error) {
	if j.program, err = os.Executable(); err != nil {
		return err
	}
	if j.here, err = syscall.Getwd(); err != nil {
		return err
	}
	beside, name := filepath.Split(j.folder().Path)
	if !filepath.IsAbs(beside) {
		beside = j.here + string(filepath.Separator) + beside
	}
	beside, err = filepath.EvalSymlinks(beside)
	j.parts = filepath.Join(beside, name)
	return err
}

// advance starts whatever is neither done nor under way.
func (j *job) advance(ctx context.Context) (r submitReport, err error) {
	folder, id := j.folder(), j.plan.Job()
	r = submitReport{Output: j.out.Output, Folder: folder.Path, DryRun: j.DryRun, Tasks: []taskReport{}, Jobs: []slurmReport{}}
	if r.Complete = shard.IsMerged(j.out.Output, id); r.Complete {
		return r, nil
	}
	if err := cmp.Or(j.check(j.first, j.inputs), j.locate()); err != nil {
		return r, err
	}
	if !j.DryRun {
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
	if saved != nil && !j.PlanOnly && (!j.DryRun || slurm.Installed()) {
		if queue, err = slurm.Queue(ctx, j.name()); err != nil {
			return r, err
		}
	}
	replaces := saved != nil && saved.Job() != id
	switch {
	case replaces && len(queue) > 0:
		return r, fmt.Errorf("a job with other inputs or settings is still writing to %s; wait for it, or end it with: scancel %w=%s",
			folder.Path, option.Named("name"), j.name())
	case replaces && !j.out.Force && folder.HasParts():
		return r, fmt.Errorf("%s holds the parts of a job with other inputs or settings; give %w to replace them", folder.Path, option.Named("force"))
	}
	r.Tasks = j.taskReports(id, queue)
	if r.Complete = shard.IsMerged(j.out.Output, id); r.Complete {
		return r, nil
	}
	if !j.DryRun && len(queue) == 0 {
		if err := cmp.Or(folder.Sweep(replaces), folder.Save(j.plan)); err != nil {
			return r, err
		}
	}
	if !j.PlanOnly {
		return r, j.submit(ctx, &r, queue)
	}
	for _, index := range r.inState(taskNew) {
		r.Tasks[index].Command = j.taskCommand(strconv.Itoa(index))
	}
	r.MergeCommand = j.mergeCommand()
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

func (j *job) taskReports(id string, queue []slurm.Entry) (tasks []taskReport) {
	folder, runs := j.folder(), j.runs(j.work)
	for i, t := range j.plan.Tasks {
		state := taskNew
		if slices.ContainsFunc(queue, func(e slurm.Entry) bool { return e.Index == i }) {
			state = taskQueued
		} else if folder.Done(id, i) {
			state = taskDone
		}
		tasks = append(tasks, taskReport{Index: i, Data: runs[t.Run][0], First: t.First, End: t.End, Part: folder.Part(i), State: state})
	}
	return tasks
}

// taskCommand is the user's own command line, with --task in place of how it was called.
func (j *job) taskCommand(index string) []string {
	words := j.arguments[slices.Index(j.arguments, "submit")+1:]
	flags := slices.Index(append(slices.Clip(words), "--"), "--")
	kept := slices.DeleteFunc(slices.Clone(words[:flags]), func(word string) bool {
		return slices.Contains([]string{"--json", "--dry-run", "--plan-only"}, strings.Split(word, "=")[0])
	})
	return slices.Concat([]string{j.program, "submit", "--task", index}, kept, words[flags:])
}

func (j *job) mergeCommand() []string {
	command := []string{j.program, "merge", j.parts, "--output=" + j.out.Output}
	if j.out.Force {
		return append(command, "--force")
	}
	return command
}
