package session

import (
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/live"
)

func TestLiveSummaryNamesEveryLoss(t *testing.T) {
	for want, counts := range map[string]live.Counts{
		"none":                       {Processed: 4},
		"dropped here 2":             {Processed: 4, Dropped: 2},
		"missing upstream 2":         {Processed: 4, Missing: 2},
		"skipped by a port 2":        {Processed: 4, Skipped: 2},
		"frames that came in part 2": {Processed: 4, Incomplete: 2},
	} {
		if got := DescribeCounts(counts, live.Quantiles{}, 0); !strings.HasSuffix(got, "Lost: "+want+".") {
			t.Errorf("%+v gives %q, want the loss %q", counts, got, want)
		}
	}
}
