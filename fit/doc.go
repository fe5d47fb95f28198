// Package fit fits a model to the curve of each pixel, such as a spectrum or a
// threshold scan, by Levenberg–Marquardt with analytic gradients.
//
// A Fitter fits one curve after another and allocates nothing once it has met
// the longest. Each runs Fitters on all cores. Neither keeps or changes the
// curves. A result does not depend on the number of threads or on SIMD.
//
// A fit that fails is not an error: its Status says why, and its numbers are
// NaN. Errors are for options and lengths that are wrong for every pixel.
package fit
