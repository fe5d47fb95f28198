package bench

import (
	"cmp"
	"context"
	"os"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// distinctFrames of the standard run are 328 MB, more than any cache holds.
const distinctFrames = 1024

// standard is the standard run, on disk and in memory.
type standard struct {
	dir      string
	file     frame.Source
	pixels   []byte
	pedestal *pedestal.Pedestal
}

// newStandard needs its result closed even if it fails.
func newStandard(ctx context.Context, o Options) (s *standard, err error) {
	s = &standard{}
	if s.dir, err = os.MkdirTemp(o.Dir, "sluice-bench-"); err != nil {
		return s, err
	}
	run, frames := synth.Standard(), min(cmp.Or(o.Frames, distinctFrames), distinctFrames)
	files, err := run.Write(ctx, s.dir, synth.WriteOptions{Frames: frames})
	if err != nil {
		return s, err
	}
	if s.file, err = format.OpenFrames(files.Data, format.FrameOptions{}); err != nil {
		return s, err
	}
	all := frame.NewBatch(s.file.Info(), frames)
	if err := s.file.Read(0, all); err != nil {
		return s, err
	}
	s.pixels = all.Pixels
	darks, err := run.Darks(pedestal.DefaultSamples)
	if err != nil {
		return s, err
	}
	s.pedestal, _, err = pedestal.Measure(ctx, darks, pedestal.Options{})
	return s, err
}

func (s *standard) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	_ = os.RemoveAll(s.dir)
}

// repeated returns src over and over, for so many frames.
func repeated(src frame.Source, frames int) (frame.Source, error) {
	var rest []frame.Source
	for range (frames - 1) / src.Info().Frames {
		rest = append(rest, src)
	}
	all, err := frame.Concat(src, rest...)
	if err != nil {
		return nil, err
	}
	return frame.Slice(all, 0, frames)
}
