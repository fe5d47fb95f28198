package events

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/autopedestal"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// followed picks candidates from the values that the self-correcting pedestal gives.
type followed struct {
	thresholds
	*follow.CPU
	team  *parallel.Team
	noise []float64
	plain []float32   // a value up to this passes no threshold
	rows  [][]float32 // each member's current one
}

func newFollowed(run *autopedestal.Run, o Options, team *parallel.Team) *followed {
	f := &followed{thresholds: thresholdsOf(o), CPU: follow.NewCPU(run.Run, team, o.Compute.Plain), team: team, noise: run.Noise}
	for _, noise := range run.Noise {
		f.plain = append(f.plain, math.Nextafter32(float32(min(f.seed.at(noise), f.neighbour.at(noise))), -1))
	}
	for range team.Size() {
		f.rows = append(f.rows, make([]float32, f.Shape.Cols))
	}
	return f
}

// pickAll picks from a member's rows of each frame of a batch.
func (f *followed) pickAll(member int, batch frame.Batch, into *picked) {
	top, bottom := f.team.Share(member, f.Shape.Rows)
	row, cols := f.rows[member], f.Shape.Cols
	f.Each(member, batch.Pixels, func(i int, view *follow.View) {
		for y := top; y < bottom; y++ {
			view.Row(row, y, follow.NaNBits)
			for x, plain := range f.plain[y*cols:][:cols] {
				switch v := row[x]; {
				case v <= plain:
				case !math.IsNaN(float64(v)):
					into.consider(f.thresholds, y*cols+x, float64(v), f.noise[y*cols+x])
				case view.Masked(x, y):
				case !f.Float && unsafeslice.As[uint16](batch.Frame(i))[y*cols+x] != frame.Absent:
					into.switched++
				default:
					into.absent++
				}
			}
		}
		into.ends = append(into.ends, len(into.candidates))
	})
}
