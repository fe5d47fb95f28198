package hist

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
)

// PhotonEnergies is a photon.Sink that counts each photon's energy in its pixel, as ClusterSums
// does a cluster's sum. A histogram of one pixel takes the photons of the whole sensor.
type PhotonEnergies struct {
	Histogram *Histogram
	Mask      frame.Mask // leaves out the photons in its bad pixels
}

// Write counts the photons of a batch.
func (s PhotonEnergies) Write(b *photon.Batch) error {
	h := s.Histogram
	h.Whole = h.Whole || h.Frames == 0
	h.Frames += int64(b.Len())
	for _, p := range b.Photons() {
		if err := p.Check(frame.Shape{}); err != nil {
			return err
		}
		if h.Whole = h.Whole && !isFraction(p.Energy); !h.addAt(int(p.X), int(p.Y), p.Energy, &s.Mask) {
			return fmt.Errorf("frame %d has a photon at x=%v, y=%v, outside %v pixels", p.Frame, p.X, p.Y, h.sensor(&s.Mask))
		}
	}
	return nil
}

func isFraction(value float64) bool { return value != math.Trunc(value) }

// GuessPhotonAxis is GuessAxis for the energies of some 30,000 photons, from all over src.
func GuessPhotonAxis(src photon.Source, bins int) (Axis, error) {
	const stretches, stretchPhotons = 16, 2048
	byPixel, whole := map[[2]int][]float64{}, true
	var b photon.Batch
	for stretch := range stretches {
		end := (stretch + 1) * src.Len() / stretches
		for position, taken := stretch*src.Len()/stretches, 0; position < end && taken < stretchPhotons; position += b.Len() {
			if err := src.Read(position, end, &b); err != nil {
				return Axis{}, err
			}
			for i := 0; i < b.Len() && taken < stretchPhotons; i++ {
				taken += len(b.Frame(i))
				for _, p := range b.Frame(i) {
					if pixel := [2]int{int(p.X), int(p.Y)}; math.Abs(p.Energy) < math.MaxFloat32/8 {
						byPixel[pixel], whole = append(byPixel[pixel], p.Energy), whole && !isFraction(p.Energy)
					}
				}
			}
		}
	}
	a, err := axisOfHits(src.Name(), byPixel, bins, whole)
	if err != nil || whole {
		return a, err
	}
	// Energies may have only 13 significant bits, and would draw a comb in bins that hold unequal numbers of their steps.
	step := math.Ldexp(1, math.Ilogb(max(-a.Lo, a.Hi))-12)
	a.Lo = math.Floor(a.Lo/step) * step
	a.Hi = a.Lo + float64(bins)*step*math.Ceil((a.Hi-a.Lo)/step/float64(bins))
	return a, a.Check()
}
