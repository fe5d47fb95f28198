// Package sum adds up the frames of a run, for each pixel and for each region, and for each
// group of frames. It adds values as they are stored, less a pedestal, in keV or as whole
// photons, and it counts placed photons.
//
// Frames sums a frame.Source, and a Summer does the same with snapshots along the way.
// A Counter is a photon.Sink. All give a Result, and results add up exactly, in any order.
//
// A value that is absent adds nothing, and is counted for its pixel and group, so that
// Result.Mean allows for it. A region's Value is estimated for all its pixels, and has an error.
package sum
