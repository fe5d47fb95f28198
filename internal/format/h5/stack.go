package h5

import (
	"errors"
	"fmt"
	"path/filepath"
	"sort"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/series"
)

const formatName = "hdf5"

// stack is the frames of one dataset, or of several that follow each other.
type stack struct {
	pool
	info   frame.Info
	parts  []*part
	starts []int                       // the position of each part's first frame, then the total
	meta   *series.Single[*storedMeta] // nil unless Sluice wrote the file
}

func openStack(path string, names []string, withMeta bool) (frame.Source, error) {
	s := &stack{pool: pool{Keep: spareParts}, starts: []int{0}, info: frame.Info{
		Name: path, Format: formatName, Files: []string{path}, Details: map[string]any{"dataset": names[0]},
	}}
	if len(names) > 1 {
		s.info.Details["last_dataset"] = names[len(names)-1]
	}
	listed := map[string]bool{absolute(path): true}
	for _, name := range names {
		p := newPart(path, name)
		if err := s.Use(p, func(file *openPart) error { return s.add(p, file.datasets[0], listed) }); err != nil {
			s.Close()
			return nil, err
		}
	}
	if withMeta {
		s.meta = series.NewSingle(path, func(path string) (*storedMeta, error) { return openStoredMeta(path, s.info) })
		if err := s.meta.Use(func(m *storedMeta) error { s.info.Detector = m.detector; return nil }); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// absolute tells files apart, as libhdf5 spells their paths in several ways.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func (s *stack) add(p *part, d *hdf5.Dataset, listed map[string]bool) error {
	frames, shape, err := describeFrames(d)
	if err != nil {
		return fmt.Errorf("%s: %s: %w", p.Path, d.Name, err)
	}
	if len(s.parts) == 0 {
		s.info.Shape, s.info.Type = shape, d.Type
		if len(d.Filters) > 0 {
			filters := make([]string, len(d.Filters))
			for i, name := range d.Filters {
				filters[i], _, _ = strings.Cut(name, ";") // Plugins add their address.
			}
			s.info.Details["filters"] = strings.Join(filters, ", ")
		}
	} else if shape != s.info.Shape || d.Type != s.info.Type {
		return fmt.Errorf("%s: %s has frames of %v %s, but %s has %v %s",
			p.Path, d.Name, shape, d.Type, s.info.Details["dataset"], s.info.Shape, s.info.Type)
	}
	stored, pieces, err := d.Written()
	if err != nil {
		return err
	}
	if stored == 0 && pieces > 0 {
		return corrupt(p.Path, "%s has the shape %v, but none of it was written", d.Name, d.Dims)
	}
	if stored < pieces {
		s.info.Warnings = append(s.info.Warnings, fmt.Errorf(
			"%s: %d of the %d chunks of %s were never written, and read as its fill value", p.Path, pieces-stored, pieces, d.Name))
	}
	for _, path := range d.Files {
		if key := absolute(path); !listed[key] {
			s.info.Files, listed[key] = append(s.info.Files, path), true
		}
	}
	s.info.Frames += frames
	s.parts, s.starts = append(s.parts, p), append(s.starts, s.info.Frames)
	return nil
}

func describeFrames(d *hdf5.Dataset) (frames int, shape frame.Shape, err error) {
	switch {
	case d.Type == "":
		return 0, shape, errors.New("its values are neither integers of 8 to 64 bits nor floats of 32 or 64")
	case len(d.Dims) == 2:
		frames, shape = 1, frame.Shape{Rows: d.Dims[0], Cols: d.Dims[1]}
	case len(d.Dims) == 3:
		frames, shape = d.Dims[0], frame.Shape{Rows: d.Dims[1], Cols: d.Dims[2]}
	default:
		return 0, shape, fmt.Errorf("its shape is %v, and frames need (frames, rows, columns) or (rows, columns); %w chooses another",
			d.Dims, option.Named("dataset"))
	}
	return frames, shape, shape.Check()
}

func (s *stack) Info() frame.Info { return s.info }

func (s *stack) Read(first int, into frame.Batch) error {
	if err := s.info.CheckRead(first, into); err != nil {
		return err
	}
	for done := 0; done < into.Len(); {
		i := sort.SearchInts(s.starts, first+done+1) - 1
		end := min(into.Len(), s.starts[i+1]-first)
		err := s.Use(s.parts[i], func(file *openPart) error {
			return file.datasets[0].Read(first+done-s.starts[i], into.Slice(done, end).Pixels, s.info.Type)
		})
		if err != nil {
			return fmt.Errorf("%w (frames %d:%d)", err, first+done, first+end)
		}
		done = end
	}
	return s.ReadMeta(first, into.Meta)
}

// ReadMeta is Read without the pixels.
func (s *stack) ReadMeta(first int, into []frame.Meta) error {
	if err := s.info.CheckRange(first, len(into)); err != nil {
		return err
	}
	if s.meta != nil {
		return s.meta.Use(func(m *storedMeta) error { return m.read(first, into) })
	}
	frame.Renumber(first, into)
	return nil
}

func (s *stack) Close() error {
	if s.meta != nil {
		s.meta.Close()
	}
	return s.pool.Close()
}
