//go:build !linux

package team

import "runtime"

func yieldCore() { runtime.Gosched() }
