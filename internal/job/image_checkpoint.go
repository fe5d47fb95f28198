package job

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

// imageSink takes a finder's clusters to the imager, whose images can be copied between two batches.
type imageSink struct {
	*imaging
	mutex  sync.Mutex
	frames atomic.Int64
}

func (s *imageSink) Write(b *cluster.Batch) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.frames.Add(int64(b.Len()))
	return s.imager.Write(b)
}

func (s *imageSink) checkpointed() checkpointed {
	return checkpointed{path: s.path, bytes: s.bytes(), frames: s.frames.Load, copy: s.copy}
}

func (s *imageSink) copy() (int64, func(context.Context, format.CreateOptions) error, error) {
	if err := hostmem.Check("its copy", 2*s.bytes()); err != nil {
		return 0, nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	images, err := s.imager.Images()
	for i := range images {
		images[i].Counts = slices.Clone(images[i].Counts)
	}
	report := s.report
	report.Totals, report.Windows, report.Checkpoint = s.imager.Totals(), slices.Clone(report.Windows), s.frames.Load()
	return report.Checkpoint, func(ctx context.Context, o format.CreateOptions) error {
		file, err := s.createImage(o)
		if err != nil {
			return err
		}
		defer file.Close()
		return s.writeImages(ctx, images, &report, file, func(string, ...any) {})
	}, err
}
