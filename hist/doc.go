// Package hist counts a spectrum for each pixel.
package hist
