package filter

import (
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestParse(t *testing.T) {
	longest := strings.Repeat("blur,", MaxSteps-1) + "sobel"
	for text, want := range map[string]string{
		"threshold=0,threshold=255":        "threshold=0,threshold=255",
		"Sobel , BLUR,threshold = 096\r\n": "sobel,blur,threshold=96",
		longest:                            longest,
	} {
		if got := testenv.Must(Parse(text)).String(); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	for text, want := range map[string]string{
		" ":               "the chain is empty",
		"blur,":           `step 2 of the chain: "" is none of`,
		"blur sobel":      `"blur sobel" is none of`,
		"blur=3":          "takes no value",
		"threshold":       "from 0 to 255",
		"threshold=256":   "from 0 to 255",
		"threshold=-1":    "from 0 to 255",
		"threshold=0.5":   "from 0 to 255",
		longest + ",blur": "65 steps is past the limit of 64",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
