package job

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/pedestal"
)

// Split implements Stage.
func (f *Find) Split(int) (int, error) {
	switch {
	case f.WriteMask != "":
		return 0, Usagef("all tasks would write the one file of %w; make the mask first, with %w", named("write-mask"), named("frames").Of("find"))
	case f.WriteTables != "":
		return 0, Usagef("all tasks would write the one file of %w; save the tables first, with %w", named("write-tables"), named("frames").Of("find"))
	case f.PhotonCounts != "":
		return 0, Usagef("a job does not write %w; give %w, and make the counts from that list with sluice image", named("photon-counts"), named("photons"))
	}
	return f.Options().RecoverAfter, nil
}

func (f *Find) furtherProducts() []Product {
	list := ".npy"
	if strings.EqualFold(filepath.Ext(f.Photons), ".parquet") {
		list = ".parquet" // whose energies are rounded
	}
	return []Product{{shard.Output{Option: "image", Extension: ".npy"}, &f.Image}, {shard.Output{Option: "photons", Extension: list}, &f.Photons}}
}

// flatFingerprint is empty without a flat field.
func (f *Find) flatFingerprint() (all string, _ error) {
	if f.Flat == nil {
		return "", nil
	}
	if kind, _ := format.KindOf(f.Flat[0]); kind != format.Clusters && kind != format.Photons {
		r := &stageRun{run: new(run), Common: &f.Common, streamed: true} // whose shape the rehearsal checks
		defer r.close()
		frames, err := r.openBeside(f.Flat)
		if err != nil {
			return "", err
		}
		return shard.Fingerprint(shard.RangesOf(frames, 0, frames.Info().Frames)), nil
	}
	for _, path := range f.Flat {
		one, err := shard.FingerprintFile(path)
		if err != nil {
			return "", err
		}
		all += one
	}
	return all, nil
}

// wholeJob returns the search that one command would make of all the job's runs, and its first
// pedestal. Every task learns from that, so that all place their photons alike.
func (s *search) wholeJob(ctx context.Context) (*search, *pedestal.Pedestal, error) {
	common, whole := *s.Common, *s
	common.Data = s.job.allRuns
	whole.stageRun = &stageRun{run: begin(unwarned{s.env}, Inputs{Gain: s.in.Gain}, Outputs{}, false), Common: &common, stage: s.job}
	s.opened = append(s.opened, whole.close)
	if err := whole.openFrames(); err != nil {
		return nil, nil, err
	}
	if err := whole.openDarks(s.darks); err != nil {
		return nil, nil, err
	}
	if err := whole.loadPedestal(); err != nil {
		return nil, nil, err
	}
	start, err := whole.startFinding(ctx)
	return &whole, start, err
}

// handOnFlat leaves the correction to the merge, which has all the counts.
func (m *imaging) handOnFlat() error {
	c := m.flat.Counts()
	m.flat = nil
	file, err := format.CreateImages(shard.FlatPath(m.path), m.report.imageShape(), frame.Uint32, len(c.Images), m.createOptions())
	if err != nil {
		return err
	}
	m.keep(file)
	for _, image := range c.Images {
		if err := file.Write(unsafeslice.Bytes(image.Counts)); err != nil {
			return err
		}
	}
	return file.Commit(m.report.imagingSettings, c)
}
