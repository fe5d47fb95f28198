package shard

import (
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// MaxTasks is ten times what Slurm allows in an array by default.
const MaxTasks = 10_000

var planHeader = sidecar.HeaderOf("plan")

// Plan is the tasks of a job. It holds no paths, so that it is the same from any folder.
type Plan struct {
	sidecar.Header
	Settings string `json:"settings"` // the fingerprint of all flags that change the result
	Start
	Tasks []Task `json:"tasks"`

	names []string // of the runs
}

// Task is the frames at positions [First, End) of a run.
type Task struct {
	Run    int          `json:"run"`
	First  int          `json:"first"`
	End    int          `json:"end"`
	Inputs []InputRange `json:"inputs"`
}

// NewPlan returns a plan without tasks.
func NewPlan(settings any, start Start) *Plan {
	return &Plan{Header: planHeader, Settings: Fingerprint(settings), Start: start}
}

// Add cuts the frames [first, end) of the next run into so many shards, or
// fewer if it is too short. Each starts a period of frames, unless that is 0.
func (p *Plan) Add(run frame.Source, first, end, shards, period int) error {
	shards = max(1, min(shards, (end-first)/max(1, period)))
	if len(p.Tasks)+shards > MaxTasks {
		return fmt.Errorf("a job has at most %d tasks; give fewer runs or shards", MaxTasks)
	}
	for i, from := 1, first; i <= shards; i++ {
		to := end
		if i < shards {
			to = first + roundDown(i*(end-first)/shards, period)
		}
		p.Tasks, from = append(p.Tasks, Task{len(p.names), from, to, RangesOf(run, from, to)}), to
	}
	p.names = append(p.names, run.Info().Name)
	return nil
}

// Check refuses a run that was added twice, under whatever name.
func (p *Plan) Check() error {
	var claims []claim
	for _, t := range p.Tasks {
		for _, s := range t.Inputs {
			claims = append(claims, claim{s, t.Run, p.names[t.Run]})
		}
	}
	return eachNeighbour(claims, func(_, _ claim) error { return nil })
}

// Before returns the frames of all tasks before one.
func (p *Plan) Before(index int) (frames int) {
	for _, t := range p.Tasks[:index] {
		frames += t.End - t.First
	}
	return frames
}

// Job returns the plan's fingerprint.
func (p *Plan) Job() string { return Fingerprint(p) }

// Origin returns that of a task's part, unless the run or the start is not the planned one.
func (p *Plan) Origin(index int, run frame.Source, start Start) (Origin, error) {
	t := p.Tasks[index]
	if start != p.Start || !slices.Equal(t.Inputs, RangesOf(run, t.First, t.End)) {
		return Origin{}, fmt.Errorf("%s, or its darks, mask, gains or another input, changed after the job was planned; submit it again with %w",
			run.Info().Name, option.Named("force"))
	}
	receipt := &Receipt{Index: index, Of: len(p.Tasks), Run: t.Run}
	if index > 0 && p.Tasks[index-1].Run == t.Run && !slices.Contains(run.Info().Starts, t.First) {
		receipt.Missing = missingBefore(run, t.First)
		gap := survey.Losses{Numbering: survey.Numbering{MissingFrames: receipt.Missing}}
		receipt.Warnings = option.Flags.Texts(gap.Warnings(frame.Info{Name: run.Info().Name}))
	}
	return Origin{t.Inputs, start, p.Job(), receipt}, nil
}

// missingBefore counts the frames that are missing at a cut, where neither shard sees them.
func missingBefore(run frame.Source, position int) uint64 {
	var pair [2]frame.Meta
	if frame.ReadMeta(run, position-1, pair[:]) != nil || pair[0].Number == 0 || pair[1].Number <= pair[0].Number+1 {
		return 0
	}
	return pair[1].Number - pair[0].Number - 1
}
