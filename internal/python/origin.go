package python

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/batch/shard"
)

// origin returns the fingerprints by which sluice merge knows a file of clusters.
// Those of files are the command's, so its parts and Python's merge together.
func (a findArgs) origin() (shard.Origin, error) {
	start, err := shard.NewStart(a.Dark.Source, a.Pedestal.path, a.Mask.path)
	if p := a.Pedestal.Pedestal; p != nil && start.Darks == "" {
		start.Darks = shard.Fingerprint([]any{p.Step, frame.Bytes(p.Mean), frame.Bytes(p.Noise), frame.Bytes(p.WarmNoise)})
	}
	if a.Mask.Bad != nil && start.Mask == "" {
		start.Mask = shard.Fingerprint(a.Mask.Bad)
	}
	f := a.Frames
	return shard.Origin{Inputs: shard.Stretches(f.whole, f.first, f.first+f.Info().Frames), Start: start}, err
}
