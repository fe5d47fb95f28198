package accel

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/sim/event"
)

const (
	machineVersion = 1
	maxFileBytes   = 1 << 20 // of a machine file or a script
)

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(unicode.UTF8BOM.NewDecoder().Reader(file), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s is past the limit of %d bytes", path, maxFileBytes)
	}
	if before, _, found := strings.Cut(string(text), "\x00"); found { // where Starlark would end the script in silence
		return "", fmt.Errorf("%s: line %d has a NUL character; save it as plain text in UTF-8", path, 1+strings.Count(before, "\n"))
	}
	return string(text), err
}

// ReadMachine reads a machine file. What it leaves out is as in DefaultMachine.
func ReadMachine(path string) (Machine, error) {
	text, err := readText(path)
	if err != nil {
		return Machine{}, err
	}
	return ParseMachine(path, text)
}

// ParseMachine is ReadMachine for YAML or JSON text. Errors start with name.
func ParseMachine(name, text string) (Machine, error) {
	documents, err := decodeYAML(text)
	if err != nil {
		return Machine{}, fmt.Errorf("%s: %w", name, err)
	}
	if documents == nil {
		return Machine{}, fmt.Errorf("%s has no keys; sluice sim machine prints a file to start from", name)
	}
	p := machineParser{machine: DefaultMachine(), lines: map[string]int{}}
	for _, document := range documents {
		err := p.version(document)
		if err == nil {
			err = p.section("", document)
		}
		if err != nil {
			return Machine{}, fmt.Errorf("%s: line %d: %w", name, p.line, err)
		}
	}
	if wrong, ok := errors.AsType[event.SettingError](p.machine.Check()); ok {
		return Machine{}, fmt.Errorf("%s: line %d: %s", name, p.lines[wrong.Key], wrong.Text)
	}
	return p.machine, nil
}

func decodeYAML(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content[0])
	}
}

// resolved returns what an alias stands for, and any other node as it is.
func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

type machineParser struct {
	machine Machine
	lines   map[string]int // of each key and section
	line    int            // that is being read
}

// pairs visits the keys of a mapping, with prefix before each.
func (p *machineParser) pairs(prefix string, node *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		p.line = node.Line
		return errors.New(`expected keys with values, such as "rows: 2", with a space after the colon`)
	}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := prefix+node.Content[i].Value, resolved(node.Content[i+1])
		p.line = node.Content[i].Line
		if p.lines[key] != 0 {
			return fmt.Errorf("%s was already set in line %d", key, p.lines[key])
		}
		p.lines[key] = p.line
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// version is read first, wherever it stands, since a newer file has unknown keys too.
func (p *machineParser) version(document *yaml.Node) error {
	for i := 0; document.Kind == yaml.MappingNode && i < len(document.Content); i += 2 {
		key, value := document.Content[i], resolved(document.Content[i+1])
		if version, _ := strconv.ParseFloat(value.Value, 64); key.Value == "format_version" && version != machineVersion {
			p.line = key.Line
			return fmt.Errorf("format_version is %.40q, and this Sluice reads version %d", value.Value, machineVersion)
		}
	}
	return nil
}

func (p *machineParser) section(prefix string, node *yaml.Node) error {
	return p.pairs(prefix, node, func(key string, value *yaml.Node) error {
		switch {
		case key == "format_version":
			return nil
		case key == "links":
			return p.links(value)
		case prefix == "" && isSection(key) && value.Kind == yaml.MappingNode, isSection(key) && value.Tag == "!!null":
			return p.section(key+".", value)
		case value.Kind == yaml.SequenceNode && p.machine.Set(key, "default") == nil:
			return fmt.Errorf("%s takes one value; for a sweep, give its values with %w", key, option.Named("set"))
		}
		if section, _, _ := strings.Cut(key, "."); p.lines[section] == 0 {
			p.lines[section] = p.line
		}
		return p.machine.Set(key, value.Value)
	})
}

func isSection(key string) bool {
	return slices.ContainsFunc(new(Machine).settings(), func(s setting) bool { return strings.HasPrefix(s.key, key+".") })
}

func (p *machineParser) links(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
		return errors.New("links is a list, with items such as - {from: p0, to: p1, latency_ns: 50}")
	}
	for i, item := range list.Content {
		var l Link
		prefix := "links." + strconv.Itoa(i)
		p.lines[prefix] = item.Line
		err := p.pairs(prefix+".", resolved(item), func(key string, value *yaml.Node) error {
			key = strings.TrimPrefix(key, prefix+".")
			switch key {
			case "from":
				l.From = value.Value
			case "to":
				l.To = value.Value
			case "gbs":
				l.Rate = new(float64)
				return rate(key, l.Rate, "").parse(value.Value)
			case "latency_ns":
				l.Latency = new(float64)
				return delay(key, l.Latency, "").parse(value.Value)
			default:
				return fmt.Errorf("unknown key %.60q: a link has from, to, gbs and latency_ns", key)
			}
			return nil
		})
		if err != nil {
			return err
		}
		p.machine.Links = append(p.machine.Links, l)
	}
	return nil
}

// YAML returns the machine's file, with every key and what it means.
func (m Machine) YAML() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# An accelerator for sluice sim. A key that is left out keeps its default. 1 GB/s is one byte per ns.\nformat_version: %d\n", machineVersion)
	open := ""
	for _, s := range m.settings() {
		line := s.key
		if section, key, nested := strings.Cut(s.key, "."); nested {
			line = "  " + key
			if section != open {
				fmt.Fprintf(&text, "%s:\n", section)
			}
			open = section
		}
		line += ": " + s.text()
		if s.choices != nil {
			s.help = strings.Join(s.choices, " | ") + ": " + s.help
		}
		if s.help != "" {
			line = fmt.Sprintf("%-30s # %s", line, s.help)
		}
		fmt.Fprintln(&text, line)
	}
	fmt.Fprintf(&text, "%-30s # those that differ, such as - {from: p0, to: p1, gbs: 64, latency_ns: 50}\n", "links:")
	for _, l := range m.Links {
		fmt.Fprintf(&text, "  - {from: %s, to: %s", l.From, l.To)
		if l.Rate != nil {
			fmt.Fprintf(&text, ", gbs: %s", decimal(*l.Rate))
		}
		if l.Latency != nil {
			fmt.Fprintf(&text, ", latency_ns: %s", decimal(*l.Latency))
		}
		text.WriteString("}\n")
	}
	return text.String()
}
