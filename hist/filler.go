package hist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/autopedestal"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	kernel "github.com/sluice-xray/sluice/internal/kernel/hist"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Filler fills a histogram from frames. ReadOut, ReadBytes and Histogram may be called at
// any time, from another goroutine during Fill too, and see whole batches.
type Filler struct {
	options     Options
	first       frame.Info // of the prepared source
	masked      []bool     // all pixels that are not counted
	perFrame    Totals     // in which InRange is all values that are counted
	description Description
	stage       kernel.Stage
	auto        *autopedestal.Run // nil unless the pedestal corrects itself

	mutex  sync.Mutex
	closed bool
	source frame.Info
	losses survey.Tally // of the last Fill
	groups []int        // of the frames of a batch
	// Raw integers have no value to spare for "absent". So a lost pixel is counted as all
	// ones, and taken back out on reading. This has their number in each spectrum, by group.
	lost map[int][]int64
}

// NewFiller returns a Filler for frames like those of src, whose length chooses
// the device where the options leave that open. On a GPU it may read the first
// three frames, to learn how to pack them. Close it when done.
func NewFiller(src frame.Source, o Options) (*Filler, error) { return newFiller(src, o, nil) }

func newFiller(src frame.Source, o Options, noGain []bool) (*Filler, error) {
	o.Mask = o.Mask.With(src.Info())
	prepared := o.prepared(src)
	info, d := prepared.Info(), o.Describe(src.Info())
	if err := cmp.Or(info.Shape.Check(), d.check(), o.checkFor(info)); err != nil {
		return nil, err
	}
	config := o.config(info.Shape)
	f := &Filler{options: o, first: info, source: info, masked: config.Masked, description: d, lost: map[int][]int64{}}
	config.Around = f.count
	if o.follows() {
		f.auto = autopedestal.Begin(o.Pedestal, info, o.Mask)
		config.Followed = &f.auto.Run
		for i, level := range f.auto.Level {
			f.masked[i] = math.IsNaN(level)
		}
	}
	f.leaveOut(noGain)
	var err error
	if config.Groups, err = f.reserve(); err != nil {
		return nil, err
	}
	if f.stage, err = kernel.Start(prepared, config, o.Compute); err != nil {
		return nil, err
	}
	return f, nil
}

// leaveOut masks the pixels that are in no region or have no gain, and counts what a frame has of each.
func (f *Filler) leaveOut(noGain []bool) {
	for pixel, masked := range f.masked {
		times, t := int64(1), &f.perFrame
		if f.options.Regions != nil {
			times = int64(len(f.options.Regions.Of(pixel)))
		}
		switch f.masked[pixel] = true; {
		case times == 0:
			t.Elsewhere++
		case masked:
			t.Masked += times
		case noGain != nil && noGain[pixel]:
			t.NoGain += times
		default:
			f.masked[pixel], t.InRange = false, t.InRange+times
		}
	}
}

// reserve returns the number of groups that the device must hold from the start.
func (f *Filler) reserve() (groups int, err error) {
	sorter := f.options.Groups
	if sorter == nil {
		return 1, nil
	}
	if err := f.description.Reserve(sorter, 1); err != nil || f.first.Frames == frame.Endless {
		return max(1, len(f.description.Groups)), err
	}
	return sorter.Most(), nil
}

// Backend says what does the work.
func (f *Filler) Backend() compute.Backend { return f.stage.Backend() }

// Summary is what one call of Fill met.
type Summary struct {
	Frames int
	frame.Losses
	// These are nil unless the pedestal corrects itself. They are of all calls so far.
	Corrections *pedestal.Corrections
	Pedestal    *pedestal.Pedestal
	Warnings    []error // the source's, and whatever in Losses needs a look
	Backend     compute.Backend
	Timeline    *timeline.Timeline
}

// Fill counts the frames of src, which may be a frame.Stream. The pedestal goes
// on from where the last call left it. After an error, the histogram's Totals say
// how many frames were counted.
func (f *Filler) Fill(ctx context.Context, src frame.Source) (*Summary, error) {
	stored := src.Info()
	src = f.options.prepared(src)
	info, first := src.Info(), f.first
	if info.Shape != first.Shape || info.Type != first.Type || info.Detector.LargestValue() != first.Detector.LargestValue() {
		return nil, fmt.Errorf("%s holds %v %s frames, but the histogram is of %v %s frames from %s", info.Name, info.Shape, info.Type, first.Shape, first.Type, first.Name)
	}
	for pixel, flags := range stored.Validity.Flags {
		if flags != 0 && !f.masked[pixel] {
			return nil, fmt.Errorf("%s flags pixels that the histogram of %s counts; give the histogram a mask of them all", info.Name, first.Name)
		}
	}
	if info.Frames != frame.Endless {
		if err := f.checkRoom(info.Name, info.Frames); err != nil {
			return nil, err
		}
	}
	f.mutex.Lock()
	closed := f.closed
	f.losses, f.source = survey.NewTally(info), info
	f.mutex.Unlock()
	if closed {
		return nil, errClosed
	}
	job := offload.Job(f.stage, src, f.options.Compute, nil)
	if f.auto != nil && f.options.Pedestal.Cells != nil {
		job.Keep = 1
	}
	line, err := job.Run(ctx)
	if err != nil {
		return nil, err
	}
	losses := f.losses.Losses()
	s := &Summary{Frames: line.Frames, Losses: losses.Totals(info), Warnings: losses.Warnings(info), Backend: f.Backend(), Timeline: line}
	if f.auto != nil {
		if err := f.stage.Finish(); err != nil {
			return nil, err
		}
		s.Pedestal, s.Corrections = f.auto.SoFar()
		s.Warnings = slices.Concat(s.Warnings, autopedestal.Warnings(s.Corrections, info), autopedestal.CellWarnings(s.Pedestal, src, s.Frames))
	}
	return s, nil
}

func (f *Filler) checkRoom(name string, frames int) error {
	if f.description.Frames+int64(frames) > math.MaxUint32 {
		return fmt.Errorf("%s: a histogram counts at most %d frames", name, uint32(math.MaxUint32))
	}
	return nil
}

func (f *Filler) count(slot *pipeline.Slot, add kernel.Adder) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	frames := slot.Frames.Meta
	if err := f.checkRoom(f.source.Name, len(frames)); err != nil {
		return err
	}
	f.groups = slices.Grow(f.groups[:0], len(frames))[:len(frames)]
	if err := f.options.Groups.Sort(int(f.description.Frames), frames, f.groups); err != nil {
		return err
	}
	f.description.Frames += int64(len(frames))
	f.losses.Add(frames)
	for i := 0; f.options.Pedestal == nil && !f.first.Type.IsFloat() && i < len(frames); i++ {
		if len(frames[i].Lost) > 0 && f.groups[i] != group.None {
			f.noteLost(f.groups[i], frames[i].Lost)
		}
	}
	return add(slot, f.groups)
}

func (f *Filler) noteLost(g int, spans []frame.Span) {
	if f.lost[g] == nil {
		f.lost[g] = make([]int64, f.description.Pixels())
	}
	lost, regions := f.lost[g], f.options.Regions
	for _, span := range spans {
		for pixel := span.Start; pixel < span.End; pixel++ {
			switch {
			case f.masked[pixel]:
			case regions == nil:
				lost[pixel]++
			default:
				for _, r := range regions.Of(pixel) {
					lost[r]++
				}
			}
		}
	}
}

var errClosed = errors.New("the histogram's Filler is closed, and its counts are gone")

// Close frees the counts. It must not be called during Fill.
func (f *Filler) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		return nil
	}
	f.closed = true
	return f.stage.Close()
}
