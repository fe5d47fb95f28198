package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/pedestal"
)

// Sum adds up frames or photons, for each pixel and each region, and for each group of frames.
type Sum struct {
	Common `set:"data=Files of frames, of photons or of clusters; several make one run." set:"output=The sums to write: .npy, .h5 or .tif."`
	Mean   bool `json:"mean" help:"Divide by the number of frames; for a pixel, by those that had it."`
	Grouping
	Regions
	Series string `json:"series" placeholder:"OUT.csv" help:"Write each region's value, with its error, for each frame or group (default region: the whole sensor)."`

	Darks        `set:"dark=Dark frames, whose pedestal is subtracted (default: the values are added as they are)." set:"threshold=auto (the default with darks or gains) lets the pedestal correct itself, and without darks starts it from the data; with track or fixed it stays fixed." set:"pedestal=In place of dark frames: a pedestal that sluice pedestal saved, or an array with a plane for each gain stage, in .npy, .npz, HDF5 or text."`
	Gain         []string `json:"gain" sep:"none" placeholder:"FILE" help:"Add keV, with these gains in ADU per keV: an array, or PSI's gain file. Repeat it for each module, in the run's order."`
	HG0          bool     `json:"hg0" name:"hg0" help:"Take the gains of high-gain mode, for frames whose headers do not say so."`
	PhotonEnergy *float64 `json:"photon_energy" placeholder:"KEV" help:"Divide the keV by this energy, which gives photons at any flux."`

	Count          bool          `json:"count" group:"Counting photons" help:"Count the photons in frames, found and resolved as by sluice find. Choosing photons by energy, or the lone ones, does that too."`
	Windows        []energyRange `json:"energy" name:"energy" sep:"none" group:"Counting photons" placeholder:"LO:HI" help:"Count only those whose energy is at least LO and below HI: in ADU, in keV with gains, or in a list's own unit. Repeat it for a series with several windows."`
	Lone           bool          `json:"lone" group:"Counting photons" help:"Count only the photons that had their patch of charge to themselves."`
	ClusterReading `group:"Reading clusters"`

	// A front end sets these to take the results from the report, and so needs no files.
	KeepsImages bool `json:"keeps_images,omitempty" kong:"-"`
	KeepsSeries bool `json:"keeps_series,omitempty" kong:"-"`

	allRuns []string // as in Find
}

// calibrating also serves a sum that only subtracts the pedestal.
func (s *Sum) calibrating() *calibrating {
	if !s.subtracts() && len(s.Gain) == 0 || s.countsPhotons() {
		return nil
	}
	return &calibrating{Darks: s.Darks, gain: s.Gain, hg0: s.HG0}
}

// subtracts says whether the options ask for a pedestal, even from frames that are calibrated.
func (s *Sum) subtracts() bool { return s.Given() || s.Threshold == pedestal.Auto }

func (s *Sum) wantsSeries() bool { return s.Series != "" || s.KeepsSeries }

// mostWindows limits the counters, each of which sorts all frames.
const mostWindows = 64

// Check implements Job.
func (s *Sum) Check() error {
	switch {
	case s.Output == "" && !s.KeepsImages && !s.wantsSeries():
		return Usagef("give %w with the sums to write, or %w with a table of them", named("output"), named("series"))
	case s.PhotonEnergy != nil && *s.PhotonEnergy == 0:
		return Usagef("%w cannot be 0", named("photon-energy"))
	case s.PhotonEnergy != nil && s.countsPhotons():
		return Usagef("%w divides a sum of keV, so it does not go with %w, %w and %w, which count each photon", named("photon-energy"), named("count"), named("energy"), named("lone"))
	case len(s.Windows) > mostWindows:
		return Usagef("%w may be given %d times, not %d; sluice hist counts whole spectra", named("energy"), mostWindows, len(s.Windows))
	case len(s.Windows) > 1 && (s.Output != "" || s.KeepsImages):
		return Usagef("%w holds one window of %w; several go into %w, or into an image of sluice image", named("output"), named("energy"), named("series"))
	}
	return cmp.Or(s.checkPedestal(), Usage(energy.Options{PhotonEnergy: *cmp.Or(s.PhotonEnergy, new(0.0))}.Check()), s.checkGrouping(), s.checkRegions(), sumfile.CheckName(s.Output), seriescsv.CheckName(s.Series),
		s.checkCommon(slices.Concat(WithSidecars(s.Series), sumfile.Companions(s.Output))...))
}

func (s *Sum) checkPedestal() error {
	switch {
	case s.countsPhotons():
		return s.checkOne()
	case s.calibrating() == nil && s.tunesPedestal():
		return Usagef("%w, %w and %w need a pedestal; give %w, or %w", named("common-mode"), named("samples"), named("keep-hot"),
			named("dark"), option.With("threshold", pedestal.Auto))
	}
	return (&calibrating{Darks: s.Darks}).check()
}

func (s *Sum) tunesPedestal() bool {
	return s.Samples != nil || s.KeepHot || s.CommonMode != "" && s.CommonMode != pedestal.NoCommonMode
}

// Traits implements Stage.
func (s *Sum) Traits() Traits {
	return Traits{Common: &s.Common, Darks: &s.Darks, NeedsPedestal: s.calibrating() != nil || s.countsPhotons(), Outputs: []*string{&s.Series}, Companions: sumfile.Companions(s.Output),
		Sources: slices.Concat(s.Gain, s.tableFiles(), s.mapFiles()), Activity: "adding up frames", Extension: ".npy"}
}

// Split implements Stage.
func (s *Sum) Split(shards int) (int, error) {
	if kind, _ := format.KindOf(s.Data[0]); kind == format.Clusters || kind == format.Photons {
		return 0, fmt.Errorf("%s holds %s, and a job adds up only frames; run sluice sum on it", s.Data[0], kind)
	} else if shards > 1 && s.countsPhotons() && s.Threshold.IsPlain() {
		return 0, Usagef("with %w, a sum counts the photons of whole runs only; to cut a run, give %w, and sum that list", option.With("threshold", s.Threshold), named("photons").Of("find"))
	}
	return 0, nil
}

// Run implements Job. Its report is a *SumReport.
func (s *Sum) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r := begin(env, in, out, s.Force)
	if r.holdsPhotons(s.Data) {
		return s.countLists(ctx, r, format.Photons)
	} else if in.Frames == nil {
		if kind, _ := format.KindOf(s.Data[0]); kind == format.Clusters || at(in.Clusters, 0) != nil {
			return s.countLists(ctx, r, format.Clusters)
		}
	}
	return runStage(ctx, s, env, in, out)
}
