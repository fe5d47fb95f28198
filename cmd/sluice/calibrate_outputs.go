package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// calibrationFiles are named after the gain map.
type calibrationFiles struct {
	Gain   string `json:"output"`
	Offset string `json:"offset_file,omitempty"`
	Noise  string `json:"noise_file"`
	Mask   string `json:"mask_file"`
	Maps   string `json:"maps_file"`
	Fits   string `json:"fits_file"`
}

func nameCalibrationFiles(gain string, withOffset bool) calibrationFiles {
	stem := strings.TrimSuffix(gain, filepath.Ext(gain))
	names := calibrationFiles{Gain: gain, Noise: stem + "_noise.npy", Mask: stem + "_mask.npy", Maps: stem + "_maps.png", Fits: stem + "_fits.png"}
	if withOffset {
		names.Offset = stem + "_offset.npy"
	}
	return names
}

// paths ends with the gain map, so that this never appears without the others.
func (n calibrationFiles) paths() []string {
	return slices.DeleteFunc([]string{n.Offset, n.Noise, n.Mask, n.Maps, n.Fits, output.Sidecar(n.Gain), n.Gain}, func(path string) bool { return path == "" })
}

func (r *calibrateReport) write(files outputFiles, c *calib.Calibration, exposures []*calib.Peaks) error {
	to := map[string]*output.File{}
	for _, file := range files {
		to[file.Path()] = file
	}
	plane := func(path string, t frame.Type, data []byte) error {
		if path == "" {
			return nil
		}
		return npy.WriteArray(to[path], npy.Array{Shape: []int{c.Shape.Rows, c.Shape.Cols}, Type: t, Data: data})
	}
	// A noise map rejects a pixel by infinity, and takes no NaN.
	noise := slices.Clone(c.Noise)
	for pixel, sigma := range noise {
		if math.IsNaN(sigma) {
			noise[pixel] = math.Inf(1)
		}
	}
	mask := make([]byte, len(c.Status))
	for pixel, bad := range c.Mask().Bad {
		if bad {
			mask[pixel] = 1
		}
	}
	description := struct {
		sidecar.Header
		Unit string `json:"unit"`
		calibrationSummary
	}{sidecar.HeaderOf("gain"), "ADU/keV", r.calibrationSummary}
	return cmp.Or(
		plane(r.Gain, frame.Float64, unsafeslice.Bytes(c.Gain)),
		plane(r.Offset, frame.Float64, unsafeslice.Bytes(c.Offset)),
		plane(r.Noise, frame.Float64, unsafeslice.Bytes(noise)),
		plane(r.Mask, frame.Uint8, mask),
		to[output.Sidecar(r.Gain)].WriteJSON(description),
		plotCalibration(to[r.Maps], c),
		plotSampleFits(to[r.Fits], exposures),
	)
}

func plotCalibration(w io.Writer, c *calib.Calibration) error {
	pixels := func(title string) plot.Axes { return plot.Axes{Title: title, X: "x (pixels)", Y: "y (pixels)"} }
	median := robust.Median(c.Gain)
	reach := 5 * max(robust.Spread(c.Gain), median/1000)
	gains := plot.Series{Lo: median - reach, Hi: median + reach, Values: make([]float64, 60)}
	for _, gain := range c.Gain {
		if at := (gain - gains.Lo) / (2 * reach); at >= 0 && at < 1 {
			gains.Values[int(at*float64(len(gains.Values)))]++
		}
	}
	panels := []plot.Panel{
		plot.Map(pixels("Gain"), "ADU/keV", c.Shape, c.Gain),
		plot.Steps(plot.Axes{Title: "Gains", X: "gain (ADU/keV)", Y: "pixels"}, gains),
		plot.Map(pixels("Noise"), "ADU", c.Shape, c.Noise),
	}
	if c.Offset != nil {
		panels = append(panels, plot.Map(pixels("Offset"), "ADU", c.Shape, c.Offset))
	}
	return plot.WritePNG(w, panels...)
}

// plotSampleFits draws three pixels for the first line, and the median pixel for each other.
func plotSampleFits(w io.Writer, exposures []*calib.Peaks) error {
	var panels []plot.Panel
	for _, e := range exposures {
		for _, line := range e.Lines {
			first := len(panels) == 0
			for i, rank := range []string{"lowest", "median", "highest"} {
				if s := line.Samples[i]; first || i == 1 {
					axes := plot.Axes{Title: fmt.Sprintf("%v keV, the %s peak: x = %d, y = %d", line.Energy, rank, s.X, s.Y), X: "ADU", Y: "counts"}
					panels = append(panels, plot.Steps(axes,
						plot.Series{Name: "spectrum", Lo: s.Lo, Hi: s.Hi, Values: s.Counts}, plot.Series{Name: "fit", Lo: s.Lo, Hi: s.Hi, Values: s.Model}))
				}
			}
		}
	}
	return plot.WritePNG(w, panels...)
}
