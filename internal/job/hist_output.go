package job

import (
	"context"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/hist"
)

// histOutput is where the counts go: to a file, to the front end, or both.
type histOutput struct {
	file       *format.HistogramWriter
	values     func(piece []byte, totalBytes int) error
	finder     *hist.PeakFinder // without a file, which has its own
	leastBytes int              // with the groups that are known beforehand
	bytes      int
}

func (h *Hist) create(r *run, d hist.Description) (out *histOutput, err error) {
	one := d
	one.List = group.List{}
	out = &histOutput{values: r.out.Values, leastBytes: max(d.CountBytes(), one.CountBytes())}
	if h.Output == "" {
		return out, r.needs(out.values != nil, "the histogram")
	}
	if out.file, err = format.CreateHistogram(h.Output, d.Shape, d.Bins, r.createOptions()); err == nil {
		r.keep(out.file)
	}
	return out, err
}

// copies returns how many times the counts of each group are going to be in the host's memory.
func (o *histOutput) copies(d hist.Description) int {
	if o.values != nil && d.IsGrouped() {
		return 2
	}
	return 1
}

func (o *histOutput) begin(d hist.Description) error {
	if o.bytes = d.CountBytes(); o.file != nil {
		return o.file.Begin(d)
	}
	o.finder = hist.NewPeakFinder(d)
	return nil
}

func (o *histOutput) write(ctx context.Context, counts []byte) error {
	err := context.Cause(ctx)
	if err == nil && o.values != nil {
		err = o.values(counts, o.bytes)
	}
	if err == nil && o.file != nil {
		err = o.file.WriteBytes(counts)
	} else if err == nil {
		o.finder.Add(counts)
	}
	return err
}

// commit also gives the report its peaks.
func (o *histOutput) commit(report *HistReport, settings any) error {
	if o.file == nil {
		report.Peaks = o.finder.Find(report.Description)
		return nil
	}
	o.file.SetCorrections(report.Corrections)
	err := o.file.Commit(report.Description, settings)
	report.Peaks = o.file.Peaks()
	return err
}

// copying returns the copy of a checkpointed histogram.
func (h *Hist) copying(filler *hist.Filler, settings map[string]any) func() (int64, func(context.Context, format.CreateOptions) error, error) {
	settings["checkpoint"] = true
	path := h.Output
	return func() (int64, func(context.Context, format.CreateOptions) error, error) {
		copied, err := filler.Histogram()
		if err != nil {
			return 0, nil, err
		}
		return copied.Frames, func(ctx context.Context, o format.CreateOptions) error {
			file, err := format.CreateHistogram(path, copied.Shape, copied.Bins, o)
			if err != nil {
				return err
			}
			defer file.Close()
			return file.CommitWhole(ctx, copied, settings)
		}, nil
	}
}
