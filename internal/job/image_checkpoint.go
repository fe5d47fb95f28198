package job

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

// checkpointed is the image, while the finder counts its frames.
func (m *imaging) checkpointed(frames *atomic.Int64) checkpointed {
	return checkpointed{path: m.path, bytes: m.bytes(), frames: frames.Load, copy: m.copy}
}

func (m *imaging) copy() (int64, func(context.Context, format.CreateOptions) error, error) {
	if err := hostmem.Check("its copy", (1+groupsSoFar(m.sorter))*m.bytes()); err != nil {
		return 0, nil, err
	}
	images, groups, totals, err := m.imager.SnapshotGroups()
	report := m.report
	report.Windows, report.Checkpoint = slices.Clone(report.Windows), totals.Frames
	if report.take(totals); groups.IsGrouped() { // which may lag behind a GPU
		report.Checkpoint = groups.LeftOut()
		for _, g := range groups.Groups {
			report.Checkpoint += g.Frames
		}
	}
	return report.Checkpoint, func(ctx context.Context, o format.CreateOptions) error {
		file, err := m.createImage(o)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = m.writeImages(ctx, images, groups, &report, file, func(string, ...any) {})
		return err
	}, err
}
