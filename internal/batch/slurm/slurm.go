// Package slurm submits jobs with sbatch, and asks squeue about them.
package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// Job is a batch job, or an array of them.
type Job struct {
	Name     string   // only letters, digits and dashes
	Options  []string // for sbatch
	Clusters Clusters // among which sbatch chooses
	Array    []int    // ascending indices; none for a plain job
	Limit    int      // on the array's tasks that run at once, or 0
	After    []string // jobs that must have ended, well or not
	NoGPU    bool     // even if the environment asks for one

	Folder  string   // where it runs
	Log     string   // an absolute path, to which an array's index and ".log" are added
	Command []string // in which the word TaskIndex stands for the array's index
}

// TaskIndex is a word that no command line can hold.
const TaskIndex = "\x00"

// Arguments returns those of sbatch, which reads the script from standard input.
func (j Job) Arguments() []string {
	log := strings.ReplaceAll(j.Log, "%", "%%")
	// Of two equal options the last counts, so the user's cannot undo these.
	args := slices.Concat(j.Options, j.Clusters.options(), []string{"--parsable", "--job-name=" + j.Name, "--open-mode=append"})
	if j.Array != nil {
		array := "--array=" + ranges(j.Array)
		if j.Limit > 0 {
			array += "%" + strconv.Itoa(j.Limit)
		}
		args, log = append(args, array), log+"%a"
	}
	if j.After != nil {
		args = append(args, "--dependency=afterany:"+strings.Join(j.After, ":"))
	}
	if j.logsItself() {
		return append(args, "--output="+os.DevNull)
	}
	return append(args, "--output="+log+".log")
}

// logsItself reports whether Slurm cannot name the log: a backslash turns its patterns off, and is dropped.
func (j Job) logsItself() bool { return strings.Contains(j.Log, `\`) }

// Script returns the job's script.
func (j Job) Script() string {
	lines := []string{"#!/usr/bin/env bash", "set -eu"}
	if j.logsItself() {
		lines = append(lines, "exec >>"+Quote(j.Log)+`"${SLURM_ARRAY_TASK_ID-}".log 2>&1`)
	}
	lines = append(lines, "cd "+Quote(j.Folder),
		// Not every cluster confines a job to the cores that it was given.
		`export GOMAXPROCS="$SLURM_CPUS_ON_NODE"`, hideOthersGPUs, "exec "+Quote(j.Command...), "")
	return strings.Join(lines, "\n")
}

// Submit queues the job, and returns its number and the cluster that took it.
func (j Job) Submit(ctx context.Context) (Entry, error) {
	env := slices.DeleteFunc(environment(), func(entry string) bool {
		return givenGPUs.MatchString(entry) || j.NoGPU && variableAboutGPU.MatchString(entry)
	})
	out, err := call(ctx, env, j.Script(), "sbatch", j.Arguments()...)
	if err != nil {
		return Entry{}, err
	}
	// A site's plug-in may print lines of its own first.
	id, cluster, _ := strings.Cut(out[strings.LastIndex(out, "\n")+1:], ";")
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		return Entry{}, fmt.Errorf("sbatch answered %q, which is not a job's number", out)
	}
	return Entry{ID: id, Index: -1, Cluster: cmp.Or(Clusters(cluster), j.Clusters)}, nil
}

// Entry is a job, or a task of an array, that is waiting or running.
type Entry struct {
	ID      string   // of the job or the whole array
	Index   int      // -1 for a plain job
	Cluster Clusters // the one on which the ID means this job
}

// Queue returns the user's jobs of a name that have not ended.
func Queue(ctx context.Context, on Clusters, name string) (entries []Entry, err error) {
	args := append(on.options(), "--me", "--all", "--array", "--name="+name, "--format=%F %K %T")
	if !on.isSeveral() { // or else the headers tell them apart
		args = append(args, "--noheader")
	}
	out, err := call(ctx, environment(), "", "squeue", args...)
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 2 && fields[0] == "CLUSTER:":
			on = Clusters(fields[1])
			continue
		case len(fields) == 0 || fields[0] == "ARRAY_JOB_ID":
			continue
		case len(fields) != 3:
			return nil, fmt.Errorf("squeue answered %q, which is not a job", line)
		}
		index, notTask := strconv.Atoi(fields[1])
		if notTask != nil {
			index = -1
		}
		if fields[2] != "COMPLETING" {
			entries = append(entries, Entry{fields[0], index, on})
		}
	}
	return entries, err
}

// Cancel ends the job.
func (e Entry) Cancel(ctx context.Context) error {
	_, err := call(ctx, environment(), "", "scancel", append(e.Cluster.options(), e.ID)...)
	return err
}

// CancelCommand is what ends all jobs of a name.
func CancelCommand(on Clusters, name string) string {
	return Quote(slices.Concat([]string{"scancel"}, on.options(), []string{"--name=" + name})...)
}

// Installed reports whether this machine has Slurm's commands.
func Installed() bool {
	_, err := exec.LookPath("squeue")
	return err == nil
}

// These variables would filter the queue, turn a call to another cluster than it
// names, or make a job something else than was asked for.
var misleading = regexp.MustCompile(`^(SQUEUE_|SCANCEL_|SLURM_ARRAY_|SBATCH_ARRAY_INX=|(SBATCH|SLURM)_CLUSTERS=)`)

func environment() []string { return slices.DeleteFunc(os.Environ(), misleading.MatchString) }

func call(ctx context.Context, env []string, input, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = env
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	out, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on the PATH; submit from a login node of the cluster, or give %w or %w",
			program, option.Named("dry-run"), option.Named("plan-only"))
	} else if err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
