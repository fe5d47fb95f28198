package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/sum"
)

func (b *builder) addSums(path string) error {
	file, err := sumfile.Describe(path)
	if err != nil {
		return err
	}
	for _, companion := range sumfile.Companions(path) {
		b.read[identity(companion)] = true
	}
	s := b.section(sumsPlace, "Sums", path)
	s.AddFact("Frames", "%s", words.Grouped(file.Frames))
	s.AddFact("Of", "%s", nameOf(string(file.Quantity)))
	s.AddFact("Sensor", "%d × %d", file.Shape.Rows, file.Shape.Cols)
	s.AddFact("Absent values", "%s", words.Grouped(file.AbsentValues))
	s.AddFact("Masked pixels", "%s", words.Grouped(file.MaskedPixels()))
	d := s.addGroups(file.List)
	if file.Len() > 0 && file.Has(sumfile.Moments) {
		loaded, err := file.Load(path, sumfile.Moments)
		if err != nil {
			return err
		}
		r := &sum.Result{Description: file.Description}
		for one := range slices.Chunk(frame.Values[float64](loaded.Loaded[sumfile.Moments].Data), len(sum.Moments{})) {
			r.Moments = append(r.Moments, sum.Moments(one))
		}
		b.drawRegions(s, d, sumfile.SeriesOf([]*sum.Result{r}, file.Facts))
	}
	if file.Len() > 0 && !file.NoImages {
		if err := b.drawSums(s, path, file, d); err != nil {
			return err
		}
	}
	s.addTable("Settings", file.Settings)
	s.addSumTotals(file.Summary)
	return nil
}

// addSumTotals says in a few lines what a sum read, left out and corrected.
func (s *Section) addSumTotals(summary []byte) {
	var met struct {
		Read int64 `json:"frames_read"`
		frame.Losses
		Masked      int64 `json:"masked_pixels"`
		Switched    int64 `json:"switched_values"`
		Pulsed      int64 `json:"pulsed_frames"`
		InRegions   int64 `json:"saturated_in_regions"`
		Absent      energy.NaNs
		Corrections pedestal.Corrections
		Counted     []struct{ Inside, Masked int64 }
	}
	if json.Unmarshal(summary, &met) != nil {
		return
	}
	if met.InRegions > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("the regions have %s, so the points without an error may be only lower bounds", words.CountOf(met.InRegions, "saturated value")))
	}
	t, c := table{Title: "Totals"}, met.Corrections
	var inside, hidden int64
	for _, window := range met.Counted {
		inside, hidden = inside+window.Inside, hidden+window.Masked
	}
	for _, row := range []struct {
		label string
		count int64
	}{
		{"Frames read", met.Read}, {"Missing frames", int64(met.MissingFrames)}, {"Frames bad or not stored in full", int64(met.SkippedFrames)},
		{"Lost packets", met.LostPackets}, {"Masked pixels", met.Masked}, {"Hot pixels", int64(len(c.Hot))},
		{"Saturated values", max(met.Absent.Saturated, c.SaturatedValues, met.InRegions)}, {"Values in G1 or G2", met.Switched},
		{"Values without a pedestal or a gain", met.Absent.NoPedestal + met.Absent.NoGain}, {"Frames with a test pulse", met.Pulsed},
		{"Frames too bright to show the pedestal", int64(c.BrightFrames)}, {"Photons counted", inside}, {"Photons on masked or absent pixels", hidden},
	} {
		if row.count > 0 {
			t.Rows = append(t.Rows, []string{row.label, words.Grouped(row.count)})
		}
	}
	if c.Frames > c.BrightFrames {
		t.Rows = append(t.Rows, []string{"Pedestal", fmt.Sprintf("corrected for an offset of %s and a drift of %s", rounded(c.Offset), rounded(c.Drift))})
	}
	if c.CommonMode != "" && c.CommonMode != pedestal.NoCommonMode {
		t.Rows = append(t.Rows, []string{"Common mode", clipped(fmt.Sprintf("%s rms, by %s", rounded(c.CommonModeRMS), c.CommonMode))})
	}
	if len(t.Rows) > 0 {
		s.Tables = append(s.Tables, t)
	}
}

// planeReader returns a group's part of an array of sums.
type planeReader func(g int) ([]float64, error)

// openPlanes reads an array a group at a time, unless it is so small that it lies in the JSON.
func openPlanes(path string, file sumfile.Description, name string) (read planeReader, end func(), err error) {
	t, _ := file.LayoutOf(name)
	stored, source := file.Arrays[name], path
	switch {
	case stored.Inline != nil:
		loaded, err := file.Load(path, name)
		size := file.Shape.Pixels() * t.Size()
		return func(g int) ([]float64, error) {
			return npy.Array{Type: t, Data: loaded.Loaded[name].Data[g*size:][:size]}.Float64s(), nil
		}, func() {}, err
	case stored.Ending != "":
		source = sumfile.PathOf(path, name)
	case name != sumfile.Data:
		source += ":/entry/data/" + name
	}
	src, err := format.OpenFrames(source, format.FrameOptions{})
	if err != nil {
		return nil, nil, err
	}
	if info := src.Info(); info.Shape != file.Shape || info.Frames != file.Len() || info.Type != t {
		src.Close()
		return nil, nil, fmt.Errorf("%s: %w: it does not hold the %s of %v %s that are described", source, frame.ErrCorrupt, words.Count(file.Len(), "image"), file.Shape, t)
	}
	batch := frame.NewBatch(src.Info(), 1)
	return func(g int) ([]float64, error) {
		err := src.Read(g, batch)
		return npy.Array{Type: t, Data: batch.Pixels}.Float64s(), err
	}, func() { src.Close() }, nil
}

// eachMean visits each group's mean in one frame, with the frames that had each pixel.
func (b *builder) eachMean(path string, file sumfile.Description, visit func(g int, means, frames []float64)) error {
	readData, end, err := openPlanes(path, file, sumfile.Data)
	if err != nil {
		return err
	}
	defer end()
	readFrames := func(g int) ([]float64, error) {
		return slices.Repeat([]float64{float64(file.FramesOf(g))}, file.Shape.Pixels()), nil
	}
	if file.Has(sumfile.Present) {
		if readFrames, end, err = openPlanes(path, file, sumfile.Present); err != nil {
			return err
		}
		defer end()
	}
	for g := range file.Len() {
		values, err := readData(g)
		frames, otherErr := readFrames(g)
		if err := cmp.Or(err, otherErr, b.stopped(path)); err != nil {
			return err
		}
		for pixel, n := range frames {
			if n == 0 {
				values[pixel] = math.NaN()
			} else if !file.Mean {
				values[pixel] /= n
			}
		}
		visit(g, values, frames)
	}
	return nil
}

func (b *builder) drawSums(s *Section, path string, file sumfile.Description, d *design) error {
	if err := hostmem.Check("the images of "+path, planesBytes*file.Shape.Pixels()); err != nil {
		return err
	}
	unit, isCounted := nameOf(cmp.Or(file.Unit, unknownUnit)), file.Quantity == sum.Counts || file.Quantity == sum.Photons
	p, wholes := newPlanes(file.Shape, unit+" per pixel and frame", d), make([]reading, file.Len())
	err := b.eachMean(path, file, func(g int, means, frames []float64) {
		b.addPlane(s, p, g, means, func(pixel int) float64 { return frames[pixel] }, "")
		var whole average
		for pixel, mean := range means {
			r := reading{mean, math.NaN()}
			if isCounted {
				r.err = math.Sqrt(max(mean, 0) / frames[pixel])
			}
			whole.add(r, 1)
		}
		wholes[g] = whole.reading()
	})
	if err != nil {
		return err
	}
	b.drawImageDifference(s, p, "")
	b.draw(s, "Mean of all frames", plot.Map(pixelAxes("Mean of all frames"), p.quantity, file.Shape, p.mean()), "Pixels that no frame had are grey.")
	if d == nil || len(file.Regions) > 0 {
		return nil
	}
	c := curves{title: "Whole sensor", quantity: p.quantity, noun: "region", names: []string{"whole sensor"}, errors: countingErrors,
		at: func(g, _ int) reading { return wholes[g] }}
	if !isCounted {
		c.errors = "Images of sums do not show the errors. " + command("sluice sum", "series", "OUT.csv") + " measures them."
	}
	images := len(s.Figures)
	b.drawCurves(s, d, c)
	s.Figures = slices.Concat(s.Figures[images:], s.Figures[:images]) // the curve is the result
	return nil
}
