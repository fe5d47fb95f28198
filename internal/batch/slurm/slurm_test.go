package slurm

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestBashReadsQuotedWordsBack(t *testing.T) {
	pieces := []string{" ", "'", `"`, `\`, "$HOME", "$(false)", "`", "\n", "\r\n", "\n#PBS -q x", "%a", "*", "~", "{a,b}", "!", "=", "-", "a", "f", "é", "\xff", ";"}
	random, words := rand.New(rand.NewPCG(1, 2)), make([]string, 2000)
	for i := range words {
		for range random.IntN(5) {
			words[i] += pieces[random.IntN(len(pieces))]
		}
	}
	line := Quote(words...)
	if strings.ContainsAny(line, "\r\n") {
		t.Error("the words take several lines")
	}
	bash := exec.Command("bash")
	bash.Stdin = strings.NewReader(`printf '%s\0' ` + line)
	out, err := bash.Output()
	if got := strings.Split(string(out), "\x00"); err != nil || !slices.Equal(got[:len(got)-1], words) {
		t.Errorf("bash read %.300q: %v", got, err)
	}
}

func TestArguments(t *testing.T) {
	job := Job{Name: "n", Options: []string{"--gpus=1"}, Array: []int{0, 1, 2, 5, 7, 8}, Limit: 4, After: []string{"11", "12"}, Log: "/50%j/task-"}
	want := "--gpus=1 --parsable --job-name=n --open-mode=append --array=0-2,5,7-8%4 --dependency=afterany:11:12 --output=/50%%j/task-%a.log"
	if got := strings.Join(job.Arguments(), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
