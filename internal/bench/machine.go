// Package bench measures Sluice on the standard synthetic run, beside the
// ceilings of the machine that it runs on.
package bench

import (
	"cmp"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

// commit is set by the linker in builds that carry no version control data.
var commit string

// Machine says what was measured, and on what.
type Machine struct {
	Commit string     `json:"commit"`
	Go     string     `json:"go"`
	System string     `json:"system"`
	CPU    string     `json:"cpu"`
	Cores  int        `json:"cores"`
	GPU    *cuda.Card `json:"card,omitempty"` // in other commands, "gpu" is its name alone
	Driver string     `json:"driver,omitempty"`
	NoGPU  string     `json:"no_gpu,omitempty"` // why GPU is nil
	// Kernels are those that have run on the GPU.
	Kernels []cuda.Footprint `json:"kernels,omitempty"`
}

// ThisMachine describes the machine, starting its GPU if it has one.
func ThisMachine() Machine {
	m := Machine{Commit: cmp.Or(commit, builtFrom()), Go: runtime.Version(), System: runtime.GOOS + "/" + runtime.GOARCH,
		CPU: firstMatch("/proc/cpuinfo", `model name\s*: (.*)`), Cores: runtime.GOMAXPROCS(0)}
	device, err := cuda.Open()
	if err == nil {
		err = device.Do(func() (err error) { m.Kernels, err = device.Footprints(); return err })
	}
	if err != nil {
		m.NoGPU = err.Error()
	} else {
		m.GPU, m.Driver = &device.Card, firstMatch("/proc/driver/nvidia/version", `NVRM version:.*?\s(\d+\.\d+(?:\.\d+)?)\s`)
	}
	return m
}

func builtFrom() string {
	revision, modified := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				modified = "-dirty"
			}
		}
	}
	return revision + modified
}

func firstMatch(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}
