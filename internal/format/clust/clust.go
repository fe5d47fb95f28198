// Package clust reads aare's .clust files: for each frame a 32-bit number, a
// 32-bit count and that many records. Writing needs no code of its own, since
// a cluster.Batch is a piece of such a file.
//
// The file does not state its layout. That comes from Sluice's JSON beside it,
// from the user, or from the one layout that explains the file's bytes.
package clust

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/shrink"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Options say how to read a file.
type Options struct {
	Stated  cluster.Layout // what the user knows; either field may be zero
	Salvage bool           // keep the whole frames of a file that is cut short
}

// Open checks the chain of frames in a file, and indexes it.
func Open(path string, o Options) (*records.File, error) {
	return series.Open(path, func(file *series.Handle, size int64) (*records.File, error) {
		meta, seal, err := records.ReadMeta(path)
		if seal != nil && size < seal.Bytes {
			seal = nil // it cannot vouch for a file that is cut short
		}
		if err == nil {
			err = sidecar.Verify(path, sidecar.Path(path), seal, sidecar.Sample)
		}
		if err != nil {
			return nil, err
		}
		c := contents{shrink.Guarded{File: file, Size: size}, path, size}
		f, err := index(c, meta, o)
		if err == nil && meta != nil && seal == nil {
			err = c.checkValues(meta.Layout)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		f.Close = file.Close
		return f, nil
	})
}

// contents is the bytes of a file.
type contents struct {
	io.ReaderAt
	path string
	size int64
}

func index(c contents, meta *records.Meta, o Options) (*records.File, error) {
	f := &records.File{Meta: meta}
	var err error
	switch {
	case meta == nil:
		f.Layout, f.Warnings, err = infer(c, o)
	case c.size > meta.Bytes:
		err = stale(c, meta)
	default:
		f.Layout = meta.Layout
	}
	if err != nil {
		return nil, err
	}
	recordBytes := f.Layout.RecordBytes()
	whole, err := c.walk(recordBytes, func(h frameHeader) {
		if h.whole {
			f.Index.Add(uint64(h.number), h.count)
		}
	})
	if err != nil {
		return nil, err
	}
	if meta != nil && !restoreNumbers(&f.Index, meta, c.size == meta.Bytes) {
		return nil, stale(c, meta)
	}
	if cut := describeCut(c, f, whole); cut != "" {
		if !o.Salvage {
			return nil, fmt.Errorf("%w: %s; %w keeps the %s", frame.ErrCorrupt, cut, option.Named("salvage"), words.Count(f.Index.Len(), "whole frame"))
		}
		f.Warnings = append(f.Warnings, fmt.Errorf("%s: %s; kept the %s", c.path, cut, words.Count(f.Index.Len(), "whole frame")))
	}
	f.ReadFrame = func(position int, into []byte) error {
		offset := int64(position+1)*headerBytes + f.Index.Start(position)*int64(recordBytes)
		if _, err := c.ReadAt(into, offset); err != nil {
			return fmt.Errorf("%s: reading at byte offset %d: %w", c.path, offset, err)
		}
		return nil
	}
	return f, nil
}

// describeCut returns nothing for a file that is all there.
func describeCut(c contents, f *records.File, whole int64) string {
	switch {
	case whole < c.size:
		return fmt.Sprintf("it is cut short: as %v, the frame at byte offset %d runs past the end at %d", f.Layout, whole, c.size)
	case f.Meta != nil && c.size < f.Meta.Bytes:
		return fmt.Sprintf("it is cut short at byte offset %d: %s describes %d bytes and %s",
			c.size, output.Sidecar(c.path), f.Meta.Bytes, words.Count(f.Meta.Frames, "frame"))
	}
	return ""
}

func stale(c contents, meta *records.Meta) error {
	return fmt.Errorf("%w: its %d bytes do not match %s, which describes %d bytes with %s of %v; "+
		"if the file was replaced or appended to, remove the JSON",
		frame.ErrCorrupt, c.size, output.Sidecar(c.path), meta.Bytes, words.Count(meta.Frames, "frame"), meta.Layout)
}

// restoreNumbers widens the stored numbers to the JSON's, and reports whether
// the two agree: on every frame, or on the first ones if the file is shorter.
func restoreNumbers(x *records.Index, meta *records.Meta, sameSize bool) bool {
	position := 0
	for _, run := range meta.Runs {
		for i := int64(0); i < run.Frames && position < x.Len(); i, position = i+1, position+1 {
			number := run.First + uint64(i)
			if uint32(number) != uint32(x.Numbers[position]) {
				return false
			}
			x.Numbers[position] = number
		}
	}
	return position == x.Len() && (!sameSize || int64(position) == meta.Frames && x.Rows() == meta.Clusters)
}

const (
	headerBytes = 8
	// windowBytes is read at each header, so that a stretch of small frames
	// costs one system call.
	windowBytes = 1024
)

type frameHeader struct {
	number    uint32
	count     int64
	recordsAt int64
	whole     bool // the file holds all its records
}

// walk visits the headers that records of one size lead to, and returns the
// offset where the last whole frame ends.
func (c contents) walk(recordBytes int, visit func(frameHeader)) (int64, error) {
	var offset, windowAt, windowEnd int64
	window := make([]byte, windowBytes)
	for offset+headerBytes <= c.size {
		if offset+headerBytes > windowEnd {
			windowAt, windowEnd = offset, min(offset+windowBytes, c.size)
			if _, err := c.ReadAt(window[:windowEnd-windowAt], windowAt); err != nil {
				return 0, err
			}
		}
		raw := window[offset-windowAt:]
		h := frameHeader{
			number:    binary.LittleEndian.Uint32(raw),
			count:     int64(binary.LittleEndian.Uint32(raw[4:])),
			recordsAt: offset + headerBytes,
		}
		end := h.recordsAt + h.count*int64(recordBytes)
		h.whole = end <= c.size
		visit(h)
		if !h.whole {
			break
		}
		offset = end
	}
	return offset, nil
}
