// Package seeded fixes the seed of the property tests that import it.
// The flag -rapid.seed still chooses another, and 0 a random one.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // declares the flag
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
