package report

import "github.com/sluice-xray/sluice/cluster"

// addPileUp takes nil, or no flux, where a file cannot tell.
func (s *Section) addPileUp(p *cluster.PileUp) {
	if p == nil || p.Flux == 0 {
		return
	}
	s.AddFact("Photons per pixel and frame", "%s", rounded(p.Flux))
	s.AddFact("Overlapped", "%.1f%%", 100*p.Overlapped)
	if p.Lost > 0 {
		s.AddFact("Lost to pile-up", "%.1f%%", 100*p.Lost)
	}
}
