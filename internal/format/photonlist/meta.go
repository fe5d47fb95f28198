package photonlist

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/photon"
)

// Kind identifies the metadata of a list.
const Kind = "photons"

// Meta is the JSON that Sluice stores beside or inside a list.
type Meta struct {
	sidecar.Header
	Rows               int              `json:"rows,omitzero"` // of the sensor, if known
	Cols               int              `json:"cols,omitzero"`
	Unit               photon.Unit      `json:"energy_unit,omitempty"`
	Frames             int64            `json:"frames"`
	EmptyFramesUnknown bool             `json:"empty_frames_unknown,omitempty"`
	Photons            int64            `json:"photons"`
	Settings           json.RawMessage  `json:"settings,omitempty"`
	Summary            json.RawMessage  `json:"summary,omitempty"`
	CutShort           *output.CutShort `json:"cut_short,omitempty"`
	Runs               []run            `json:"runs"` // nil in a list that does not state its frames
}

// run is a records.Run with the key of photons.
type run struct {
	First  uint64 `json:"first"`
	Frames int64  `json:"frames"`
	Rows   int64  `json:"photons"`
}

// Shape returns the sensor's, or zero.
func (m *Meta) Shape() frame.Shape { return frame.Shape{Rows: m.Rows, Cols: m.Cols} }

// SetFrames replaces the frames.
func (m *Meta) SetFrames(t records.Tally) {
	m.Frames, m.Photons, m.Runs = t.Frames, t.Rows, make([]run, len(t.Runs))
	for i, r := range t.Runs {
		m.Runs[i] = run(r)
	}
}

func (m *Meta) tally() records.Tally {
	t := records.Tally{Frames: m.Frames, Rows: m.Photons}
	for _, r := range m.Runs {
		t.Runs = append(t.Runs, records.Run(r))
	}
	return t
}

// ParseMeta reads metadata that the file called name holds. It returns nil for
// text that is empty or is someone else's JSON.
func ParseMeta(name string, text []byte) (*Meta, error) {
	var m Meta
	if found, err := sidecar.Parse(name, text, Kind, &m); !found {
		return nil, err
	}
	if m.Runs == nil {
		m.takeFromSettings()
	}
	if err := m.check(); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return &m, nil
}

// takeFromSettings serves the lists that have their sensor and their gain map only there.
func (m *Meta) takeFromSettings() {
	var s struct {
		Sensor frame.Shape
		Gain   string
	}
	if json.Unmarshal(m.Settings, &s) != nil || s.Sensor == (frame.Shape{}) {
		return
	}
	if m.Rows, m.Cols, m.Unit = s.Sensor.Rows, s.Sensor.Cols, photon.ADU; s.Gain != "" {
		m.Unit = photon.KeV
	}
}

func (m *Meta) check() error {
	if m.Unit != "" && m.Unit != photon.ADU && m.Unit != photon.KeV {
		return fmt.Errorf("its energy_unit is %q, not %s or %s", m.Unit, photon.ADU, photon.KeV)
	}
	return cmp.Or(cmp.Or(m.Shape(), frame.Shape{Rows: 1, Cols: 1}).Check(), m.tally().Check("photon"))
}
