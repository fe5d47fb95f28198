package main

import (
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/testenv"
)

// inStoredFiles returns a shell among a copy of the files of a release whose default was the track threshold.
func inStoredFiles(t *testing.T) shell {
	sh := newShell(t)
	testenv.Check(t, unpack("testdata/format-1/files", sh.dir))
	return sh
}

func TestAStoredPedestalServesTheDefault(t *testing.T) {
	t.Parallel()
	sh := inStoredFiles(t)
	for line, want := range map[string]string{
		"find -o new.clust":                             "Found 7 clusters",
		"events -o new_events.npy":                      "Found 7 events",
		"hist --range -100:700 --bins 8 -o spectra.npy": "above the range 3;",
		"energy --gain gain.npy -o kev.npy":             "Converted 8 frames",
	} {
		said := string(sh.run("sluice " + line + " run/data_master_0.json --pedestal pedestal.npy 2>&1"))
		if !strings.Contains(said, want) || !strings.Contains(said, "Corrected: ") || !strings.Contains(said, "measure it again") {
			t.Errorf("%s:\n%s", line, said)
		}
	}
	sh.run("sluice find run/data_master_0.json --pedestal pedestal.npy --threshold track -o old.clust && cmp old.clust clusters.clust")
}

func TestAStoredJobKeepsItsThreshold(t *testing.T) {
	t.Parallel()
	sh := inStoredFiles(t)
	const submit = "sluice submit find run/data_master_0.json --pedestal pedestal.npy -o job.clust 2>&1 "
	for line, want := range map[string]string{
		"! " + submit + "--plan-only":               "a job with --threshold track; give that to finish it",
		submit + "--plan-only --threshold track":    "merge",
		submit + "--task 0":                         "is for --threshold track, so this task uses that too",
		"! " + submit + "--task 0 --threshold auto": "is for other settings",
	} {
		if said := string(sh.run(line)); !strings.Contains(said, want) {
			t.Errorf("%s:\n%s", line, said)
		}
	}
}
