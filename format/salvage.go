package format

import (
	"context"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/rows"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
)

// Salvaged is what Salvage did.
type Salvaged struct {
	Saved  []Saved
	Named  []string // the complete files of commands that were cut off while naming them
	InUse  []string // the outputs that a command is still writing
	Left   []string // unfinished files that no journal describes
	Failed []error  // each names a file that stays as it is
}

// Saved is the output of a stream that Salvage has finished.
type Saved struct {
	Intended string
	Path     string // another if that name was taken, and nothing if the output held nothing
	Count    int64
	Unit     string // "frame", "photon" or "event"
}

// Salvage finishes the outputs in a folder whose writers were cut off, as by a power cut.
// Of a stream's output it keeps the whole frames that reached the disk, or the last checkpoint.
func Salvage(ctx context.Context, folder string) (Salvaged, error) {
	done, err := output.Salvage(ctx, folder, map[string]output.Finisher{
		string(Frames): finishFrames, string(Clusters): finishClusters, string(Photons): finishPhotons, rows.Holds: rows.Finish,
		seriescsv.Kind: seriescsv.Finish,
	})
	s := Salvaged{Named: done.Named, InUse: done.InUse, Left: done.Left, Failed: done.Failed}
	for _, saved := range done.Saved {
		s.Saved = append(s.Saved, Saved(saved))
	}
	return s, err
}

// finishFitting finishes a file with all its frames or, if it has reached the limit of a file's size and its encoder
// writes a description after them, with as few less as that takes.
func finishFitting(u *output.Unfinished, frames int, finish func(frames int) error) error {
	err := finish(frames)
	for fewer := 1; u.MayGiveWay(err) && fewer < frames; fewer = max(fewer+1, fewer*5/4) {
		err = finish(frames - fewer)
	}
	return err
}
