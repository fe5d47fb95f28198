package sls

import (
	"bytes"
	"sort"

	"github.com/sluice-xray/sluice/frame"
)

// Bytes of pixels in a UDP packet.
const (
	moenchPacket   = 6400
	jungfrauPacket = 8192
)

// packetPlan says how a port's headers tell of lost packets. Its zero value
// ignores them.
type packetPlan struct {
	count int // in a complete frame
	size  int // in bytes; 0 if a header does not show where its lost packets lie
}

// packetSize returns the bytes of pixels in a packet, or 0 for a port that no
// real detector has. Sizes that depend on the release are not certain.
func (m *master) packetSize() (size int, certain bool) {
	byLink := func(tenGiga, oneGiga int) int {
		if m.tenGiga {
			return tenGiga
		}
		return oneGiga
	}
	switch {
	case m.adcOrder || m.detector == frame.ChipTestBoard:
		if !m.knowsLink { // the Xilinx board has only the fast link
			return 8144, false
		}
		return byLink(8144, 1344), false
	case m.detector == frame.Moench && m.port.Cols == 400 && m.port.Rows%200 == 0:
		return moenchPacket, true
	case m.detector == frame.Jungfrau && m.port.Cols == moduleCols && m.port.Rows%chipSide == 0:
		return jungfrauPacket, true
	case m.detector == frame.Eiger && m.port == frame.Shape{Rows: chipSide, Cols: 2 * chipSide}:
		return byLink(4096, 1024), m.knowsLink
	case m.detector == frame.Mythen3 && m.port.Cols == 3*1280:
		return byLink(m.bytes/ceilDiv(m.bytes, 8192), 768), false
	case m.detector == frame.Mythen3:
		return byLink(m.bytes/ceilDiv(m.bytes, 8192), 1280), false
	case m.detector == frame.Gotthard:
		return 1280, false
	case m.detector == frame.Gotthard2:
		return m.bytes, false
	}
	return 0, false
}

// planPackets believes the expected packet size and the masks only as far as
// the sample of headers bears them out, so that no good pixel is called lost.
func (r *run) planPackets(p *port, sample []header) error {
	if len(sample) == 0 {
		return nil
	}
	if p.model.empty() {
		// A receiver starts a file when a packet arrives, so unless the pixels are
		// padding, another program wrote these headers and left the counts out.
		start := make([]byte, headerSize+min(p.payload, 64))
		if err := p.ReadStart(0, start); err != nil {
			return err
		}
		if pixels := start[headerSize:]; bytes.Count(pixels, []byte{0xFF}) < len(pixels) {
			r.warnf("%s: its headers count no packets, so lost ones cannot be told", p.Path(0))
			return nil
		}
	}

	most, masked, holed := 0, p.model.empty(), false
	for i := range sample {
		h := &sample[i]
		most = max(most, h.packets())
		if h.packets() > 0 && h.packets() == h.marked() {
			masked = true
			for packet := range h.packets() {
				holed = holed || !h.caught(packet)
			}
		}
	}
	size, certain := r.packetSize()
	if size == 0 {
		p.packets = packetPlan{count: max(1, most)}
		return nil
	}
	sent := r.bytes
	if r.repacked() {
		sent = r.board.sentBytes()
	}
	count := ceilDiv(sent, size)
	switch {
	case most > count || most < count && most > 0 && !certain && !holed:
		// These frames look complete with another number of packets.
		p.packets = packetPlan{count: most}
	case !masked || count > maskBits || r.detector == frame.Gotthard: // GOTTHARD's two packets are uneven
		p.packets = packetPlan{count: count}
	default:
		p.packets = packetPlan{count: count, size: size}
	}
	return nil
}

// addLosses adds to m the packets that a header lacks, and their pixels in no
// particular order.
func (s *Source) addLosses(m *frame.Meta, p *port, h *header) {
	plan := p.packets
	if plan.count == 0 {
		return
	}
	if h.empty() {
		m.LostPackets += plan.count
		m.Lost = p.appendPlaced(m.Lost, 0, frame.MaxPixels)
		return
	}
	marked := h.marked()
	if plan.size == 0 || marked == 0 {
		m.LostPackets += max(0, plan.count-max(marked, h.packets()))
		return
	}
	// The mask outranks the count, which a packet that arrives twice inflates.
	if marked >= plan.count {
		return
	}
	for packet := 0; packet < plan.count; packet++ {
		if h.caught(packet) {
			continue
		}
		first := packet
		for packet+1 < plan.count && !h.caught(packet+1) {
			packet++
		}
		m.LostPackets += packet + 1 - first
		start, end := first*plan.size, (packet+1)*plan.size
		if analogBytes := s.layout.board.analogBytes(); s.layout.repacked() && end > analogBytes {
			// Repacking spreads a packet's bits over the rest of the payload.
			start, end = min(start, analogBytes), p.payload
		}
		// A pixel is lost if any of its bits is.
		m.Lost = p.appendPlaced(m.Lost, 8*start/s.layout.bits, ceilDiv(8*end, s.layout.bits))
	}
}

// appendPlaced appends where the port's sent pixels [start, end) lie in the assembled frame.
func (p *port) appendPlaced(spans []frame.Span, start, end int) []frame.Span {
	first := sort.Search(len(p.pieces), func(i int) bool { return p.pieces[i].sent+p.pieces[i].n > start })
	for _, piece := range p.pieces[first:] {
		from, to := max(start, piece.sent), min(end, piece.sent+piece.n)
		if from >= to {
			break
		}
		spans = append(spans, frame.Span{Start: piece.placed + from - piece.sent, End: piece.placed + to - piece.sent})
	}
	return spans
}
