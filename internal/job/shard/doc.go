// Package shard cuts runs into tasks that separate machines can do, and merges
// the parts that they write.
//
// A Plan lists the tasks. Each part carries an Origin in its settings, from
// which Open tells whether a set of parts is complete and belongs together.
package shard
