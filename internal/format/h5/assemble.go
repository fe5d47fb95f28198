package h5

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

// maskBytes is the size of a header's mask of the packets that arrived.
const maskBytes = 64

// portScratch is the memory that one goroutine needs to read a port.
type portScratch struct {
	pixels []byte
	mask   [maskBytes]byte
}

var portScratches = sync.Pool{New: func() any { return new(portScratch) }}

func (r *run) Info() frame.Info { return r.info }

func (r *run) Read(first int, into frame.Batch) error {
	if err := r.info.CheckRead(first, into); err != nil {
		return err
	}
	return r.read(first, into)
}

// ReadMeta is Read without the pixels.
func (r *run) ReadMeta(first int, into []frame.Meta) error {
	if err := r.info.CheckRange(first, len(into)); err != nil {
		return err
	}
	return r.read(first, frame.Batch{Meta: into})
}

func (r *run) read(first int, into frame.Batch) error {
	scratch := portScratches.Get().(*portScratch)
	defer portScratches.Put(scratch)
	for i := range into.Meta {
		meta := &into.Meta[i]
		meta.Reset(r.numbers[first+i])
		for _, p := range r.ports {
			rec := p.records[first+i]
			if meta.Header.Fields == 0 && rec.caught > 0 {
				meta.Header = rec.stamps.Header(r.info.Detector)
				meta.Header.Fields = r.info.Fields
			}
			err := r.readLosses(p, rec, meta, &scratch.mask)
			if err == nil && into.Pixels != nil {
				err = r.readPort(p, rec, into.Frame(i), scratch)
			}
			if err != nil {
				return fmt.Errorf("%w (frame %d)", err, first+i)
			}
		}
		meta.Lost = spanlist.Merge(meta.Lost)
	}
	return nil
}

// readPort puts one port's record into a frame.
func (r *run) readPort(p *port, rec record, pixels []byte, scratch *portScratch) error {
	size, at := r.info.Type.Size(), p.kept.Min.Sub(r.area.Min)
	stride, width := r.area.Dx()*size, p.kept.Dx()*size
	pixels = pixels[at.Y*stride+at.X*size:]
	storedBytes := p.kept.Dy() * width / r.pixelsPerValue()

	inPlace := width == stride && r.pixelsPerValue() == 1
	stored := pixels[:storedBytes]
	if !inPlace {
		scratch.pixels = slices.Grow(scratch.pixels[:0], storedBytes)[:storedBytes]
		stored = scratch.pixels
	}
	if err := r.readRecord(rec, stored); err != nil {
		return err
	}
	for y := 0; !inPlace && y < p.kept.Dy(); y++ {
		line := pixels[y*stride:][:width]
		if r.pixelsPerValue() == 1 {
			copy(line, stored[y*width:])
		} else {
			sls.Unpack4(line, stored[y*width/2:])
		}
	}
	return nil
}

// readLosses adds the packets that one port's record lacks to meta.
func (r *run) readLosses(p *port, rec record, meta *frame.Meta, mask *[maskBytes]byte) error {
	if int(rec.caught) >= p.packets {
		return nil
	}
	meta.LostPackets += p.packets - int(rec.caught)
	if !p.located || rec.caught == 0 {
		r.markLost(p, 0, p.whole.Dx()*p.whole.Dy(), meta)
		return nil
	}
	err := r.Use(rec.part, func(file *openPart) error {
		masks := file.datasets[1]
		if masks.RowBytes() != maskBytes {
			return corrupt(file.Path(), "%s does not hold %d bytes for each frame", runMasks, maskBytes)
		}
		return masks.Read(int(rec.slot), mask[:], masks.Type)
	})
	if err != nil {
		return err
	}
	packetBits, pixelBits := r.master.packing()
	for packet := range p.packets {
		if mask[packet/8]>>(packet%8)&1 == 0 {
			// A 12-bit pixel may straddle two packets.
			r.markLost(p, packet*packetBits/pixelBits, ((packet+1)*packetBits+pixelBits-1)/pixelBits, meta)
		}
	}
	return nil
}

// readRecord reads a port's values. A hole gets the fill value of the receiver's files.
func (r *run) readRecord(rec record, values []byte) error {
	if rec.part == nil {
		for i := range values {
			values[i] = 0xFF
		}
		return nil
	}
	return r.Use(rec.part, func(file *openPart) error {
		return file.datasets[0].Read(int(rec.slot), values, r.info.Type)
	})
}

// markLost adds the pixels [start, end) of an uncropped port to meta.Lost.
func (r *run) markLost(p *port, start, end int, meta *frame.Meta) {
	width := p.whole.Dx()
	for row := start / width; row*width < end; row++ {
		y := p.whole.Min.Y + row
		left := max(p.whole.Min.X+start-row*width, p.kept.Min.X)
		right := min(p.whole.Min.X+end-row*width, p.kept.Max.X)
		if y >= p.kept.Min.Y && y < p.kept.Max.Y && left < right {
			origin := (y-r.area.Min.Y)*r.area.Dx() - r.area.Min.X
			meta.Lost = append(meta.Lost, frame.Span{Start: origin + left, End: origin + right})
		}
	}
}
