package main

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// manualPage is a page under docs, or one at the top such as the README.
type manualPage struct{ path, text string }

func readManual(t *testing.T) (pages []manualPage) {
	paths, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(paths, "../../README.md", "../../CONTRIBUTING.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, manualPage{path, string(text)})
	}
	return pages
}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```$")
	// Only in a block of code does a line start with a command.
	commandInBlock = regexp.MustCompile(`(?m)^ *((?:[a-z].*\| )?sluice [a-z-].*|printf .*)$`)
	codeSpan       = regexp.MustCompile("`([^`]+)`")
	link           = regexp.MustCompile(`\]\(([^)]+)\)`)
	heading        = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor    = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// commands returns the lines of the page's blocks that call sluice.
func (p manualPage) commands() (lines []string) {
	text := strings.NewReplacer("\\\n", "", "go run ./cmd/sluice", "sluice").Replace(p.text)
	for _, match := range commandInBlock.FindAllStringSubmatch(text, -1) {
		lines = append(lines, match[1])
	}
	return lines
}

// files returns the blocks that name a file after their language.
func (p manualPage) files() map[string]string {
	files := map[string]string{}
	for _, match := range fencedBlock.FindAllStringSubmatch(p.text, -1) {
		if match[2] != "" {
			files[match[2]] = match[3]
		}
	}
	return files
}

func (p manualPage) prose() string { return fencedBlock.ReplaceAllString(p.text, "") }

func TestManualsLinksResolve(t *testing.T) {
	pages, anchors, linked := readManual(t), map[string]bool{}, map[string]bool{"../../README.md": true}
	for _, page := range pages {
		for _, match := range heading.FindAllStringSubmatch(page.prose(), -1) {
			anchors[page.path+"#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")] = true
		}
	}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page.prose(), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			name, anchor, hasAnchor := strings.Cut(match[1], "#")
			target := page.path
			if name != "" {
				target = filepath.Join(filepath.Dir(page.path), name)
			}
			if _, err := os.Stat(target); err != nil || hasAnchor && !anchors[target+"#"+anchor] {
				t.Errorf("%s: the link to %s leads nowhere", page.path, match[1])
			}
			linked[target] = linked[target] || filepath.Base(page.path) == "README.md"
		}
	}
	for _, page := range pages {
		if !linked[page.path] {
			t.Errorf("the README has no link to %s", page.path)
		}
	}
}

// TestManualsFlagsExist checks spans such as `sluice find --size 5` and `--size`.
func TestManualsFlagsExist(t *testing.T) {
	root, anyFlag := commandModel(), map[string]bool{}
	eachCommand(root, func(command *kong.Node) { maps.Copy(anyFlag, flagsOf(command)) })
	for _, page := range readManual(t) {
		for _, match := range codeSpan.FindAllStringSubmatch(page.prose(), -1) {
			words := strings.Fields(strings.TrimPrefix(match[1], "sluice "))
			command := root
			for _, word := range words {
				if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
					command = command.Children[i]
				} else {
					break
				}
			}
			known := flagsOf(command)
			switch {
			case command != root || len(words) == 0:
			case strings.HasPrefix(words[0], "--"):
				known = anyFlag
			case strings.HasPrefix(match[1], "sluice "):
				t.Errorf("%s: `%s` names no command", page.path, match[1])
			default:
				continue // it is another program's
			}
			for _, word := range words {
				if name, _, _ := strings.Cut(word, "="); strings.HasPrefix(name, "--") && !known[name] {
					t.Errorf("%s: `%s` has the unknown flag %s", page.path, match[1], name)
				}
			}
		}
	}
}

func flagsOf(command *kong.Node) map[string]bool {
	names := map[string]bool{}
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		names["--"+flag.Name] = true
		names["--no-"+flag.Name] = flag.Tag.Negatable != ""
	}
	return names
}
