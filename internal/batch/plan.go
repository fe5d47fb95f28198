package batch

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/pedestal"
)

// newPlan returns a plan without tasks, with the fingerprints of the settings and of the files that they name.
func (s *submission) newPlan() (*shard.Plan, error) {
	start, err := job.Fingerprints(s.stage)
	if err != nil {
		return nil, err
	}
	settings := job.Settings(s.stage)
	s.leaveOutPaths(settings)
	all := s.inFixedOrder(settings)
	if len(settings) > 0 {
		all = append(all, settings)
	}
	return shard.NewPlan(all, start), nil
}

// leaveOutPaths takes out of the settings the names of further outputs, and of inputs that are known by their contents.
func (s *submission) leaveOutPaths(settings map[string]any) {
	for _, p := range s.products {
		if p.Option != "output" {
			settings[p.Option], settings["outputs"] = p.Extension, len(s.products)
		}
	}
	for _, name := range []string{"flat", "tables", "regions"} {
		if settings[name] != nil {
			settings[name] = true
		}
	}
}

// isPlannedWithTrack says whether a saved plan has these settings but for a threshold that
// is left out here, and is track there. So are the plans of releases whose default that was.
func (s *submission) isPlannedWithTrack(saved *shard.Plan) bool {
	if s.Darks == nil || s.Darks.Threshold != "" {
		return false
	}
	s.Darks.Threshold = pedestal.Track
	defer func() { s.Darks.Threshold = "" }()
	plan, err := s.newPlan()
	return err == nil && plan.Settings == saved.Settings
}

// inFixedOrder takes out of the settings those whose place and form in the fingerprint are part of the plan's format.
func (s *submission) inFixedOrder(settings map[string]any) []any {
	var own any = fmt.Sprintf("%T", s.stage)
	placed := "samples common_mode detector dataset shape dtype join pixel_map gap_pixels roi_index"
	switch stage := s.stage.(type) {
	case *job.Find:
		o := stage.Options()
		own, placed = []any{o.Output(frame.Info{}), o.Sigma, o.Threshold, o.RecoverAfter}, placed+" size values sigma threshold recover recover_after"
	case *job.Hist:
		own, placed = []any{stage.Axis(), fmt.Sprint(stage.GateName())}, placed+" bins range gate threshold"
	}
	for name := range strings.FieldsSeq(placed) {
		delete(settings, name)
	}
	darks, reading := cmp.Or(s.Darks, new(job.Darks)), struct {
		Detector  frame.Detector
		Dataset   string
		Shape     job.Shape
		Dtype     frame.Type
		Join      string
		PixelMap  string
		GapPixels bool
		ROIIndex  int
	}{s.Detector, s.Dataset, s.Shape, s.Dtype, s.Join, s.PixelMap, s.GapPixels, s.ROIIndex}
	return []any{own, darks.Samples, darks.CommonMode, reading, s.Shards, len(s.runs), s.Frames.First}
}

// makePlan opens every run, so that what would fail in each task fails here.
func (s *submission) makePlan(ctx context.Context) (err error) {
	if s.plan, err = s.newPlan(); err != nil {
		return err
	}
	var first, placed frame.Info // placed is the first to state a geometry
	for i, paths := range s.runs {
		info, err := s.addRun(paths)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if i == 0 {
			first = info
		} else if info.Shape != first.Shape || info.Type != first.Type {
			return fmt.Errorf("%s holds %v %s frames, but %s holds %v %s frames", info.Name, info.Shape, info.Type, first.Name, first.Shape, first.Type)
		}
		if placed.Geometry == (frame.Geometry{}) {
			placed = info
		} else if err := placed.CheckSamePixels(info); err != nil {
			return err
		}
		s.env.Warn(info.Warnings...)
		s.inputs = append(s.inputs, info.Files...)
	}
	return s.plan.Check()
}

func (s *submission) addRun(paths []string) (frame.Info, error) {
	run, err := s.Open(paths...)
	if err != nil {
		return frame.Info{}, err
	}
	defer run.Close()
	warnings, err := s.Frames.Within(run.Info().Name, run.Info().Frames)
	if err != nil {
		return frame.Info{}, err
	}
	s.env.Warn(warnings...)
	chosen, err := s.Frames.Of(run)
	if err != nil {
		return frame.Info{}, err
	}
	return chosen.Info(), s.plan.Add(run, s.Frames.First, s.Frames.First+chosen.Info().Frames, s.Shards, s.period)
}

// rehearse refuses inputs that the tasks would refuse, and an output that the merge would.
func (s *submission) rehearse() error {
	run, err := s.Open(s.runs[0]...)
	if err != nil {
		return err
	}
	defer run.Close()
	_, err = job.Rehearse(s.stage, s.env, job.Inputs{Frames: run, Files: s.inputs}, job.Outputs{})
	return err
}
