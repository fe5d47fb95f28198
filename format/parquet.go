package format

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/parquet"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// parquetEncoder holds a row group in memory until it is complete, which can take
// minutes. So for a file with a journal, it also spools the group's records.
type parquetEncoder struct {
	*parquet.Writer
	file  *output.File
	spool *output.File
}

func createParquet(f *output.File, layout cluster.Layout) (clusterEncoder, error) {
	return &parquetEncoder{Writer: parquet.NewWriter(f, layout, nil), file: f}, nil
}

func spoolEnding(group int) string { return fmt.Sprint(".group-", group) }

// Write takes one frame at a time if it spools.
func (e *parquetEncoder) Write(b *cluster.Batch) (err error) {
	if e.file.Journal() == nil {
		return e.Writer.Write(b)
	}
	group := len(e.Groups())
	if e.spool == nil {
		if e.spool, err = e.file.Spool(spoolEnding(group)); err != nil {
			return err
		}
	}
	if _, err := e.spool.Write(b.Frame(0).Records); err != nil {
		return err
	}
	if err = e.Writer.Write(b); err == nil && len(e.Groups()) > group {
		e.spool.Retire()
		e.spool = nil
	}
	return err
}

func (e *parquetEncoder) Finish(_ *records.Meta, metadata []byte) error {
	return e.Writer.Finish(metadata)
}

// parquetSpool is the records of the row group that an unfinished file lacks.
type parquetSpool struct {
	file    *output.File
	group   int
	records []byte
}

// load reads as many of some bytes as there are. Those of an earlier group are gone.
func (s *parquetSpool) load(u *output.Unfinished, group int, bytes int64) (err error) {
	if s.records != nil && s.group == group {
		return nil
	}
	*s = parquetSpool{group: group, records: []byte{}}
	if s.file, err = u.Spool(spoolEnding(group)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		s.records, err = io.ReadAll(io.NewSectionReader(s.file, 0, bytes))
	}
	return err
}

// free gives the spool's room back to the disk, and reports whether it had any.
func (s *parquetSpool) free() bool {
	file := s.file
	s.file = nil
	return file != nil && file.Truncate(0) == nil
}

func (e *parquetEncoder) resume(u *unfinishedClusters, frames records.Index) (int, error) {
	layout, groups, rows := u.start.Layout, 0, int64(0)
	for ; groups < len(u.groups) && rows+u.groups[groups].Rows <= frames.Clusters(); groups++ {
		rows += u.groups[groups].Rows
	}
	e.Writer = parquet.NewWriter(e.file, layout, u.groups[:groups])
	if err := u.spool.load(u.Unfinished, groups, (frames.Clusters()-rows)*int64(layout.RecordBytes())); err != nil {
		return 0, err
	}
	var one cluster.Batch
	rest := u.spool.records
	for position, number := range frames.Numbers {
		bytes := frames.Count(position) * layout.RecordBytes()
		if frames.Start(position) < rows {
			continue
		} else if bytes > len(rest) {
			return position, nil
		}
		one.Reset(layout)
		one.Append(cluster.Frame{Number: number, Layout: layout, Records: rest[:bytes]})
		if err := e.Writer.Write(&one); err != nil {
			return 0, err
		}
		rest = rest[bytes:]
	}
	return frames.Len(), nil
}
