package job

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// Calibrate finds each pixel's gain from its spectrum, or from clusters.
type Calibrate struct {
	Spectra []string `json:"data" arg:"" sep:"none" help:"Histograms from sluice hist, or files of clusters: one with all lines, or one for each."`
	Writing `set:"output=The gain map to write, as .npy. Its noise map, mask and plots are named after it."`
	Energy  []lineEnergy `json:"energy" required:"" placeholder:"KEV" help:"The energy of each line, or the element that emits it, such as 8.05, Cu or Fe,Mo. Several give an offset too."`
	Peak    []float64    `json:"peak" placeholder:"ADU" help:"Roughly how far above the noise peak each file's first line lies (default: the strongest peak is a line)."`
	Threads int          `json:"threads" placeholder:"N" help:"Compute threads (default: all cores)."`

	OnlyClusters `group:"Reading clusters"`
	Shape        Shape `json:"shape" placeholder:"ROWSxCOLS" group:"Reading clusters" help:"The sensor's shape, if the file does not say (default: as far as the clusters reach)."`
}

// lines returns the options of one exposure.
func (k *Calibrate) lines(exposure int) calib.Options {
	o := calib.Options{Energies: retyped[float64](k.Energy), Near: at(k.Peak, exposure), Threads: k.Threads}
	if len(k.Spectra) > 1 {
		o.Energies = o.Energies[exposure : exposure+1]
	}
	return o
}

// Check implements Job.
func (k *Calibrate) Check() error {
	switch files := len(k.Spectra); {
	case files > 1 && len(k.Energy) != files:
		return Usagef("%s %s as many energies, in their order, not %d", words.Count(files, "file"), words.Pick(files, "needs", "need"), len(k.Energy))
	case len(k.Peak) != 0 && len(k.Peak) != files:
		return Usagef("%w takes one position for each file: %d, not %d", named("peak"), files, len(k.Peak))
	}
	for i := range k.Spectra {
		if err := k.lines(i).Check(); err != nil {
			return UsageError{err}
		}
	}
	return Usage(cmp.Or(compute.Options{Threads: k.Threads}.Check(), output.CheckName(k.Output, "a gain map", ".npy")))
}

// Run implements Job. Its report is a *CalibrateReport.
func (k *Calibrate) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r := begin(env, in, out, k.Force, k.Spectra...)
	defer r.close()
	files, err := r.createCalibration(k.Output, slices.Min(k.Energy) != slices.Max(k.Energy))
	if err != nil {
		return nil, err
	}
	// No X-ray that a sensor stops has so much, but an alpha particle may.
	const mostKeV = 500
	if highest := slices.Max(k.Energy); highest > mostKeV {
		r.warnf("%w is in keV; if %v is in eV, give %v", named("energy"), highest, highest/1000)
	}

	// No exposure is measured before all are known to be fit for it.
	start, measures := time.Now(), make([]func() (*calib.Peaks, error), len(k.Spectra))
	for i := range k.Spectra {
		if measures[i], err = k.prepare(ctx, r, i); err != nil {
			return nil, err
		}
	}
	exposures, advance := make([]*calib.Peaks, len(k.Spectra)), env.Progress("exposures", len(k.Spectra))
	for i, path := range k.Spectra {
		if exposures[i], err = measures[i](); err != nil {
			return nil, err
		}
		if first, own := exposures[0].Shape, exposures[i].Shape; own != first {
			return nil, fmt.Errorf("%s has %v pixels, but %s has %v (rows x columns)", path, own, k.Spectra[0], first)
		}
		for _, warning := range exposures[i].Warnings {
			r.warn(about(path, warning))
		}
		advance(i + 1)
	}
	maps, err := calib.Combine(exposures...)
	if err != nil {
		return nil, err
	}
	c := Calibration{Calibration: *maps, Exposures: Exposures{Assembly: r.behind.record()}}
	for i, peaks := range exposures {
		c.addLines(k.Spectra[i], peaks)
	}
	report := &CalibrateReport{Calibration: c, calibrationFiles: files.names, calibrationSummary: c.summary()}
	r.review(report.calibrationSummary)
	if err := files.commit(ctx, r, c); err != nil {
		return nil, err
	}
	report.Seconds = time.Since(start).Seconds()
	return report, nil
}

// prepare checks an exposure, and returns what measures it.
func (k *Calibrate) prepare(ctx context.Context, r *run, exposure int) (measure func() (*calib.Peaks, error), err error) {
	path, h, clusters, o := k.Spectra[exposure], at(r.in.Spectra, exposure), at(r.in.Clusters, exposure), k.lines(exposure)
	fromSpectra := func(h *hist.Histogram) (*calib.Peaks, error) {
		peaks, err := calib.FromSpectra(ctx, h, o)
		return peaks, about(path, err)
	}
	if h != nil {
		if err := r.checkSpectra(path, h.Description); err != nil {
			return nil, err
		}
		return func() (*calib.Peaks, error) { return fromSpectra(h) }, nil
	}
	if clusters == nil {
		switch kind, err := format.KindOf(path); {
		case err != nil:
			return nil, err
		case kind == format.Clusters:
		case kind == format.Photons:
			return nil, fmt.Errorf("%s holds photons, not a histogram or clusters; sluice hist makes a histogram from it", path)
		case !isNpy(path):
			return nil, fmt.Errorf("%s is neither a histogram nor clusters; make one with sluice hist or sluice find", path)
		default:
			d, err := format.DescribeHistogram(path)
			if err == nil {
				err = r.checkSpectra(path, d)
			}
			if err != nil {
				return nil, err
			}
			// Only one histogram is in memory at a time.
			return func() (*calib.Peaks, error) {
				h, err := format.ReadHistogram(path)
				if err == nil {
					err = r.behind.readHistogram(path)
				}
				if err != nil {
					return nil, err
				}
				return fromSpectra(h)
			}, nil
		}
	}
	reading, err := k.clusterOptions(k.Dtype)
	if err != nil {
		return nil, err
	}
	clusters, shape, err := r.openClusters(path, clusters, reading)
	if err != nil {
		return nil, err
	}
	o.Shape = cmp.Or(frame.Shape(k.Shape), shape)
	if o.Shape, err = calib.CheckClusters(ctx, clusters, o); err != nil {
		return nil, about(path, err)
	}
	return func() (*calib.Peaks, error) {
		peaks, err := calib.FromClusters(ctx, clusters, o)
		return peaks, about(path, err)
	}, nil
}

// checkSpectra refuses a histogram that cannot give each pixel's gain.
func (r *run) checkSpectra(name string, d hist.Description) error {
	switch {
	case d.IsGrouped():
		return fmt.Errorf("%s has spectra for each group of frames, and gains come from one for each pixel; count it without %w", name, named("by"))
	case d.Regions != nil || d.Wide:
		return fmt.Errorf("%s has the spectra of a whole sensor or of regions, and gains come from one for each pixel", name)
	case d.GainApplied:
		return fmt.Errorf("%s is in keV already, and gains come from spectra in ADU; count it without %w", name, named("gain"))
	case d.Unit != "":
		r.warnf("%s is in %s already, so its gains are not ADU per keV: they apply to such calibrated values, not to raw frames", name, d.Unit)
	}
	return nil
}

func (r *run) review(s calibrationSummary) {
	if 20*s.BadPixels > s.Pixels() {
		r.warnf("%s of %s pixels are bad; they may have too few photons, or peaks outside the range", words.Grouped(s.BadPixels), words.Grouped(s.Pixels()))
	}
	if s.GainError > 0.01 {
		r.warnf("chance alone moves a gain by %.1f%%; more photons, or lines further apart, would lessen that", 100*s.GainError)
	}
	// A detector's offset is a few percent of a line at most.
	if math.Abs(float64(s.MedianOffset/s.Lines[0].Position)) > 0.15 {
		r.warnf("the median offset is %.0f ADU; check that the energies are those of the peaks", s.MedianOffset)
	}
}
