package compare

import (
	"io"
	"math"
	"path/filepath"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

const (
	bins = 200
	// The range of the spectra comes from this many frames and clusters of each file.
	sampleFrames, samplePerFrame = 64, 1024
)

// Spectra holds a histogram of each file's cluster sums.
type Spectra struct {
	Low, Width float64 // the first edge, and the width of a bin
	A, B       [bins]float64
	Outside    int64 // clusters of either file that are in no bin
}

func newSpectra(a, b *side) (*Spectra, error) {
	var sums []float64
	for _, s := range []*side{a, b} {
		frames := s.Info().Frames
		for position := 0; position < frames; position++ {
			if s.Count(position) == 0 {
				continue
			}
			if err := s.load(position); err != nil {
				return nil, err
			}
			for i := 0; i < s.frame.Len(); i += s.frame.Len()/samplePerFrame + 1 {
				if sum := s.frame.At(i).Sum(); !math.IsNaN(sum) && !math.IsInf(sum, 0) {
					sums = append(sums, sum)
				}
			}
			position += frames / sampleFrames
		}
	}
	if len(sums) == 0 {
		return &Spectra{Width: 1}, nil
	}
	// Leave out the rarest sums, so that one hot pixel does not squeeze the peaks.
	slices.Sort(sums)
	tail := len(sums) / 1000
	low, high := math.Floor(min(0, sums[tail])), sums[len(sums)-1-tail]
	width := 1.2 * (high - low) / bins
	if isInteger(a) || isInteger(b) || width <= 0 {
		// Bins that hold unequal numbers of integers would draw a comb.
		width = max(1, math.Ceil(width))
	}
	return &Spectra{Low: low, Width: width}, nil
}

func isInteger(s *side) bool { return s.Layout().Type[0] == 'i' }

func (s *Spectra) add(a, b cluster.Frame) {
	s.fill(&s.A, a)
	s.fill(&s.B, b)
}

func (s *Spectra) fill(counts *[bins]float64, f cluster.Frame) {
	for i := range f.Len() {
		if bin := (f.At(i).Sum() - s.Low) / s.Width; bin >= 0 && bin < bins {
			counts[int(bin)]++
		} else {
			s.Outside++
		}
	}
}

// WritePlot draws the two spectra and their ratio as a PNG. The comparison
// must have been made with Options.Spectra.
func (r Result) WritePlot(w io.Writer) error {
	s := r.Spectra
	series := func(name string, values []float64) plot.Series {
		return plot.Series{Name: name, Lo: s.Low, Hi: s.Low + bins*s.Width, Values: values}
	}
	ratio := make([]float64, bins)
	for i := range ratio {
		ratio[i] = s.A[i] / s.B[i]
	}
	const energy = "cluster sum (ADU)"
	return plot.WritePNG(w,
		plot.Steps(plot.Axes{Title: "Spectra", X: energy, Y: "clusters per bin"},
			series("A: "+filepath.Base(r.A.Path), s.A[:]), series("B: "+filepath.Base(r.B.Path), s.B[:])),
		plot.Steps(plot.Axes{Title: "Ratio", X: energy, Y: "A / B"}, series("", ratio)))
}
