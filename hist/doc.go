// Package hist counts a spectrum for each pixel: of its raw values, of its
// values less a pedestal that is tracked, or of the clusters centred on it.
//
// The counts are the same on every device, for any number of threads and any
// batch size. A value that falls in no bin is counted in the Totals.
//
// An Axis is in the unit of the values, which for raw frames is ADU. A Filler
// counts frames, and holds its counts, perhaps on the GPU, until it is closed; a
// Histogram is the caller's own. For clusters, give ClusterSums a New one.
package hist
