package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/region"
)

// counter is a histogram that is ready for the frames of its run.
type counter struct {
	*hist.Filler
	settings map[string]any
	readout  *readoutReport
	fill     func() (*hist.Summary, error)
}

// counterMaker takes options without a pedestal, whose range may still be open.
type counterMaker func(ctx context.Context, o hist.Options, counted *atomic.Int64) (counter, error)

func (h *Hist) prepare(r *stageRun) (_ work, err error) {
	if h.Lone {
		return nil, errNotPhotons(h.Data[0])
	}
	if h.ClusterReading != (ClusterReading{}) {
		return nil, fmt.Errorf("%s is not a file of clusters, so %w and %w do not apply", h.Data[0], named("size"), named("salvage"))
	}
	o := hist.Options{Axis: h.Axis(), Compute: r.compute()}
	if o.Regions, err = h.regionsOfFrames(r); err != nil {
		return nil, err
	}
	if o.Groups, err = r.sorter(h.Grouping); err != nil {
		return nil, err
	}
	newCounter, err := h.prepareCounter(r)
	if err != nil {
		return nil, err
	}
	d := o.Describe(r.info)
	out, err := h.create(r.run, d)
	// Said before the darks are read. A GPU says it when it starts, and may hold what the host cannot.
	// The rehearsal of a task may be on another machine.
	onHost := h.Device == compute.CPU || r.out.Values != nil || r.in.NoGPU || o.Groups != nil || len(h.Gain) > 0
	if err == nil && (!r.rehearsal || r.streamed) && onHost {
		err = d.Reserve(o.Groups, out.copies(d))
	}
	return func(ctx context.Context) (Report, error) { return h.countFrames(ctx, r, o, newCounter, out) }, cmp.Or(err, r.checkFits(h.Output, out.leastBytes))
}

// regionsOfFrames returns nil for a spectrum of each pixel. The whole sensor stands in for the regions of a stream that is awaited.
func (h *Hist) regionsOfFrames(r *stageRun) (*region.Set, error) {
	frames := r.info
	frames.Shape = r.sensor
	regions, err := r.loadRegions(h.Regions, frames)
	if regions == nil && (h.Sensor || h.hasRegions()) {
		regions = region.Whole(r.info.Shape)
	}
	return regions, err
}

func (h *Hist) prepareCounter(r *stageRun) (counterMaker, error) {
	if c := h.calibrating(); c != nil {
		r.protect(WithSidecars(h.Gain...)...)
		converting := energy.Options{Threshold: h.Threshold, Mask: r.mask}
		constants, err := c.prepare(r, converting)
		return func(ctx context.Context, o hist.Options, counted *atomic.Int64) (counter, error) {
			return h.energyCounter(ctx, r, constants, converting, o, counted)
		}, err
	}
	return func(ctx context.Context, o hist.Options, counted *atomic.Int64) (counter, error) {
		return h.valueCounter(ctx, r, o, counted)
	}, r.loadPedestal()
}

func (h *Hist) valueCounter(ctx context.Context, r *stageRun, o hist.Options, counted *atomic.Int64) (c counter, err error) {
	o.Threshold, o.Gate = h.Threshold, h.Gate
	if o.Pedestal, err = r.start(ctx); err != nil {
		return c, err
	} else if o.Pedestal == nil {
		o.Mask = r.mask
	}
	if !h.Range.given() {
		if o.Axis, err = r.guessAxis(ctx, r.info, o, func(piece frame.Source) (frame.Source, error) { return piece, nil }); err != nil {
			return c, err
		}
	}
	o.Compute = r.counting(counted)
	filler, err := hist.NewFiller(r.data, o)
	return counter{filler, h.settings(r.run, r.first, o.Pedestal), readoutReportOf(o.Pedestal), func() (*hist.Summary, error) { return filler.Fill(ctx, r.data) }}, err
}

// counting starts that activity, and keeps the number of its frames.
func (r *stageRun) counting(counted *atomic.Int64) compute.Options {
	o := r.processing("counting")
	advance := o.Progress
	o.Progress = func(done int) {
		counted.Store(int64(done))
		advance(done)
	}
	return o
}

// guessAxis takes the frames as they are counted, and what makes such frames of the run's.
func (r *stageRun) guessAxis(ctx context.Context, counted frame.Info, o hist.Options, convert func(frame.Source) (frame.Source, error)) (hist.Axis, error) {
	position := 0
	return hist.GuessStreamAxis(counted, func(frames int) (frame.Source, error) {
		position += frames
		piece, err := r.peek(ctx, position-frames, position)
		if err != nil {
			return nil, err
		}
		return convert(piece)
	}, o)
}

func (h *Hist) countFrames(ctx context.Context, r *stageRun, o hist.Options, newCounter counterMaker, out *histOutput) (Report, error) {
	var counted atomic.Int64
	c, err := newCounter(ctx, o, &counted)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	const edgeBytes = 32
	stopCheckpoints := r.keepCheckpoints(ctx, checkpointed{h.Output, out.leastBytes, edgeBytes * h.Bins, counted.Load, h.copying(c.Filler, maps.Clone(c.settings))})
	summary, err := c.fill()
	stopCheckpoints()
	if err != nil {
		return nil, err
	}
	r.warn(summary.Warnings...)
	r.carry(summary.Pedestal, summary.Corrections)
	if err := r.concludeGroups(o.Groups, summary.Losses); err != nil {
		return nil, err
	}
	d, err := c.ReadBytes(out.begin, func(counts []byte) error { return out.write(ctx, counts) })
	if err != nil {
		return nil, err
	}
	report := h.report(r.run, d, summary.Backend)
	report.Corrections, report.Readout = summary.Corrections, c.readout
	if out.file != nil && !r.streamed {
		r.sign()
		if c.settings["origin"], err = r.origin(); err != nil {
			return nil, err
		}
	}
	if err := out.commit(report, c.settings); err != nil {
		return nil, err
	}
	report.Timing, err = r.finish(summary.Timeline)
	return report, err
}
