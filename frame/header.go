package frame

import "time"

// Fields is a set of the values of a Header.
type Fields uint8

// The values that a Header may have.
const (
	HasTimestamp Fields = 1 << iota
	HasBunchID
	HasCell
)

// Header is what the detector said of a frame. A value that it lacks is 0.
type Header struct {
	// Fields includes the source's Info.Fields, unless no packet of the frame arrived.
	Fields    Fields
	Timestamp time.Duration // the start of the exposure, on the detector's clock
	BunchID   uint64
	Cell      int // the storage cell of a JUNGFRAU, from 0 to 15
}
