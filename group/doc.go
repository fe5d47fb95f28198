// Package group sorts the frames of a run into groups, each of which gets a result of its own:
// by file, by the step of a scan, in blocks, by the phase of a cycle, by a value of the header,
// or by a table of frame numbers.
//
// A Rule says how. A Sorter follows it through one run, and is given to a stage in its Options.
// Afterwards its List describes the groups in ascending order of their values, which is the
// order of the results.
package group
