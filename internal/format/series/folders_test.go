package series

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/internal/testenv"
)

// slowFolders makes listings take so long that they last for the whole test.
func slowFolders(listings *int) *Folders {
	return &Folders{RunOf: func(name string) string {
		if name == "other" {
			*listings++
			time.Sleep(30 * time.Millisecond)
		}
		run, _, _ := strings.Cut(name, "_")
		return run
	}}
}

func TestRunsShareAListingUntilTheFolderChanges(t *testing.T) {
	dir, listings := filepath.Dir(testenv.TempFile(t, "other", nil)), 0
	folders := slowFolders(&listings)
	var want []string
	for i := range 3 {
		want = append(want, fmt.Sprint("run_", i))
		testenv.Check(t, os.WriteFile(filepath.Join(dir, want[i]), nil, 0o600))
		for range 50 {
			if got := testenv.Must(folders.Siblings(dir, "run_9")); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	}
	if stamp := testenv.Must(os.Stat(dir)).ModTime(); listings > 12 && stamp.Nanosecond() != 0 {
		t.Errorf("the folder was listed %d times", listings)
	}
}

func TestAChangeWithinOneTickIsSeen(t *testing.T) {
	dir, listings := filepath.Dir(testenv.TempFile(t, "other", nil)), 0
	folders, second := slowFolders(&listings), time.Now().Truncate(time.Second)
	for i := range 3 {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("run_", i)), nil, 0o600))
		testenv.Check(t, os.Chtimes(dir, second, second))
		if got := testenv.Must(folders.Siblings(dir, "run_9")); len(got) != i+1 {
			t.Fatalf("got %v after %d files", got, i+1)
		}
	}
}
