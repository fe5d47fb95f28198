package session

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/testenv"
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

func TestAKeptReportHoldsOnlyItsJSON(t *testing.T) {
	report := &job.FindReport{Summary: new(cluster.Summary), Output: "a<b.clust"}
	kept := stored(report)
	if _, isJSON := kept.(storedResult); !isJSON || !bytes.Equal(testenv.Must(json.Marshal(kept)), testenv.Must(json.Marshal(report))) {
		t.Errorf("got %+v", kept)
	}
}
