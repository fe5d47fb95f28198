package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

type simMachineCommand struct {
	Machine machineFlags `embed:""`
}

func (s *simMachineCommand) Run(c *console) error {
	m, err := s.Machine.one()
	if err != nil {
		return err
	}
	if c.json { // as a machine file, it can have no warnings
		return c.printJSON(machineReport{1, m})
	}
	return c.print(machineReport{1, m})
}

// machineReport is a machine file in either form.
type machineReport struct {
	Version int `json:"format_version"`
	accel.Machine
}

func (r machineReport) WriteText(w io.Writer) { fmt.Fprint(w, r.YAML()) }

type simExampleCommand struct {
	Name string `arg:"" optional:"" help:"The file to print (default: list them)."`
}

func (s *simExampleCommand) Run(c *console) error {
	all := study.Examples()
	if s.Name == "" {
		return c.print(exampleList{all})
	}
	for _, example := range all {
		if example.Name == s.Name || strings.HasPrefix(example.Name, s.Name+".") {
			return c.print(exampleReport(example))
		}
	}
	return usagef("there is no example %q; sluice sim example lists them", s.Name)
}

type exampleReport study.Example

func (r exampleReport) WriteText(w io.Writer) { fmt.Fprint(w, r.Text) }

type exampleList struct {
	Examples []study.Example `json:"examples"`
}

func (r exampleList) WriteText(w io.Writer) {
	for _, example := range r.Examples {
		fmt.Fprintf(w, "%-21s %s\n", example.Name, example.Summary)
	}
	fmt.Fprintln(w, "\nSave one with: sluice sim example matmul.star > matmul.star")
}
