// Package energy turns raw frames into keV, or into counts of photons:
//
//	energy = (ADC value - pedestal) / gain
//
// with a pedestal in ADU and a gain in ADU per keV for each pixel and, on a
// JUNGFRAU, for each of its three gain stages. Package format reads both.
//
// The arithmetic is float32, and plain Go, AVX2 and CUDA give the same bytes.
// A value that cannot be known is NaN, and is counted by its cause.
//
// Convert writes calibrated frames to a sink. NewSource offers the same frames to
// another stage, with no file in between.
//
// Convert does not change the Constants, so they can serve many runs. A batch of
// energies is valid only until the sink returns.
package energy
