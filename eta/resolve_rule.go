package eta

import (
	"context"

	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/photon"
)

// rule returns that for a light.
func (t *Tables) rule(light photon.Light, o Options) *resolve.Rule {
	learnt := t.stored.Resolving
	rule := &resolve.Rule{Shape: o.Shape, Model: pileup.Model(light, learnt.cloud()), Ranks: learnt.Places.Ranks(light, *t.stored.Light, learnt.Even),
		Noise: float32(light.Noise), Scale: o.scales(), Seed: mix(uint32(o.Seed) ^ mix(uint32(o.Seed>>32)))}
	if pileup.HasLines(light) {
		rule.Typical = float32(light.Mean / light.Noise)
	}
	return rule
}

// ruleFor returns that for a sample's light. If that is much brighter than the tables' was, and even, more of the sample
// teaches where photons that overlap come to lie.
func (t *Tables) ruleFor(ctx context.Context, light photon.Light, more func() (exposure, error), o Options) (*resolve.Rule, error) {
	const brighter, crowded = 1.5, 0.025
	rule, learnt := t.rule(light, o), t.stored.Resolving
	if light.Flux < max(brighter*t.stored.Light.Flux, crowded) {
		return rule, nil
	}
	e, err := more()
	if err != nil {
		return nil, err
	}
	sample, centres, err := e.sample(ctx, o)
	if err != nil || sample.Focus != nil {
		return rule, err
	}
	own, err := e.places(ctx, rule, light, evennessOf(centres, o.Shape))
	if err != nil {
		return nil, err
	}
	rule.Ranks = learnt.Places.WithSharedOf(own).Ranks(light, *t.stored.Light, learnt.Even)
	return rule, nil
}

// lightFor returns a sample's own light, unless that shows too little and the tables' shows more.
func (t *Tables) lightFor(own photon.Light) photon.Light {
	const enough = 200
	if taught := *t.stored.Light; own.Photons < min(enough, taught.Photons) || !pileup.IsMoreThanNoise(own) && pileup.IsMoreThanNoise(taught) {
		if pileup.IsHeaped(own) {
			taught.Flux = own.Flux
		}
		return taught
	}
	return own
}

// spectrum is wholeSpectrum for any method.
func (t *Tables) spectrum(ctx context.Context, e exposure, o Options) (spectrum, error) {
	if len(o.Windows) == 0 || t.stored.Method != Resolve {
		return newReading(t.stored.Method, o).wholeSpectrum(ctx, e.clusters, o)
	}
	light, err := e.light(ctx, o)
	if err != nil {
		return nil, err
	}
	var all []sampled
	err = e.resolve(ctx, t.rule(t.lightFor(light), o), func(records []resolve.Record) {
		for _, r := range records {
			if r.Energy > 0 {
				all = append(all, sampled{energy: r.Energy})
			}
		}
	})
	return spectrumOf(all), err
}
