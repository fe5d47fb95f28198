package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-xray/sluice/internal/batch/slurm"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// name is that of the array and of its merge. The queue itself thus says what
// is under way, whichever call submitted it.
func (s *submission) name() string { return "sluice-" + shard.Fingerprint([]byte(s.parts)) }

// submit queues the new tasks, and a merge that waits for all that are not done.
func (s *submission) submit(ctx context.Context, r *submitReport, queue []slurm.Entry) error {
	var arrays []string
	var merges []slurm.Entry
	for _, e := range queue {
		if e.Index < 0 {
			merges = append(merges, e)
		} else if !slices.Contains(arrays, e.ID) {
			arrays = append(arrays, e.ID)
		}
	}
	tasks := r.inState(taskNew)
	if tasks == nil && merges != nil {
		return nil
	}
	on, err := s.destination(queue)
	if err != nil {
		return err
	}
	logs := shard.Folder{Path: s.parts}.Logs()
	taskOptions, mergeOptions := s.Slurm.Options(s.Device, s.Threads)

	if tasks != nil {
		array, err := s.start(ctx, r, "tasks", len(queue) == 0, slurm.Job{Options: taskOptions, Clusters: on, Array: tasks, Limit: s.Slurm.MaxRunning,
			Log: filepath.Join(logs, "task-"), Command: s.taskCommand(slurm.TaskIndex)})
		if err != nil {
			return err
		}
		// An earlier merge would not wait for these.
		for i := 0; i < len(merges) && !s.DryRun; i++ {
			if err := merges[i].Cancel(ctx); err != nil {
				return err
			}
		}
		arrays, on = append(arrays, array.ID), array.Cluster
	}
	// It runs after failures too, to say in its log what is missing.
	merge := slurm.Job{Options: mergeOptions, Clusters: on, After: arrays, NoGPU: true, Log: filepath.Join(logs, "merge"), Command: s.mergeCommand()}
	if _, err := s.start(ctx, r, "merge", arrays == nil, merge); err != nil {
		return fmt.Errorf("the tasks are queued or done, but not their merge; call submit again once this is mended: %w", err)
	}
	return nil
}

// start queues one job, unless this is a dry run, and adds it to the report. It is alone if no other is under way.
func (s *submission) start(ctx context.Context, r *submitReport, role string, alone bool, batch slurm.Job) (slurm.Entry, error) {
	batch.Name, batch.Folder = s.name(), s.here
	report := slurmReport{Role: role, Command: append([]string{"sbatch"}, batch.Arguments()...), Script: batch.Script()}
	if s.DryRun {
		r.Jobs = append(r.Jobs, report)
		return slurm.Entry{ID: "ARRAY", Cluster: batch.Clusters}, nil
	}
	// A call that is killed before sbatch answers must not lose the job.
	if err := s.noteCluster(batch.Clusters); err != nil {
		return slurm.Entry{}, err
	}
	queued, err := batch.Submit(ctx)
	if err != nil {
		if alone && ctx.Err() == nil { // the next call must not depend on a cluster that was misspelt
			_ = os.Remove(s.clusterNote())
		}
		return queued, err
	}
	report.ID, report.Cluster = queued.ID, string(queued.Cluster)
	r.Jobs = append(r.Jobs, report)
	return queued, s.noteCluster(queued.Cluster)
}
