package job

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/pedestal"
)

// Hist counts a spectrum for each pixel or region, from frames, clusters or photons.
type Hist struct {
	Common `set:"data=Files of frames, of clusters or of photons." set:"output=The histogram to write, as .npy."`
	Bins   int         `json:"bins" default:"1000" placeholder:"N" help:"The number of equal bins."`
	Range  closedRange `json:"range" placeholder:"LO:HI" help:"What the bins cover; HI is not included (default: the noise peak and the photon peak, as the first frames with photons show them)."`
	Darks  `set:"dark=Dark frames, whose pedestal is subtracted." set:"threshold=auto (the default with darks) lets the pedestal correct itself, and without darks starts it from the data; with track or fixed each pixel follows a moving average."`
	Gate   *float64 `json:"gate" placeholder:"N" help:"Follow only a moving average of the values within N σ of the pedestal; 0 keeps it fixed (default with track or fixed: 3)."`

	Gain []string `json:"gain" sep:"none" placeholder:"FILE" help:"Count keV, with these gains in ADU per keV: an array, or PSI's gain file. For frames, repeat it for each module, in the run's order."`
	HG0  bool     `json:"hg0" name:"hg0" help:"Take the gains of high-gain mode, for frames whose headers do not say so."`

	Sensor bool `json:"sensor" help:"One spectrum for the whole sensor, not one for each pixel."`
	Regions
	Grouping

	Lone           bool `json:"lone" group:"Reading clusters" help:"From photons: only those that had their patch of charge to themselves."`
	ClusterReading `group:"Reading clusters"`
}

// Axis returns the bins, over 0:1 while their range is left to a guess.
func (h *Hist) Axis() hist.Axis {
	if !h.Range.given() {
		return hist.Axis{Bins: h.Bins, Hi: 1}
	}
	return hist.Axis{Bins: h.Bins, Lo: h.Range.lo, Hi: h.Range.hi}
}

// follows says whether a pedestal is subtracted that corrects itself.
func (h *Hist) follows() bool {
	return h.Gate == nil && (h.Threshold == pedestal.Auto || h.Threshold == "" && (h.Given() || len(h.Gain) > 0))
}

func (h *Hist) calibrating() *calibrating {
	if len(h.Gain) == 0 {
		return nil
	}
	return &calibrating{h.Darks, h.Gain, h.HG0}
}

// GateName returns the gate of the moving average, or "auto" if the pedestal corrects itself.
func (h *Hist) GateName() any {
	if h.follows() {
		return pedestal.Auto
	} else if len(h.Gain) > 0 {
		return 0.0
	}
	return *cmp.Or(h.Gate, new(3.0))
}

// Check implements Job.
func (h *Hist) Check() error {
	switch err := h.Axis().Check(); {
	case err != nil:
		return UsageError{err}
	case h.Dark != nil && h.Pedestal != "":
		return Usagef("give either %w or %w", named("dark"), named("pedestal"))
	case h.Gate != nil && (!(*h.Gate >= 0) || math.IsInf(*h.Gate, 0)):
		return Usagef("%w cannot be %v", named("gate"), *h.Gate)
	case h.Gate != nil && h.Threshold == pedestal.Auto:
		return Usagef("%w is for a plain moving average, and does not go with %w", named("gate"), option.With("threshold", pedestal.Auto))
	case h.Gate != nil && len(h.Gain) > 0:
		return Usagef("%w does not go with %w; the pedestal of energies corrects itself, or stays fixed with %w", named("gate"), named("gain"), option.With("threshold", pedestal.Fixed))
	case h.HG0 && len(h.Gain) == 0:
		return Usagef("%w chooses among the gains, so it needs %w", named("hg0"), named("gain"))
	case h.Sensor && h.hasRegions():
		return Usagef("give either %w or regions; the region :,: is the whole sensor", named("sensor"))
	case h.CommonMode != "" && h.CommonMode != pedestal.NoCommonMode && !h.follows():
		return Usagef("histograms correct the common mode only with a pedestal and %w", option.With("threshold", pedestal.Auto))
	}
	if c := h.calibrating(); c != nil {
		if err := c.check(); err != nil {
			return err
		}
	}
	return cmp.Or(h.checkMeasuring(), h.checkRegions(), h.checkGrouping(), h.checkCommon())
}

// Traits implements Stage.
func (h *Hist) Traits() Traits {
	return Traits{Common: &h.Common, Darks: &h.Darks, NeedsPedestal: h.follows(), Plain: h.Gate != nil,
		Sources: slices.Concat(h.Gain, h.tableFiles(), h.mapFiles()), Activity: "counting spectra", Extension: ".npy"}
}

// Split implements Stage.
func (h *Hist) Split(shards int) (int, error) {
	switch kind, _ := format.KindOf(h.Data[0]); {
	case !h.Range.given():
		return 0, Usagef("give %w, or each task would choose bins of its own", named("range"))
	case shards > 1 && h.Given() && !h.follows() && h.GateName() != 0.0:
		return 0, Usagef("a histogram that tracks a plain pedestal cannot be cut into shards; give %w to keep the pedestal fixed, or submit whole runs",
			option.With("gate", 0))
	case kind == format.Clusters || kind == format.Photons:
		return 0, fmt.Errorf("%s holds %s, and a job counts only frames; run sluice hist on it", h.Data[0], kind)
	}
	return 0, nil
}

// Run implements Job. Its report is a *HistReport.
func (h *Hist) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	if r := begin(env, in, out, h.Force); r.holdsPhotons(h.Data) {
		return h.countPhotons(ctx, r)
	} else if in.Frames == nil {
		if kind, _ := format.KindOf(h.Data[0]); kind == format.Clusters || at(in.Clusters, 0) != nil {
			return h.countClusters(ctx, r)
		}
	}
	return runStage(ctx, h, env, in, out)
}

func (h *Hist) settings(r *run, first int, p *pedestal.Pedestal) map[string]any {
	settings := map[string]any{"data": h.Data, "first_position": first, "mask": h.Mask}
	if record := r.behind.record(); record != nil {
		settings["assembly"] = record
	}
	if h.Lone {
		settings["lone"] = true
	}
	if len(h.Gain) > 0 {
		settings["gain"], settings["hg0"] = h.Gain, h.HG0
	}
	if h.LabelMap != "" {
		settings["regions"] = h.LabelMap
	}
	if p != nil {
		settings["dark"], settings["pedestal"], settings["samples"] = h.darkFile(), h.Pedestal, p.Samples
		if h.follows() {
			settings["threshold"], settings["common_mode"], settings["keep_hot"] = pedestal.Auto, h.commonMode(p), h.KeepHot
		} else {
			settings["gate"] = h.GateName()
		}
	}
	return settings
}
