package monitor

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-xray/sluice/internal/live"
)

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// metrics writes Prometheus's text format. Nothing in it comes from a stream's strings.
func metrics(s live.Status) []byte {
	var text bytes.Buffer
	var name string
	family := func(suffix, kind, help string) {
		name = "sluice_" + suffix
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	labelled := func(label, is string, value any) {
		fmt.Fprintf(&text, "%s{%s=\"%s\"} %v\n", name, label, labelEscaper.Replace(is), value)
	}
	single := func(suffix, kind, help string, value any) {
		family(suffix, kind, help)
		fmt.Fprintln(&text, name, value)
	}
	number := map[bool]int{true: 1}

	single("frames_received_total", "counter", "Frames of which a port brought a payload.", s.Received)
	single("frames_processed_total", "counter", "Frames that went through the stage.", s.Processed)
	single("frames_dropped_total", "counter", "Frames dropped here, unprocessed.", s.Dropped)
	single("frames_missing_total", "counter", "Frame numbers that no port brought.", s.Missing)
	single("frames_skipped_total", "counter", "Frames that one of the ports passed over.", s.Skipped)
	single("frames_incomplete_total", "counter", "Frames processed with absent packets or ports.", s.Incomplete)
	single("frames_recorded_total", "counter", "Frames written to a recording.", s.Recorded)
	single("frames_unrecorded_total", "counter", "Frames that their recording lacks.", s.Unrecorded)
	single("acquisitions_total", "counter", "Acquisitions begun.", s.Acquisitions)
	single("acquiring", "gauge", "1 during an acquisition.", number[s.Acquiring])
	single("buffer_used_ratio", "gauge", "The share of the buffer that holds frames.", s.Buffer)
	family("port_connected", "gauge", "1 while a port is connected.")
	for _, p := range s.Ports {
		labelled("address", p.Address, number[p.Connected])
	}
	family("faults_total", "counter", "Faults of each kind.")
	for _, kind := range slices.Sorted(maps.Keys(s.Faults)) {
		labelled("kind", string(kind), s.Faults[kind])
	}
	family("engine_busy_seconds_total", "counter", "The time for which each engine was busy.")
	for _, engine := range slices.Sorted(maps.Keys(s.Busy)) {
		labelled("engine", engine, s.Busy[engine].Seconds())
	}
	family("latency_seconds", "histogram", "From a frame's first header to the end of its processing.")
	fmt.Fprintf(&text, "%s_sum %v\n%[1]s_count %[3]d\n", name, s.Latency.Sum.Seconds(), s.Latency.Frames)
	name += "_bucket"
	s.Latency.Octaves(func(bound time.Duration, frames int64) { labelled("le", fmt.Sprint(bound.Seconds()), frames) })
	labelled("le", "+Inf", s.Latency.Frames)
	return text.Bytes()
}
