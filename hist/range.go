package hist

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// The sample from which a range is guessed.
const (
	sampleFrames = 100
	sampleValues = 1 << 21
)

// GuessAxis returns o's axis over the 0.1 to 99.9 percentiles of the first
// frames of src, less o's pedestal and without its masked pixels. With a
// pedestal it reaches a third further up.
func GuessAxis(src frame.Source, o Options) (Axis, error) {
	whole := o.Pedestal == nil && !adc.IsCalibrated(src.Info())
	src = o.prepared(src)
	info := src.Info()
	if err := o.checkFor(info); err != nil {
		return Axis{}, err
	}
	masked, batch := o.config(info.Shape).Masked, frame.NewBatch(info, 1)
	var sample []float64
	for position := 0; position < min(info.Frames, sampleFrames) && len(sample) < sampleValues; position++ {
		if err := src.Read(position, batch); err != nil {
			return Axis{}, err
		}
		values := npy.Array{Type: info.Type, Data: batch.Pixels}.Float64s()
		for _, span := range batch.Meta[0].Lost {
			copy(values[span.Start:], slices.Repeat([]float64{math.NaN()}, span.End-span.Start))
		}
		for i := 0; i < len(values); i += len(values)/sampleValues | 1 {
			value := values[i]
			if masked[i] || info.Type == frame.Uint16 && (value == frame.Absent || o.Pedestal != nil && value > float64(info.Detector.LargestValue())) {
				continue
			}
			if o.Pedestal != nil {
				value -= o.Pedestal.Mean[i]
			}
			sample = append(sample, value)
		}
	}
	a, err := axisOver(sample, o.Axis.Bins, whole, info.Name)
	if o.Pedestal != nil {
		// The upper percentile lies within the photon peak, and would cut it off
		// in the pixels with the highest gains.
		a.Hi += (a.Hi - a.Lo) / 3
	}
	return a, err
}

// axisOver widens a range of whole numbers until each bin holds equally many of
// them; otherwise a spectrum would be a comb.
func axisOver(sample []float64, bins int, whole bool, name string) (Axis, error) {
	sample = slices.DeleteFunc(sample, func(value float64) bool { return !(math.Abs(value) < math.MaxFloat32/4) })
	if len(sample) == 0 {
		return Axis{}, fmt.Errorf("the first frames of %s hold no values to guess a range from; give %w", name, option.Named("range"))
	}
	slices.Sort(sample)
	a := Axis{bins, sample[len(sample)/1000], sample[len(sample)-1-len(sample)/1000]}
	switch width := a.Hi + 1 - a.Lo; {
	case whole && bins > 0:
		a.Hi = a.Lo + float64(bins)*math.Ceil(width/float64(bins))
	case a.Hi == a.Lo:
		a.Hi += max(1, math.Abs(a.Lo))
	default:
		a.Hi = math.Nextafter(a.Hi, math.Inf(1))
	}
	return a, a.Check()
}
