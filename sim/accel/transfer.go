package accel

import (
	"cmp"
	"context"
)

// Limits of a transfer.
const (
	maxMessageBytes = 1 << 30
	maxMessages     = 1 << 20
)

// TransferConfig is data that one PE sends to another.
type TransferConfig struct {
	// From and To are PEs, such as "p1.c5.pe3". "p1.c5" and "p1" mean their
	// first PE, and an empty From means "p0".
	From  string `json:"from"`
	To    string `json:"to"`
	Bytes int    `json:"bytes"`
	// Via is "dma", straight into the receiver's TCM, or "queue", through a slot.
	Via      string `json:"via"`
	Messages int    `json:"messages"` // of Bytes each, back to back; 0 means 1
	Trace    bool   `json:"-"`        // keep the timeline's intervals
}

// TransferResult ends when the receiver has the last byte.
type TransferResult struct {
	TransferConfig
	Memory  string   `json:"memory"`     // where the data lands
	Hops    int      `json:"hops"`       // links from PE to PE
	Formula *float64 `json:"formula_ns"` // of a single message; nil for several
	Rate    float64  `json:"gbs"`
	Outcome
}

func checkBytes(bytes int) error {
	if bytes < 1 || bytes > maxMessageBytes {
		return invalid("", "a message has from 1 to %d bytes, not %d", maxMessageBytes, bytes)
	}
	return nil
}

// Transfer simulates messages from one PE to another.
func Transfer(ctx context.Context, m Machine, c TransferConfig) (*TransferResult, error) {
	s, err := newSystem(m, c.Trace)
	if err != nil {
		return nil, err
	}
	from, _, fromErr := m.locate(cmp.Or(c.From, "p0"))
	to, _, toErr := m.locate(c.To)
	c.From, c.To, c.Messages = m.peName(from), m.peName(to), cmp.Or(c.Messages, 1)
	switch err := cmp.Or(fromErr, toErr, checkBytes(c.Bytes)); {
	case err != nil:
		return nil, err
	case from == to:
		return nil, invalid("", "a transfer needs two PEs, and both are %s", c.To)
	case c.Via != "dma" && c.Via != "queue":
		return nil, invalid("", "a transfer goes via dma or queue, not %.40q", c.Via)
	case c.Messages < 1 || c.Messages > maxMessages:
		return nil, invalid("", "a transfer has from 1 to %d messages, not %d", maxMessages, c.Messages)
	}

	way, bytes := s.peToPE(from, to), int64(c.Bytes)
	r := &TransferResult{TransferConfig: c, Memory: m.Queue.Memory, Hops: len(way)}
	if c.Via == "dma" {
		err = s.launch(ctx, []int{from}, func(u *unit, _ int) error { u.write(way, bytes, c.Messages); return nil })
		r.Memory, r.Formula = "tcm", new(m.PE.Setup+s.unit(from).pushTime(way, bytes).Nanoseconds())
	} else {
		err = s.launch(ctx, []int{from, to}, func(u *unit, _ int) error {
			for range c.Messages {
				if u.id == from {
					u.send(to, bytes, nil)
				} else {
					u.recv(from)
				}
			}
			return nil
		})
		r.Formula = new(s.queue(from, to).idleTime(bytes).Nanoseconds())
	}
	if err != nil {
		return nil, err
	}
	if c.Messages > 1 {
		r.Formula = nil
	}
	r.Outcome = s.outcome("message", c.Messages)
	r.Rate = float64(r.BytesSent) / r.Total
	return r, nil
}

// write pushes messages into another PE's TCM, and waits for the last to arrive.
func (u *unit) write(way route, bytes int64, messages int) {
	var last path
	landed := u.sim.NewCounter("messages")
	land := func(int) { landed.Add(1) }
	for i := range messages {
		u.schedule()
		last = u.path
		u.push(way, bytes, land, i)
	}
	landed.Await(messages, u, u.wake, 0)
	u.suspend()
	u.needTCM(bytes)
	u.cross(&last, way, bytes)
	u.path = last
}
