package job

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/pedestal"
)

// writeCorrections says what the self-correcting pedestal did, if there was one.
func writeCorrections(w io.Writer, c *pedestal.Corrections) {
	if c == nil || c.Frames == 0 {
		return
	}
	if c.BrightFrames == c.Frames {
		fmt.Fprintln(w, "The pedestal stayed fixed: at this flux no frame has enough quiet pixels to follow it.")
	} else {
		fmt.Fprintf(w, "Corrected: an offset of %s at the start, a drift of %s over the run, and %s.\n", figure(c.Offset), figure(c.Drift), commonModeInWords(c.CommonMode, c.CommonModeRMS))
	}
	if c.BrightFrames > 0 && c.BrightFrames < c.Frames {
		fmt.Fprintf(w, "The pedestal stayed fixed in %s, whose flux leaves too few quiet pixels.\n", words.CountOf(c.BrightFrames, "frame"))
	}
	hot := map[bool]string{false: "masked as hot", true: "hot but kept"}[c.HotKept]
	if pixels := Counted([]Tally{{int64(len(c.Hot)), hot}, {int64(c.DeadPixels), "masked as dead"}, {c.Restarts, "restarted after a jump"}, {c.SaturatedValues, "saturated values"}}); pixels != "" {
		fmt.Fprintf(w, "Pixels: %s.\n", pixels)
	}
}

// figure has one decimal for ADU, and enough for a finer unit.
func figure(value float64) string {
	if math.Abs(value) >= 1 || value == 0 {
		return fmt.Sprintf("%.1f", value+0)
	}
	return fmt.Sprintf("%.2g", value)
}

func commonModeInWords(name string, rms float64) string {
	if name == pedestal.NoCommonMode {
		return "no common mode"
	}
	groups := cmp.Or(map[string]string{"frame": "the whole frame", "row": "each row", "column": "each column"}[name], "each block of "+name)
	return fmt.Sprintf("a common mode of %s rms in %s", figure(rms), groups)
}
