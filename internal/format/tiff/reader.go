package tiff

import (
	"fmt"
	"sort"
	"strings"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/series"
)

const maxPages = 1 << 22

type source struct {
	info      frame.Info
	file      *series.Handle
	bigEndian bool
	pages     []page
	claimed   uint64 // frames, by an ImageJ description
}

// decoders serve all files, of which a command may read thousands.
var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Open opens a stack. All its pages must have one shape and type.
func Open(path string) (frame.Source, error) {
	return series.Open(path, func(file *series.Handle, size int64) (frame.Source, error) {
		s := &source{file: file, info: frame.Info{Name: path, Format: "tiff", Files: []string{path}}}
		if err := s.readPages(&parser{file: file, size: uint64(size)}); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return &series.Stack{File: file, Stated: s.info, ReadPixels: s.readPixels}, nil
	})
}

func (s *source) readPages(p *parser) error {
	offset, err := p.readHeader()
	if err != nil {
		return err
	}
	if offset == 0 {
		return corruptf("it has no pages")
	}
	seen := map[uint64]int{}
	for stored := uint64(0); offset != 0; {
		index := len(s.pages)
		if earlier, ok := seen[offset]; ok {
			return corruptf("its pages form a loop: page %d leads back to page %d", index-1, earlier)
		}
		if index == maxPages {
			return fmt.Errorf("it is past the limit of %d pages", maxPages)
		}
		seen[offset] = index
		d, err := p.readDirectory(offset)
		if err == nil {
			err = s.addPage(d)
		}
		if err != nil {
			return fmt.Errorf("page %d: %w", index, err)
		}
		// Blocks that share their bytes could claim any amount of memory.
		for _, e := range s.pages[index].extents {
			stored += uint64(e.bytes) * uint64(s.pages[index].frames)
			if stored > p.size {
				return corruptf("its first %d pages claim more than its %d bytes", index+1, p.size)
			}
		}
		offset = d.next
	}
	if s.claimed > uint64(s.info.Frames) {
		s.info.Warnings = []error{fmt.Errorf("%s: its description counts %s, but it has %s",
			s.info.Name, words.Count(s.claimed, "image"), words.Count(s.info.Frames, "page"))}
	}
	s.bigEndian = p.bigEndian
	s.info.Details = map[string]any{"bigtiff": p.flavour == big, "big_endian": p.bigEndian, "tiled": s.pages[0].tiled,
		"compression": compressionNames[s.pages[0].compression]}
	return nil
}

func (s *source) addPage(d *directory) error {
	p, err := d.page()
	if err != nil {
		return err
	}
	if len(s.pages) == 0 {
		s.info.Shape, s.info.Type = p.shape, p.pixelType
	} else if p.shape != s.info.Shape || p.pixelType != s.info.Type {
		return fmt.Errorf("it is %v %s, but page 0 is %v %s; the frames of a stack must be alike", p.shape, p.pixelType, s.info.Shape, s.info.Type)
	}

	description := d.text(tagDescription)
	if d.err != nil {
		return d.err
	}
	claimed := claimedFrames(description, p.shape)
	// ImageJ always gives its count, and lists just the first page past 4 GB.
	byImageJ := !strings.HasPrefix(description, "{")
	if byImageJ && len(s.pages) == 0 {
		s.claimed = claimed
	}
	if claimed > 1 && p.plain() && (!byImageJ || len(s.pages) == 0 && d.next == 0) {
		if room := (d.size - uint64(p.extents[0].offset)) / uint64(s.info.FrameBytes()); claimed > room {
			return corruptf("its description counts %d frames, but the file ends after %d", claimed, room)
		}
		p.frames = int(claimed)
	}
	p.first = s.info.Frames
	s.info.Frames += p.frames
	s.pages = append(s.pages, p)
	return nil
}

func (s *source) readPixels(first int, into frame.Batch) error {
	for i := range into.Len() {
		position := first + i
		p := &s.pages[sort.Search(len(s.pages), func(i int) bool { return s.pages[i].first > position })-1]
		if err := s.readFrame(p, position, into.Frame(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) readFrame(p *page, position int, pixels []byte) error {
	size := p.pixelType.Size()
	if p.plain() {
		err := series.ReadAt(s.file, pixels, p.extents[0].offset+int64(position-p.first)*int64(len(pixels)))
		if s.bigEndian {
			series.SwapBytes(pixels, size)
		}
		return err
	}
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)

	rowBytes, blockRowBytes := p.shape.Cols*size, p.block.Cols*size
	for i, e := range p.extents {
		top, left := i/p.across()*p.block.Rows, i%p.across()*blockRowBytes
		var block []byte
		if p.tiled {
			block = series.Grow(&d.tile, p.blockBytes(i))
		} else {
			block = pixels[top*rowBytes:][:p.blockBytes(i)]
		}
		stored := block
		if p.compression != uncompressed {
			stored = series.Grow(&d.stored, int(e.bytes))
		}
		if err := series.ReadAt(s.file, stored, e.offset); err != nil {
			return err
		}
		if err := d.decompress(p.compression, block, stored); err != nil {
			return fmt.Errorf("%s: frame %d: %w", s.info.Name, position, corruptf("strip or tile %d does not decompress: %w", i, err))
		}
		d.restore(p, block, s.bigEndian)
		if p.tiled {
			for row := range min(p.block.Rows, p.shape.Rows-top) {
				copy(pixels[(top+row)*rowBytes:][left:rowBytes], block[row*blockRowBytes:][:blockRowBytes])
			}
		}
	}
	return nil
}
