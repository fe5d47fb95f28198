//go:build !linux

package team

import "runtime"

func yield() { runtime.Gosched() }
