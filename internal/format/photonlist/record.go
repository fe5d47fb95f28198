// Package photonlist holds what the formats of photon lists share: their columns,
// their metadata, and the reading of a table as frames.
package photonlist

import (
	"encoding/binary"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
)

// Column is a value of a photon, and its place in a record.
type Column struct {
	Name   string
	Type   frame.Type
	Offset int
}

// Columns are those that follow the frame's number. Only the last may be missing.
var Columns = [...]Column{{"x", frame.Float64, 0}, {"y", frame.Float64, 8}, {"energy", frame.Float64, 16}, {"shared", frame.Uint8, 24}}

// The places in Columns.
const (
	X = iota
	Y
	Energy
	Shared
)

// RecordBytes is the size of a photon without its frame's number.
const RecordBytes = 25

// Wanted ends a message about a file with other columns.
const Wanted = "photons have the integer frame, the floats x, y and energy, and perhaps the integer shared"

// AppendRecords appends the records of photons.
func AppendRecords(records []byte, photons ...photon.Photon) []byte {
	le := binary.LittleEndian
	for _, p := range photons {
		records = le.AppendUint64(records, math.Float64bits(p.X))
		records = le.AppendUint64(records, math.Float64bits(p.Y))
		records = append(le.AppendUint64(records, math.Float64bits(p.Energy)), uint8(min(p.Shared, photon.MaxShared)))
	}
	return records
}

// Real returns where a photon holds the column X, Y or Energy.
func Real(p *photon.Photon, column int) *float64 {
	switch column {
	case X:
		return &p.X
	case Y:
		return &p.Y
	}
	return &p.Energy
}
