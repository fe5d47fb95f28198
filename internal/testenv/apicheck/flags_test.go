package apicheck

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A message names an option through package option, so that each front end can spell it.
func TestOnlyTheCommandSpellsFlags(t *testing.T) {
	flag, texts := regexp.MustCompile(`(^|[^\w-])--[a-z]`), 0
	spellFlags := []string{"cmd", "tools", "bench", "internal/batch/slurm"} // the last has those of sbatch
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(root, path); slices.Contains(spellFlags, name) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if text, ok := node.(*ast.BasicLit); ok && text.Kind == token.STRING {
				texts++
				if flag.MatchString(text.Value) {
					t.Errorf("%s names a flag: %s", path, text.Value)
				}
			}
		}
		return nil
	})
	if err != nil || texts < 1000 {
		t.Fatalf("read %d strings: %v", texts, err)
	}
}
