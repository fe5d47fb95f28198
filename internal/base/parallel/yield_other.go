//go:build !linux

package parallel

import "runtime"

func yieldCore() { runtime.Gosched() }
