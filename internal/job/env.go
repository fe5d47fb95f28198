package job

import (
	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/photon"
)

// Env is how a running job reaches its user.
type Env interface {
	// Warn is told of each warning as it arises.
	Warn(warnings ...error)
	// Progress starts an activity of so many steps, or of -1 if that is not known,
	// and returns the function that advances it.
	Progress(activity string, total int) func(done int)
	// Spelling is how the user writes options, for the messages that a file keeps.
	Spelling() option.Spelling
}

// Inputs stand in for files. Where one is set, the option that would name its
// file only says what messages and settings call it. The caller keeps them.
type Inputs struct {
	// Frames are the whole run, from which the job chooses its frames. A stream
	// brings only the chosen ones.
	Frames, Darks frame.Source
	// Pedestal is a saved one, what Measure made of the darks, or what Outputs.Pedestal got from the run before.
	Pedestal *pedestal.Pedestal
	Mask     *frame.Mask
	NoiseMap *cluster.NoiseMap
	// Assembled is the geometry of the frames from which the given objects were made, where they say.
	Assembled struct{ Mask, NoiseMap, Lists frame.Geometry }
	// Levels is the pedestal of energies as bare planes.
	Levels, Gain *energy.Constants

	// These have a place for each of the job's arguments, which is nil for a file.
	Clusters []cluster.Source
	Photons  []photon.Source
	Spectra  []*hist.Histogram

	Flat        cluster.Source
	FlatPhotons photon.Source
	FlatFrames  frame.Source
	Tables      *eta.Tables

	Table  *group.Table // for the groups
	Labels *Labels

	Curves, X, Errors *npy.Array // of a fit

	Files []string // that no output may replace, besides the job's own inputs
	Part  *Part    // set for a task of a batch job
	// Kept, if set, takes a stage's outputs, and it is the caller who concludes it.
	Kept  *output.Group
	NoGPU bool // the front end has found none

	learnt *learnt // by AwaitStream
}

// Part is the share of a run that one task does.
type Part struct {
	First, End int // positions in the run
	Before     int // the chosen frames of all tasks before this one, with which the blocks of groups go on
	Origin     shard.Origin
}

// Outputs take a job's results, besides any files that its options name.
type Outputs struct {
	// These are called before the first result, with what is to come.
	Clusters func(layout cluster.Layout, from frame.Info) cluster.Sink
	Frames   func(info frame.Info, unit string) (frame.Sink, error)

	// Start gets the pedestal with which the frames are about to be processed.
	Start func(*pedestal.Pedestal)
	// Pedestal gets one that has corrected itself, after the last frame.
	Pedestal func(*pedestal.Pedestal)

	// Assembly gets the record of the frames behind the results, if those were assembled.
	Assembly func(assembly.Record)

	Events  events.Sink
	Photons func(photons []photon.Photon, most int) error
	// Values takes a histogram's counts, images, or a .npy of fits, a piece at a time.
	Values func(piece []byte, totalBytes int) error
	// Array takes any other result whole, under a name of its own. The array is valid until it returns.
	Array func(name string, a npy.Array) error
}

// load returns an input that is given, and otherwise reads its file once. It
// returns nil if there is neither.
func load[T any](given **T, path string, read func(path string) (T, error)) (*T, error) {
	if *given == nil && path != "" {
		value, err := read(path)
		if err != nil {
			return nil, err
		}
		*given = &value
	}
	return *given, nil
}

// at returns the input that stands in for an argument, or nil.
func at[T any](given []T, argument int) (none T) {
	if argument < len(given) {
		return given[argument]
	}
	return none
}
