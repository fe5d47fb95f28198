package frame

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// Changes says how the frames of a wrapper differ from those of its source. The
// zero value changes nothing. The functions may be called concurrently.
type Changes struct {
	// Read takes the place of the source's Read, for a batch that has been
	// checked. The source's own pixels are then neither viewed nor used on a GPU.
	Read func(first int, into Batch) error
	// Spares makes an exception for the frames that Read would leave as they are.
	Spares func(frames []Meta) bool
	// Meta describes the frames anew, in place of the source.
	Meta func(first int, into []Meta)
}

// Wrap returns the frames of src, position for position, as info and the changes
// describe them. It is a Stream if src is one. Closing the result closes src.
func Wrap(src Source, info Info, c Changes) Source {
	return wrap(info, c, part{Source: src, end: info.Frames})
}

// wrapper is a sequence of ranges of other sources. It alone forwards abilities.
type wrapper struct {
	info    Info
	changes Changes
	parts   []part
}

type part struct {
	Source
	start, end int // positions in the whole
	shift      int // from a position in the whole to one in this source
}

func wrap(info Info, c Changes, parts ...part) Source {
	w, last := &wrapper{info, c, parts}, parts[len(parts)-1]
	if stream, ok := last.Source.(Stream); ok {
		return &streamWrapper{wrapper: w, last: last, stream: stream}
	}
	return w
}

func (w *wrapper) Info() Info { return w.info }

func (w *wrapper) Close() (err error) {
	for _, p := range w.parts {
		err = errors.Join(err, p.Close())
	}
	return err
}

func (w *wrapper) partAt(position int) part {
	i, _ := slices.BinarySearchFunc(w.parts, position+1, func(p part, end int) int { return cmp.Compare(p.end, end) })
	return w.parts[i]
}

// eachPart shares out a batch among the parts.
func (w *wrapper) eachPart(first int, b Batch, read func(src Source, first int, into Batch) error) error {
	for b.Len() > 0 {
		p := w.partAt(first)
		count := min(b.Len(), p.end-first)
		if err := read(p.Source, first+p.shift, b.Slice(0, count)); err != nil {
			return err
		}
		first, b = first+count, b.Slice(count, b.Len())
	}
	return nil
}

func (w *wrapper) Read(first int, into Batch) error {
	err := w.info.CheckRead(first, into)
	if err != nil {
		return err
	}
	if w.changes.Read != nil {
		err = w.changes.Read(first, into)
	} else {
		err = w.eachPart(first, into, Source.Read)
	}
	w.describe(first, into.Meta)
	return err
}

func (w *wrapper) ReadMeta(first int, into []Meta) error {
	if err := w.info.CheckRange(first, len(into)); err != nil {
		return err
	}
	if w.changes.Meta != nil {
		w.changes.Meta(first, into)
		return nil
	}
	return w.eachPart(first, Batch{Meta: into}, func(src Source, first int, b Batch) error { return ReadMeta(src, first, b.Meta) })
}

func (w *wrapper) View(first int, meta []Meta) []byte {
	p := w.holder(first, len(meta))
	pixels := View(p.Source, first+p.shift, meta)
	if pixels == nil {
		return nil
	}
	w.describe(first, meta)
	if !w.spares(meta) {
		return nil
	}
	return pixels
}

func (w *wrapper) Resident(first int, meta []Meta) uintptr {
	p := w.holder(first, len(meta))
	resident, ok := p.Source.(Resident)
	if !ok {
		return 0
	}
	address := resident.Resident(first+p.shift, meta)
	w.describe(first, meta)
	if !w.spares(meta) {
		return 0
	}
	return address
}

// holder returns the part whose own pixels may serve for some frames, or no part.
func (w *wrapper) holder(first, count int) part {
	p := w.partAt(first)
	if first+count > p.end || w.changes.Read != nil && w.changes.Spares == nil {
		return part{}
	}
	return p
}

func (w *wrapper) spares(meta []Meta) bool { return w.changes.Spares == nil || w.changes.Spares(meta) }

func (w *wrapper) describe(first int, meta []Meta) {
	if w.changes.Meta != nil {
		w.changes.Meta(first, meta)
	}
}

// streamWrapper is a wrapper whose last part is a Stream.
type streamWrapper struct {
	*wrapper
	last    part
	stream  Stream
	skipped int // of the stream's frames before the part
}

func (s *streamWrapper) Await(ctx context.Context, first, most int) (int, error) {
	if first < s.last.start {
		return min(most, s.last.start-first), nil
	}
	if first >= s.last.end {
		return 0, nil
	}
	for unwanted := s.last.start + s.last.shift; s.skipped < unwanted; {
		count, err := s.stream.Await(ctx, s.skipped, unwanted-s.skipped)
		if count == 0 || err != nil {
			return 0, err
		}
		s.skipped += count
		s.stream.Release(s.skipped)
	}
	return s.stream.Await(ctx, first+s.last.shift, min(most, s.last.end-first))
}

func (s *streamWrapper) Release(end int) {
	if end > s.last.start {
		s.stream.Release(end + s.last.shift)
	}
}

func (s *streamWrapper) Watch(end int, busy func() map[string]time.Duration) {
	if watcher, ok := s.stream.(Watcher); ok && end > s.last.start {
		watcher.Watch(end+s.last.shift, busy)
	}
}
