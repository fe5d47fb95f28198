package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/pedestal"
)

// flatField is what the option flat of Find names: clusters, frames, or nothing.
type flatField struct {
	clusters cluster.Source
	frames   frame.Source
}

func (s *search) prepareImaging() (err error) {
	f, sensor := s.job, &sensor{s.sensor, errors.New(s.info.Name)}
	if s.whole == Awaited {
		sensor, s.trial = &s.expected, s.tryLearning
	}
	if f.Flat != nil {
		shape, err := s.openFlat(f.Flat)
		if err != nil {
			return err
		}
		if err := sensor.agree(errors.New(f.Flat.String()), shape); err != nil {
			return err
		}
	}
	if err := s.placeGain(); err != nil {
		return err
	}
	if s.imaging, err = s.openImaging(f.Placing, f.Image, s.options.Compute, sensor); err != nil {
		return err
	}
	if s.imaging.sorter, err = s.sorter(f.Grouping); err != nil {
		return err
	}
	run := placedRun{name: s.info.Name, sensor: cmp.Or(sensor.shape, s.info.Shape), frames: s.info.Frames, pulseStep: survey.Losses{}.Totals(s.info).PulseStep}
	run.Unit = s.imaging.unitOf(s.layout)
	if err := s.imaging.create(run); err != nil {
		return err
	}
	return s.checkFits(f.Image, s.imaging.bytes()*groupsSoFar(s.imaging.sorter))
}

func (s *search) openFlat(files paths.List) (shape frame.Shape, err error) {
	if s.in.FlatPhotons != nil {
		return shape, Usagef("%w must be clusters or frames, not photons", named("flat"))
	}
	if kind, _ := format.KindOf(files[0]); s.in.FlatFrames == nil && (kind == format.Clusters || kind == format.Photons) || s.in.Flat != nil {
		s.flat.clusters, shape, err = s.openFlatClusters(files, format.ClusterOptions{})
		return shape, err
	}
	if s.flat.frames, err = s.arranged(s.in.FlatFrames); err != nil {
		return shape, err
	}
	if s.flat.frames == nil {
		if s.flat.frames, err = s.openBeside(files); err != nil {
			return shape, err
		}
	}
	s.flat.frames = s.ofDataKind(s.flat.frames)
	s.protect(s.flat.frames.Info().Files...)
	return s.flat.frames.Info().Shape, s.info.CheckSamePixels(s.flat.frames.Info())
}

// learn readies the imaging for the run's frames.
func (s *search) learn(ctx context.Context, start *pedestal.Pedestal) (err error) {
	whole := s
	if s.in.Part != nil {
		if whole, start, err = s.wholeJob(ctx); err != nil {
			return err
		}
	}
	if s.flat.frames != nil {
		s.flat.frames = whole.ofOneGain(s.flat.frames)
	}
	own := &eta.Frames{Source: whole.ofOneGain(whole.data), Pedestal: start, Options: s.options, Peek: whole.peekAhead}
	from, err := s.teacher(ctx, own)
	if err == nil {
		err = s.imaging.learn(ctx, from, s.layout)
	}
	if err == nil {
		err = s.imaging.begin(0)
	}
	if err != nil || s.imaging.imager == nil || s.whole == Awaited {
		return err
	}
	return s.imaging.imager.Adapt(ctx, own)
}

// mostHeldBytes bounds the frames that a stream is held up for, to learn from.
const mostHeldBytes = 1 << 30

func (s *search) peekAhead(ctx context.Context, first, end int) (frame.Source, error) {
	if s.streamed {
		end = min(end, max(mostHeldBytes/s.info.FrameBytes(), 1))
	}
	frames, err := s.peek(ctx, min(first, end), end)
	if err != nil {
		return nil, err
	}
	return s.ofOneGain(frames), nil
}

// teacher returns the flat field, or else the run's own frames.
func (s *search) teacher(ctx context.Context, own *eta.Frames) (teacher, error) {
	method := s.imaging.options.MethodFor(s.layout)
	if t := s.imaging.tables; t != nil {
		method = t.Description().Method
	}
	switch {
	case s.flat.frames != nil && method == eta.Resolve:
		return rawFrames{&eta.Frames{Source: s.flat.frames, Pedestal: own.Pedestal, Options: s.options}, s.warn}, nil
	case s.flat.frames != nil:
		if err := s.findFlat(ctx, own.Pedestal); err != nil {
			return nil, fmt.Errorf("finding the photons of the flat field: %w", err)
		}
	case s.flat.clusters == nil:
		return rawFrames{own, s.warn}, nil
	}
	return storedClusters{s.flat.clusters}, nil
}

// tryLearning learns before a stream's first frame. What clusters teach serves all its acquisitions. The
// frames of a flat field are searched again for each, from the pedestal that the acquisition starts with.
func (s *search) tryLearning(ctx context.Context) (err error) {
	if s.job.Flat == nil && s.job.Tables == "" {
		return nil // each acquisition teaches itself
	}
	start := cmp.Or(s.pedestal, s.in.Pedestal)
	if s.flat.frames != nil && start == nil {
		first, _ := frame.Slice(s.flat.frames, 0, pedestal.DefaultSamples)
		s.options.Threshold, s.options.RecoverAfter = pedestal.Auto, 0
		if start, _, err = pedestal.Measure(ctx, first, pedestal.Options{Lit: true, Mask: s.mask, Compute: s.compute()}); err != nil {
			return context.Cause(ctx) // it takes the stream's own pedestal to tell
		}
	}
	if s.expected.shape == (frame.Shape{}) && s.flat.clusters != nil {
		if s.imaging.options.Shape, err = reach(ctx, []cluster.Source{s.flat.clusters}); err != nil {
			return err
		}
	}
	gainsVary := s.in.Gain != nil && (s.in.Gain.HighGain != nil || s.in.Gain.Cells != nil) // with what the stream's headers say
	if err = s.learn(ctx, start); err == nil && s.flat.frames == nil && !gainsVary {
		s.in.learnt = &s.imaging.learnt
	}
	return err
}

// findFlat puts the flat field's clusters in a hidden file beside an output, since they are read more than once.
func (s *search) findFlat(ctx context.Context, start *pedestal.Pedestal) error {
	scratch, err := os.MkdirTemp(filepath.Dir(cmp.Or(s.job.Image, s.job.Photons, s.job.PhotonCounts, s.Output, os.TempDir()+"/")), ".sluice-*.partial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) // the open file outlives its name, so not even a kill leaves it behind
	path, info, o := filepath.Join(scratch, "flat.clust"), s.flat.frames.Info(), s.options
	out, err := format.CreateClusters(path, o.Output(info), format.CreateOptions{})
	if err != nil {
		return err
	}
	defer out.Close()
	o.Compute.Progress = s.env.Progress("flat field", info.Frames)
	summary, err := cluster.Find(ctx, s.flat.frames, start, out, o)
	if err != nil {
		return err
	}
	s.warn(summary.Warnings...)
	if err := out.Commit(format.Description{}); err != nil {
		return err
	}
	clusters, _, err := s.openClusters(path, nil, format.ClusterOptions{})
	s.flat.clusters = namedSource{clusters, s.job.Flat.String()}
	return err
}

type namedSource struct {
	cluster.Source
	name string
}

func (s namedSource) Name() string { return s.name }
