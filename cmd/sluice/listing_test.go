package main

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the listings of flags and JSON keys")

// listing holds sets of words under headings.
type listing map[string]map[string]bool

func (l listing) add(heading, word string) {
	if l[heading] == nil {
		l[heading] = map[string]bool{}
	}
	l[heading][word] = true
}

func (l listing) String() string {
	const width = 120
	var text strings.Builder
	for _, heading := range slices.Sorted(maps.Keys(l)) {
		text.WriteString("\n" + heading)
		column := width
		for _, word := range slices.Sorted(maps.Keys(l[heading])) {
			if column+len(word) >= width {
				text.WriteString("\n   ")
				column = 3
			}
			text.WriteString(" " + word)
			column += 1 + len(word)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// compareWith fails on each difference from the committed file, whose opening comment it keeps.
func (l listing) compareWith(t *testing.T, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	comment, body, _ := strings.Cut(string(text), "\n\n")
	if *update {
		if err := os.WriteFile(path, []byte(strings.TrimSpace(comment)+"\n"+l.String()), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	committed := listing{}
	for section := range strings.SplitSeq(body, "\n\n") {
		heading, words, _ := strings.Cut(section, "\n")
		for word := range strings.FieldsSeq(words) {
			committed.add(heading, word)
		}
	}
	for _, word := range committed.without(l) {
		t.Errorf("%s is gone or has changed, which breaks the scripts of users", word)
	}
	for _, word := range l.without(committed) {
		t.Errorf("%s is new; to support it for good, run: go test ./cmd/sluice -run Listed -update", word)
	}
}

func (l listing) without(other listing) (rest []string) {
	for heading, words := range l {
		for word := range words {
			if !other[heading][word] {
				rest = append(rest, heading+": "+word)
			}
		}
	}
	slices.Sort(rest)
	return rest
}
