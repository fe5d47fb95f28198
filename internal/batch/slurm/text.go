package slurm

import (
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// Quote returns a line from which bash reads exactly these words. It is one
// line, since sbatch obeys #PBS at the start of any, and refuses a carriage return.
func Quote(line ...string) string {
	quoted := make([]string, len(line))
	for i, word := range line {
		if quoted[i] = words.Shell(word); word == TaskIndex {
			quoted[i] = `"$SLURM_ARRAY_TASK_ID"`
		}
	}
	return strings.Join(quoted, " ")
}

// ranges writes ascending numbers as Slurm does: 0-3,7.
func ranges(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		count := 1
		for count < len(numbers) && numbers[count] == numbers[0]+count {
			count++
		}
		part := strconv.Itoa(numbers[0])
		if count > 1 {
			part += "-" + strconv.Itoa(numbers[count-1])
		}
		parts, numbers = append(parts, part), numbers[count:]
	}
	return strings.Join(parts, ",")
}
