//go:build !linux

package hdf5

import (
	"errors"
	"io"
)

func copyToMemory(io.Reader) (string, error) { return "", errors.ErrUnsupported }
