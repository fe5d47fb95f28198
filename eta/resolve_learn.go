package eta

import (
	"context"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/photon"
)

// resolving is what the tables of Resolve hold.
type resolving struct {
	Steepness  float32        `json:"steepness"` // of the cloud, as in photonfit.Cloud
	Polynomial [4]float32     `json:"polynomial"`
	Places     *pileup.Places `json:"places"`
	Even       bool           `json:"even"` // from pixel to pixel
}

func (r *resolving) cloud() photonfit.Cloud {
	return photonfit.Cloud{Steepness: r.Steepness, P: r.Polynomial}
}

// evenness says where and along which axes some light can teach.
type evenness struct {
	lighting
	shape   frame.Shape
	remedy  Remedy
	axes    [2]bool
	crowded bool // by a focus
}

func evennessOf(centres []sampled, shape frame.Shape) evenness {
	e := evenness{lighting: lightingOf(centres, 1, shape), shape: shape}
	var possible bool
	if e.remedy, possible = e.lighting.remedy(); !possible {
		e.remedy = ShapesOnly
	} else if e.remedy == "" {
		// With few photons, or across the border between two pixels, a focus may not look sharp.
		e.remedy = map[[2]bool]Remedy{{true, true}: ShapesOnly, {true, false}: AlongY, {false, true}: AlongX}[[2]bool{e.narrowX, e.narrowY}]
	}
	e.axes = [2]bool{e.remedy != ShapesOnly && e.remedy != AlongY, e.remedy != ShapesOnly && e.remedy != AlongX}
	return e
}

// isLine reports whether the light is mostly a narrow line along one axis.
func (e *evenness) isLine() bool {
	return e.axes[0] != e.axes[1] && (e.crowded || max(e.sharpX, e.sharpY) > focused/3 || e.narrowX || e.narrowY)
}

func (e *evenness) teaches(x, y int) bool {
	return zoneOf(x, y, e.shape) == inside && (e.remedy != EvenPart || !e.isUneven(uint32(x|y<<16)))
}

// places resolves the exposure without ranks, and counts where its photons come to lie.
func (e exposure) places(ctx context.Context, rule *resolve.Rule, light photon.Light, even evenness) (*pileup.Places, error) {
	if even.remedy == ShapesOnly {
		return new(pileup.Places), nil
	}
	var teachers []resolve.Record
	rule.Ranks = new(pileup.Places).Ranks(light, light, false)
	err := e.resolve(ctx, rule, func(records []resolve.Record) {
		for _, r := range records {
			// Beside lines, other energies are mostly of noise and of photons that lost charge, which are not even.
			// Photons on a line overlap only along it, so where those are put says nothing of the other axis.
			if (r.Lone() || !even.isLine()) && even.teaches(int(r.X>>resolve.PositionBits), int(r.Y>>resolve.PositionBits)) && (r.Class != resolve.OffLine || !pileup.HasLines(light)) {
				teachers = append(teachers, r)
			}
		}
	})
	return pileup.Count(teachers, even.axes), err
}

// learn makes the tables of Resolve.
func (e exposure) learn(ctx context.Context, o Options) (*Tables, error) {
	const (
		enoughForCloud = 500
		// Of the photons in a large window, the one nearest to its pixel's middle gives the cluster, so those are even only if few are lost.
		fewLost = 0.1
	)
	sample, centres, err := e.sample(ctx, o)
	if err != nil {
		return nil, err
	}
	light, lone := sample.Light()
	even, cloud := evennessOf(centres, o.Shape), pileup.CloudOfShapes(lone, light.Noise)
	lone = slices.DeleteFunc(lone, func(c pileup.Cluster) bool { return !even.teaches(c.X, c.Y) || !isUsual(light, c.Energy()) })
	if even.crowded = sample.Focus != nil; even.crowded && len(lone) < enoughForCloud {
		// Among so many clusters of several photons, a choice by shape would confirm a wrong cloud.
		cloud = pileup.CloudOfFocus(slices.DeleteFunc(sample.Clusters, func(c pileup.Cluster) bool { return !isUsual(light, c.Energy()) }), light.Noise)
		if even.isLine() || len(lone) < enoughForCloud/5 {
			even.remedy = ShapesOnly
		}
	}
	if even.remedy != ShapesOnly && len(lone) >= enoughForCloud && (e.clusters.Layout().Size == 3 || sample.Lost < fewLost) {
		cloud = pileup.CloudOfRanks(lone, even.axes)
	}
	learnt := &resolving{cloud.Steepness, cloud.P, new(pileup.Places), even.remedy == "" && isEvenlyLit(centres, o.Shape)}
	t := &Tables{stored: storedTables{Header: tablesHeader, Resolving: learnt, Description: Description{Method: Resolve, Gain: o.Gain != nil,
		EnergyCuts: []float64{}, MedianEnergy: light.Mean, Remedy: even.remedy, Cloud: pileup.Width(cloud), Light: &light}}}
	if len(light.Lines) > 0 {
		t.stored.MedianEnergy = light.Lines[0].Energy
	}
	if learnt.Places, err = e.places(ctx, t.rule(light, o), light, even); err != nil {
		return nil, err
	}
	t.stored.Photons = []int64{max(learnt.Places.Photons(), int64(len(lone)))}
	return t, nil
}

// isUsual reports whether an energy is that of a line, or else of the upper part of the spectrum, whose shares the noise blurs least.
func isUsual(light photon.Light, energy float64) bool {
	if !pileup.HasLines(light) {
		return energy >= light.Mean && energy <= light.Highest
	}
	return slices.ContainsFunc(light.Lines, func(line photon.Line) bool { return math.Abs(energy-line.Energy) < 3*line.Width })
}

func isEvenlyLit(centres []sampled, shape frame.Shape) bool {
	cols := max(shape.Cols-2, 0)
	counts := make([]float64, max(shape.Rows-2, 0)*cols)
	for _, p := range centres {
		x, y := split(p.centre)
		counts[(y-1)*cols+x-1]++
	}
	return areEven(counts)
}
