package cuda

import (
	"errors"
	"time"
	"unsafe"
)

// Clock puts events on the host's time line. One goroutine uses it.
type Clock struct {
	anchor       Event
	anchorTime   time.Time
	milliseconds *float32 // where the driver answers, so that asking allocates nothing
}

// NewClock ties the two clocks together, through an idle stream. It is not
// inlined, so the clock ends up on the heap, where nothing moves.
//
//go:noinline
func (d *Device) NewClock(idle Stream) (*Clock, error) {
	anchor, err := d.NewEvent()
	if err != nil {
		return nil, err
	}
	err = errors.Join(idle.Record(anchor), idle.Wait())
	return &Clock{anchor, time.Now(), new(float32)}, err
}

// Time returns when an event was reached.
func (c *Clock) Time(e Event) (time.Time, error) {
	err := cuEventElapsedTime.callHot(uintptr(unsafe.Pointer(c.milliseconds)), uintptr(c.anchor), uintptr(e))
	return c.anchorTime.Add(time.Duration(float64(*c.milliseconds) * float64(time.Millisecond))), err
}

// Advance counts from a reached event from now on, and gives the caller a
// spare event for it. The driver answers in float32, which would blur times
// that lie far from their origin.
func (c *Clock) Advance(e *Event) error {
	at, err := c.Time(*e)
	c.anchor, *e, c.anchorTime = *e, c.anchor, at
	return err
}
