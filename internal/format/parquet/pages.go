package parquet

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-xray/sluice/internal/base/words"
)

const (
	// maxPageBytes is far above the megabyte that writers aim for.
	maxPageBytes       = 256 << 20
	maxPageHeaderBytes = 1024 // of a column of numbers, with statistics
)

// checkPages walks the page headers of one column of a row group, because the
// library allocates whatever sizes they claim.
func checkPages(file io.ReaderAt, fileSize int64, chunk *format.ColumnMetaData, rows int64) error {
	offset := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		offset = chunk.DictionaryPageOffset
	}
	if offset < 0 || offset > fileSize || chunk.TotalCompressedSize > fileSize-offset {
		return fmt.Errorf("its pages of %d bytes at offset %d lie outside the file", chunk.TotalCompressedSize, offset)
	}
	buffer := make([]byte, maxPageHeaderBytes)
	for end := offset + chunk.TotalCompressedSize; offset < end; {
		text := buffer[:min(maxPageHeaderBytes, end-offset)]
		if _, err := file.ReadAt(text, offset); err != nil {
			return err
		}
		var h format.PageHeader
		reader := new(thrift.CompactProtocol).NewReaderFromBytes(text)
		if err := thrift.NewDecoder(reader).Decode(&h); err != nil {
			return fmt.Errorf("the page header at offset %d: %w", offset, err)
		}
		values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues)
		next := offset + int64(reader.BytesRead()) + int64(h.CompressedPageSize)
		if h.CompressedPageSize < 0 || next > end || int64(values) > rows {
			return fmt.Errorf("the page at offset %d claims more than its column holds", offset)
		}
		if h.UncompressedPageSize > maxPageBytes || max(values, h.DictionaryPageHeader.V.NumValues) > maxPageBytes/8 {
			return fmt.Errorf("the page at offset %d is past the limit of %d bytes", offset, maxPageBytes)
		}
		offset, rows = next, rows-int64(values)
	}
	if rows != 0 {
		return fmt.Errorf("its pages lack %s", words.Count(rows, "row"))
	}
	return nil
}
