package sumfile

import (
	"context"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/sum"
)

// Outputs are the files of a sum. Either may be nil.
type Outputs struct {
	Sums   *Writer
	Series *seriescsv.Writer
}

// CreateOutputs starts those whose path is not empty. Defer Close.
func CreateOutputs(path, seriesPath string, p output.Policy) (o Outputs, err error) {
	if path != "" {
		o.Sums, err = Create(path, p)
	}
	if err == nil && seriesPath != "" {
		o.Series, err = seriescsv.Create(seriesPath, p)
	}
	if err != nil {
		_ = o.Close()
	}
	return o, err
}

// Commit writes a result, and the series of its groups. Without groups, the caller has written the series' rows.
// Only a series takes several results, one for each window.
func (o Outputs) Commit(ctx context.Context, f Facts, results ...*sum.Result) error {
	if o.Sums != nil {
		if err := o.Sums.Commit(ctx, Encode(results[0], f)); err != nil {
			return err
		}
	}
	switch {
	case o.Series == nil:
		return nil
	case results[0].IsGrouped():
		return o.Series.CommitTable(SeriesOf(results, f))
	}
	return o.Series.Commit(f.Settings, f.Summary)
}

// Close discards the files unless they were committed.
func (o Outputs) Close() error {
	if o.Sums != nil {
		_ = o.Sums.Close()
	}
	if o.Series != nil {
		_ = o.Series.Close()
	}
	return nil
}
