package calib

import (
	"fmt"
	"math"
	"strings"
)

// element is the K lines of a fluorescence target.
type element struct {
	symbol      string
	alpha, beta float64 // in keV
	share       float64 // Kβ photons for each Kα photon
}

// elements has the means, weighted by intensity, of Kα1 and Kα2 and of all Kβ lines,
// which no pixel resolves. They are from the Elam tables in XrayDB 4.6.2.
var elements = []element{
	{"K", 3.3129, 3.590, 0.134},
	{"Ca", 3.6911, 4.013, 0.135},
	{"Sc", 4.0917, 4.464, 0.136},
	{"Ti", 4.5101, 4.934, 0.138},
	{"V", 4.9503, 5.428, 0.140},
	{"Cr", 5.4116, 5.947, 0.141},
	{"Mn", 5.8965, 6.492, 0.142},
	{"Fe", 6.4008, 7.060, 0.143},
	{"Co", 6.9258, 7.650, 0.145},
	{"Ni", 7.4745, 8.267, 0.146},
	{"Cu", 8.0397, 8.904, 0.147},
	{"Zn", 8.6294, 9.570, 0.149},
	{"Ga", 9.2415, 10.266, 0.150},
	{"Ge", 9.8755, 10.981, 0.151},
	{"As", 10.5313, 11.726, 0.154},
	{"Se", 11.2104, 12.501, 0.159},
	{"Br", 11.9083, 13.300, 0.164},
	{"Rb", 13.3755, 14.980, 0.173},
	{"Sr", 14.1421, 15.860, 0.178},
	{"Y", 14.9320, 16.770, 0.182},
	{"Zr", 15.7462, 17.705, 0.185},
	{"Nb", 16.5827, 18.667, 0.188},
	{"Mo", 17.4439, 19.652, 0.190},
	{"Ru", 19.2345, 21.713, 0.195},
	{"Rh", 20.1669, 22.787, 0.198},
	{"Pd", 21.1227, 23.887, 0.200},
	{"Ag", 22.1030, 25.018, 0.203},
	{"Cd", 23.1074, 26.179, 0.206},
	{"In", 24.1377, 27.367, 0.208},
	{"Sn", 25.1919, 28.585, 0.210},
	{"Sb", 26.2725, 29.831, 0.212},
	{"Te", 27.3783, 31.109, 0.214},
	{"I", 28.5087, 32.420, 0.217},
	{"Cs", 30.8511, 35.129, 0.223},
	{"Ba", 32.0613, 36.537, 0.226},
}

// KAlpha returns the energy in keV of the Kα line of an element, such as "Cu".
// A line of just that energy is expected to have the element's Kβ beside it.
func KAlpha(symbol string) (float64, error) {
	var known []string
	for _, e := range elements {
		if strings.EqualFold(e.symbol, symbol) {
			return e.alpha, nil
		}
		known = append(known, e.symbol)
	}
	return 0, fmt.Errorf("%q is neither a number of keV nor one of the elements %s", symbol, strings.Join(known, ", "))
}

// emitterOf returns the element whose Kα is nearest to an energy, if any is near.
func emitterOf(energy float64) (nearest element, found bool) {
	limit := 0.06 * energy
	for _, e := range elements {
		if distance := math.Abs(e.alpha - energy); distance < limit {
			nearest, found, limit = e, true, distance
		}
	}
	return nearest, found
}
