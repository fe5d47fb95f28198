package format

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/photonlist"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/photon"
)

// PhotonFacts say how to understand the rows of a list.
type PhotonFacts struct {
	Unit photon.Unit // of the energies, if it is known
	// EmptyFramesUnknown says that the run may have had more frames than the list, which were without photons.
	EmptyFramesUnknown bool
}

// PhotonWriter is a photon.Sink that writes a list.
type PhotonWriter struct {
	listWriter
	records []byte
	frames  []records.Frame
}

// CreatePhotons starts a .parquet, .npy or HDF5 file. Defer Close.
func CreatePhotons(path string, facts PhotonFacts, o CreateOptions) (*PhotonWriter, error) {
	format, err := outputFormat(path, "a list of photons", holdsPhotons)
	if err != nil {
		return nil, err
	}
	w, start := new(PhotonWriter), &photonlist.Meta{Header: sidecar.HeaderOf(photonlist.Kind), Unit: facts.Unit, EmptyFramesUnknown: facts.EmptyFramesUnknown}
	if err := w.create(path, format, photonKind(format, start), o); err != nil {
		return nil, err
	}
	return w, nil
}

func holdsPhotons(f fileFormat) bool { return f.createPhotons != nil }

// photonKind completes the metadata in m.
func photonKind(format fileFormat, m *photonlist.Meta) listKind {
	return listKind{
		holds: Photons, recordBytes: photonlist.RecordBytes, encoder: format.createPhotons, finish: finishPhotons,
		unit: "photon", units: func(frames records.Index) int64 { return frames.Rows() },
		metadata: func(t records.Tally, d Description) (_ any, err error) {
			m.SetFrames(t)
			m.Rows, m.Cols = d.Shape.Rows, d.Shape.Cols
			m.Settings, m.Summary, err = d.marshalled()
			return m, err
		},
	}
}

// Write appends the frames of a batch. It refuses a photon that could not be read back.
func (w *PhotonWriter) Write(b *photon.Batch) error {
	for _, p := range b.Photons() {
		if err := p.Check(frame.Shape{}); err != nil && w.err == nil {
			w.err = cannotWrite(w.main, err)
		}
	}
	w.records, w.frames = photonlist.AppendRecords(w.records[:0], b.Photons()...), w.frames[:0]
	for i, rest := 0, w.records; i < b.Len(); i++ {
		bytes := len(b.Frame(i)) * photonlist.RecordBytes
		w.frames, rest = append(w.frames, records.Frame{Number: b.Number(i), Records: rest[:bytes]}), rest[bytes:]
	}
	return w.write(w.frames, w.encoder.Write)
}

// Commit completes the file and gives it its name.
func (w *PhotonWriter) Commit(d Description) error { return w.complete(d) }

// finishPhotons is the output.Finisher of photons.
func finishPhotons(unfinished *output.Unfinished) ([]*output.File, int64, error) {
	format := formatOf(unfinished.Path())
	start, err := photonlist.ParseMeta("its journal", unfinished.Start)
	if err != nil {
		return nil, 0, err
	} else if start == nil || !holdsPhotons(format) {
		return nil, 0, fmt.Errorf("%w: it describes no list of photons", frame.ErrCorrupt)
	}
	u, err := readMarks(unfinished, photonKind(format, start), photonlist.RecordBytes)
	if err != nil {
		return nil, 0, err
	}
	return u.finish(func(frames records.Index) Description {
		start.CutShort = u.CutShort(frames.Rows())
		return storedDescription(start.Rows, start.Cols, start.Settings, nil)
	})
}
