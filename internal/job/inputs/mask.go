package inputs

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// MaskWarnings warns of a mask that seems to mark the good pixels.
func MaskWarnings(mask frame.Mask) []error {
	bad := 0
	for _, isBad := range mask.Bad {
		if isBad {
			bad++
		}
	}
	if 2*bad <= len(mask.Bad) {
		return nil
	}
	return []error{fmt.Errorf("%s leaves out %d of %d pixels; in a mask, a good pixel is 0", mask.Name, bad, len(mask.Bad))}
}
