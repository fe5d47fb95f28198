// Package profile finds a line or an edge among placed photons, fits its tilt
// and curvature, and projects the photons along it. A line gives a straightened
// spectrum, and an edge gives its spread functions and the modulation transfer
// function (MTF).
//
// Measure reads the photons twice. The first pass counts them in each pixel and
// keeps a sample of a bounded size, to which the curve is fitted. The second
// projects them all. So memory does not grow with the photons.
//
// Lengths are in pixels, and errors are standard deviations. x is the column,
// y the row, and pixel x covers [x, x+1).
package profile
