package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// livePaths are the outputs of one acquisition. Nothing that a stream says goes into them.
type livePaths struct{ output, record, image, photons, mask, trace string }

func (l *liveCommand) paths() livePaths {
	return livePaths{l.Output, l.Record, l.Find.Image, l.Find.Photons, l.Find.WriteMask, l.Pipeline.Trace}
}

func (p livePaths) all() []string {
	all := append(withSidecars(p.output, p.record, p.image, p.photons), p.mask, p.trace)
	return slices.DeleteFunc(all, func(path string) bool { return path == "" })
}

// numbered turns a.npy into a_2.npy. Number 1 keeps the names as they were given.
func (p livePaths) numbered(number int) livePaths {
	for _, path := range []*string{&p.output, &p.record, &p.image, &p.photons, &p.mask, &p.trace} {
		if extension := filepath.Ext(*path); *path != "" && number > 1 {
			*path = fmt.Sprintf("%s_%d%s", strings.TrimSuffix(*path, extension), number, extension)
		}
	}
	return p
}

// nextPaths passes over names that are taken, since refusing them would lose an acquisition.
func (s *liveSession) nextPaths() livePaths {
	const mostTries = 100_000
	var paths livePaths
	for range mostTries {
		s.named++
		paths = s.paths().numbered(s.named)
		if !slices.ContainsFunc(paths.all(), func(path string) bool { return s.policy.Check(path) != nil }) {
			break
		}
	}
	return paths
}

// createStack starts a file for frames whose number is not known. It is nil without a path.
func createStack(path string, info frame.Info, policy output.Policy) (*format.FrameWriter, error) {
	if path == "" {
		return nil, nil
	}
	if strings.HasPrefix(strings.ToLower(filepath.Ext(path)), ".tif") {
		return nil, fmt.Errorf("cannot write %s: a TIFF needs to know its frames in advance; write .npy or .h5, and use sluice convert", path)
	}
	return format.CreateFrames(path, info, format.CreateOptions(policy))
}

// checkStack tries whether frames can be written to a path.
func checkStack(path string, policy output.Policy) error {
	w, err := createStack(path, frame.Info{Shape: frame.Shape{Rows: 1, Cols: 1}, Type: frame.Uint8}, policy)
	if w != nil {
		_ = w.Close()
	}
	return err
}
