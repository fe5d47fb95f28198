package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/batch/shard"
	"github.com/sluice-xray/sluice/internal/batch/slurm"
)

type slurmFlags struct {
	Partition      string   `placeholder:"NAME" help:"The partition."`
	MergePartition string   `placeholder:"NAME" help:"The partition of the merge, which needs no GPU (default: that of the tasks)."`
	Account        string   `placeholder:"NAME" help:"The account to charge."`
	Time           string   `placeholder:"LIMIT" help:"The time limit of a task, such as 30 or 2:00:00."`
	Mem            string   `placeholder:"SIZE" help:"The memory of a task, such as 8G."`
	CPUs           int      `name:"cpus" placeholder:"N" help:"The cores of a task (default: --threads, or else the cluster's default)."`
	GPUs           string   `name:"gpus" placeholder:"[TYPE:]N" help:"The GPUs of a task (default: 1 with --device gpu)."`
	Gres           string   `placeholder:"LIST" help:"Slurm's other way to ask for them, such as gpu:h100:1."`
	MaxRunning     int      `placeholder:"N" help:"The most tasks that run at once."`
	Sbatch         []string `sep:"none" placeholder:"OPTION" help:"One more option for sbatch, such as --sbatch=--qos=short. Repeat it for others."`
}

// Among the options of sbatch, some ask for GPUs, and others, such as --mem-per-gpu, only make sense with them.
var (
	asksForGPUs = regexp.MustCompile(`^(-G|--gpus|--gres=|--tres-per-task=.*gpu)`)
	aboutGPUs   = regexp.MustCompile(asksForGPUs.String() + `|^--(gres|[\w-]*gpu)`)
)

// options returns those of sbatch for the tasks, and for the merge.
func (f slurmFlags) options(running pipelineFlags) (tasks, merge []string) {
	given := func(pairs ...string) (options []string) {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[1] != "" {
				options = append(options, pair[0]+"="+pair[1])
			}
		}
		return options
	}
	tasks = append(given("--partition", f.Partition, "--account", f.Account, "--time", f.Time, "--mem", f.Mem, "--gpus", f.GPUs, "--gres", f.Gres), f.Sbatch...)
	merge = append(slices.DeleteFunc(slices.Clone(tasks), aboutGPUs.MatchString), given("--partition", f.MergePartition)...)
	if running.Device == compute.GPU && !slices.ContainsFunc(tasks, asksForGPUs.MatchString) {
		tasks = append(tasks, "--gpus=1")
	}
	if cores := cmp.Or(f.CPUs, running.Threads); cores > 0 {
		tasks = append([]string{"--cpus-per-task=" + strconv.Itoa(cores)}, tasks...)
	}
	return tasks, merge
}

// name is that of the array and of its merge. The queue itself thus says what
// is under way, whichever call submitted it.
func (j *job) name() string { return "sluice-" + shard.Fingerprint([]byte(j.parts)) }

// submit queues the new tasks, and a merge that waits for all that are not done.
func (j *job) submit(ctx context.Context, r *submitReport, queue []slurm.Entry) error {
	var arrays, merges []string
	for _, e := range queue {
		if e.Index < 0 {
			merges = append(merges, e.ID)
		} else if !slices.Contains(arrays, e.ID) {
			arrays = append(arrays, e.ID)
		}
	}
	logs := shard.Folder{Path: j.parts}.Logs()
	start := func(role string, batch slurm.Job) (id string, err error) {
		batch.Name, batch.Folder = j.name(), j.here
		if id = "ARRAY"; !j.DryRun {
			id, err = batch.Submit(ctx)
		}
		report := slurmReport{Role: role, Command: append([]string{"sbatch"}, batch.Arguments()...), Script: batch.Script()}
		if !j.DryRun {
			report.ID = id
		}
		r.Jobs = append(r.Jobs, report)
		return id, err
	}
	taskOptions, mergeOptions := j.Slurm.options(j.pipeline)

	if tasks := r.inState(taskNew); tasks != nil {
		id, err := start("tasks", slurm.Job{Options: taskOptions, Array: tasks, Limit: j.Slurm.MaxRunning,
			Log: filepath.Join(logs, "task-"), Command: j.taskCommand(slurm.TaskIndex)})
		if err != nil {
			return err
		}
		// An earlier merge would not wait for these.
		for i := 0; i < len(merges) && !j.DryRun; i++ {
			if err := slurm.Cancel(ctx, merges[i]); err != nil {
				return err
			}
		}
		arrays, merges = append(arrays, id), nil
	}
	if merges != nil {
		return nil
	}
	// It runs after failures too, to say in its log what is missing.
	if _, err := start("merge", slurm.Job{Options: mergeOptions, After: arrays, Log: filepath.Join(logs, "merge"), Command: j.mergeCommand()}); err != nil {
		return fmt.Errorf("the tasks are queued or done, but not their merge; call submit again once this is mended: %w", err)
	}
	return nil
}
