package eta

import (
	"context"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/photon"
)

// NewPhotonImager returns an empty Imager for photons that are placed already. It has no
// tables, so it takes no clusters, and of the options Gain and the dither do not apply.
func NewPhotonImager(o Options) (*Imager, error) {
	if err := o.checkAll(); err != nil {
		return nil, err
	}
	return newImager(o, 1)
}

// AddPhotons counts those of a whole source.
func (m *Imager) AddPhotons(ctx context.Context, src photon.Source) error {
	return photon.Copy(ctx, src, photon.SinkFunc(m.WritePhotons), m.options.Compute.Progress)
}

// WritePhotons counts those of a batch, and hands on the ones that it keeps.
func (m *Imager) WritePhotons(b *photon.Batch) error {
	o, p, windows := &m.options, &m.pieces[0], m.options.windows()
	handsOn, plane := m.handsOn(), o.Shape.Pixels()*o.Zoom*o.Zoom
	m.given.Frames += int64(b.Len())
	for i := range b.Len() {
		if handsOn {
			p.photons.Add(b.Number(i), 0)
		}
		for _, one := range b.Frame(i) {
			chosen := m.choose(one, windows)
			if chosen != 0 && handsOn {
				p.photons.Append(one)
			}
			bin := o.binAt(int(one.X*pixel), int(one.Y*pixel))
			for ; chosen != 0 && o.Zoom > 0; chosen, bin = chosen>>1, bin+plane {
				if chosen&1 != 0 {
					p.bins = append(p.bins, bin)
				}
			}
		}
	}
	m.paint(0)
	return m.handOn(&p.photons)
}

// choose counts a photon, and returns a bit for each window that is to hold it.
func (m *Imager) choose(p Photon, windows []cluster.EnergyRange) (chosen uint32) {
	t, shape := &m.given, m.options.Shape
	if t.Photons++; p.Shared > 1 {
		t.Overlapped++
	}
	switch {
	case !(math.Abs(p.X)+math.Abs(p.Y)+math.Abs(p.Energy) <= math.MaxFloat64):
		t.NotFinite++
	case p.X < 0 || p.Y < 0 || p.X >= float64(shape.Cols) || p.Y >= float64(shape.Rows):
		t.OffSensor++
	case m.options.Lone && p.Shared > 1:
		t.NotLone++
	default:
		for bit, w := range windows {
			if p.Energy >= w.Lo && p.Energy < w.Hi {
				chosen |= 1 << bit
			}
		}
		if chosen == 0 {
			t.OutsideEnergy++
		}
	}
	return chosen
}
