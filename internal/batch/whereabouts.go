package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/batch/slurm"
)

// A queue shows only its own cluster's jobs, and a job can wait only for those.
// So all that is under way is on one cluster, which a line in the folder names.

func (s *submission) clusterNote() string { return filepath.Join(s.folder().Path, "cluster.txt") }

func (s *submission) noteCluster(on slurm.Clusters) error {
	// An empty note would mean the default cluster, so it gets its name when it is whole.
	draft := s.clusterNote() + ".new"
	if err := os.WriteFile(draft, []byte(on+"\n"), 0o666); err != nil {
		return err
	}
	return os.Rename(draft, s.clusterNote())
}

// underWay returns the jobs that have not ended, which are all on one cluster.
func (s *submission) underWay(ctx context.Context) (queue []slurm.Entry, err error) {
	switch note, readErr := os.ReadFile(s.clusterNote()); {
	case readErr == nil:
		on := slurm.Clusters(strings.TrimSpace(string(note)))
		if queue, err = slurm.Queue(ctx, on, s.name()); err != nil && on != "" {
			err = fmt.Errorf("the job was sent to %s; if it has ended there, delete %s: %w", on.InWords(), s.clusterNote(), err)
		}
	case os.IsNotExist(readErr):
		on := s.Slurm.Clusters()
		if queue, err = slurm.Queue(ctx, on, s.name()); err == nil && len(queue) == 0 && on != "" {
			queue, err = slurm.Queue(ctx, "", s.name())
		}
	default:
		err = readErr
	}
	if other := slices.IndexFunc(queue, func(e slurm.Entry) bool { return e.Cluster != queue[0].Cluster }); other >= 0 {
		return nil, s.waitOrCancel("the job is under way on "+queue[0].Cluster.InWords()+", and also on "+queue[other].Cluster.InWords(), queue[other])
	}
	return queue, err
}

// destination returns where new jobs go: beside those under way, or else where the user says.
func (s *submission) destination(queue []slurm.Entry) (slurm.Clusters, error) {
	wanted := s.Slurm.Clusters()
	if len(queue) == 0 {
		return wanted, nil
	}
	on := queue[0].Cluster
	if wanted != "" && !wanted.Include(on) {
		return "", s.waitOrCancel("the job is under way on "+on.InWords()+", so its rest cannot go to "+wanted.InWords(), queue[0])
	}
	return on, nil
}

func (s *submission) waitOrCancel(problem string, obstacle slurm.Entry) error {
	return fmt.Errorf("%s; wait for it, or end it with: %s", problem, slurm.CancelCommand(obstacle.Cluster, s.name()))
}
