package hist

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/photon"
)

// PhotonEnergies is a photon.Sink that counts each photon's energy in its pixel, as ClusterSums
// does a cluster's sum. A histogram of one pixel takes the photons of the whole sensor.
// A Gain is that of the photon's pixel. The Begin and the Finish of ClusterSums apply, and Finish also gives the Measured spectra.
type PhotonEnergies ClusterSums

// Write counts the photons of a batch.
func (e PhotonEnergies) Write(b *photon.Batch) error {
	s, h := ClusterSums(e), e.Histogram
	h.Whole, s.Sensor = (h.Whole || h.Frames == 0) && s.Gain == nil, s.sensor()
	for f := range b.Len() {
		g, err := s.nextFrame(b.Number(f))
		if err != nil {
			return err
		} else if g == group.None {
			continue
		}
		for _, p := range b.Frame(f) {
			if err := p.Check(frame.Shape{}); err != nil {
				return err
			}
			x, y := int(p.X), int(p.Y)
			h.Whole, h.fitted.overlaps = h.Whole && !isFraction(p.Energy), h.fitted.overlaps || p.Shared > 1
			if atEdge := x == 0 || y == 0 || x == s.Sensor.Cols-1 || y == s.Sensor.Rows-1; !s.addAt(g, x, y, s.energy(p), p.Shared > 1 || atEdge) {
				return fmt.Errorf("frame %d has a photon at x=%v, y=%v, outside %v pixels", p.Frame, p.X, p.Y, s.Sensor)
			}
		}
	}
	return nil
}

func (s *ClusterSums) energy(p photon.Photon) float64 {
	if s.Gain == nil {
		return p.Energy
	}
	return p.Energy / s.gainAt(int(p.X), int(p.Y))
}

func isFraction(value float64) bool { return value != math.Trunc(value) }

// GuessPhotonAxis is GuessAxis for the energies of some 30,000 photons, from all over src.
func GuessPhotonAxis(src photon.Source, bins int) (Axis, error) {
	return PhotonEnergies{}.GuessAxis(src, bins)
}

// GuessAxis is GuessPhotonAxis with the Gain.
func (e PhotonEnergies) GuessAxis(src photon.Source, bins int) (Axis, error) {
	const stretches, stretchPhotons = 16, 2048
	byPixel, whole := map[[2]int][]float64{}, e.Gain == nil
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
					if pixel, energy := [2]int{int(p.X), int(p.Y)}, (*ClusterSums)(&e).energy(p); math.Abs(energy) < math.MaxFloat32/8 {
						byPixel[pixel], whole = append(byPixel[pixel], energy), whole && !isFraction(energy)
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
