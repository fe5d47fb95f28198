package energy

import (
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// scene is a run with its constants. Its frames are numbered from 100.
type scene struct {
	info           frame.Info
	raw            []uint16
	lost           map[int]frame.Span // by position
	pedestal, gain Constants
	options        Options
}

func (s *scene) Info() frame.Info { return s.info }
func (s *scene) Close() error     { return nil }

func (s *scene) Read(first int, into frame.Batch) error {
	copy(into.Pixels, unsafeslice.Bytes(s.raw[first*s.info.Shape.Pixels():]))
	for i := range into.Meta {
		into.Meta[i].Reset(uint64(100 + first + i))
		if span, ok := s.lost[first+i]; ok {
			into.Meta[i].LostPackets, into.Meta[i].Lost = 1, append(into.Meta[i].Lost, span)
		}
	}
	return nil
}

// newScene makes a run in which about the given share of everything is odd.
func newScene(r *rand.Rand, shape frame.Shape, frames int, detector frame.Detector, planes int, odd float64) *scene {
	pixels := shape.Pixels()
	j := testenv.RandomJungfrau(r, pixels, frames, planes, odd)
	s := &scene{
		info: frame.Info{Name: "scene", Shape: shape, Type: frame.Uint16, Detector: detector, Frames: frames},
		raw:  j.Raw, lost: map[int]frame.Span{}, options: Options{Mask: frame.Mask{Shape: shape, Bad: j.Masked}},
		pedestal: Constants{Name: "p.npy", Shape: shape, Planes: j.Pedestal}, gain: Constants{Name: "g.npy", Shape: shape, Planes: j.Gain},
	}
	for position := range frames {
		if start := r.IntN(pixels); r.Float64() < odd {
			s.lost[position] = frame.Span{Start: start, End: start + 1 + r.IntN(pixels-start)}
		}
	}
	return s
}

var discard = frame.SinkFunc(func(frame.Batch) error { return nil })

// run returns the bits of the scene's output.
func (s *scene) run(t *testing.T, o compute.Options) (bits []uint32, summary *Summary) {
	t.Helper()
	options, next := s.options, uint64(100)
	options.Compute = o
	summary, err := Convert(t.Context(), s, s.pedestal, s.gain, frame.SinkFunc(func(b frame.Batch) error {
		bits = append(bits, unsafeslice.As[uint32](b.Pixels)...)
		for _, m := range b.Meta {
			if m.Number != next {
				t.Errorf("frame %d came in place of %d", m.Number, next)
			}
			next++
		}
		return nil
	}), options)
	testenv.Check(t, err)
	return bits, summary
}
