package cluster

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/health"
	"github.com/sluice-xray/sluice/pedestal"
)

// Pixel is a place in a frame.
type Pixel = pedestal.Pixel

// Stall is a range of frames in which the pedestal of many pixels did not follow.
type Stall struct {
	Frame  uint64 `json:"frame"`  // the number of the first
	Frames int    `json:"frames"` // at least
	Pixels int    `json:"pixels"`
}

// Health names the pixels that misbehaved, in row-major order. All but Hot and
// Stalls are judged on the run's last frames, and need at least 8.
type Health struct {
	Hot   []Pixel // fired far more often than the pixels around them, and shared no charge with them
	Stuck []Pixel // read one high value
	Dead  []Pixel // read one value that is not high
	// Adrift pixels vary, but stayed beyond the threshold, where nothing updates
	// their pedestal. Most have been there from about frame AdriftSince on. A
	// stream has only its last frames to tell by, so there it may be much earlier.
	Adrift      []Pixel
	AdriftSince uint64
	Stalls      []Stall // the first 1000
}

// Mask returns a mask of the hot, stuck and dead pixels.
func (h Health) Mask(shape frame.Shape) frame.Mask {
	mask := frame.Mask{Name: "of bad pixels", Shape: shape, Bad: make([]bool, shape.Pixels())}
	for _, p := range slices.Concat(h.Hot, h.Stuck, h.Dead) {
		mask.Bad[p.Y*shape.Cols+p.X] = true
	}
	return mask
}

func (s *Summary) examine(src frame.Source, rule finder.Rule, start *pedestal.Pedestal, stalls []finder.Stall) (h Health, err error) {
	if pipeline.StreamOf(src) != nil {
		if src, err = frame.Slice(src, max(0, s.Frames-health.LastFrames), s.Frames); err != nil {
			return Health{}, err
		}
	}
	noise := start.Noise
	if s.Corrections != nil {
		noise = s.Pedestal.Auto.Noise // which leaves out the dead pixels
	}
	found, err := health.Run{Source: src, Start: health.Pedestal{Mean: start.Mean, Noise: noise, Step: start.Step},
		End: health.Pedestal{Mean: s.Pedestal.Mean, Noise: s.Pedestal.Noise}, Sigma: rule.Sigma, Group: rule.Group, Hits: s.Hits, Followed: s.Corrections != nil}.Examine()
	places := func(indices []int) []Pixel {
		pixels := make([]Pixel, len(indices))
		for i, index := range indices {
			pixels[i] = Pixel{X: index % rule.Shape.Cols, Y: index / rule.Shape.Cols}
		}
		return pixels
	}
	h = Health{Hot: places(found.Hot), Stuck: places(found.Stuck), Dead: places(found.Dead),
		Adrift: places(found.Adrift), AdriftSince: found.AdriftSince, Stalls: make([]Stall, len(stalls))}
	if s.Corrections != nil {
		// A pixel that is stuck fires too, but is named for what it is.
		h.Hot = slices.DeleteFunc(append(h.Hot, s.Corrections.Hot...), func(p Pixel) bool {
			_, stuck := slices.BinarySearch(found.Stuck, p.Y*rule.Shape.Cols+p.X)
			return stuck
		})
	}
	for i, one := range stalls {
		h.Stalls[i] = Stall(one)
	}
	return h, err
}
