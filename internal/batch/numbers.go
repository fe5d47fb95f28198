package batch

import (
	"cmp"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// keepNumbers makes one run of files whose frames have other numbers or another order together than each by itself,
// if the result depends on those. It is cut into as many tasks as the files would have had.
func (s *submission) keepNumbers() (err error) {
	if _, isSum := s.stage.(*job.Sum); len(s.runs) == 1 || !isSum && job.Settings(s.stage)["by"] == nil {
		return nil
	}
	var joined bool
	if s.Task == nil {
		joined, err = s.countsOn()
	} else if plan, _ := s.folder().ReadPlan(); plan != nil && len(plan.Tasks) > 0 { // which spares each task opening all runs
		joined = plan.Tasks[len(plan.Tasks)-1].Run == 0
	}
	if !joined || err != nil {
		return err
	}
	s.Shards, s.runs = min(s.Shards*len(s.runs), shard.MaxTasks), [][]string{s.Data}
	if s.period, err = s.stage.Split(s.Shards); err != nil {
		return fmt.Errorf("the frames count on from file to file, so %w needs them as one run, but %w", option.Named("by"), err)
	}
	return nil
}

func (s *submission) countsOn() (bool, error) {
	whole, err := s.Open(s.Data...)
	if err != nil {
		return false, err
	}
	defer whole.Close()
	position := 0
	for _, paths := range s.runs {
		run, err := s.Open(paths...)
		if err != nil {
			return false, err
		}
		info, together, alone := run.Info(), make([]frame.Meta, 1), make([]frame.Meta, 1)
		isThere := position+info.Frames <= whole.Info().Frames && nameAt(whole.Info(), position) == nameAt(info, 0)
		if isThere && info.Frames > 0 {
			err = cmp.Or(frame.ReadMeta(whole, position, together), frame.ReadMeta(run, 0, alone))
		}
		if _ = run.Close(); err != nil || info.Frames > 0 && (!isThere || together[0].Number != alone[0].Number) {
			return true, err
		}
		position += info.Frames
	}
	return false, nil
}

// nameAt returns that of the input with the frame at a position.
func nameAt(info frame.Info, position int) string {
	for _, in := range info.AllInputs() {
		if position < in.First+in.Frames {
			return in.Name
		}
	}
	return ""
}
