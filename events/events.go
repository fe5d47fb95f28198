// Package events finds events of any size, such as tracks, in frames.
//
// A pixel is a seed if its value exceeds the seed threshold, and a member if it
// is a seed or exceeds the neighbour threshold. An event is a set of connected
// members with at least one seed. Events come in the order of their first
// pixels, and their pixels in row-major order. No thread count or batch size
// changes a result.
//
// Values are in ADU above the pedestal, or in the frames' own unit if these are
// already subtracted. Package format writes events to a file.
package events

import (
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Pixel is a member of an event.
type Pixel struct {
	X, Y  uint32
	Value float64
}

// Event is a set of connected pixels.
type Event struct {
	Pixels []Pixel
	Energy float64 // the sum of their values
	Max    Pixel   // the first with the largest value
	// X and Y are the mean of their centres, weighted by value. Pixel x has its
	// centre at x + 0.5.
	X, Y float64
}

// Frame holds the events of one frame.
type Frame struct {
	Number uint64
	Events []Event
}

// Sink receives every frame in order, empty ones too, as a format.EventWriter
// does. A Frame is valid only until Write returns.
type Sink interface {
	Write(Frame) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(Frame) error

// Write calls f.
func (f SinkFunc) Write(found Frame) error { return f(found) }

// Summary is what Find met.
type Summary struct {
	Totals
	// These are nil unless the pedestal corrects itself.
	Corrections *pedestal.Corrections
	Pedestal    *pedestal.Pedestal // as it stood after the last frame

	Warnings []error // the source's, and whatever in Totals needs a look
	Backend  compute.Backend
	Timeline *timeline.Timeline
}

// Totals counts the events, and all that was left out.
type Totals struct {
	Frames      int   `json:"frames"`
	Events      int64 `json:"events"`
	EventPixels int64 `json:"event_pixels"` // in all events
	Largest     int   `json:"largest"`      // the most pixels in one event

	frame.Losses
	MaskedPixels int `json:"masked_pixels"`
	// AdriftPixels were once so far from their pedestal, for so many frames in a
	// row, that it cannot have been events.
	AdriftPixels int `json:"adrift_pixels"`

	// These are summed over the frames, for pixels that are not masked.
	AbsentPixels   int64 `json:"absent_pixels"`   // in a lost packet, 0xFFFF, or not finite
	SwitchedPixels int64 `json:"switched_pixels"` // of a JUNGFRAU, out of the first gain stage
}
