package job

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// writeDetails gives each key a line, and each key of an object one more.
func writeDetails(w io.Writer, details map[string]any) {
	text, _ := json.Marshal(details) // --json reports a failure
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a frame's number may need all 64 bits
	var plain map[string]any
	_ = decoder.Decode(&plain)
	for _, key := range slices.Sorted(maps.Keys(plain)) {
		object, _ := plain[key].(map[string]any)
		if len(object) == 0 || isShape(object) {
			WriteField(w, spaced(key), "%s", inWords(plain[key]))
			continue
		}
		fmt.Fprintf(w, "  %s\n", spaced(key))
		for _, inner := range slices.Sorted(maps.Keys(object)) {
			WriteField(w, "  "+spaced(inner), "%s", inWords(object[inner]))
		}
	}
}

func spaced(key string) string { return strings.ReplaceAll(key, "_", " ") }

func isShape(object map[string]any) bool {
	return len(object) == 2 && object["rows"] != nil && object["cols"] != nil
}

// inWords puts decoded JSON on one line, with the start of a long list.
func inWords(value any) string {
	const mostItems = 10
	nested := func(value any) string {
		if object, ok := value.(map[string]any); ok && !isShape(object) {
			return "(" + inWords(value) + ")"
		}
		return inWords(value)
	}
	var parts []string
	switch value := value.(type) {
	case nil:
	case map[string]any:
		if isShape(value) {
			return fmt.Sprintf("%vx%v", value["rows"], value["cols"])
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, spaced(key)+" "+nested(value[key]))
		}
	case []any:
		for _, item := range value[:min(len(value), mostItems)] {
			parts = append(parts, nested(item))
		}
		if len(value) > mostItems {
			parts = append(parts, "...")
		}
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".e") {
			return fmt.Sprintf("%.6g", number)
		}
		return value.String()
	default:
		if text := fmt.Sprint(value); text != "" {
			return text
		}
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, ", ")
}
