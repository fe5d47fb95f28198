// Package live receives the ZeroMQ streams of slsReceiver, and replays files as
// such streams.
//
// A goroutine for each port reads payloads from its socket straight into their
// place in a frame of the buffer. Frames wait there until every port has passed
// their number, and are then an Acquisition's, which is a frame.Stream. The
// pipeline works on them where they lie, and releases them. A port never waits
// for the pipeline: when the buffer is full, frames are dropped here, where they
// can be counted. Nothing is allocated for a frame.
//
// A recording reads the same frames by itself. While there is one, a full buffer
// first takes frames away from the pipeline.
//
// One mutex, the Receiver's, guards all but the pixels.
package live
