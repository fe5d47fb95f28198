package slurm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var plainWord = regexp.MustCompile(`^[\w./:,+-][\w./:,+=%-]*$`)

// Quote returns a line from which bash reads exactly these words. It is one
// line, since sbatch obeys #PBS at the start of any, and refuses a carriage return.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case word == TaskIndex:
			quoted[i] = `"$SLURM_ARRAY_TASK_ID"`
		case plainWord.MatchString(word):
			quoted[i] = word
		case utf8.ValidString(word) && !strings.ContainsFunc(word, unicode.IsControl):
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		default:
			var text strings.Builder
			for _, b := range []byte(word) {
				if b < ' ' || b > '~' || b == '\'' || b == '\\' {
					fmt.Fprintf(&text, `\x%02x`, b)
				} else {
					text.WriteByte(b)
				}
			}
			quoted[i] = "$'" + text.String() + "'"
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
