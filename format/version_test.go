package format

import (
	"fmt"
	"os"
	"testing"

	"github.com/sluice-xray/sluice/internal/testenv"
)

// No reader may take the array of a newer Sluice for a plain one.
func TestNewerVersionsAreRefused(t *testing.T) {
	for _, kind := range []string{"frames", "clusters", "pedestal", "histogram", "gain", "image", "events", "fits"} {
		path := constantsFile(t, "a.npy", constantsNpy([]float64{1, 2}, 1, 2))
		if err := os.WriteFile(path+".json", fmt.Appendf(nil, `{"kind": %q, "format_version": 2}`, kind), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, err := range []error{
			failure(KindOf(path)), failure(OpenFrames(path, FrameOptions{})), failure(OpenClusters(path, ClusterOptions{})),
			failure(ReadPedestal(path)), failure(ReadEnergyPedestal(path)), failure(ReadGain(path)),
			failure(ReadHistogram(path)), failure(ReadMask(path)),
		} {
			testenv.WantError(t, err, "a.npy.json has format version 2", "update Sluice")
		}
	}
}

func failure[T any](_ T, err error) error { return err }
