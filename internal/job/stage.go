package job

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Stage is a job that takes frames in order.
type Stage interface {
	Job
	Traits() Traits
	// Split refuses options that tasks cannot follow, with each run cut into so
	// many shards. It returns the period in frames at whose start a shard must begin, or 0.
	Split(shards int) (period int, err error)
	// prepare does all that can fail before the first frame, and returns the rest.
	prepare(r *stageRun) (work, error)
}

type work func(ctx context.Context) (Report, error)

// Traits is what live and batch jobs need to know of a stage. Its pointers lead into the stage's options.
type Traits struct {
	*Common
	Darks         *Darks    // nil if the stage takes no pedestal
	NeedsPedestal bool      // so the first frames serve, unless the options name darks
	Plain         bool      // the pedestal does not correct itself, whatever the threshold
	Outputs       []*string // besides the main one and the trace
	Companions    []string  // files that come with the main output, besides its JSON
	Sources       []string  // the files that decide the result, besides the frames, the darks and the mask
	Activity      string    // in words, such as "finding clusters"
	Extension     string    // of the part that a task writes
}

// darks returns the options of the pedestal, with the threshold that applies.
func (t Traits) darks() Darks {
	d := *t.Darks
	if t.Plain && !d.Threshold.IsPlain() {
		d.Threshold = pedestal.Track
	}
	return d
}

// incidental names the options that cannot change what a stage makes of its
// inputs, and those whose files are known by their contents.
var incidental = []string{"device", "threads", "batch", "explain", "trace", "output", "force", "data", "frames", "dark", "pedestal", "mask", "gain", "noise_map"}

// Settings returns the options that decide a stage's result, and are not zero.
// A new option is among them unless it is listed as incidental.
func Settings(s Stage) map[string]any {
	decoded := func(options any) (values map[string]any) {
		text, err := json.Marshal(options)
		if err == nil {
			err = json.Unmarshal(text, &values)
		}
		if err != nil {
			panic(err) // Check has refused what is not a number
		}
		return values
	}
	settings, zero := decoded(s), decoded(reflect.New(reflect.TypeOf(s).Elem()).Interface())
	maps.DeleteFunc(settings, func(name string, value any) bool {
		return slices.Contains(incidental, name) || reflect.DeepEqual(value, zero[name])
	})
	switch s := s.(type) {
	case *Events:
		settings["threshold"] = s.rule()
	case *Energy:
		// Stored plans and parts that name no threshold are of a fixed pedestal.
		if settings["threshold"] = s.rule(); s.Threshold.IsPlain() {
			delete(settings, "threshold")
		}
	}
	return settings
}

// stageRun is a run with its frames open.
type stageRun struct {
	*run
	*Common
	whole, data frame.Source // data is the chosen frames
	first       int          // their position in the whole
	info        frame.Info   // of data
	sensor      frame.Shape  // zero while a stream is awaited
	streamed    bool
	rehearsal   bool
	stage       Stage // nil in a job that is none
	trace       *output.File
	preview     preview
	expected    sensor                          // of an awaited stream, as far as the other inputs show
	trial       func(ctx context.Context) error // what else may be tried while a stream is awaited

	darks       Darks
	darkFrames  frame.Source
	mask        frame.Mask
	pedestal    *pedestal.Pedestal
	provisional bool // the start needed more frames than the run has, so a later run is to start anew
}

// runStage is the Run of every stage.
func runStage(ctx context.Context, s Stage, env Env, in Inputs, out Outputs) (Report, error) {
	r := &stageRun{run: begin(env, in, out, s.Traits().Force).together(), Common: s.Traits().Common}
	defer r.close()
	finish, err := r.prepare(s)
	if err != nil {
		return nil, err
	}
	return finish(ctx)
}

// Rehearse does all of a stage that can fail before the first frame, and leaves
// no output. It returns the inputs with those that it read, and with all their files.
func Rehearse(s Stage, env Env, in Inputs, out Outputs) (Inputs, error) {
	return rehearse(s, env, in, out, func(*stageRun) error { return nil })
}

func rehearse(s Stage, env Env, in Inputs, out Outputs, then func(*stageRun) error) (Inputs, error) {
	r := &stageRun{run: begin(env, in, out, s.Traits().Force).together(), Common: s.Traits().Common, rehearsal: true}
	defer r.close()
	_, err := r.prepare(s)
	if err == nil {
		err = then(r)
	}
	r.in.Files = r.policy.Inputs
	return r.in, err
}

func (r *stageRun) prepare(s Stage) (work, error) {
	r.stage = s
	if err := r.openFrames(); err != nil {
		return nil, err
	}
	if gain := r.given.Gain; gain != nil && r.sensor != (frame.Shape{}) {
		if err := assembly.CheckMadeFrom(gain.Name, gain.Geometry, r.info); err != nil {
			return nil, err
		}
	}
	for _, name := range s.Traits().Sources {
		r.protect(format.FileOf(name))
	}
	if t := s.Traits(); t.Darks != nil {
		if err := r.openDarks(t.darks()); err != nil {
			return nil, err
		}
	}
	finish, err := s.prepare(r)
	if err != nil {
		return nil, err
	}
	r.trace, err = r.create(r.Trace)
	return finish, err
}

// tryEmpty has a rehearsal run the library on none of the frames, so that the library makes its own checks.
func (r *stageRun) tryEmpty(process func(ctx context.Context, none frame.Source, o compute.Options) error) error {
	if !r.rehearsal || r.streamed {
		return nil
	}
	none, err := frame.Slice(r.data, 0, 0)
	if err != nil {
		return err
	}
	return process(context.Background(), none, compute.Options{Device: compute.CPU, Threads: 1})
}

func (r *stageRun) openFrames() (err error) {
	if r.whole, err = r.arranged(r.in.Frames); err != nil {
		return err
	}
	if r.whole == nil {
		if r.whole, err = r.Open(r.Data...); err != nil {
			return err
		}
		r.keep(r.whole)
	}
	if r.calibrating() == nil {
		if err := r.whole.Info().CheckShared(); err != nil {
			return err
		}
	}
	r.protect(r.whole.Info().Files...)
	chosen := r.Frames
	if part := r.in.Part; part != nil {
		chosen = FrameRange{true, part.First, part.End}
	}
	r.data, r.first, r.streamed = r.whole, chosen.First, r.whole.Info().Frames == frame.Endless
	if !r.streamed && !r.rehearsal && r.in.Part == nil { // a batch job checks its runs as it plans
		if err := r.checkRange(chosen, r.whole.Info().Name, r.whole.Info().Frames); err != nil {
			return err
		}
	}
	if !r.streamed {
		if r.data, err = chosen.Of(r.whole); err != nil {
			return err
		}
	}
	r.info = r.data.Info()
	r.preview.stream, _ = r.data.(Previewer)
	r.sensor, r.info.Shape = r.info.Shape, cmp.Or(r.info.Shape, frame.Shape{Rows: 1, Cols: 1})
	if r.sensor != (frame.Shape{}) {
		r.behind = framesBehind{name: r.info.Name, geometry: r.info.Geometry}
	}
	return nil
}

// openBeside opens other frames of the same detector, such as darks.
func (r *stageRun) openBeside(files paths.List) (frame.Source, error) {
	reading := r.Reading
	if r.streamed && !format.HasRawRun(files) {
		reading.PixelMap = "" // a recording is in order already
	}
	src, err := reading.Open(files...)
	if err != nil && reading != reading.unassembled() { // they may be assembled already, and not say so
		if bare, bareErr := reading.unassembled().Open(files...); bareErr == nil && (r.streamed || bare.Info().Shape == r.sensor) {
			src, err = bare, nil
		} else if bareErr == nil {
			_ = bare.Close()
		}
	}
	if err == nil {
		r.keep(src)
	}
	return src, err
}

// processing starts an activity over the chosen frames, and returns its options.
func (r *stageRun) processing(activity string) compute.Options {
	o, total := r.compute(), r.info.Frames
	if r.streamed {
		total = -1
	}
	o.Progress = r.env.Progress(activity, total)
	return o
}

// finish writes the trace and names all outputs. It returns the part of the report about time.
func (r *stageRun) finish(line *timeline.Timeline) (Timing, error) {
	t := timingOf(line.Frames, line.Wall)
	if r.Explain {
		t.Explain = new(line.Explain())
	}
	if r.trace != nil {
		if err := line.WriteTrace(r.trace); err != nil {
			return t, err
		}
		if err := output.Commit(r.trace); err != nil {
			return t, err
		}
	}
	return t, r.commit()
}
