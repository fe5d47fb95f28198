package sum

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Summary is what a run met. All but Backend and Timeline is the same on every device.
type Summary struct {
	Frames int // that were read
	frame.Losses
	// Calibration says why values are absent. It is nil unless a pedestal was subtracted from raw frames.
	Calibration *energy.Totals
	// These are nil unless the pedestal corrects itself.
	Corrections *pedestal.Corrections
	Pedestal    *pedestal.Pedestal // as it stood after the last frame
	// PulsedFrames counts those in which all pixels rose together for a moment. That is added as signal.
	PulsedFrames int

	Warnings []error
	Backend  compute.Backend
	Timeline *timeline.Timeline
}

// Frames adds up the frames of src, which may be a frame.Stream.
func Frames(ctx context.Context, src frame.Source, o Options) (*Result, *Summary, error) {
	s, err := NewSummer(src, o)
	if err != nil {
		return nil, nil, err
	}
	return s.Run(ctx)
}

// Summer is Frames in two steps, with snapshots of the sums along the way.
type Summer struct {
	src     frame.Source
	options Options
	rule    kernel.Rule

	mutex sync.Mutex
	book
	started, ended bool
	planes         kernel.Planes // nil until the run starts
	scrubber       *kernel.Scrubber
	absent         [][]uint32
	indices        []int // of the batch's frames
	series         series
}

// NewSummer checks the options, and refuses sums that the memory cannot hold. It reads no pixels and starts no device.
func NewSummer(src frame.Source, o Options) (_ *Summer, err error) {
	info := src.Info()
	if err := o.checkFor(info); err != nil {
		return nil, err
	}
	s, w := &Summer{src: src, options: o, rule: kernel.Rule{Pixels: info.Shape.Pixels(), Type: info.Type}}, o.Wanted
	switch {
	case o.Quantity() == Raw:
	case o.Quantity() == Counts:
		s.rule.Type = frame.Int32
	case adc.IsCalibrated(info):
		s.rule.Type = frame.Float32
	default:
		s.rule.Type, s.rule.Quantum = frame.Float32, quantumOf(o.Gain)
	}
	if w.Mask = w.Mask.With(info); info.Layout.Shares() && w.Mask.CheckFor(info) == nil {
		w.Mask = frame.Mask{}.With(energy.Options{Mask: o.Mask}.Output(info)) // the gaps that double-size pixels cover get values
	}
	d := Description{Quantity: o.Quantity(), Whole: !s.rule.Type.IsFloat(), PhotonEnergy: o.PhotonEnergy}
	if s.book, err = newBook(info, w, d, 8*s.rule.Words()/max(1, s.rule.Pixels)); err != nil {
		return nil, err
	}
	s.series.book = &s.book
	return s, nil
}

// Run adds up the frames. It can be called once.
func (s *Summer) Run(ctx context.Context) (*Result, *Summary, error) {
	s.mutex.Lock()
	again := s.started
	s.started = true
	s.mutex.Unlock()
	if again {
		return nil, nil, errors.New("a Summer serves one run")
	}
	if s.described.Quantity == Raw || adc.IsCalibrated(s.src.Info()) {
		return s.addStored(ctx)
	}
	return s.addCalibrated(ctx)
}

// ErrEnded is what Snapshot returns once the run has ended.
var ErrEnded = errors.New("the run has ended, and has handed over its sums")

// Snapshot returns a copy of the sums so far, which are of whole batches. It may be called from another goroutine during Run.
func (s *Summer) Snapshot() (*Result, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended {
		return nil, ErrEnded
	}
	moments, lifts := s.series.provisional()
	return s.read(moments, lifts, true)
}

// end returns the result, unless the run has failed. The planes must still be there.
func (s *Summer) end(failure error) (*Result, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended = true; failure != nil {
		return nil, failure
	}
	if err := s.series.finish(); err != nil {
		return nil, err
	}
	return s.read(s.moments, s.series.lifts, false)
}

// add takes a batch of scrubbed frames, which lie at some positions of the run or else at the slot's.
func (s *Summer) add(slot *pipeline.Slot, b frame.Batch, positions []int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.indices = slices.Grow(s.indices[:0], b.Len())[:b.Len()]
	if positions == nil {
		if err := s.Groups.Sort(slot.First, b.Meta, s.indices); err != nil {
			return err
		}
	}
	for i, position := range positions {
		if err := s.Groups.Sort(position, b.Meta[i:i+1], s.indices[i:]); err != nil {
			return err
		}
	}
	for i, index := range s.indices {
		if err := s.count(index, b.Meta[i].Lost); err != nil {
			return err
		}
	}
	s.series.measure(slot, b)
	if !s.NoImages {
		lacks, err := s.planes.Add(slot, b.Pixels, s.indices)
		for i := 0; err == nil && i < len(lacks); i++ {
			err = s.countAbsent(lacks[i])
		}
		if err != nil {
			slot.AwaitShared()
			return err
		}
	}
	slot.AwaitShared()
	return s.series.add(slot, b, s.indices)
}

// count notes a frame of a group, and the pixels that it lacks.
func (s *Summer) count(index int, lost []frame.Span) error {
	if index < 0 {
		return nil
	} else if s.described.Frames++; s.described.Frames > math.MaxUint32 {
		return fmt.Errorf("%s: a sum takes at most %d frames", s.src.Info().Name, uint32(math.MaxUint32))
	}
	s.absent = reaching(s.absent, index)
	for _, span := range lost {
		if err := s.countAbsent(kernel.Lack{Span: span, Index: index, Frames: 1}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Summer) countAbsent(l kernel.Lack) error {
	for pixel := l.Start; pixel < l.End; pixel++ {
		if s.isMasked(pixel) {
			continue
		} else if s.described.AbsentValues += int64(l.Frames); s.NoImages {
			continue
		}
		if s.absent[l.Index] == nil {
			if err := s.makeAbsent(l.Index); err != nil {
				return err
			}
		}
		s.absent[l.Index][pixel] += uint32(l.Frames)
	}
	return nil
}

// makeAbsent checks the memory for every 64 MiB of these planes, which most runs do not need.
func (s *Summer) makeAbsent(index int) error {
	bytes := 4 * s.rule.Pixels
	if every := max(1, (64<<20)/bytes); index%every == every-1 {
		if err := hostmem.Check(fmt.Sprintf("counting the absent pixels of %s in %d more groups", s.src.Info().Name, every), every*bytes); err != nil {
			return err
		}
	}
	s.absent[index] = make([]uint32, s.rule.Pixels)
	return nil
}

// read takes the moments, and each group's lift as in series.
func (s *Summer) read(moments []Moments, lifts []lift, copied bool) (*Result, error) {
	masked := spansOf(s.masked)
	r, err := s.result(moments, func(index int) (im Image, err error) {
		var plane []int64
		if s.planes != nil {
			plane, err = s.planes.Read(index, copied)
		}
		if plane == nil || err != nil {
			return im, err
		}
		pixels := s.rule.Pixels
		for _, span := range masked {
			clear(plane[span.Start:span.End])
		}
		if im.Absent = s.absent[index]; copied {
			im.Absent = slices.Clone(im.Absent)
		}
		if s.described.Whole {
			im.Whole = plane
			return im, nil
		}
		floats := unsafeslice.As[float64](plane)
		if im.Real = floats[:pixels:pixels]; s.rule.HasRest() {
			im.Rest = floats[pixels:]
			for pixel := range im.Real {
				addExactly(&im.Real[pixel], &im.Rest[pixel], 0, 0)
			}
			im.dropRest()
		}
		if index < len(lifts) {
			s.restore(im, lifts[index])
		}
		return im, nil
	})
	if err == nil && s.scrubber != nil {
		r.SaturatedValues += s.scrubber.Above.Load()
	}
	return r, err
}
