package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/parquet"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// parquetEncoder holds a row group in memory until it is complete, which can take
// minutes. So for a file with a journal, it also spools the group's records.
type parquetEncoder struct {
	*parquet.Writer
	schema   parquet.Schema
	file     *output.File
	spool    *output.File
	spooled  int64
	reserved int64 // for the end, besides the spool's contents
}

func createParquetClusters(f *output.File, layout cluster.Layout) (listEncoder, error) {
	return newParquetEncoder(f, parquet.Clusters(layout)), nil
}

func createParquetPhotons(f *output.File) (listEncoder, error) {
	return newParquetEncoder(f, parquet.Photons()), nil
}

func newParquetEncoder(f *output.File, schema parquet.Schema) *parquetEncoder {
	return &parquetEncoder{Writer: parquet.NewWriter(f, schema, nil), schema: schema, file: f}
}

func kindOfParquet(path string) (Kind, error) {
	photons, err := parquet.HoldsPhotons(path)
	if photons {
		return Photons, err
	}
	return Clusters, err
}

func spoolEnding(group int) string { return fmt.Sprint(".group-", group) }

// Write takes one frame at a time if it spools.
func (e *parquetEncoder) Write(frames []records.Frame) error {
	if e.file.Journal() == nil {
		return e.Writer.Write(frames)
	}
	group := len(e.Groups())
	if e.spool == nil {
		e.spool, e.spooled = e.file.Spool(spoolEnding(group)), 0
	}
	records := frames[0].Records
	e.spooled += int64(len(records))
	e.file.ReserveEnd(e.reserved + e.spooled)
	if _, err := e.spool.Write(records); err != nil {
		return err
	}
	if err := cmp.Or(e.Writer.Write(frames), e.file.Journal().Err()); err != nil {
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

func (e *parquetEncoder) Finish(_ records.Tally, metadata []byte) error {
	return e.Writer.Finish(metadata)
}

// resume writes the rows after the last group again from their spool, which it leaves as it is.
func (e *parquetEncoder) resume(u *unfinishedList, frames records.Index) error {
	recordBytes, rows := u.kind.recordBytes, int64(0)
	for _, group := range u.groups {
		rows += group.Rows
	}
	if rows > frames.Rows() {
		return errors.New("its row groups leave no room for its footer")
	}
	e.Writer = parquet.NewWriter(e.file, e.schema, u.groups)
	if rows == frames.Rows() {
		return nil
	}
	spool, err := u.Spool(spoolEnding(len(u.groups)))
	if err != nil {
		return err
	}
	var stored []byte
	for position, number := range frames.Numbers {
		if start := frames.Start(position); start >= rows {
			bytes := frames.Count(position) * recordBytes
			stored = slices.Grow(stored[:0], bytes)[:bytes]
			if _, err := spool.ReadAt(stored, (start-rows)*int64(recordBytes)); err != nil {
				return fmt.Errorf("reading its last %s: %w", u.kind.holds, err)
			}
			if err := e.Writer.Write([]records.Frame{{Number: number, Records: stored}}); err != nil {
				return err
			}
		}
	}
	return nil
}
