package main

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
)

// clusterInputFlags say how to read files of clusters, together with --dtype.
// Embed them with `embed:"" group:"Reading clusters"`.
type clusterInputFlags struct {
	Size    int  `placeholder:"N" help:"The side of the input's clusters, for a .clust file without a JSON beside it: 2, 3, 5, 7 or 9. This states it, and does not change it."`
	Salvage bool `help:"Keep the whole frames of a .clust file that is cut short."`
}

// selectionFlags choose among clusters. Embed them with
// `embed:"" group:"Choosing clusters"`.
type selectionFlags struct {
	ROI      roiValue    `name:"roi" placeholder:"X0:X1,Y0:Y1" help:"Only clusters centred in these columns and rows; the ends are not included."`
	NoiseMap string      `placeholder:"FILE" help:"Only clusters whose centre, best 2x2 and sum exceed 1, 2 and 3 times the value in this .npy."`
	Energy   energyValue `placeholder:"LO:HI" help:"Only clusters whose sum in ADU is at least LO and below HI."`
	Reduce   int         `placeholder:"3|2" help:"Cut the chosen clusters down to their middle 3x3 or their best 2x2."`
}

func (f clusterInputFlags) clusterOptions(dtype frame.Type, s selectionFlags) (format.ClusterOptions, error) {
	o := format.ClusterOptions{
		Size: f.Size, Type: dtype, Salvage: f.Salvage, Reduce: s.Reduce,
		Select: cluster.Selection{ROI: s.ROI.rectangle, Energy: s.Energy.within},
	}
	err := cluster.Layout{Size: cmp.Or(f.Size, 3), Type: cmp.Or(dtype, frame.Int32)}.Check()
	switch {
	case err != nil:
		err = usageError{err}
	case s.Reduce != 0 && s.Reduce != 2 && s.Reduce != 3:
		err = usagef("%w is 3 or 2, not %d", option.Named("reduce"), s.Reduce)
	case s.NoiseMap != "":
		o.Select.Noise, err = format.ReadNoiseMap(s.NoiseMap)
	}
	return o, err
}

// notClusters says what a file holds instead, if that is why it would not open as clusters.
func notClusters(path string, err error, adviceForFrames string) error {
	switch kind, _ := format.KindOf(path); kind {
	case format.Pedestal, format.Histogram:
		return fmt.Errorf("%s is a saved %s, not clusters", path, kind)
	case format.Frames:
		if frames, framesErr := format.OpenFrames(path, format.FrameOptions{}); framesErr == nil {
			_ = frames.Close()
			return fmt.Errorf("%s holds frames, not clusters; %s", path, adviceForFrames)
		}
	}
	return err
}

// parseInterval reads LO:HI, where an end that is left out takes its default.
func parseInterval(text string, low, high float64) (_, _ float64, ok bool) {
	lowText, highText, ok := strings.Cut(text, ":")
	parse := func(text string, value *float64) {
		if text = strings.TrimSpace(text); text != "" {
			var err error
			*value, err = strconv.ParseFloat(text, 64)
			ok = ok && err == nil
		}
	}
	parse(lowText, &low)
	parse(highText, &high)
	return low, high, ok && low < high
}

// energyValue is LO:HI, where either may be left out.
type energyValue struct {
	text   string
	within *cluster.EnergyRange
}

func (e *energyValue) UnmarshalText(text []byte) error {
	low, high, ok := parseInterval(string(text), math.Inf(-1), math.Inf(1))
	if !ok {
		return fmt.Errorf("%q is not a range of energies: write LO:HI with LO < HI, such as 800: or 800:1600", text)
	}
	*e = energyValue{string(text), &cluster.EnergyRange{Lo: low, Hi: high}}
	return nil
}

// roiValue is X0:X1,Y0:Y1, where any end may be left out.
type roiValue struct {
	text      string
	rectangle *image.Rectangle
}

func (r *roiValue) UnmarshalText(text []byte) error {
	const end = math.MaxUint16 + 1
	xText, yText, _ := strings.Cut(string(text), ",")
	x0, x1, xOK := parseInterval(xText, 0, end)
	y0, y1, yOK := parseInterval(yText, 0, end)
	ok := xOK && yOK
	for _, v := range []float64{x0, x1, y0, y1} {
		ok = ok && v >= 0 && v <= end && v == math.Trunc(v)
	}
	if !ok {
		return fmt.Errorf("%q is not a region: write X0:X1,Y0:Y1 with 0 <= X0 < X1 <= %d, such as 0:200,100:300", text, end)
	}
	*r = roiValue{string(text), new(image.Rect(int(x0), int(y0), int(x1), int(y1)))}
	return nil
}
