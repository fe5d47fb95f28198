package sidecar

import "fmt"

// versions has the format version of each kind of JSON. A change that an older
// Sluice would misread raises it.
var versions = map[string]int{
	"frames": 1, "clusters": 1, "pedestal": 2, "histogram": 2, "gain": 1, "fits": 1,
	"events": 1, "image": 1, "photons": 1, "etas": 1, "eta_tables": 1, "plan": 1,
	"sums": 1, "series": 1, "profile": 1, "curve": 1,
}

// IsKind reports whether a kind is one of ours.
func IsKind(kind string) bool { return versions[kind] != 0 }

// HeaderOf returns the header that this Sluice writes for a kind.
func HeaderOf(kind string) Header {
	if !IsKind(kind) {
		panic("sidecar: the kind " + kind + " has no version")
	}
	return Header{kind, versions[kind]}
}

// CheckVersion refuses a format version above the newest that is known. name is
// what has it.
func CheckVersion(name string, version, newest int) error {
	if version > newest {
		return fmt.Errorf("%s has format version %d, and this Sluice reads up to %d; update Sluice", name, version, newest)
	}
	return nil
}
