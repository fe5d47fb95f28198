package autopedestal

import (
	"fmt"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/pedestal"
	"strings"
)

// Warnings returns those that any stage gives of its corrections, which may be nil.
func Warnings(c *pedestal.Corrections, info frame.Info) []error {
	warn := survey.Notes{Name: info.Name}
	if c.MaskedHot() > 0 {
		warn.If(true, "masked %s; %w keeps hot pixels", List(c.Hot, "hot pixel"), option.Named("keep-hot"))
	}
	if c != nil {
		warn.If(c.Restarts > int64(max(10, info.Shape.Pixels()/100)), "%d pixels had moved away from the rest, and were restarted; "+
			"their values were off until then, which is usually for under 200 frames", c.Restarts)
	}
	return warn.All
}

// List counts some pixels, and names the first.
func List(pixels []pedestal.Pixel, noun string) string {
	const named = 5
	if len(pixels) == 0 {
		return ""
	}
	var places []string
	lo, hi := pixels[0], pixels[0]
	for i, p := range pixels {
		lo, hi = pedestal.Pixel{X: min(lo.X, p.X), Y: min(lo.Y, p.Y)}, pedestal.Pixel{X: max(hi.X, p.X), Y: max(hi.Y, p.Y)}
		if i < named {
			places = append(places, fmt.Sprintf("(x=%d, y=%d)", p.X, p.Y))
		}
	}
	count := words.Count(len(pixels), noun)
	if len(pixels) > named {
		return fmt.Sprintf("%s within x=%d..%d, y=%d..%d, first %s", count, lo.X, hi.X, lo.Y, hi.Y, strings.Join(places, ", "))
	}
	return fmt.Sprintf("%s at %s", count, strings.Join(places, ", "))
}
