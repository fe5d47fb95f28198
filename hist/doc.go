// Package hist counts a spectrum for each pixel or region: of its raw values, of its
// values less a pedestal that is tracked, of its energies, or of the clusters centred on it.
// With a group.Sorter, each group of frames gets spectra of its own.
//
// The counts are the same on every device, for any number of threads and any
// batch size. A value that falls in no bin is counted in the Totals.
//
// An Axis is in the unit of the values, which for raw frames is ADU. A Filler
// counts frames, and holds its counts, perhaps on the GPU, until it is closed; a
// Histogram is the caller's own. An EnergySink counts what energy.Convert writes.
// For clusters, give ClusterSums a New one, or call its Begin.
package hist
