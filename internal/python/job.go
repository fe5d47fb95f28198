package python

import (
	"encoding/json"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/job"
)

func init() { Register("job", runJob) }

// jobArgs is a job of the table, with its options by their JSON tags.
type jobArgs struct {
	Job     string
	Options json.RawMessage
	Inputs  inputs
	Keep    []string // the results that Python takes: clusters, batches, frames, events, photons, values or arrays
}

// runJob returns the report as the command's JSON has it, and the results that were kept.
func runJob(c *Call, args jobArgs) (any, error) {
	report, results, err := args.runWith(c, func(job.Job) {})
	if err != nil {
		return nil, err
	}
	return results, addResultsOf(report, results)
}

func (a jobArgs) decode() (job.Job, error) {
	entry, _ := job.Named(a.Job)
	j := entry.New()
	// The defaults are in the tags of the command's flags.
	flags, err := kong.Trace(kong.Must(j), nil)
	if err != nil {
		return nil, err
	}
	if err := flags.ApplyDefaults(); err != nil {
		return nil, err
	}
	if err := decodeStrictly(a.Options, j); err != nil {
		return nil, err
	}
	if find, ok := j.(*job.Find); ok {
		find.ToMemory = slices.Contains(a.Keep, "values")
	}
	return j, j.Check()
}

// checkMemory takes the batch from a job's options, if it has one.
func checkMemory(in job.Inputs, options json.RawMessage) error {
	var o struct{ Batch int }
	if err := json.Unmarshal(options, &o); err != nil || in.Frames == nil {
		return err
	}
	return CheckBuffers(in.Frames.Info(), o.Batch)
}

// CheckBuffers refuses frames or batches whose buffers Go could fail to allocate, which would end the process.
func CheckBuffers(info frame.Info, batch int) error {
	// Generous bounds on a stage's state, and on its ring with the results.
	const stateBytes, ringBytes = 128, 32
	if bytes := info.Shape.Pixels() * (stateBytes + ringBytes*min(batch, info.Frames)); bytes > 4*checkedBytes {
		return hostmem.Check("processing "+info.Name, bytes)
	}
	return nil
}
