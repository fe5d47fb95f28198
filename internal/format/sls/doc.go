// Package sls reads the raw runs of slsReceiver, the recorder of PSI's
// slsDetectorPackage, and writes synthetic ones.
//
// A run is a master, BASE_master_I.json or .raw, and for each UDP port P a
// series of data files BASE_dP_fF_I.raw. A data file is a sequence of records:
// a 112-byte header, then the port's part of one frame.
//
// Reading assembles and reorders pixels, but never changes a value. The pixels
// of lost packets keep what the file holds and are listed in frame.Meta. Pixels
// that no port supplies, such as gaps, hold all ones.
package sls
