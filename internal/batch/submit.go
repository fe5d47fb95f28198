// Package batch is the front end that cuts a stage into tasks for Slurm or Dask,
// and runs one such task.
package batch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/batch/slurm"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/pedestal"
)

// Options are those of a batch job. The runs and all else are the stage's.
type Options struct {
	Shards   int  `default:"1" placeholder:"N" help:"Cut each run into N tasks." group:"Tasks"`
	OneRun   bool `help:"The files make one run, as they do for the stage's own command. Otherwise each is a run." group:"Tasks"`
	DryRun   bool `xor:"mode" help:"Print what would be submitted, and change nothing." group:"Tasks"`
	PlanOnly bool `xor:"mode" help:"Without Slurm: save the plan, and print the commands that are left to run." group:"Tasks"`
	Task     *int `xor:"mode" placeholder:"N" help:"Run one task of the saved plan here, as the job's script does." group:"Tasks"`

	Slurm slurm.Resources `embed:"" group:"Slurm"`
}

// Commands are the command lines that a job's scripts run, less the program.
type Commands struct {
	Task func(index string) []string
	// Merge takes pairs of an option that names an output, and its file.
	Merge func(parts string, outputs [][2]string, force bool) []string
}

// submission is one call of Submit.
type submission struct {
	Options
	job.Traits
	env      job.Env
	stage    job.Stage
	commands Commands
	products []job.Product
	runs     [][]string // the files of each
	period   int        // in frames, at whose start each shard must begin

	plan    *shard.Plan
	inputs  []string // the files of all runs
	program string
	here    string // the working folder
	parts   string // the folder's one true path, which names the job in Slurm
}

// Submit starts those tasks of a stage that are neither done nor under way, or runs the one that the options name.
func Submit(ctx context.Context, env job.Env, o Options, stage job.Stage, commands Commands) (_ job.Report, err error) {
	s := &submission{Options: o, Traits: stage.Traits(), env: env, stage: stage, commands: commands, products: job.Products(stage)}
	s.runs = slices.Collect(slices.Chunk(s.Data, 1))
	if o.OneRun {
		s.runs = [][]string{s.Data}
	}
	if s.period, err = stage.Split(o.Shards); err != nil {
		return nil, err
	}
	switch err := cmp.Or(stage.Check(), job.Usage(o.Slurm.Check())); {
	case err != nil:
		return nil, err
	case len(s.products) == 0:
		return nil, job.Usagef("give %w with the file that the job is to write", option.Named("output"))
	case o.Shards < 1 || o.Shards > shard.MaxTasks:
		return nil, job.Usagef("%w must be from 1 to %d, not %d", option.Named("shards"), shard.MaxTasks, o.Shards)
	case s.Trace != "":
		return nil, job.Usagef("all tasks would write the one file of %w; %w goes into each task's log", option.Named("trace"), option.Named("explain"))
	}
	if err := s.keepNumbers(); err != nil {
		return nil, err
	} else if o.Task != nil {
		return s.runTask(ctx, *o.Task)
	}
	if err := s.makePlan(ctx); err != nil {
		return nil, err
	}
	return s.advance(ctx)
}

// output returns the first, which names the job.
func (s *submission) output() string { return *s.products[0].Path }

func (s *submission) folder() shard.Folder {
	f := shard.Folder{Path: s.output() + ".parts"}
	for _, p := range s.products {
		f.Outputs = append(f.Outputs, p.Output)
	}
	return f
}

func (s *submission) isMerged(id string) bool {
	return !slices.ContainsFunc(s.products, func(p job.Product) bool { return !shard.IsMerged(*p.Path, id) })
}

func (s *submission) runTask(ctx context.Context, index int) (job.Report, error) {
	folder := s.folder()
	plan, err := folder.ReadPlan()
	if err != nil {
		return nil, err
	}
	if plan == nil {
		return nil, fmt.Errorf("%s holds no plan; save one with %w in place of %w", folder.Path, option.Named("plan-only"), option.Named("task"))
	}
	own, err := s.newPlan()
	// A task that waited in the queue over an upgrade has to match the parts that are done.
	if err == nil && plan.Settings != own.Settings && s.isPlannedWithTrack(plan) {
		s.Darks.Threshold = pedestal.Track
		s.env.Warn(fmt.Errorf("the plan in %s is for %w, so this task uses that too", folder.Path, option.With("threshold", pedestal.Track)))
		own, err = s.newPlan()
	}
	switch {
	case err != nil:
		return nil, err
	case plan.Settings != own.Settings:
		return nil, fmt.Errorf("the plan in %s is for other settings or another number of runs", folder.Path)
	case index < 0 || index >= len(plan.Tasks):
		return nil, fmt.Errorf("the plan in %s has tasks 0 to %d, not %d", folder.Path, len(plan.Tasks)-1, index)
	}
	task := plan.Tasks[index]
	if task.Run < 0 || task.Run >= len(s.runs) {
		return nil, fmt.Errorf("the plan in %s: %w: task %d is of no run", folder.Path, frame.ErrCorrupt, index)
	}
	run, err := s.Open(s.runs[task.Run]...)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	origin, err := plan.Origin(index, run, own.Start)
	if err != nil {
		return nil, err
	}
	for i, path := range folder.Parts(index) {
		// A kill between naming the new JSON and the new part must not pair it with an old part.
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		*s.products[i].Path = path
	}
	s.Force = true
	job.NarrowTo(s.stage, s.runs[task.Run])
	part := &job.Part{First: task.First, End: task.End, Before: plan.Before(index), Origin: origin}
	return s.stage.Run(ctx, s.env, job.Inputs{Frames: run, Part: part}, job.Outputs{})
}
