package frame

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// Slice returns the frames of src at positions [first, end). An end past the
// last frame stops there. Closing the result closes src.
func Slice(src Source, first, end int) (Source, error) {
	info := src.Info()
	if first < 0 || end < first || first > 0 && first >= info.Frames {
		return nil, fmt.Errorf("%s has %s, counted from 0, so none starts a range at %d", info.Name, words.Count(info.Frames, "frame"), first)
	}
	info.Frames, info.Starts = min(end, info.Frames)-first, nil
	for _, start := range src.Info().Starts {
		if start > first && start < end {
			info.Starts = append(info.Starts, start-first)
		}
	}
	return &joined{info, []part{{src, first, info.Frames}}}, nil
}

// WithDetector returns the frames of src as a detector's. Raw frames of a
// JUNGFRAU need that, or their gain bits count as part of the value. Closing the
// result closes src.
func WithDetector(src Source, d Detector) Source {
	info := src.Info()
	info.Detector = d
	return &joined{info, []part{{src, 0, info.Frames}}}
}

// Concat returns the frames of the sources one after another. They must agree
// in shape, type and detector. Closing the result closes them all.
func Concat(first Source, rest ...Source) (Source, error) {
	if len(rest) == 0 {
		return first, nil
	}
	info := first.Info()
	info.Files, info.Warnings, info.Details = slices.Clone(info.Files), slices.Clone(info.Warnings), nil
	info.Starts = slices.Clone(info.Starts)
	parts := []part{{first, 0, info.Frames}}
	for _, src := range rest {
		next := src.Info()
		if next.Shape != info.Shape || next.Type != info.Type || next.Detector != info.Detector {
			return nil, fmt.Errorf("%s holds %s, but %s holds %s", next.Name, next.kind(), info.Name, info.kind())
		}
		parts = append(parts, part{src, -info.Frames, info.Frames + next.Frames})
		for _, start := range append([]int{0}, next.Starts...) {
			info.Starts = append(info.Starts, info.Frames+start)
		}
		info.Frames += next.Frames
		info.Skipped += next.Skipped
		info.Files = append(info.Files, next.Files...)
		info.Warnings = append(info.Warnings, next.Warnings...)
	}
	info.Name = fmt.Sprintf("%s and %d more", info.Name, len(rest))
	return &joined{info, parts}, nil
}

func (i Info) kind() string {
	return fmt.Sprintf("%v %s frames of %s", i.Shape, i.Type, cmp.Or(i.Detector, "an unnamed detector"))
}

// joined is a sequence of ranges of other sources.
type joined struct {
	info  Info
	parts []part
}

type part struct {
	Source
	shift int // from a position in the whole to one in this source
	end   int // position in the whole
}

func (j *joined) Info() Info { return j.info }

func (j *joined) partAt(position int) part {
	i, _ := slices.BinarySearchFunc(j.parts, position+1, func(p part, end int) int { return cmp.Compare(p.end, end) })
	return j.parts[i]
}

func (j *joined) Read(first int, into Batch) error {
	if err := j.info.CheckRead(first, into); err != nil {
		return err
	}
	for into.Len() > 0 {
		p := j.partAt(first)
		count := min(into.Len(), p.end-first)
		if err := p.Read(first+p.shift, into.Slice(0, count)); err != nil {
			return err
		}
		first, into = first+count, into.Slice(count, into.Len())
	}
	return nil
}

// ReadMeta is Read without the pixels, if the parts can do that.
func (j *joined) ReadMeta(first int, into []Meta) error {
	for len(into) > 0 && first < j.info.Frames {
		p := j.partAt(first)
		reader, ok := p.Source.(interface{ ReadMeta(int, []Meta) error })
		if !ok {
			return errors.ErrUnsupported
		}
		count := min(len(into), p.end-first)
		if err := reader.ReadMeta(first+p.shift, into[:count]); err != nil {
			return err
		}
		first, into = first+count, into[count:]
	}
	if len(into) > 0 {
		return fmt.Errorf("%s has only %s", j.info.Name, words.Count(j.info.Frames, "frame"))
	}
	return nil
}

func (j *joined) View(first int, meta []Meta) []byte {
	p := j.partAt(first)
	if viewer, ok := p.Source.(Viewer); ok && first+len(meta) <= p.end {
		return viewer.View(first+p.shift, meta)
	}
	return nil
}

// Resident is View for parts that lie on a GPU.
func (j *joined) Resident(first int, meta []Meta) uintptr {
	p := j.partAt(first)
	if source, ok := p.Source.(interface{ Resident(int, []Meta) uintptr }); ok && first+len(meta) <= p.end {
		return source.Resident(first+p.shift, meta)
	}
	return 0
}

func (j *joined) Close() (err error) {
	for _, p := range j.parts {
		err = errors.Join(err, p.Close())
	}
	return err
}
