// Package eta places photons to a fraction of a pixel, and makes images of them.
//
// A photon's charge spreads over neighbouring pixels. A Method turns a cluster
// into two ratios, ηx and ηy, that rise with the photon's position. Under even
// light positions are uniform, so a photon's rank among the η of a flat field is
// its position: Learn makes those Tables. An Imager applies them to clusters from
// a file or straight from the finder, and a Flat divides by the flat field. Both
// also take photons that are placed already, and need no tables for those.
//
// The default method, Resolve, instead fits a cloud to each photon, and so finds those that overlap. It
// learns from any light, and does best on Frames, of which it sees every pixel.
//
// With Options.Groups, an Imager also keeps images for each group of frames, which one Corrector corrects alike.
//
// x is the column, y the row, and pixel x covers [x, x+1). Energies are in the
// unit of the clusters, which is ADU, or in keV with a gain map.
//
// Every result is the same for any number of threads, any batch size, and plain
// Go, SIMD or CUDA. Memory does not grow with the number of clusters.
package eta
