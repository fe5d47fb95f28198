package python

import (
	"cmp"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/job/calibration"
)

func init() { register("calibrate", calibrate) }

// exposure is a histogram or clusters, with its lines.
type exposure struct {
	Histogram *histogram
	Clusters  clusterInput
	calib.Options
}

func (e exposure) peaks(c *call, s *sensor) (*calib.Peaks, error) {
	if e.Histogram != nil {
		h, err := e.Histogram.shared()
		if err := cmp.Or(err, s.agree("a histogram", h.Shape)); err != nil {
			return nil, err
		}
		return calib.FromSpectra(c, h, e.Options)
	}
	sources, err := c.openClusters(s, e.Clusters)
	if err != nil {
		return nil, err
	}
	e.Shape = s.shape
	return calib.FromClusters(c, c.inOrder("peaks", sources[0]), e.Options)
}

func calibrate(c *call, args struct {
	Exposures []exposure
	Shape     frame.Shape
	Threads   int
}) (any, error) {
	var all []*calib.Peaks
	s, advance := sensor{shape: args.Shape}, c.count("exposures", len(args.Exposures))
	for _, e := range args.Exposures {
		e.Threads = args.Threads
		if err := cmp.Or(e.Check(), compute.Options{Threads: e.Threads}.Check()); err != nil {
			return nil, err
		}
		peaks, err := e.peaks(c, &s)
		if err != nil {
			return nil, err
		}
		c.warn(peaks.Warnings...)
		all = append(all, peaks)
		advance(len(all))
	}
	k, err := calib.Combine(all...)
	if err != nil {
		return nil, err
	}
	c.warn(calibration.Review(k, all[0].Lines[0])...)
	return object{"gain": planeOf(k.Gain, k.Shape), "gain_error": planeOf(k.GainErrors, k.Shape), "offset": planeOf(k.Offset, k.Shape),
		"noise": planeOf(k.Noise, k.Shape), "status": planeOf(unsafeslice.As[uint8](k.Status), k.Shape)}, nil
}
