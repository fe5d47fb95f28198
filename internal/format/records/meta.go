package records

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Kind identifies the metadata of a cluster file.
const Kind = "clusters"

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
	t := m.tally()
	t.Add(number, clusters)
	m.SetFrames(t)
}

func (m *Meta) tally() Tally { return Tally{m.Frames, m.Clusters, m.Runs} }

// SetFrames replaces the frames.
func (m *Meta) SetFrames(t Tally) {
	const headerBytes = 8
	m.Frames, m.Clusters, m.Bytes = t.Frames, t.Rows, headerBytes*t.Frames+t.Rows*int64(m.RecordBytes())
	if m.FirstFrame, m.Runs = 0, []Run{}; t.Frames > 0 {
		m.FirstFrame, m.Runs = t.Runs[0].First, t.Runs
	}
}

// ParseMeta reads metadata that the file called name holds. It returns nil for
// text that is empty or is someone else's JSON.
func ParseMeta(name string, text []byte) (*Meta, error) {
	var m Meta
	if found, err := sidecar.Parse(name, text, Kind, &m); !found {
		return nil, err
	}
	if err := cmp.Or(m.tally().Check("cluster"), m.Check()); err != nil {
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
