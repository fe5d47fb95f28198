package photon

// Light is what lone photons show of a beam. Energies are in their unit.
type Light struct {
	Photons int     `json:"photons"` // that showed it
	Noise   float64 `json:"noise"`   // the σ of a pixel
	// Flux is in photons for each pixel and frame, where and when the photons land.
	Flux  float64 `json:"flux"`
	Lines []Line  `json:"lines"` // by falling share; none in a continuous spectrum
	// These are of the whole spectrum. Few photons lie above Highest.
	Mean    float64 `json:"mean"`
	Spread  float64 `json:"spread"`
	Highest float64 `json:"highest"`
}

// Line is a peak of a spectrum.
type Line struct {
	Energy float64 `json:"energy"`
	Width  float64 `json:"width"` // its σ
	Share  float64 `json:"share"` // of the photons
}

// InLines returns the share of the photons that the lines hold.
func (l Light) InLines() (share float64) {
	for _, line := range l.Lines {
		share += line.Share
	}
	return share
}
