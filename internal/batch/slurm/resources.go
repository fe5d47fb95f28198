package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/option"
)

// Resources is what a job asks Slurm for.
type Resources struct {
	Partition      string   `placeholder:"NAME" help:"The partition."`
	MergePartition string   `placeholder:"NAME" help:"The partition of the merge, which needs no GPU (default: that of the tasks)."`
	Account        string   `placeholder:"NAME" help:"The account to charge."`
	Time           string   `placeholder:"LIMIT" help:"The time limit of a task, such as 30 or 2:00:00."`
	Mem            string   `placeholder:"SIZE" help:"The memory of a task, such as 8G."`
	CPUs           int      `name:"cpus" placeholder:"N" help:"The cores of a task (default: --threads, or else the cluster's default)."`
	GPUs           string   `name:"gpus" placeholder:"[TYPE:]N" help:"The GPUs of a task (default: 1 with --device gpu)."`
	Gres           string   `placeholder:"LIST" help:"A task's generic resources, such as gpu:h100:1 or lscratch:10."`
	MaxRunning     int      `placeholder:"N" help:"The most tasks that run at once."`
	Sbatch         []string `sep:"none" placeholder:"OPTION" help:"One more option for sbatch, such as --sbatch=--qos=short. Repeat it for others."`
}

// Options returns those of sbatch for the tasks, and for the merge.
func (r Resources) Options(device compute.Device, threads int) (tasks, merge []string) {
	given := func(pairs ...string) (options []string) {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[1] != "" {
				options = append(options, pair[0]+"="+pair[1])
			}
		}
		return options
	}
	tasks = append(given("--partition", r.Partition, "--account", r.Account, "--time", r.Time, "--mem", r.Mem, "--gpus", r.GPUs, "--gres", r.Gres), r.Sbatch...)
	tasks = slices.DeleteFunc(tasks, clustersOption.MatchString) // a Job names its own
	merge = append(slices.DeleteFunc(slices.Clone(tasks), aboutGPUs.MatchString), given("--partition", r.MergePartition)...)
	if device == compute.GPU && !asksForGPUs(tasks) {
		tasks = append(tasks, "--gpus=1")
	}
	if cores := cmp.Or(r.CPUs, threads); cores > 0 {
		tasks = append([]string{"--cpus-per-task=" + strconv.Itoa(cores)}, tasks...)
	}
	return tasks, merge
}

// Check refuses what sbatch would misread.
func (r Resources) Check() error {
	switch {
	case r.CPUs < 0 || r.MaxRunning < 0:
		return fmt.Errorf("%w and %w cannot be negative", option.Named("cpus"), option.Named("max-running"))
	case slices.ContainsFunc(r.Sbatch, func(word string) bool { return !strings.HasPrefix(word, "-") }):
		// sbatch would take any other word for the job's script.
		return fmt.Errorf("each %w takes one option with its value, such as %[1]w=--qos=short", option.Named("sbatch"))
	}
	return nil
}
