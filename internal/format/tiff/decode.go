package tiff

import (
	"bytes"
	"compress/zlib"
	"io"
	"slices"

	"golang.org/x/image/tiff/lzw"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/series"
)

// decoder holds the buffers for turning a strip or tile into pixels.
type decoder struct {
	stored, tile, row []byte
	input             bytes.Reader
	inflater          io.Reader
}

// decompress fills dst. The stream may hold more, as some writers pad the last strip.
func (d *decoder) decompress(compression uint64, dst, src []byte) error {
	d.input.Reset(src)
	switch compression {
	case packBits:
		return unpackBits(dst, src)
	case lzwCoded:
		_, err := io.ReadFull(lzw.NewReader(&d.input, lzw.MSB, 8), dst)
		return err
	case deflated, oldDeflated:
		return d.inflate(dst)
	}
	return nil
}

func (d *decoder) inflate(dst []byte) (err error) {
	if d.inflater == nil {
		d.inflater, err = zlib.NewReader(&d.input)
	} else {
		err = d.inflater.(zlib.Resetter).Reset(&d.input, nil)
	}
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(d.inflater, dst); err != nil {
		return err
	}
	// The checksum is tested only at the end of the stream.
	_, err = io.Copy(io.Discard, d.inflater)
	return err
}

func unpackBits(dst, src []byte) error {
	for len(dst) > 0 {
		if len(src) < 2 {
			return io.ErrUnexpectedEOF
		}
		switch code := int(int8(src[0])); {
		case code == -128:
			src = src[1:]
		case code < 0:
			run := dst[:min(1-code, len(dst))]
			for i := range run {
				run[i] = src[1]
			}
			dst, src = dst[len(run):], src[2:]
		case code+2 > len(src):
			return io.ErrUnexpectedEOF
		default:
			dst, src = dst[copy(dst, src[1:code+2]):], src[code+2:]
		}
	}
	return nil
}

// restore turns a decompressed block into little-endian values.
func (d *decoder) restore(p *page, block []byte, bigEndian bool) {
	size := p.pixelType.Size()
	if bigEndian && p.predictor != floatPredictor {
		series.SwapBytes(block, size)
	}
	if p.predictor == noPredictor {
		return
	}
	for row := range slices.Chunk(block, p.block.Cols*size) {
		switch {
		case p.predictor == floatPredictor:
			accumulate(row)
			interleave(row, series.Grow(&d.row, len(row)), size)
		case size == 1:
			accumulate(row)
		case size == 2:
			accumulate(unsafeslice.As[uint16](row))
		case size == 4:
			accumulate(unsafeslice.As[uint32](row))
		default:
			accumulate(unsafeslice.As[uint64](row))
		}
	}
}

func accumulate[T uint8 | uint16 | uint32 | uint64](row []T) {
	var sum T
	for i, step := range row {
		sum += step
		row[i] = sum
	}
}

// interleave undoes the floating-point predictor's order, which has the highest
// byte of every value first, whatever the file's byte order.
func interleave(row, scratch []byte, size int) {
	copy(scratch, row)
	n := len(row) / size
	for plane := range size {
		for i, b := range scratch[plane*n:][:n] {
			row[i*size+size-1-plane] = b
		}
	}
}
