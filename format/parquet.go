package format

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/parquet"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// parquetEncoder holds a row group in memory until it is complete, which can take
// minutes. So for a file with a journal, it also spools the group's records.
type parquetEncoder struct {
	*parquet.Writer
	file     *output.File
	spool    *output.File
	spooled  int64
	reserved int64 // for the end, besides the spool's contents
}

func createParquet(f *output.File, layout cluster.Layout) (clusterEncoder, error) {
	return &parquetEncoder{Writer: parquet.NewWriter(f, layout, nil), file: f}, nil
}

func spoolEnding(group int) string { return fmt.Sprint(".group-", group) }

// Write takes one frame at a time if it spools.
func (e *parquetEncoder) Write(b *cluster.Batch) error {
	if e.file.Journal() == nil {
		return e.Writer.Write(b)
	}
	group := len(e.Groups())
	if e.spool == nil {
		e.spool, e.spooled = e.file.Spool(spoolEnding(group)), 0
	}
	records := b.Frame(0).Records
	e.spooled += int64(len(records))
	e.file.ReserveEnd(e.reserved + e.spooled)
	if _, err := e.spool.Write(records); err != nil {
		return err
	}
	if err := cmp.Or(e.Writer.Write(b), e.file.Journal().Err()); err != nil {
		return err
	}
	if len(e.Groups()) > group {
		e.spool.Retire()
		e.spool = nil
	}
	return nil
}

// EndBytes leaves out the open row group, for which Write reserves as much as its records take.
func (e *parquetEncoder) EndBytes(_ int64, jsonBytes int) int64 {
	e.reserved = e.FooterBytes() + int64(jsonBytes)
	return e.reserved + e.spooled
}

func (e *parquetEncoder) Finish(_ *records.Meta, metadata []byte) error {
	return e.Writer.Finish(metadata)
}

// resume writes the rows after the last group again from their spool, which it leaves as it is.
func (e *parquetEncoder) resume(u *unfinishedClusters, frames records.Index) error {
	layout, rows := u.start.Layout, int64(0)
	for _, group := range u.groups {
		rows += group.Rows
	}
	if rows > frames.Clusters() {
		return errors.New("its row groups leave no room for its footer")
	}
	e.Writer = parquet.NewWriter(e.file, layout, u.groups)
	if rows == frames.Clusters() {
		return nil
	}
	spool, err := u.Spool(spoolEnding(len(u.groups)))
	if err != nil {
		return err
	}
	var one cluster.Batch
	for position, number := range frames.Numbers {
		if start := frames.Start(position); start >= rows {
			one.Reset(layout)
			if _, err := spool.ReadAt(one.Add(number, frames.Count(position)).Records, (start-rows)*int64(layout.RecordBytes())); err != nil {
				return fmt.Errorf("reading its last clusters: %w", err)
			}
			if err := e.Writer.Write(&one); err != nil {
				return err
			}
		}
	}
	return nil
}
