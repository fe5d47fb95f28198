package job

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/pedestal"
)

// readout is how a JUNGFRAU took the first frames of a run.
type readout struct {
	cells    []int
	highGain *bool // nil if they do not say
}

// firstReadout is zero for frames that name neither their storage cell nor their gain mode.
func (r *stageRun) firstReadout(ctx context.Context, frames int) (o readout, _ error) {
	if r.info.Fields&(frame.HasCell|frame.HasGainMode) == 0 || adc.IsCalibrated(r.info) {
		return o, nil
	}
	first, err := r.firstFrames(ctx, frames)
	if err != nil {
		return o, err
	}
	meta := make([]frame.Meta, first.Info().Frames)
	if err := frame.ReadMeta(first, 0, meta); err != nil {
		return o, err
	}
	for _, m := range meta {
		if m.Header.Fields&frame.HasCell != 0 && !slices.Contains(o.cells, m.Header.Cell) {
			o.cells = append(o.cells, m.Header.Cell)
		}
		if m.Header.Fields&frame.HasGainMode != 0 && o.highGain == nil {
			o.highGain = &m.Header.HighGain
		}
	}
	return o, nil
}

// cycleFrames show every cell of a cycle, even if many are lost. A run that is expected
// to have one cell is told by fewer, so that a slow stream is not held up.
const cycleFrames, steadyFrames = 4 * pedestal.MaxCells, 3

// hasForeignPedestal says whether the options name a pedestal file of another program.
func (r *stageRun) hasForeignPedestal() bool {
	if _, err := os.Stat(format.FileOf(r.darks.Pedestal)); err != nil {
		return false
	}
	kind, _ := format.KindOf(r.darks.Pedestal)
	return kind != format.Pedestal
}

// takeStreamsGainMode reads the other planes of a foreign pedestal, which was read before the stream's first header came.
func (r *stageRun) takeStreamsGainMode(ctx context.Context) error {
	if !r.streamed || r.pedestal == nil || r.pedestal.Readout.Fields&frame.HasGainMode == 0 || !r.hasForeignPedestal() {
		return nil
	}
	o, err := r.firstReadout(ctx, steadyFrames)
	if err != nil || o.highGain == nil || *o.highGain == r.pedestal.Readout.HighGain {
		return err
	}
	if r.in.Pedestal, err = format.ReadPedestalFor(frame.Header{HighGain: *o.highGain}, r.darks.Pedestal); err != nil {
		return err
	}
	return r.loadPedestal()
}

// inOtherGainMode takes the pedestal from the data, since the darks are of no use. If it cannot, it returns their fault.
func (r *stageRun) inOtherGainMode(ctx context.Context, fault error) (*pedestal.Pedestal, error) {
	if r.calibrating() != nil || r.darks.Threshold.IsPlain() {
		return nil, fault
	}
	p, err := r.measureData(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w (the data cannot take their place: %w)", fault, err)
	}
	r.warnf("%s was taken in %s and its darks were not, so the pedestal was seen between the photons of its first %s instead",
		r.info.Name, pedestal.NameGainMode(p.Readout.HighGain), words.Count(p.Darks, "frame"))
	return p, nil
}

// forReadout fits a given pedestal to the gain mode and the storage cells of the run.
func (r *stageRun) forReadout(ctx context.Context, p *pedestal.Pedestal) (*pedestal.Pedestal, error) {
	o, err := r.firstReadout(ctx, map[bool]int{false: steadyFrames, true: cycleFrames}[p.Cells != nil])
	if err != nil || o.cells == nil && o.highGain == nil {
		return p, err
	}
	if o.highGain != nil {
		if err := p.CheckGainMode(r.info.Name, *o.highGain); err != nil {
			return r.inOtherGainMode(ctx, err)
		}
	}
	if !r.needsCells(p, o.cells) || p.CheckFor(asRead(p, r.data).Info()) != nil {
		return p, nil // the stage says what does not fit
	}
	first, err := r.firstFrames(ctx, pedestal.DefaultSamples)
	if err != nil {
		return nil, err
	}
	r.provisional = r.provisional || first.Info().Frames < LeastKeptFrames
	defer collectPromptly()()
	had := p.CellNumbers()
	fitted, err := p.WithCellsOf(ctx, asRead(p, first), pedestal.Options{Threshold: r.darks.Threshold, Compute: r.compute()})
	if err != nil && had == nil && ctx.Err() == nil { // the stage refuses the frames if they show another pedestal
		r.warnf("%s is from several storage cells, but the pedestal from %s names none, and the frames are too few or too bright to show each cell's; it serves them all", r.info.Name, p.Name)
		return p, nil
	} else if err != nil {
		return nil, err
	}
	if added := slices.DeleteFunc(fitted.CellNumbers(), func(cell int) bool { return slices.Contains(had, cell) }); len(added) > 0 {
		r.warnf("%s: the pedestal from %s lacks %s, so that was seen between the photons of the first %s, and is not known in G1 and G2",
			r.info.Name, p.Name, pedestal.NameCells(added), words.Count(first.Info().Frames, "frame"))
	}
	return fitted, nil
}

// needsCells says whether the pedestal lacks a cell of the run, or is to correct its cells.
func (r *stageRun) needsCells(p *pedestal.Pedestal, cells []int) bool {
	known := p.CellNumbers()
	if known == nil {
		return len(cells) > 1
	}
	return p.Cells != nil && cells != nil && !r.darks.Threshold.IsPlain() && !resumes(p) ||
		slices.ContainsFunc(cells, func(cell int) bool { return !slices.Contains(known, cell) })
}

// readoutReport says which storage cells and which gain mode a JUNGFRAU's pedestal is for.
type readoutReport struct {
	Cells    []int `json:"cells,omitempty"`
	HighGain *bool `json:"high_gain,omitempty"`
}

// readoutReportOf returns nil if the pedestal, which may be nil, names neither.
func readoutReportOf(p *pedestal.Pedestal) *readoutReport {
	if p == nil || p.Cells == nil && p.Readout.Fields == 0 {
		return nil
	}
	r := &readoutReport{Cells: p.CellNumbers()}
	if p.Readout.Fields&frame.HasGainMode != 0 {
		r.HighGain = new(p.Readout.HighGain)
	}
	return r
}

func (r *readoutReport) String() string {
	switch {
	case r.HighGain == nil:
		return pedestal.NameCells(r.Cells)
	case r.Cells == nil:
		return pedestal.NameGainMode(*r.HighGain)
	}
	return pedestal.NameCells(r.Cells) + " in " + pedestal.NameGainMode(*r.HighGain)
}

// write leaves out the usual readout, which is one cell in normal gain.
func (r *readoutReport) write(w io.Writer) {
	if r != nil && (len(r.Cells) > 1 || r.HighGain != nil && *r.HighGain) {
		fmt.Fprintf(w, "The pedestal is for %v.\n", r)
	}
}
