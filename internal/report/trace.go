package report

import (
	"fmt"
	"os"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/timeline"
)

func (b *builder) addTrace(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	line := &timeline.Timeline{}
	log := busy.Of(line)
	if line.Frames, line.Wall, err = log.ReadTrace(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s, x := b.section(timelinePlace, "Timeline", path, timelineTopic), line.Explain()
	s.AddFact("Frames", "%s", words.Grouped(line.Frames))
	s.AddFact("Time", "%s s", rounded(line.Wall.Seconds()))
	b.draw(s, s.Title, plot.Timeline("When each engine was busy", line), "Perfetto opens the trace itself, with every batch.")
	if log.Dropped() > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s lacks the run's last %s, so it cannot say what bound the run; use %w",
			path, words.Count(log.Dropped(), "interval"), option.Named("explain")))
	}
	if log.Dropped() > 0 || len(x.Engines) == 0 {
		return nil
	}
	s.AddFact("Frames per second", "%s", rounded(1e6/x.Wall))
	s.AddFact("Bottleneck", "%s", x.Bottleneck)
	s.AddFact("Of its floor's rate", "%.0f%%", 100*x.FloorShare)
	loads := table{Title: "Engines", Head: []string{"engine", "busy (µs per frame)", "share of the run"},
		Note: "Engines work beside each other, so the busiest sets the floor: the run cannot be faster than it."}
	for _, load := range x.Busiest(maxRows) {
		loads.Rows = append(loads.Rows, []string{load.Engine, rounded(load.Busy), fmt.Sprintf("%.0f%%", 100*load.Share)})
	}
	s.Tables = append(s.Tables, loads)
	return nil
}
