//go:build !linux

package output

import "errors"

func allocate(Handle, int64) error { return errors.ErrUnsupported }
