// Package format reads and writes files: of frames, clusters, photons, pedestals,
// gains, masks, histograms, events and images. The extension chooses the format.
//
//	            read                                     write
//	frames      slsReceiver runs (.json, .raw), .dat,    .npy, HDF5, TIFF, Y4M
//	            .npy, HDF5, TIFF, Y4M, headerless
//	clusters    .clust, .parquet, .npy, HDF5             the same
//	photons     .parquet, .npy, HDF5                     the same
//
// HDF5 (.h5, .hdf5, .nxs) needs the system's libhdf5 when it is first read.
//
// A writer's files are checked when it is created, and get their names only at
// Commit; Close discards whatever was not committed. Commit waits for the disk
// only if it replaces a file: sync new ones if they must outlast a power cut.
//
// What a format cannot hold itself goes into a JSON file beside it, named by
// adding ".json". That is how frame numbers, lost packets and frames without
// clusters or photons survive every conversion. A file beside the JSON of another is refused.
//
// Writers keep no reference to a batch, and readers none to the batch that they
// fill. A frame.Source and a ClusterReader's ReadFrame may be used concurrently;
// all else may not.
//
// Errors about damaged contents wrap frame.ErrCorrupt, and those about a file
// that is in the way wrap fs.ErrExist. A file in a newer version of its format is
// refused. Messages name an option in lower case: `force` is Force.
package format
