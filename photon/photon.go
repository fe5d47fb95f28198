// Package photon holds placed photons, and the batches in which they pass from
// one stage to the next. Package format reads and writes them as lists.
//
// x is the column, y the row, and pixel x covers [x, x+1).
package photon

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
)

// Photon is a placed photon.
type Photon struct {
	Frame        uint64
	X, Y, Energy float64
	// Shared is how many photons shared its patch of charge, itself included: from 1 to MaxShared.
	Shared int
}

// MaxShared stands for that many photons or more.
const MaxShared = math.MaxUint8

// maxSide is the most rows or columns that a sensor may have.
const maxSide = 1 << 16

// Unit is that of an energy. It is empty where that is not known.
type Unit string

// The units.
const (
	ADU Unit = "ADU"
	KeV Unit = "keV"
)

// Check refuses a photon that no list may hold. A zero sensor is one of any size.
func (p Photon) Check(sensor frame.Shape) error {
	known := sensor != frame.Shape{}
	if !known {
		sensor = frame.Shape{Rows: maxSide, Cols: maxSide}
	}
	onSensor := p.X >= 0 && p.X < float64(sensor.Cols) && p.Y >= 0 && p.Y < float64(sensor.Rows)
	switch {
	case !onSensor && known:
		return fmt.Errorf("a photon of frame %d lies at x = %v, y = %v, which is not on the sensor of %v (rows x columns)", p.Frame, p.X, p.Y, sensor)
	case !onSensor:
		return fmt.Errorf("a photon of frame %d lies at x = %v, y = %v, which is not on any sensor", p.Frame, p.X, p.Y)
	case !(math.Abs(p.Energy) <= math.MaxFloat64):
		return fmt.Errorf("a photon of frame %d has the energy %v", p.Frame, p.Energy)
	case p.Shared < 1 || p.Shared > MaxShared:
		return fmt.Errorf("a photon of frame %d has shared = %d, which is outside 1 to %d", p.Frame, p.Shared, MaxShared)
	}
	return nil
}
