package sls

import (
	"fmt"
	"strconv"
	"strings"
)

// The facts that are passed on as they stand, with each spelling of their keys.
var (
	textDetails = map[string][]string{
		"version":        {"Version"},
		"timestamp":      {"Timestamp", "TimeStamp"},
		"timing_mode":    {"Timing Mode"},
		"discard_policy": {"Frame Discard Policy"},
		"exposure":       {"Exposure Time", "Exptime"},
		"period":         {"Acquisition Period", "Period"},
		"sub_exposure":   {"Sub Exposure Time", "Sub Exptime", "SubExptime"},
		"sub_period":     {"Sub Acquisition Period", "Sub Period", "SubPeriod"},
		"burst_mode":     {"Burst Mode"},
		"readout_speed":  {"Readout Speed"},
	}
	numberDetails = map[string][]string{
		"frames_requested":    {"Total Frames"},
		"frames_per_file":     {"Max Frames Per File", "Max. Frames Per File"},
		"dynamic_range":       {"Dynamic Range"},
		"udp_interfaces":      {"Number of UDP Interfaces"},
		"rows_read":           {"Number of Rows", "Number of rows", "Number of Lines read out"},
		"threshold_energy":    {"Threshold Energy"},
		"analog_samples":      {"Analog Samples"},
		"digital_samples":     {"Digital Samples"},
		"transceiver_samples": {"Transceiver Samples"},
		"dbit_offset":         {"Dbit Offset"},
	}
	flagDetails = map[string]string{
		"padding": "Frame Padding", "ten_giga": "Ten Giga", "quad": "Quad", "dbit_reorder": "Dbit Reorder",
		"analog": "Analog Flag", "digital": "Digital Flag", "transceiver": "Transceiver Flag",
	}
	maskDetails = map[string]string{
		"adc_mask": "ADC Mask", "counter_mask": "Counter Mask", "transceiver_mask": "Transceiver Mask", "dbit_bitset": "Dbit Bitset",
	}
	listDetails = map[string]string{
		"threshold_energies": "Threshold Energies", "rate_corrections": "Rate Corrections", "disabled_ports": "UDP Ports Disabled",
	}
)

// describe returns the master's facts under the same names for every version.
// No pixel depends on them, so one that is malformed is left out.
func describe(f *fields) map[string]any {
	details := map[string]any{}
	for name, keys := range textDetails {
		if f.has(keys...) {
			details[name] = f.text(keys...)
		}
	}
	for name, key := range map[string]string{"exposure": "Exptime (ns)", "period": "Period (ns)"} {
		if f.has(key) {
			details[name] = f.text(key) + "ns"
		}
	}
	for name, keys := range numberDetails {
		if n, err := strconv.Atoi(f.text(keys...)); err == nil {
			details[name] = n
		}
	}
	for name, key := range flagDetails {
		if f.has(key) {
			details[name] = f.text(key) == "1"
		}
	}
	for name, key := range maskDetails {
		if f.has(key) {
			details[name] = fmt.Sprintf("%#x", f.mask(key))
		}
	}
	for name, key := range listDetails {
		if numbers := wholeNumbers(f.list(key)); len(numbers) > 0 {
			details[name] = numbers
		}
	}
	if times := counterTimes(f, "Exposure Times", "Exptime"); len(times) > 0 {
		details["exposures"] = times
	}
	if times := counterTimes(f, "Gate Delays", "GateDelay"); len(times) > 0 {
		details["gate_delays"] = times
	}
	if scan := DescribeScan(f.values["Scan Parameters"]); scan != nil {
		details["scan"] = scan
	}
	if tags := userTags(f); len(tags) > 0 {
		details["user_tags"] = tags
	}
	return details
}

func wholeNumbers(items []any) (numbers []int) {
	for _, item := range items {
		n, err := strconv.Atoi(fmt.Sprint(item))
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// counterTimes returns a time for each of MYTHEN3's three counters.
func counterTimes(f *fields, arrayKey, prefix string) (times []string) {
	for _, item := range f.list(arrayKey) {
		times = append(times, fmt.Sprint(item))
	}
	for _, counter := range []string{"1", "2", "3"} {
		if f.has(prefix + counter) {
			times = append(times, f.text(prefix+counter))
		}
	}
	return times
}

// DescribeScan takes a master's "Scan Parameters", as text or as members, and returns nil without a scan.
func DescribeScan(parameters any) map[string]any {
	scan := &fields{values: map[string]any{}}
	switch value := parameters.(type) {
	case map[string]int: // a compound in HDF5
		members := map[string]any{}
		for name, member := range value {
			members[name] = member
		}
		return DescribeScan(members)
	case map[string]any:
		scan.values = value
		if scan.text("enable") != "1" {
			return nil
		}
		value["settleTime"] = scan.text("dac settle time ns", "dacSettleTime_ns") + "ns"
	case string:
		if !strings.HasPrefix(value, "[enabled") {
			return nil
		}
		for line := range strings.Lines(value) {
			key, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			scan.values[key] = text
		}
	default:
		return nil
	}
	steps := wholeNumbers([]any{scan.text("start", "start offset", "startOffset"), scan.text("stop", "stop offset", "stopOffset"),
		scan.text("step", "step size", "stepSize")})
	if steps == nil {
		return nil
	}
	return map[string]any{
		"dac": scan.text("dac", "dacInd"), "settle_time": scan.text("settleTime"),
		"start": steps[0], "stop": steps[1], "step": steps[2],
	}
}

func userTags(f *fields) map[string]string {
	tags := map[string]string{}
	switch _, value := f.get("Additional JSON Header", "Additional Json Header"); value := value.(type) {
	case map[string]any:
		for key, text := range value {
			tags[key] = fmt.Sprint(text)
		}
	case string: // {a: b, c: d}, which is not JSON
		for pair := range strings.SplitSeq(strings.Trim(value, "{}"), ", ") {
			if key, text, ok := strings.Cut(pair, ": "); ok {
				tags[key] = text
			}
		}
	}
	return tags
}
