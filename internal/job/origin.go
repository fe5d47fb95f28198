package job

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// origin returns the fingerprints by which merge knows an output. A stream has none.
func (r *stageRun) origin() (shard.Origin, error) {
	switch {
	case r.in.Part != nil:
		return r.in.Part.Origin, nil
	case r.streamed:
		return shard.Origin{}, nil
	}
	start, err := r.darks.fingerprints(r.darkFrames, r.given)
	return shard.Origin{Inputs: shard.RangesOf(r.whole, r.first, r.first+r.info.Frames), Start: start}, err
}

// sign adds the warnings so far to the receipt of a task, so that the merge can repeat them.
func (r *stageRun) sign() {
	if r.in.Part != nil {
		task := r.in.Part.Origin.Task
		task.Warnings = append(r.env.Spelling().Texts(r.warned), task.Warnings...)
	}
}

// Fingerprints returns those of the files that decide a stage's result, besides the frames.
func Fingerprints(s Stage) (start shard.Start, err error) {
	t := s.Traits()
	if t.Darks == nil {
		t.Darks = new(Darks)
	}
	var darks frame.Source
	if t.Darks.Dark != nil {
		if darks, err = t.Open(t.Darks.Dark...); err != nil {
			return start, err
		}
		defer darks.Close()
	}
	if start, err = t.Darks.fingerprints(darks, Inputs{}); err != nil {
		return start, err
	}
	for _, path := range t.Sources {
		one, err := shard.FingerprintFile(path)
		if err != nil {
			return start, err
		}
		start.Sources += one
	}
	if find, ok := s.(*Find); ok {
		flat, err := find.flatFingerprint()
		start.Sources += flat
		return start, err
	}
	return start, nil
}

func (d Darks) fingerprints(darks frame.Source, given Inputs) (shard.Start, error) {
	if given.Pedestal != nil {
		d.Pedestal = ""
	}
	if given.Mask != nil {
		d.Mask = ""
	}
	start, err := shard.NewStart(darks, d.Pedestal, d.Mask)
	if p := given.Pedestal; p != nil && darks == nil {
		start.Darks = shard.Fingerprint([]any{p.Step, frame.Bytes(p.Mean), frame.Bytes(p.Noise), frame.Bytes(p.WarmNoise)})
	}
	if given.Mask != nil {
		start.Mask = shard.Fingerprint(given.Mask.Bad)
	}
	return start, err
}
