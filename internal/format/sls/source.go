package sls

import (
	"sort"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

// maxStep is the most frames that are read in one go, which bounds the headers held.
const maxStep = 256

type source struct {
	info       frame.Info
	ports      []*port
	stretches  []stretch
	byPosition bool

	bits           int // of a stored pixel
	pixelSize      int // of an assembled pixel, in bytes
	assembledBytes int // of a frame before any pixel map
	holes          []frame.Span
	pixelMap       *PixelMap
	repacked       bool // a chip test board's digital block was rewritten
	analogBytes    int

	workspaces sync.Pool
}

// workspace is the memory that one Read needs besides its batch.
type workspace struct {
	scatter   series.Scatter
	headers   [maxStep]header
	packed    []byte // a port's 4- or 12-bit pixels
	assembled []byte // a frame before its pixel map
	lost      []bool // for each sample of it
}

func (s *source) Info() frame.Info { return s.info }

func (s *source) Close() error {
	for _, p := range s.ports {
		p.Close()
	}
	return nil
}

func (s *source) Read(first int, into frame.Batch) error {
	if err := s.info.CheckRead(first, into); err != nil {
		return err
	}
	return s.read(first, into.Meta, into.Pixels)
}

// ReadMeta is Read without the pixels.
func (s *source) ReadMeta(first int, into []frame.Meta) error {
	if err := s.info.CheckRange(first, len(into)); err != nil {
		return err
	}
	return s.read(first, into, nil)
}

func (s *source) read(first int, meta []frame.Meta, pixels []byte) error {
	w, _ := s.workspaces.Get().(*workspace)
	if w == nil {
		w = new(workspace)
	}
	defer s.workspaces.Put(w)

	step := maxStep
	if s.pixelMap != nil || s.bits%8 != 0 {
		step = 1 // such frames pass through a buffer, which should stay in the cache
	}
	for len(meta) > 0 {
		at := s.stretchAt(first)
		n := min(step, len(meta), at.first+at.n-first)
		var dst []byte
		if pixels != nil {
			dst, pixels = pixels[:n*s.info.FrameBytes()], pixels[n*s.info.FrameBytes():]
		}
		if err := s.readStep(w, at, first-at.first, meta[:n], dst); err != nil {
			return err
		}
		first, meta = first+n, meta[n:]
	}
	return nil
}

func (s *source) stretchAt(position int) *stretch {
	return &s.stretches[sort.Search(len(s.stretches), func(i int) bool { return s.stretches[i].first > position })-1]
}

// readStep reads frames that lie in one stretch, from its frame skip on.
func (s *source) readStep(w *workspace, at *stretch, skip int, meta []frame.Meta, pixels []byte) error {
	assembled := pixels
	if s.pixelMap != nil && pixels != nil {
		assembled = grow(&w.assembled, s.assembledBytes)
	}
	for i, p := range s.ports {
		record, headers := at.records[i]+skip, w.headers[:len(meta)]
		if err := s.readPort(w, p, record, headers, assembled); err != nil {
			return err
		}
		for j := range headers {
			h, m := &headers[j], &meta[j]
			if err := p.check(h, record+j); err != nil {
				return err
			}
			if i == 0 {
				m.Reset(h.number())
			} else if h.number() != m.Number && !s.byPosition {
				return corrupt(p.Path(record+j), "frame number %d stands where %s has %d, so the numbers do not rise steadily; "+
					"%w ignores them", h.number(), s.ports[0].Path(at.records[0]+skip+j), m.Number, option.With("join", "position"))
			}
			if m.Header.Fields == 0 && !h.empty() {
				m.Header = h.stamps().Header(s.info.Detector)
			}
			s.addLosses(m, p, h)
		}
	}

	for i := range meta {
		if m := &meta[i]; len(m.Lost) > 0 && s.pixelMap != nil {
			m.Lost = s.pixelMap.mapLost(m.Lost, s.pixelSize, grow(&w.lost, ceilDiv(s.assembledBytes, 2)))
		} else {
			m.Lost = spanlist.Merge(m.Lost)
		}
	}
	if pixels == nil {
		return nil
	}
	for i := range meta {
		s.fillHoles(assembled[i*s.assembledBytes:])
	}
	if s.pixelMap != nil {
		s.pixelMap.apply(unsafeslice.As[uint16](pixels), unsafeslice.As[uint16](assembled))
	}
	return nil
}

// readPort reads a port's headers and, unless frames is nil, puts its pixels in them.
func (s *source) readPort(w *workspace, p *port, record int, headers []header, frames []byte) error {
	switch {
	case frames == nil:
		for i := range headers {
			if err := p.ReadStart(record+i, headers[i][:]); err != nil {
				return err
			}
		}
		return nil
	case s.bits%8 != 0:
		packed := grow(&w.packed, p.payload)
		err := p.Read(record, 1, &w.scatter, func(int) {
			w.scatter.Add(headers[0][:])
			w.scatter.Add(packed)
		})
		unpack := Unpack4
		if s.bits == 12 {
			unpack = unpack12
		}
		for _, piece := range p.pieces {
			unpack(s.place(frames, piece), packed[piece.stored*s.bits/8:])
		}
		return err
	}
	return p.Read(record, len(headers), &w.scatter, func(i int) {
		w.scatter.Add(headers[i][:])
		for _, piece := range p.pieces {
			w.scatter.Add(s.place(frames[i*s.assembledBytes:], piece))
		}
	})
}

func (s *source) place(pixels []byte, p piece) []byte {
	return pixels[p.placed*s.pixelSize : (p.placed+p.n)*s.pixelSize]
}

func (s *source) fillHoles(pixels []byte) {
	for _, span := range s.holes {
		hole := pixels[span.Start*s.pixelSize : span.End*s.pixelSize]
		for i := range hole {
			hole[i] = 0xFF
		}
	}
}

// grow returns n values of a buffer, replacing one that is too small.
func grow[T any](buffer *[]T, n int) []T {
	if len(*buffer) < n {
		*buffer = make([]T, n)
	}
	return (*buffer)[:n]
}
