package energy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func TestSourceHasTheBytesOfConvert(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 7))
	for i := range 20 {
		s := newScene(r, frame.Shape{Rows: 2 + r.IntN(100), Cols: 5 + r.IntN(130)}, 9, frame.Jungfrau, Stages, 0.2)
		s.options.PhotonEnergy, s.options.Compute.Plain = float64(i%2*8), i%3 == 0
		s.gain.Warnings = []error{errors.New("doubtful")}
		want, _ := s.run(t, compute.Options{})
		src := testenv.Must(NewSource(s, s.pedestal, s.gain, s.options))
		got := frame.NewBatch(src.Info(), 7)
		if err := src.Read(2, got); err != nil || !slices.Equal(unsafeslice.As[uint32](got.Pixels), want[2*s.info.Shape.Pixels():]) {
			t.Fatalf("%v: other values, or %v", s.info.Shape, err)
		}
		if got.Meta[0].Number != 102 || src.Info().Details["unit"] != s.options.Unit() || len(src.Info().Warnings) != 1 {
			t.Fatalf("frame %d of %+v", got.Meta[0].Number, src.Info())
		}
	}
}

// trickle brings a source's frames three at a time.
type trickle struct {
	frame.Source
	announced, released int
}

func (s *trickle) Info() frame.Info {
	info := s.Source.Info()
	info.Frames = frame.Endless
	return info
}

func (s *trickle) Await(_ context.Context, first, most int) (int, error) {
	s.announced = min(first+min(most, 3), s.Source.Info().Frames)
	return s.announced - first, nil
}

func (s *trickle) Release(end int) { s.released = end }

func TestStagesOnTheSourceEqualStagesOnConvertedFrames(t *testing.T) {
	ctx, run := t.Context(), synth.Standard().Resized(frame.Shape{Rows: 30, Cols: 43})
	darks, raw := testenv.Must(run.Darks(200)), testenv.ReadAll(testenv.Must(run.Data(100)))
	data := testenv.Must(frame.FromMemory(run.Shape, frame.Values[uint16](raw.Pixels))) // numbered as the converted frames will be
	inADU, _, err := pedestal.Measure(ctx, darks, pedestal.Options{})
	testenv.Check(t, err)
	means := testenv.Must(FromPedestal(inADU))
	gain := Constants{Shape: run.Shape, Planes: [][]float64{slices.Repeat([]float64{146.6}, run.Shape.Pixels())}}
	gain.Planes[0][77] = 0
	calibrated := func(src frame.Source) frame.Source { return testenv.Must(NewSource(src, means, gain, Options{})) }
	start, _, err := pedestal.Measure(ctx, calibrated(darks), pedestal.Options{})
	testenv.Check(t, err)
	var keV []float32
	testenv.Must(Convert(ctx, data, means, gain, frame.SinkFunc(func(b frame.Batch) error {
		keV = append(keV, frame.Values[float32](b.Pixels)...)
		return nil
	}), Options{Threshold: pedestal.Fixed}))

	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for name, stage := range map[string]func(frame.Source) []byte{
			"find": func(src frame.Source) []byte {
				var found cluster.Batch
				testenv.Must(cluster.Find(ctx, src, start, &found, cluster.Options{Compute: o}))
				return found.Bytes()
			},
			"hist": func(src frame.Source) []byte {
				filler := testenv.Must(hist.NewFiller(src, hist.Options{Axis: hist.Axis{Bins: 20, Lo: -1, Hi: 9}, Compute: o}))
				defer filler.Close()
				testenv.Must(filler.Fill(ctx, src))
				return unsafeslice.Bytes(testenv.Must(filler.Histogram()).Counts)
			},
			"events": func(src frame.Source) (out []byte) {
				testenv.Must(events.Find(ctx, src, start, events.SinkFunc(func(f events.Frame) error {
					out = fmt.Append(out, f)
					return nil
				}), events.Options{}))
				return out
			},
			"filter": func(src frame.Source) (out []byte) {
				testenv.Must(filter.Apply(ctx, src, frame.SinkFunc(func(b frame.Batch) error {
					out = append(out, b.Pixels...)
					return nil
				}), filter.Options{Chain: testenv.Must(filter.ParseChain("blur")), Scale: filter.Scale{Lo: 0, Hi: 8}, Compute: o}))
				return out
			},
		} {
			want, stream := stage(testenv.Must(frame.FromMemory(run.Shape, keV))), &trickle{Source: data}
			if len(want) < 10_000 || !bytes.Equal(stage(calibrated(data)), want) || !bytes.Equal(stage(calibrated(stream)), want) || stream.released == 0 {
				t.Errorf("%s gives other than its %d bytes, or released only %d frames", name, len(want), stream.released)
			}
		}
	})
}
