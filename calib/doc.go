// Package calib finds each pixel's gain from X-rays of known energy.
//
// FromSpectra and FromClusters measure where the photon peaks of one exposure
// lie, in ADU above the noise peak. Combine turns one or more of these into
// gains in ADU per keV.
//
// Maps are in row-major order, with NaN for a pixel that has no value. A pixel
// that fails is not an error, but an exposure that shows no peak at all is.
// Results do not depend on the number of threads. Inputs are neither changed nor
// kept.
package calib
