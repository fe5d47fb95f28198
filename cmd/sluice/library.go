//go:build python

// This file makes the command the Python package's shared library, so that a
// wheel holds one copy of the Go code. python/hatch_build.py builds it.

package main

// #include <stdint.h>
import "C"

import (
	"time"

	"github.com/sluice-xray/sluice/internal/python"
	_ "github.com/sluice-xray/sluice/internal/python/aare"
)

//export sluice_main
func sluice_main() { main() }

//export sluice_start
func sluice_start(job C.int64_t, operation, arguments *C.char) {
	python.Start(python.Handle(job), C.GoString(operation), []byte(C.GoString(arguments)))
}

//export sluice_next
func sluice_next(job, milliseconds C.int64_t) C.uintptr_t {
	return C.uintptr_t(python.Next(python.Handle(job), time.Duration(milliseconds)*time.Millisecond))
}

//export sluice_release
func sluice_release(handle C.int64_t) { python.Release(python.Handle(handle)) }

//export sluice_step
func sluice_step(step C.int64_t, address C.uintptr_t, bytes C.int64_t, number C.uint64_t) C.int64_t {
	return C.int64_t(python.TakeStep(python.Handle(step), uintptr(address), int(bytes), uint64(number)))
}
