package batch

import (
	"context"
	"fmt"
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
	var arrays, merges []string
	for _, e := range queue {
		if e.Index < 0 {
			merges = append(merges, e.ID)
		} else if !slices.Contains(arrays, e.ID) {
			arrays = append(arrays, e.ID)
		}
	}
	logs := shard.Folder{Path: s.parts}.Logs()
	start := func(role string, batch slurm.Job) (id string, err error) {
		batch.Name, batch.Folder = s.name(), s.here
		id = "ARRAY"
		if !s.DryRun {
			id, err = batch.Submit(ctx)
		}
		report := slurmReport{Role: role, Command: append([]string{"sbatch"}, batch.Arguments()...), Script: batch.Script()}
		if !s.DryRun {
			report.ID = id
		}
		r.Jobs = append(r.Jobs, report)
		return id, err
	}
	taskOptions, mergeOptions := s.Slurm.Options(s.Device, s.Threads)

	if tasks := r.inState(taskNew); tasks != nil {
		id, err := start("tasks", slurm.Job{Options: taskOptions, Array: tasks, Limit: s.Slurm.MaxRunning,
			Log: filepath.Join(logs, "task-"), Command: s.taskCommand(slurm.TaskIndex)})
		if err != nil {
			return err
		}
		// An earlier merge would not wait for these.
		for i := 0; i < len(merges) && !s.DryRun; i++ {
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
	if _, err := start("merge", slurm.Job{Options: mergeOptions, After: arrays, Log: filepath.Join(logs, "merge"), Command: s.mergeCommand()}); err != nil {
		return fmt.Errorf("the tasks are queued or done, but not their merge; call submit again once this is mended: %w", err)
	}
	return nil
}
