package session

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
)

// outputs returns the options that name an acquisition's files. Nothing that a stream says goes into them.
func (s *session) outputs() []*string {
	return append([]*string{&s.Record, &s.traits.Output, &s.traits.Trace}, s.traits.Outputs...)
}

// files returns all that an acquisition writes under the present names.
func (s *session) files() (files []string) {
	for _, path := range s.outputs() {
		files = append(files, job.WithSidecars(*path)...)
	}
	if s.stage != nil {
		files = append(files, s.stage.Traits().Companions...)
	}
	return files
}

// nameNext turns a.npy into a_2.npy and so on; the first acquisition keeps the names as they
// were given. It passes over names that are taken, since refusing them would lose an acquisition.
func (s *session) nameNext() {
	const mostTries = 100_000
	for range mostTries {
		s.named++
		for i, path := range s.outputs() {
			if given := s.given[i]; given != "" && s.named > 1 {
				*path = fmt.Sprintf("%s_%d%s", strings.TrimSuffix(given, filepath.Ext(given)), s.named, filepath.Ext(given))
			}
		}
		if !slices.ContainsFunc(s.files(), func(path string) bool { return s.policy().Check(path) != nil }) {
			return
		}
	}
}

func (s *session) policy() output.Policy {
	return output.Policy{Force: s.traits.Force, Inputs: s.inputs.Files}
}

// createRecord starts the file of an acquisition's frames. It is nil if none is wanted.
func (s *session) createRecord(info frame.Info) (*format.FrameWriter, error) {
	if s.Record == "" {
		return nil, nil
	}
	if strings.HasPrefix(strings.ToLower(filepath.Ext(s.Record)), ".tif") {
		return nil, fmt.Errorf("cannot write %s: a TIFF needs to know its frames in advance; write .npy or .h5, and use sluice convert", s.Record)
	}
	return format.CreateFrames(s.Record, info, format.CreateOptions(s.policy()))
}
