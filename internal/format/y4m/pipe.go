package y4m

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/sluice-xray/sluice/frame"
)

// A Pipe reads ahead by about so many bytes, within so many frames.
const (
	aheadBytes                = 32 << 20
	leastAhead, mostAhead int = 3, 4096
)

// Pipe is a frame.Stream of a video that can be read only once. A batch leaves
// with the frames that have come, so a slow source is never held up.
type Pipe struct {
	header
	skip     int           // frames before the first that is wanted
	ring     [][]byte      // by position modulo its length
	used     chan struct{} // a token for each frame in the ring
	arrived  chan struct{} // and for each that is whole, but not yet announced
	closed   chan struct{}
	released int

	// These are set before arrived is closed.
	err   error
	whole int
}

// OpenPipe reads the header, and then the frames [first, end) as they come.
// Closing the Pipe leaves r open.
func OpenPipe(name string, r io.Reader, first, end int) (*Pipe, error) {
	lines := bufio.NewReaderSize(r, maxLine)
	h, err := readHeader(name, lines)
	if err != nil {
		return nil, err
	}
	h.info.Frames = frame.Endless
	ahead := min(max(aheadBytes/h.info.FrameBytes(), leastAhead), mostAhead)
	p := &Pipe{header: h, skip: first, ring: make([][]byte, ahead),
		used: make(chan struct{}, ahead), arrived: make(chan struct{}, ahead), closed: make(chan struct{})}
	go func() {
		defer close(p.arrived)
		p.err = p.receive(lines, end-first)
	}()
	return p, nil
}

func (p *Pipe) receive(r *bufio.Reader, most int) error {
	for ; p.whole < p.skip; p.whole++ {
		if err := p.readFrame(r, nil); err != nil {
			return err
		}
	}
	for position := range most {
		select {
		case p.used <- struct{}{}:
		case <-p.closed:
			return nil
		}
		pixels := &p.ring[position%len(p.ring)]
		if *pixels == nil {
			*pixels = make([]byte, p.info.FrameBytes())
		}
		if err := p.readFrame(r, *pixels); err != nil {
			return err
		}
		p.whole++
		p.arrived <- struct{}{}
	}
	return nil
}

// readFrame passes over the frame if pixels is nil.
func (p *Pipe) readFrame(r *bufio.Reader, pixels []byte) error {
	if _, err := readLine(r, frameMark); err != nil {
		return err
	}
	_, err := io.ReadFull(r, pixels)
	if err == nil {
		_, err = r.Discard(p.info.FrameBytes() - len(pixels) + p.colourBytes)
	}
	if isCut(err) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Info describes the video, whose length is not known.
func (p *Pipe) Info() frame.Info { return p.info }

// Outcome returns Info with what only the end could tell: how many frames were
// read, skipped ones too, and whether the last was cut. Call it once Await
// has returned 0.
func (p *Pipe) Outcome() frame.Info {
	info := p.info
	info.Frames = p.whole
	if errors.Is(p.err, io.ErrUnexpectedEOF) {
		return cutAfter(info, p.whole)
	}
	return info
}

// Await implements frame.Stream.
func (p *Pipe) Await(ctx context.Context, _, most int) (int, error) {
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case _, open := <-p.arrived:
		if !open && p.err != nil && !isCut(p.err) {
			return 0, p.frameError(p.whole, p.err)
		} else if !open {
			return 0, nil
		}
	}
	count := 1
	for ; count < most && len(p.arrived) > 0; count++ {
		<-p.arrived
	}
	return count, nil
}

// Read copies frames that Await has announced.
func (p *Pipe) Read(first int, into frame.Batch) error {
	if err := p.info.CheckRead(first, into); err != nil {
		return err
	}
	for i := range into.Meta {
		into.Meta[i].Reset(uint64(p.skip + first + i))
		copy(into.Frame(i), p.ring[(first+i)%len(p.ring)])
	}
	return nil
}

// Release implements frame.Stream.
func (p *Pipe) Release(end int) {
	for ; p.released < end; p.released++ {
		<-p.used
	}
}

// Close ends the reading, at the latest when the frame in hand is whole.
func (p *Pipe) Close() error {
	close(p.closed)
	return nil
}
