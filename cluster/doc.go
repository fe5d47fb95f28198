// Package cluster finds photons in frames, and holds them as clusters: the
// pedestal-subtracted values, in ADU, of a window around each photon's
// brightest pixel.
//
// Find gives the same bytes on every device, for any number of threads and any
// batch size. Frames come out in input order, and a frame's clusters in
// row-major order. There is no cap on their number.
//
// A Batch belongs to whoever passes it to a Sink, and may be the very memory
// that the GPU wrote. Frames and Clusters are views of it, so copy what must
// outlive the call. To keep a whole run, give Find a Batch of your own as its
// Sink; FromMemory makes that a Source for packages eta and calib.
package cluster
