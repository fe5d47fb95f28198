package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/batch/shard"
)

type submitCommand struct {
	Shards   int  `default:"1" placeholder:"N" help:"Cut each run into N tasks (default: 1)." group:"Tasks"`
	OneRun   bool `help:"The files make one run, as they do for find and hist. Otherwise each is a run." group:"Tasks"`
	DryRun   bool `xor:"mode" help:"Print what would be submitted, and change nothing." group:"Tasks"`
	PlanOnly bool `xor:"mode" help:"Without Slurm: save the plan, and print the commands that are left to run." group:"Tasks"`
	Task     *int `xor:"mode" placeholder:"N" help:"Run one task of the saved plan here, as the job's script does." group:"Tasks"`

	Slurm slurmFlags `embed:"" group:"Slurm"`

	Find submitFind `cmd:"" hide:"trace write-mask image flat tables energy zoom gain photons write-tables counts method transform energy-cuts dither seed" help:"Find photons on a cluster. Call it again to rerun what failed."`
	Hist submitHist `cmd:"" hide:"trace common-mode sensor size salvage" help:"Count spectra on a cluster. Call it again to rerun what failed."`
}

// work is a find or a hist that is cut into tasks.
type work struct {
	data      []string
	from      darkFlags
	pedestal  pedestalFlags
	input     inputFlags
	pipeline  pipelineFlags
	out       outputFlags
	extension string // of the parts
	settings  any    // what else changes the result
	period    int    // in frames, at whose start each shard must begin

	// check refuses an output that the merge would refuse.
	check func(run frame.Info, inputs []string) error
	do    func(ctx context.Context, c *console, run []string, t shard.Task, origin shard.Origin, part string) error
}

func (w work) folder() shard.Folder {
	return shard.Folder{Path: w.out.Output + ".parts", Extension: w.extension}
}

func (s *submitCommand) runs(w work) [][]string {
	if s.OneRun {
		return [][]string{w.data}
	}
	return slices.Collect(slices.Chunk(w.data, 1))
}

// settings are those that a task must share with its plan.
func (s *submitCommand) settings(w work) any {
	return []any{w.settings, w.pedestal.Samples, w.pedestal.CommonMode, w.input, s.Shards, len(s.runs(w)), w.pipeline.Frames.first}
}

func (s *submitCommand) run(ctx context.Context, c *console, line *kong.Context, w work) error {
	switch {
	case s.Shards < 1 || s.Shards > shard.MaxTasks:
		return usagef("%w must be from 1 to %d, not %d", option.Named("shards"), shard.MaxTasks, s.Shards)
	case s.Slurm.CPUs < 0 || s.Slurm.MaxRunning < 0:
		return usagef("%w and %w cannot be negative", option.Named("cpus"), option.Named("max-running"))
	case slices.ContainsFunc(s.Slurm.Sbatch, func(word string) bool { return !strings.HasPrefix(word, "-") }):
		// sbatch would take any other word for the job's script.
		return usagef("each %w takes one option with its value, such as %w=%w=short",
			option.Named("sbatch"), option.Named("sbatch"), option.Named("qos"))
	case w.pipeline.Trace != "":
		return usagef("all tasks would write the one file of %w; %w goes into each task's log", option.Named("trace"), option.Named("explain"))
	case s.Task != nil:
		return s.runTask(ctx, c, w, *s.Task)
	}
	j := &job{submitCommand: s, work: w, arguments: line.Args}
	if err := j.makePlan(ctx, c); err != nil {
		return err
	}
	r, err := j.advance(ctx)
	if err != nil {
		return err
	}
	return c.print(r)
}

func (s *submitCommand) runTask(ctx context.Context, c *console, w work, index int) error {
	folder := w.folder()
	plan, err := folder.ReadPlan()
	switch {
	case err != nil:
		return err
	case plan == nil:
		return fmt.Errorf("%s holds no plan; save one with %w in place of %w", folder.Path, option.Named("plan-only"), option.Named("task"))
	case plan.Settings != shard.Fingerprint(s.settings(w)):
		return fmt.Errorf("the plan in %s is for other settings or another number of runs", folder.Path)
	case index < 0 || index >= len(plan.Tasks):
		return fmt.Errorf("the plan in %s has tasks 0 to %d, not %d", folder.Path, len(plan.Tasks)-1, index)
	}
	task, runs := plan.Tasks[index], s.runs(w)
	if task.Run < 0 || task.Run >= len(runs) {
		return fmt.Errorf("the plan in %s: %w: task %d is of no run", folder.Path, frame.ErrCorrupt, index)
	}
	in, err := w.input.openInputs(runs[task.Run], frameRange{}, w.from)
	if err != nil {
		return err
	}
	start, err := shard.NewStart(in.darks, in.saved, w.pedestal.Mask)
	var origin shard.Origin
	if err == nil {
		origin, err = plan.Origin(index, in.all, start)
	}
	if in.close(); err != nil {
		return err
	}
	// A kill between naming the new JSON and the new part must not pair it with an old part.
	if err := os.Remove(folder.Part(index)); err != nil && !os.IsNotExist(err) {
		return err
	}
	return w.do(ctx, c, runs[task.Run], task, origin, folder.Part(index))
}
