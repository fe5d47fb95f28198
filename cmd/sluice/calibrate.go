package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
)

type calibrateCommand struct {
	Spectra []string    `arg:"" sep:"none" help:"Histograms from sluice hist, or files of clusters: one with all lines, or one for each."`
	Out     outputFlags `embed:"" set:"output=The gain map to write, as .npy. Its noise map, mask and plots are named after it."`
	Energy  []float64   `required:"" placeholder:"KEV" help:"The energy of each line, such as 8.05 or 8.05,17.48. Several give an offset too."`
	Peak    []float64   `placeholder:"ADU" help:"Roughly how far above the noise peak each file's first line lies (default: the strongest peak is a line)."`
	Threads int         `placeholder:"N" help:"Compute threads (default: all cores)."`

	Clusters clusterInputFlags `embed:"" group:"Reading clusters"`
	Shape    shapeValue        `placeholder:"ROWSxCOLS" help:"The sensor's shape, if the file does not say (default: as far as the clusters reach)." group:"Reading clusters"`
	Dtype    frame.Type        `placeholder:"TYPE" help:"The type of the values in a .clust file that has no JSON beside it." group:"Reading clusters"`
}

// options returns those of each file.
func (k *calibrateCommand) options() ([]calib.Options, error) {
	files := len(k.Spectra)
	if files > 1 && len(k.Energy) != files {
		return nil, fmt.Errorf("%s %s as many energies, in their order, not %d",
			words.Count(files, "file"), words.Pick(files, "needs", "need"), len(k.Energy))
	}
	if len(k.Peak) != 0 && len(k.Peak) != files {
		return nil, fmt.Errorf("%w takes one position for each file: %d, not %d", option.Named("peak"), files, len(k.Peak))
	}
	all := make([]calib.Options, files)
	for i := range all {
		if all[i] = (calib.Options{Energies: k.Energy, Threads: k.Threads}); files > 1 {
			all[i].Energies = k.Energy[i : i+1]
		}
		if len(k.Peak) > 0 {
			all[i].Near = k.Peak[i]
		}
		if err := all[i].Check(); err != nil {
			return nil, err
		}
	}
	return all, cmp.Or(compute.Options{Threads: k.Threads}.Check(), output.CheckName(k.Out.Output, "a gain map", ".npy"))
}

func (k *calibrateCommand) Run(ctx context.Context, c *console) error {
	options, err := k.options()
	if err != nil {
		return usageError{err}
	}
	policy := output.Policy{Force: k.Out.Force}
	for _, path := range k.Spectra {
		policy.Inputs = append(policy.Inputs, path, output.Sidecar(path))
	}
	var r calibrateReport
	r.calibrationFiles = nameCalibrationFiles(k.Out.Output, slices.Min(k.Energy) != slices.Max(k.Energy))
	files, err := createAll(policy, r.paths()...)
	defer files.discard()
	if err != nil {
		return err
	}

	// No X-ray that a sensor stops has so much, but an alpha particle may.
	const mostKeV = 500
	if highest := slices.Max(k.Energy); highest > mostKeV {
		c.warn(fmt.Errorf("%w is in keV; if %v is in eV, give %v", option.Named("energy"), highest, highest/1000))
	}
	start, exposures := time.Now(), make([]*calib.Peaks, len(k.Spectra))
	for i, path := range k.Spectra {
		if exposures[i], err = k.measure(ctx, path, options[i]); err != nil {
			return err
		}
		if first, own := exposures[0].Shape, exposures[i].Shape; own != first {
			return fmt.Errorf("%s has %v pixels, but %s has %v (rows x columns)", path, own, k.Spectra[0], first)
		}
		r.addExposure(path, exposures[i])
	}
	calibration, err := calib.Combine(exposures...)
	if err != nil {
		return err
	}
	r.summarise(calibration, exposures[0].Lines[0])
	if stale := nameCalibrationFiles(r.Gain, true).Offset; r.Offset == "" {
		if _, err := os.Stat(stale); err == nil {
			r.Warnings = append(r.Warnings, fmt.Errorf("%s is from another calibration: with one energy, the offset is 0", stale))
		}
	}
	c.warn(r.Warnings...)
	if err := cmp.Or(r.write(files, calibration, exposures), context.Cause(ctx)); err != nil {
		return err
	}
	if err := output.Commit(files...); err != nil {
		return err
	}
	r.Seconds = time.Since(start).Seconds()
	return c.print(r)
}

func (k *calibrateCommand) measure(ctx context.Context, path string, o calib.Options) (peaks *calib.Peaks, err error) {
	kind, err := format.KindOf(path)
	switch {
	case err != nil:
		return nil, err
	case kind == format.Clusters:
		return k.measureClusters(ctx, path, o)
	case !isNpy(path):
		return nil, fmt.Errorf("%s is neither a histogram nor clusters; make one with sluice hist or sluice find", path)
	}
	h, err := format.ReadHistogram(path)
	if err != nil {
		return nil, err
	}
	if peaks, err = calib.FromSpectra(ctx, h, o); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return peaks, nil
}

func (k *calibrateCommand) measureClusters(ctx context.Context, path string, o calib.Options) (*calib.Peaks, error) {
	reading, err := k.Clusters.clusterOptions(k.Dtype, selectionFlags{})
	if err != nil {
		return nil, err
	}
	clusters, err := format.OpenClusters(path, reading)
	if err != nil {
		return nil, err
	}
	defer clusters.Close()
	o.Shape = cmp.Or(frame.Shape(k.Shape), clusters.Info().Shape)
	peaks, err := calib.FromClusters(ctx, clusters, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	peaks.Warnings = append(peaks.Warnings, clusters.Info().Warnings...)
	return peaks, nil
}
