package cluster

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/pileup"
)

// PileUp is what the rate of clusters says of their photons, if those came at random.
type PileUp struct {
	Flux float64 `json:"flux"` // photons for each pixel and frame
	// Overlapped is the share of the photons that had another within 2 pixels along both axes.
	Overlapped float64 `json:"overlapped_share"`
	// Lost is the share that gave no cluster of its own, since a stronger one lay in its window.
	Lost float64 `json:"lost_share"`
}

// Joined returns that of a run of so many frames together with another.
func (p PileUp) Joined(frames int, other PileUp, otherFrames int) PileUp {
	own, others := float64(p.Flux*float64(frames)), float64(other.Flux*float64(otherFrames))
	if own+others == 0 {
		return PileUp{}
	}
	mean := func(a, b float64) float64 {
		return pileup.Rounded((float64(own*a) + float64(others*b)) / (own + others))
	}
	return PileUp{pileup.Rounded((own + others) / float64(frames+otherFrames)), mean(p.Overlapped, other.Overlapped), mean(p.Lost, other.Lost)}
}

func pileUpOf(census *pileup.Census) PileUp {
	e := census.Estimate()
	return PileUp{e.Flux, e.Overlapped, e.Lost}
}

// EstimatePileUp reads some frames from all over a source. The clusters must be as the finder gave them: a selection looks like a lower flux.
func EstimatePileUp(ctx context.Context, src Source, sensor frame.Shape) (PileUp, error) {
	src = Thinned(src, 1<<17)
	census := pileup.Census{Shape: sensor, Size: src.Layout().Size, Hits: make([]uint32, sensor.Pixels())}
	var scratch Batch
	for position := range src.Len() {
		if ctx.Err() != nil {
			return PileUp{}, fmt.Errorf("stopped reading %s: %w", src.Name(), context.Cause(ctx))
		}
		f, err := src.ReadFrame(position, &scratch)
		if err != nil {
			return PileUp{}, err
		}
		for i := range f.Len() {
			if c := f.At(i); c.X() < sensor.Cols && c.Y() < sensor.Rows {
				census.Hits[c.Y()*sensor.Cols+c.X()]++
			}
		}
		census.AddFrame(f.Len())
	}
	return pileUpOf(&census), nil
}

// Thinned returns evenly spaced frames of a source that hold about so many clusters, or up to three times that.
func Thinned(src Source, clusters int) Source {
	// An odd step sees both kinds of frames in a run that alternates.
	return thinned{src, max(Count(src)/clusters-1, 0) | 1}
}

type thinned struct {
	Source
	step int
}

func (t thinned) Len() int               { return (t.Source.Len() + t.step - 1) / t.step }
func (t thinned) Count(position int) int { return t.Source.Count(position * t.step) }

func (t thinned) ReadFrame(position int, scratch *Batch) (Frame, error) {
	return t.Source.ReadFrame(position*t.step, scratch)
}
