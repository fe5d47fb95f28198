package records

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Kind identifies the metadata of a cluster file.
const Kind = "clusters"

// maxFrames bounds the index that metadata can ask for, since empty frames
// take no room in a table. It is 4 GB of index, and 37 hours at 2 kHz.
const maxFrames = 1 << 28

// Meta is the JSON that Sluice stores beside or inside a cluster file.
type Meta struct {
	sidecar.Header
	cluster.Layout
	Rows       int             `json:"rows,omitzero"` // of a frame, if known
	Cols       int             `json:"cols,omitzero"`
	Frames     int64           `json:"frames"`
	Clusters   int64           `json:"clusters"`
	Bytes      int64           `json:"bytes"` // of the clusters as a .clust file
	FirstFrame uint64          `json:"first_frame"`
	Settings   json.RawMessage `json:"settings,omitempty"`
	Summary    json.RawMessage `json:"summary,omitempty"`
	Runs       []Run           `json:"runs"`
}

// Run is a stretch of frames with consecutive numbers.
type Run struct {
	First    uint64 `json:"first"`
	Frames   int64  `json:"frames"`
	Clusters int64  `json:"clusters"`
}

// NewMeta returns the metadata of a file without frames.
func NewMeta(layout cluster.Layout) Meta {
	return Meta{Header: sidecar.HeaderOf(Kind), Layout: layout, Runs: []Run{}}
}

// Add counts the frames of a batch.
func (m *Meta) Add(b *cluster.Batch) {
	for i := range b.Len() {
		m.AddFrame(b.Frame(i).Number, b.Frame(i).Len())
	}
}

// AddFrame counts a frame.
func (m *Meta) AddFrame(number uint64, clusters int) {
	last := len(m.Runs) - 1
	if last < 0 || number != m.Runs[last].First+uint64(m.Runs[last].Frames) {
		m.Runs, last = append(m.Runs, Run{First: number}), last+1
	}
	const headerBytes = 8
	m.Runs[last].Frames++
	m.Runs[last].Clusters += int64(clusters)
	m.FirstFrame, m.Frames, m.Clusters = m.Runs[0].First, m.Frames+1, m.Clusters+int64(clusters)
	m.Bytes += int64(headerBytes + clusters*m.RecordBytes())
}

// ParseMeta reads metadata that the file called name holds. It returns nil for
// text that is empty or is someone else's JSON.
func ParseMeta(name string, text []byte) (*Meta, error) {
	var m Meta
	if found, err := sidecar.Parse(name, text, Kind, &m); !found {
		return nil, err
	}
	if err := m.check(); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return &m, nil
}

// ReadMeta reads the JSON beside the file at path, or returns nil without one. The
// seal, which may be nil, is for the caller to verify.
func ReadMeta(path string) (meta *Meta, seal *output.Seal, err error) {
	name, text, err := sidecar.Read(path)
	if err == nil {
		meta, err = ParseMeta(name, text)
	}
	if meta != nil {
		seal, err = sidecar.SealIn(name, text)
	}
	return meta, seal, err
}

func (m *Meta) check() error {
	if m.Frames > maxFrames {
		return fmt.Errorf("%d frames are past the limit of %d", m.Frames, maxFrames)
	}
	frames, clusters := m.Frames, m.Clusters
	for _, run := range m.Runs {
		if run.Frames < 1 || run.Frames > frames || run.Clusters < 0 || run.Clusters > clusters {
			return fmt.Errorf("the run from frame %d does not fit its totals", run.First)
		}
		frames, clusters = frames-run.Frames, clusters-run.Clusters
	}
	if frames != 0 || clusters != 0 {
		return fmt.Errorf("its runs do not add up to %s and %s", words.Count(m.Frames, "frame"), words.Count(m.Clusters, "cluster"))
	}
	return m.Check()
}
