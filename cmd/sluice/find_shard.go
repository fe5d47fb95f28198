package main

import (
	"context"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/batch/shard"
	"github.com/sluice-xray/sluice/pedestal"
)

// origin returns what merge needs to know of the clusters.
func (f *findCommand) origin(in frameInputs) (shard.Origin, error) {
	if f.task != nil {
		return *f.task, nil
	}
	return in.origin(f.Pipeline.Frames.first, f.Pedestal.Mask)
}

// origin returns the fingerprints of the inputs, whose data start at position first.
func (in frameInputs) origin(first int, mask string) (shard.Origin, error) {
	start, err := shard.NewStart(in.darks, in.saved, mask)
	return shard.Origin{Inputs: shard.Stretches(in.all, first, first+in.data.Info().Frames), Start: start}, err
}

func (f *findCommand) settle(ctx context.Context, c *console, run frame.Source, darks *pedestal.Pedestal, o cluster.Options, task *shard.Receipt) (p *pedestal.Pedestal, err error) {
	p, task.Settled, err = shard.Settle(ctx, run, f.shard.first, darks, o, func(frames int) func(int) { return c.progress("settling", frames) })
	return p, err
}
