package bench

import (
	"crypto/subtle"

	"github.com/sluice-xray/sluice/frame"
)

const sceneRows, sceneCols = 1080, 1920

// scene is a synthetic video: a camera pans over a floor of diagonal tiles, and
// zooms in and out. Each frame is a pure function of its index.
type scene struct{ frames int }

func (s scene) Info() frame.Info {
	return frame.Info{Name: "the synthetic scene", Shape: frame.Shape{Rows: sceneRows, Cols: sceneCols}, Type: frame.Uint8, Frames: s.frames}
}

func (scene) Close() error { return nil }

func (s scene) Read(first int, into frame.Batch) error {
	if err := s.Info().CheckRead(first, into); err != nil {
		return err
	}
	for i := range into.Meta {
		into.Meta[i].Reset(uint64(first + i))
		drawScene(into.Frame(i), first+i)
	}
	return nil
}

// drawScene crosses two sets of diagonal stripes. So each row is the XOR of two
// shifted tables, which is as fast as memory takes it.
func drawScene(pixels []byte, index int) {
	const (
		unit      = 1 << 16 // a stripe's width on the floor
		zoomCycle = 240     // frames
	)
	phase := index % zoomCycle
	pixelWidth := unit / 128 * (zoomCycle + 6*min(phase, zoomCycle-phase)) / zoomCycle // stripes of 128 to 32 pixels
	var rising, falling [sceneRows + sceneCols]byte
	for i := range rising {
		fromCentre := (i - len(rising)/2) * pixelWidth
		rising[i], falling[i] = stripe(fromCentre+index*unit/19), stripe(fromCentre-index*unit/43)
	}
	for y := range sceneRows {
		subtle.XORBytes(pixels[y*sceneCols:][:sceneCols], rising[y:][:sceneCols], falling[sceneRows-y:][:sceneCols])
	}
}

// stripe is dark and bright by turns, with a shade of its own and a ramp across it.
func stripe(position int) byte {
	number := position >> 16
	shade := byte(uint32(number)*0x9E3779B1>>26)&0x38 | byte(position>>13)&7
	return shade ^ -byte(number&1)
}
