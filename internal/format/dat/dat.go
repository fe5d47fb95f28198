// Package dat reads JUNGFRAU series named BASE_NNNNNN.dat. They have no master:
// each record is a frame number, a bunch id and one module's uint16 pixels.
package dat

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/series"
)

const (
	headerSize = 16
	maxStep    = 256 // frames read in one go
)

// shapes are a module, half a module and a chip, in the order in which they are tried.
var shapes = []frame.Shape{{Rows: 512, Cols: 1024}, {Rows: 256, Cols: 1024}, {Rows: 256, Cols: 256}}

var fileName = regexp.MustCompile(`(?s)^(.*_)(\d{6})\.dat$`)

var folders = series.Folders{RunOf: func(name string) string {
	if !strings.HasSuffix(name, ".dat") {
		return ""
	}
	return name[:strings.LastIndexByte(name, '_')+1]
}}

type source struct {
	info    frame.Info
	records *series.Series
}

type workspace struct {
	scatter series.Scatter
	headers [maxStep]header
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

type header [headerSize]byte

func (h *header) describe(m *frame.Meta) {
	m.Reset(binary.LittleEndian.Uint64(h[:]))
	m.Header = frame.Header{Fields: frame.HasBunchID, BunchID: binary.LittleEndian.Uint64(h[8:])}
}

// Open opens the whole series that the file belongs to. A file whose name has
// no such number is read alone.
func Open(path string) (frame.Source, error) {
	files, warnings, err := listFiles(path)
	if err != nil {
		return nil, err
	}
	shape, err := inferShape(files)
	if err != nil {
		return nil, err
	}
	s := &source{records: series.New(files, int(recordSize(shape)))}
	s.info = frame.Info{
		Name: path, Format: "dat", Shape: shape, Type: frame.Uint16, Detector: frame.Jungfrau,
		Frames: s.records.Len(), Fields: frame.HasBunchID, Warnings: warnings,
	}
	for i, file := range files {
		s.info.Files = append(s.info.Files, file.Path)
		cut := s.records.Cut(i)
		if cut == nil {
			continue
		}
		if slices.ContainsFunc(shapes, func(other frame.Shape) bool { return file.Bytes%recordSize(other) == 0 }) {
			return nil, fmt.Errorf("%s: %w: its frames are not %v like the others of its series", file.Path, frame.ErrCorrupt, shape)
		}
		s.info.Skipped++
		s.info.Warnings = append(s.info.Warnings, cut)
	}
	return s, nil
}

func listFiles(path string) (files []series.File, warnings []error, err error) {
	given, err := series.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	dir, name := filepath.Split(path)
	parts := fileName.FindStringSubmatch(name)
	if parts == nil {
		return []series.File{given}, nil, nil
	}
	base := parts[1]
	own, _ := strconv.Atoi(parts[2])
	numbers := []int{own}
	siblings, err := folders.Siblings(dir, name)
	if err != nil {
		return nil, nil, err
	}
	for _, other := range siblings {
		if m := fileName.FindStringSubmatch(other); m != nil && m[2] != parts[2] {
			n, _ := strconv.Atoi(m[2])
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	pathOf := func(n int) string { return fmt.Sprintf("%s%s%06d.dat", dir, base, n) }
	for i, n := range numbers {
		if n != numbers[0]+i {
			return nil, nil, fmt.Errorf("%s: the data file %s is missing, though later ones exist", path, pathOf(numbers[0]+i))
		}
		file, err := series.Stat(pathOf(n))
		if err != nil {
			return nil, nil, err
		}
		files = append(files, file)
	}
	if numbers[0] > 0 {
		warnings = append(warnings, fmt.Errorf("%s: the series starts here, not at 000000, so earlier files may be missing", files[0].Path))
	}
	return files, warnings, nil
}

func recordSize(shape frame.Shape) int64 { return int64(headerSize + 2*shape.Pixels()) }

// inferShape goes by the first file that holds whole records of some shape.
// If every file is cut, it goes by where the second frame number stands.
func inferShape(files []series.File) (frame.Shape, error) {
	for _, file := range files {
		for _, shape := range shapes {
			if file.Bytes > 0 && file.Bytes%recordSize(shape) == 0 {
				return shape, nil
			}
		}
	}
	file := files[0]
	for _, shape := range shapes {
		if file.Bytes < recordSize(shape)+8 {
			continue
		}
		var first, second [8]byte
		if err := file.Peek(first[:], 0); err != nil {
			return shape, err
		}
		if err := file.Peek(second[:], recordSize(shape)); err != nil {
			return shape, err
		}
		if binary.LittleEndian.Uint64(second[:]) == binary.LittleEndian.Uint64(first[:])+1 {
			return shape, nil
		}
	}
	return frame.Shape{}, fmt.Errorf("%s: %w: its %s %s not JUNGFRAU frames of %v, %v or %v; for bare pixels, give %w and %w",
		file.Path, frame.ErrCorrupt, words.Count(file.Bytes, "byte"), words.Pick(file.Bytes, "is", "are"), shapes[0], shapes[1], shapes[2], option.Named("shape"), option.Named("dtype"))
}

func (s *source) Info() frame.Info { return s.info }

func (s *source) Close() error { return s.records.Close() }

func (s *source) Read(first int, into frame.Batch) error {
	if err := s.info.CheckRead(first, into); err != nil {
		return err
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for done := 0; done < into.Len(); done += maxStep {
		step := into.Slice(done, min(done+maxStep, into.Len()))
		err := s.records.Read(first+done, step.Len(), &w.scatter, func(i int) {
			w.scatter.Add(w.headers[i][:])
			w.scatter.Add(step.Frame(i))
		})
		if err != nil {
			return err
		}
		for i := range step.Meta {
			w.headers[i].describe(&step.Meta[i])
		}
	}
	return nil
}

// ReadMeta is Read without the pixels.
func (s *source) ReadMeta(first int, into []frame.Meta) error {
	if err := s.info.CheckRange(first, len(into)); err != nil {
		return err
	}
	var h header
	for i := range into {
		if err := s.records.ReadStart(first+i, h[:]); err != nil {
			return err
		}
		h.describe(&into[i])
	}
	return nil
}
