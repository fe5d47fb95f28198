package job

import (
	"slices"

	"github.com/sluice-xray/sluice/internal/job/shard"
)

// Product is an output that the tasks of a batch job write in parts.
type Product struct {
	shard.Output
	Path *string // in the stage's options
}

// severalProducts is a stage with such outputs besides its main one. Merge has an option for each.
type severalProducts interface{ furtherProducts() []Product }

// Products returns those that the options ask for, with the main one first.
func Products(s Stage) []Product {
	t := s.Traits()
	all := []Product{{shard.Output{Option: "output", Extension: t.Extension}, &t.Output}}
	if several, ok := s.(severalProducts); ok {
		all = append(all, several.furtherProducts()...)
	}
	return slices.DeleteFunc(all, func(p Product) bool { return *p.Path == "" })
}

// NarrowTo makes a stage that of a task, which has one of the job's runs.
func NarrowTo(s Stage, run []string) {
	t := s.Traits()
	switch s := s.(type) {
	case *Find:
		s.allRuns = t.Data
	case *Sum:
		s.allRuns = t.Data
	}
	t.Data = run
}
