// Package frame describes stacks of detector frames and the sources that
// supply them.
//
// Frames are row-major and little-endian: x is the column and y the row. A
// frame has a position in its source, counted from 0, and a number, which is
// the detector's where the file records one and the position otherwise.
//
// A Stream is a Source whose frames are still to come. It is one of the optional
// abilities of a source, with Viewer, Resident, MetaReader and Watcher. A source
// that is made of another keeps them through Wrap.
//
// The caller owns a Batch. A Source fills it and keeps no reference to it. A
// Sink may use the batch that it is given only until it returns.
//
// Pixels are held as bytes, since files choose their type; Values gives them as
// numbers. Raw frames are in ADU, the steps of the detector's ADC.
package frame
