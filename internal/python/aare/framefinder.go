package aare

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/python"
	"github.com/sluice-xray/sluice/pedestal"
)

func init() {
	python.Register("frame finder", newFrameFinder)
	python.Register("frame finder pedestal", func(_ *python.Call, args struct{ Finder python.Held[*frameFinder] }) (any, error) {
		return args.Finder.Value.pedestal()
	})
	python.Register("frame finder threshold", func(_ *python.Call, args struct {
		Finder python.Held[*frameFinder]
		Sigma  float64
	}) (any, error) {
		return nil, args.Finder.Value.setThreshold(args.Sigma)
	})
}

// darkSigma is a threshold that nothing reaches, so that a frame updates every pixel.
const darkSigma = 1e9

// frameFinder is the finder for a caller who brings one frame at a time. Its
// threshold is fixed between calls of setThreshold.
type frameFinder struct {
	rule    finder.Rule
	threads int
	warmUp  *warmUp     // until the pedestal is ready
	stage   *finder.CPU // from then on
	slot    pipeline.Slot
	stalls  finder.StallWatch
	number  uint64 // of the last frame that was searched

	toldAbsent, toldStall bool
}

func newFrameFinder(_ *python.Call, args struct {
	Shape frame.Shape
	cluster.Layout
	Sigma            float64
	Samples, Threads int
}) (any, error) {
	const maxSide = 1 << 16
	f := &frameFinder{threads: min(args.Threads, runtime.GOMAXPROCS(0)), rule: finder.Rule{Shape: args.Shape, Size: args.Size,
		Float: args.Type == frame.Float32, Samples: args.Samples, Largest: frame.Detector("").LargestValue(), Period: finder.StallPeriod}}
	switch err := cmp.Or(args.Shape.Check(), cluster.Options{Size: args.Size, Type: args.Type}.Check()); {
	case err != nil:
		return nil, err
	case max(args.Shape.Rows, args.Shape.Cols) > maxSide:
		return nil, fmt.Errorf("frames of %v are past the finder's limit of %d rows or columns", args.Shape, maxSide)
	case args.Samples < pedestal.MinSamples || args.Samples > pedestal.MaxSamples:
		return nil, fmt.Errorf("a pedestal takes from %d to %d samples, not %d", pedestal.MinSamples, pedestal.MaxSamples, args.Samples)
	}
	if err := f.setThreshold(args.Sigma); err != nil {
		return nil, err
	}
	if err := python.CheckBuffers(frame.Info{Name: "frames of " + args.Shape.String(), Shape: args.Shape, Frames: 1}, 1); err != nil {
		return nil, err
	}
	f.slot.Frames.Meta = make([]frame.Meta, 1)
	return python.Object{"finder": python.Hold(f), "dark": python.StepOf(f.addDark), "lacking": python.StepOf(f.lacking), "find": python.StepOf(f.find), "take": python.StepOf(f.take)}, nil
}

func (f *frameFinder) addDark(s *python.Step, pixels []byte, _ uint64) (int, error) {
	if f.stage != nil {
		return 0, f.run(pixels, darkSigma)
	}
	if f.warmUp == nil {
		f.warmUp = startWarmUp(f.rule.Shape, f.rule.Samples)
	}
	if done, err := f.warmUp.add(pixels); !done {
		return 0, err
	}
	p := f.warmUp.pedestal
	s.Warn(f.warmUp.summary.Warnings...)
	_ = f.warmUp.Close()
	f.stalls = finder.NewStallWatch(f.rule, p.Masked())
	f.stage, f.warmUp = finder.NewCPU(f.rule, finder.NewState(p.Mean, p.Noise, p.WarmNoise, p.Step), f.threads, false), nil
	return 0, nil
}

// lacking returns how many more darks the pedestal needs.
func (f *frameFinder) lacking(*python.Step, []byte, uint64) (int, error) {
	switch {
	case f.stage != nil:
		return 0, nil
	case f.warmUp != nil:
		return max(1, f.rule.Samples-f.warmUp.added), nil
	}
	return f.rule.Samples, nil
}

// find returns the number of clusters in a frame, which take then copies.
func (f *frameFinder) find(s *python.Step, pixels []byte, number uint64) (int, error) {
	f.number = number
	if err := f.run(pixels, f.rule.Sigma); err != nil {
		return 0, err
	}
	counts := f.stage.Result(&f.slot).Counts[0]
	if counts.Missing > 0 && !f.toldAbsent {
		f.toldAbsent = true
		s.Warn(fmt.Errorf("frame %d has %s of 0xFFFF, as lost packets leave; here and in later frames they count as absent, not as photons",
			number, words.Count(counts.Missing, "pixel")))
	}
	if first, seen := f.stalls.Seen(); seen && !f.toldStall {
		f.toldStall = true
		s.Warn(fmt.Errorf("%s; take new darks", first.Warning()))
	}
	return int(counts.Clusters), nil
}

func (f *frameFinder) take(_ *python.Step, records []byte, _ uint64) (int, error) {
	return copy(records, f.stage.Result(&f.slot).Data[finder.HeaderBytes:]), nil
}

func (f *frameFinder) run(pixels []byte, sigma float64) error {
	if f.stage == nil || len(pixels) != 2*f.rule.Shape.Pixels() {
		return errors.New("the finder needs a pedestal, and frames of its own shape")
	}
	f.stage.SetSigma(sigma)
	f.slot.Frames.Pixels = pixels
	if err := f.stage.Steps()[0].Do(&f.slot); err != nil {
		return err
	}
	f.stalls.Add(f.number, f.stage.Result(&f.slot).Counts[0])
	return nil
}

// setThreshold makes the threshold sigma times the present noise.
func (f *frameFinder) setThreshold(sigma float64) error {
	if sigma == 0 {
		return errors.New("sigma cannot be 0")
	}
	if err := (cluster.Options{Sigma: sigma}).Check(); err != nil {
		return err
	}
	f.rule.Sigma = sigma
	if f.stage != nil {
		f.stage.RenewGate()
	}
	return nil
}

func (f *frameFinder) pedestal() (any, error) {
	if f.stage == nil {
		return nil, errors.New("the pedestal is not ready")
	}
	state, err := f.stage.State()
	mean, noise := state.MeanAndNoise()
	return python.Object{"mean": python.PlaneOf(mean, f.rule.Shape), "noise": python.PlaneOf(noise, f.rule.Shape)}, err
}

func (f *frameFinder) Close() error {
	switch {
	case f.warmUp != nil:
		return f.warmUp.Close()
	case f.stage != nil:
		return f.stage.Close()
	}
	return nil
}
