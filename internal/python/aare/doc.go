// Package aare is the Go side of sluice.aare, whose objects take one frame at a
// time and so cannot be jobs. Importing it registers its operations.
package aare
