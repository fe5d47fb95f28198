package sls

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/series"
)

// board describes the three blocks in a chip test board's payload. A block
// that is switched off has no samples.
type board struct {
	adcs, analogSamples              int
	signals, digitalSamples          int // signals is 0 if all 64 are kept
	transceivers, transceiverSamples int
	offset                           int // digital bytes skipped
	bySample, bySignal               bool
}

func (b board) analogBytes() int      { return 2 * b.adcs * b.analogSamples }
func (b board) transceiverBytes() int { return 8 * b.transceivers * b.transceiverSamples }

// sentBytes returns the size of the payload before the receiver repacks it.
func (b board) sentBytes() int { return b.analogBytes() + 8*b.digitalSamples + b.transceiverBytes() }

// repacked reports whether the receiver rewrites a chip test board's digital block.
func (m *master) repacked() bool {
	b := m.board
	return m.detector == frame.ChipTestBoard && b.digitalSamples > 0 && (b.signals > 0 || b.offset > 0 || b.bySignal)
}

// payloadSizes returns the sizes that releases give a repacked payload, the
// likeliest first. The master does not name the release, and may state the size
// before repacking.
func (b board) payloadSizes(stated int) []int {
	samples, signals := max(0, 8*b.digitalSamples-b.offset)/8, b.signals
	if signals == 0 {
		signals = 64
	}
	digital := signals * ceilDiv(samples, 8)
	if b.bySample {
		digital = samples * ceilDiv(signals, 8)
	}
	whole := b.analogBytes() + digital + b.transceiverBytes()
	switch {
	case b.bySample || b.bySignal:
		return []int{whole, stated}
	case b.signals == 0:
		return []int{stated, whole}
	}
	return []int{whole + b.offset, whole, digital, stated}
}

// payloadSize returns the first possible size that the data file bears out.
func (b board) payloadSize(stated int, file series.File) (int, error) {
	sizes := b.payloadSizes(stated)
	for _, size := range sizes {
		record := int64(headerSize + size)
		if file.Bytes == record {
			return size, nil
		}
		if file.Bytes < record+headerSize {
			continue
		}
		var first, second header
		if err := file.Peek(first[:], 0); err != nil {
			return 0, err
		}
		if err := file.Peek(second[:], record); err != nil {
			return 0, err
		}
		// Frames may have been discarded in between, but not millions.
		if step := second.number() - first.number(); step > 0 && step < 1<<20 && (second.empty() || second.samePort(&first)) {
			return size, nil
		}
	}
	return sizes[0], nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
