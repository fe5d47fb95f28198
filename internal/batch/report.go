package batch

import (
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/batch/slurm"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

type submitReport struct {
	Output       string        `json:"output"`
	Further      []string      `json:"further_outputs,omitempty"`
	Folder       string        `json:"folder"`
	Complete     bool          `json:"complete"` // the outputs are there
	DryRun       bool          `json:"dry_run"`
	Tasks        []taskReport  `json:"tasks"`
	Jobs         []slurmReport `json:"jobs"`
	MergeCommand []string      `json:"merge_command,omitempty"` // of a plan alone
}

// What a task was when submit was called.
const (
	taskDone   = "done"
	taskQueued = "queued" // or running
	taskNew    = "new"    // or failed
)

type taskReport struct {
	Index   int      `json:"index"`
	Data    string   `json:"data"`
	First   int      `json:"first"`
	End     int      `json:"end"`
	Part    string   `json:"part"`
	State   string   `json:"state"`
	Command []string `json:"command,omitempty"` // of a new task, in a plan alone
}

type slurmReport struct {
	Role    string   `json:"role"`
	ID      string   `json:"id,omitempty"`
	Cluster string   `json:"cluster,omitempty"`
	Command []string `json:"command"`
	Script  string   `json:"script"`
}

func (r submitReport) inState(state string) (indices []int) {
	for _, t := range r.Tasks {
		if t.State == state {
			indices = append(indices, t.Index)
		}
	}
	return indices
}

func (r submitReport) WriteText(w io.Writer) {
	if r.MergeCommand != nil {
		for _, index := range r.inState(taskNew) {
			fmt.Fprintln(w, slurm.Quote(r.Tasks[index].Command...))
		}
		fmt.Fprintln(w, slurm.Quote(r.MergeCommand...))
		return
	}
	if r.Complete {
		// Of a plan alone the output is a script, so this is a comment.
		fmt.Fprintf(w, "# %s is complete, and nothing is left to run.\n", slurm.Quote(r.Output))
		return
	}
	fmt.Fprintf(w, "%s: %d done, %d queued or running, %d to run.\n", words.CountOf(len(r.Tasks), "task"), len(r.inState(taskDone)), len(r.inState(taskQueued)), len(r.inState(taskNew)))
	if r.DryRun {
		for _, t := range r.Tasks {
			fmt.Fprintf(w, "%5d  %-6s  frames %d:%d of %s\n", t.Index, t.State, t.First, t.End, slurm.Quote(t.Data))
		}
		for _, job := range r.Jobs {
			fmt.Fprintf(w, "\n%s <<'END'\n%sEND\n", slurm.Quote(job.Command...), job.Script)
		}
		fmt.Fprintln(w, "\nThis was a dry run: nothing was submitted.")
		return
	}
	for _, job := range r.Jobs {
		where := ""
		if job.Cluster != "" {
			where = " on cluster " + job.Cluster
		}
		fmt.Fprintf(w, "Submitted the %s as job %s%s.\n", job.Role, job.ID, where)
	}
	fmt.Fprintf(w, "The merge will write %s, and the logs are in %s. Call this again to rerun what fails.\n",
		strings.Join(append([]string{r.Output}, r.Further...), " and "), shard.Folder{Path: r.Folder}.Logs())
}
