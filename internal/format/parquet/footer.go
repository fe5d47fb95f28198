package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// magic starts and ends a file.
const magic = "PAR1"

// Group is a row group that is in the file, with all that the footer needs of it.
type Group struct {
	Rows     int64  `json:"rows"`
	End      int64  `json:"end"`      // the offset after it
	Metadata []byte `json:"metadata"` // in Thrift
}

// splice joins row groups into one file. The library tells where a group's pages lie
// only in its footer, so it writes each group as a file of its own. Any groups that
// were completed can then be given a footer.
type splice struct {
	out    *bufio.Writer
	end    int64 // of the joined file so far
	groups []Group

	taken    int64 // of the library's present file
	inFooter bool  // its pages are over
	footer   bytes.Buffer
}

func (s *splice) start(file io.WriterAt, groups []Group) {
	s.groups, s.end = groups, int64(len(magic))
	if len(groups) > 0 {
		s.end = groups[len(groups)-1].End
	}
	s.out = bufio.NewWriterSize(io.NewOffsetWriter(file, s.end), 1<<16)
}

// Write takes the library's file.
func (s *splice) Write(data []byte) (int, error) {
	if s.inFooter {
		return s.footer.Write(data)
	}
	skipped := min(len(data), max(0, len(magic)-int(s.taken)))
	s.taken += int64(len(data))
	n, err := s.out.Write(data[skipped:])
	return skipped + n, err
}

func (s *splice) add(data []byte) (at int64, bytes int32) {
	_, _ = s.out.Write(data) // Flush returns the first error
	s.end += int64(len(data))
	return s.end - int64(len(data)), int32(len(data))
}

// join ends the library's file, and returns its metadata. Its page indexes follow its pages.
func (s *splice) join() (meta format.FileMetaData, err error) {
	protocol, footer := new(thrift.CompactProtocol), s.footer.Bytes()
	footer = footer[:len(footer)-len(magic)-4]
	length := int(binary.LittleEndian.Uint32(s.footer.Bytes()[len(footer):]))
	if err := thrift.Unmarshal(protocol, bytes.Clone(footer[len(footer)-length:]), &meta); err != nil {
		return meta, err
	}
	shift := s.end - int64(len(magic))
	s.end += max(0, s.taken-int64(len(magic)))
	for _, group := range meta.RowGroups {
		group.FileOffset, group.Ordinal = group.FileOffset+shift, int16(min(len(s.groups), math.MaxInt16))
		for i := range group.Columns {
			c := &group.Columns[i]
			for _, offset := range []*int64{&c.FileOffset, &c.MetaData.DataPageOffset, &c.MetaData.DictionaryPageOffset} {
				if *offset != 0 {
					*offset += shift
				}
			}
			var index format.OffsetIndex
			if err := thrift.Unmarshal(protocol, footer[c.OffsetIndexOffset-s.taken:][:c.OffsetIndexLength], &index); err != nil {
				return meta, err
			}
			for page := range index.PageLocations {
				index.PageLocations[page].Offset += shift
			}
			encoded, err := thrift.Marshal(protocol, &index)
			if err != nil {
				return meta, err
			}
			c.OffsetIndexOffset, c.OffsetIndexLength = s.add(encoded)
			if c.ColumnIndexLength > 0 {
				c.ColumnIndexOffset, _ = s.add(footer[c.ColumnIndexOffset-s.taken:][:c.ColumnIndexLength])
			}
		}
		encoded, err := thrift.Marshal(protocol, &group)
		if err == nil {
			err = s.out.Flush()
		}
		if err != nil {
			return meta, err
		}
		s.groups = append(s.groups, Group{group.NumRows, s.end, encoded})
	}
	s.taken, s.inFooter = 0, false
	s.footer.Reset()
	return meta, nil
}

// finish writes the footer of all groups, with the rest of it taken from meta.
func (s *splice) finish(meta format.FileMetaData) error {
	protocol := new(thrift.CompactProtocol)
	meta.NumRows, meta.RowGroups = 0, make([]format.RowGroup, len(s.groups))
	for i, group := range s.groups {
		if err := thrift.Unmarshal(protocol, group.Metadata, &meta.RowGroups[i]); err != nil {
			return err
		}
		meta.NumRows += group.Rows
	}
	footer, err := thrift.Marshal(protocol, &meta)
	if err != nil {
		return err
	}
	s.add(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	return s.out.Flush()
}
