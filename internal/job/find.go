package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/cellgain"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/internal/kernel/health"
	"github.com/sluice-xray/sluice/pedestal"
)

// Find finds the photons in frames, and may place them as Image does.
type Find struct {
	Common `set:"output=The clusters to write: .clust, .parquet, .npy or .h5."`
	Darks
	Image string `json:"image" placeholder:"IMAGE" help:"Make an image as sluice image does, with or without a file of clusters."`

	Size         int        `json:"size" default:"3" placeholder:"3|5|7|9" help:"The window's side, in pixels."`
	Sigma        float64    `json:"sigma" default:"5" help:"The threshold, in units of a pixel's noise."`
	Values       frame.Type `json:"values" placeholder:"TYPE" help:"The type of the clusters' values: int32, or float32 (the default for calibrated frames)."`
	Recover      bool       `json:"recover" help:"With a plain threshold, restart the pedestal of a pixel that has stopped following."`
	RecoverAfter int        `json:"recover_after" placeholder:"N" help:"Recover after a period of N frames without an update (default: 256)."`
	WriteMask    string     `json:"write_mask" placeholder:"OUT.npy" help:"Write a mask of the hot, stuck, dead and already masked pixels."`

	Placing `group:"Placing photons"`
	// ToMemory is set by a front end that takes the image as Outputs.Values, and so needs no file.
	ToMemory bool `json:"-" kong:"-"`

	allRuns []string // of the batch job whose task this is
}

func (f *Find) places() bool { return f.ToMemory || f.wanted(f.Image) }

// Options returns those of the finder.
func (f *Find) Options() cluster.Options {
	o := cluster.Options{Size: f.Size, Type: f.Values, Sigma: f.Sigma, Threshold: f.Measuring.rule(), RecoverAfter: f.RecoverAfter, Compute: f.compute()}
	if f.Recover {
		o.RecoverAfter = cmp.Or(f.RecoverAfter, cluster.UsualRecoverAfter)
	}
	return o
}

// Check implements Job.
func (f *Find) Check() error {
	switch err := cmp.Or(f.checkOne(), f.checkGroupsHaveImage(f.Image != "" || f.ToMemory, "image")); {
	case err != nil:
		return err
	case !reflect.ValueOf(f.Placing).IsZero() && !f.places():
		return Usagef("%w, %w, %w and the other options for placing photons leave the clusters as they are; they need %w, %w, %w or %w",
			named("flat"), named("energy"), named("gain"), named("image"), named("photons"), named("photon-counts"), named("write-tables"))
	case f.Size == 0 || f.Sigma == 0:
		return Usagef("%w and %w cannot be 0", named("size"), named("sigma"))
	}
	return cmp.Or(Usage(f.Options().Check()), output.CheckName(f.WriteMask, "a mask", ".npy"),
		f.checkCommon(append(f.outputs(f.Image), f.WriteMask)...), f.checkPlacing())
}

// Traits implements Stage.
func (f *Find) Traits() Traits {
	return Traits{Common: &f.Common, Darks: &f.Darks, NeedsPedestal: true, Outputs: []*string{&f.Image, &f.Photons, &f.PhotonCounts, &f.WriteTables, &f.WriteMask},
		Sources: f.sources(), Activity: "finding clusters", Extension: ".clust"}
}

// sources leaves out the flat field, which may be a run of frames.
func (f *Find) sources() []string {
	return slices.DeleteFunc(append(f.tableFiles(), f.Gain, f.Tables), func(path string) bool { return path == "" })
}

// Run implements Job. Its report is a *FindReport.
func (f *Find) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	return runStage(ctx, f, env, in, out)
}

// search is a run of the finder, and the sink of its clusters.
type search struct {
	*stageRun
	job     *Find
	options cluster.Options
	layout  cluster.Layout
	flat    flatField
	sinks   []cluster.Sink

	clusters *format.ClusterWriter // nil without an output
	imaging  *imaging              // nil unless photons are placed
	maskFile planeFile

	absences cluster.Absences // or nil

	cellGains *cellgain.Gains // nil unless each storage cell has its own
}

func (f *Find) newSearch(r *stageRun) (*search, error) {
	s := &search{stageRun: r, job: f, options: f.Options(), layout: f.Options().Output(r.info)}
	s.options.Type = s.layout.Type // for the flat field too
	return s, r.loadPedestal()
}

func (f *Find) prepare(r *stageRun) (work, error) {
	if !f.writes() && r.out.Clusters == nil && !f.ToMemory {
		return nil, Usagef("give %w with the clusters to write, or %w or %w", named("output"), named("image"), named("photons"))
	}
	s, err := f.newSearch(r)
	if err != nil {
		return nil, err
	}
	if f.places() {
		if err := s.prepareImaging(); err != nil {
			return nil, err
		}
	}
	if f.Output != "" {
		if s.clusters, err = format.CreateClusters(f.Output, s.layout, r.createOptions()); err != nil {
			return nil, err
		}
		r.keep(s.clusters)
		s.sinks = append(s.sinks, s.clusters)
	}
	s.maskFile, err = r.createPlane(f.WriteMask)
	return s.find, err
}

func (f *Find) writes() bool { return cmp.Or(f.Output, f.Image, f.Photons, f.PhotonCounts) != "" }

// startFinding returns the first pedestal, and chooses the gains.
func (s *search) startFinding(ctx context.Context) (*pedestal.Pedestal, error) {
	start, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	first, err := s.firstReadout(ctx, steadyFrames)
	if err != nil {
		return nil, err
	}
	s.behind.highGain = *cmp.Or(first.highGain, &start.Readout.HighGain)
	return start, s.chooseGain(ctx, start)
}

func (s *search) find(ctx context.Context) (Report, error) {
	start, err := s.startFinding(ctx)
	if err != nil {
		return nil, err
	}
	// The fingerprints can take as long as a short run, so they are taken beside it.
	var origin shard.Origin
	var originErr error
	var fingerprinting parallel.Group
	defer fingerprinting.Wait()
	if s.job.writes() {
		fingerprinting.Go(func() { origin, originErr = s.origin() })
	}
	if s.imaging != nil {
		if err := s.learn(ctx, start); err != nil {
			return nil, err
		}
	}
	s.describeAhead(s.settings(start, shard.Origin{}))
	if s.out.Clusters != nil {
		s.sinks = append(s.sinks, s.out.Clusters(s.layout, s.info))
	}
	var record recording
	if s.job.Photons != "" || s.clusters != nil {
		s.absences = &record
	}
	summary, err := s.process(ctx, s.ofOneGain(s.data), start)
	fingerprinting.Wait()
	if err := cmp.Or(err, originErr); err != nil {
		return nil, err
	}
	s.carry(summary.Pedestal, summary.Corrections)
	record.Frames = summary.Frames
	report := s.report(summary, origin)
	return report, s.commit(ctx, report, record.Record)
}

// process takes the frames through the finder, and through the imager if there is one.
func (s *search) process(ctx context.Context, data frame.Source, start *pedestal.Pedestal) (*cluster.Summary, error) {
	o := s.options
	o.Compute, o.Absences = s.processing("photons"), s.absences
	if s.imaging == nil || s.imaging.imager == nil {
		return cluster.Find(ctx, data, start, s, o)
	}
	var frames atomic.Int64
	advance := o.Compute.Progress
	o.Compute.Progress = func(done int) {
		frames.Store(int64(done))
		advance(done)
	}
	defer s.keepGroupCheckpoints(ctx, s.imaging.checkpointed(&frames), s.imaging.sorter)()
	var clusters cluster.Sink
	if len(s.sinks) > 0 {
		clusters = s
	}
	return s.imaging.imager.Find(ctx, &eta.Frames{Source: data, Pedestal: start, Options: o}, clusters)
}

func (s *search) Write(b *cluster.Batch) error {
	for _, sink := range s.sinks {
		if err := sink.Write(b); err != nil {
			return err
		}
	}
	return nil
}

// commit finishes the files, and completes the report.
func (s *search) commit(ctx context.Context, r *FindReport, absences absence.Record) (err error) {
	for _, warning := range r.Summary.Warnings {
		if errors.As(warning, new(health.BadPixels)) && s.maskFile.values == nil {
			warning = fmt.Errorf("%w; %w marks bad pixels for the mask of a later run", warning, named("write-mask"))
		}
		s.warn(warning)
	}
	if m := s.imaging; m != nil {
		m.absences = absences
		if m.ofClusters, m.lost, m.foundIn = r.PileUp, r.Summary.Losses, s.foundIn(r.Settings.Origin); s.in.Part != nil {
			m.report.Data, m.report.Reading, m.report.Origin, m.foundIn = s.Data, r.Settings.Reading, r.Settings.Origin, nil
		}
		if err := m.conclude(); err != nil {
			return err
		}
	}
	if s.sign(); s.clusters != nil {
		stored := r.Outcome
		stored.Absences = absences.IfAny()
		if err := s.clusters.Commit(format.Description{Shape: r.Shape, Settings: r.Settings, Summary: stored}); err != nil {
			return err
		}
		s.warn(s.clusters.Warnings()...)
	}
	if s.imaging != nil {
		if err := s.imaging.write(ctx); err != nil {
			return err
		}
		r.Imaging, r.Learnt = &s.imaging.report, s.imaging.tables
		r.ImageGroups = s.imaging.groups
	}
	if s.maskFile.values != nil {
		if err := commitPlane(s.maskFile, r.Shape, r.BadPixels()); err != nil {
			return err
		}
	}
	r.Timing, err = s.finish(r.Summary.Timeline)
	return err
}
