package npy

import (
	"fmt"
	"strconv"
	"strings"
)

// maxNesting is above the four levels that a structured array's header has.
const maxNesting = 16

// literal parses the Python literals that NumPy's headers consist of into
// string, int, bool, []any (tuples and lists) and map[string]any.
type literal struct{ rest string }

func parseLiteral(text string) (any, error) {
	p := literal{text}
	value, err := p.value(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = p.unexpected()
	}
	return value, err
}

func (p *literal) unexpected() error { return fmt.Errorf("unexpected %.20q", p.rest) }

func (p *literal) accept(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	return found
}

func (p *literal) value(depth int) (any, error) {
	switch {
	case depth > maxNesting:
		return nil, fmt.Errorf("more than %d levels of nesting", maxNesting)
	case p.accept("True"):
		return true, nil
	case p.accept("False"):
		return false, nil
	case p.accept("'"):
		return p.text("'")
	case p.accept(`"`):
		return p.text(`"`)
	case p.accept("("):
		return p.list(")", depth+1)
	case p.accept("["):
		return p.list("]", depth+1)
	case p.accept("{"):
		return p.dict(depth + 1)
	}
	after := strings.TrimLeft(p.rest, "0123456789")
	number, err := strconv.Atoi(p.rest[:len(p.rest)-len(after)])
	if err != nil {
		return nil, p.unexpected()
	}
	p.rest = strings.TrimPrefix(after, "L") // Python 2 wrote 3L
	return number, nil
}

func (p *literal) text(quote string) (any, error) {
	text, rest, closed := strings.Cut(p.rest, quote)
	if !closed {
		return nil, p.unexpected()
	}
	p.rest = rest
	return text, nil
}

// items calls item for each comma-separated item before the closing bracket.
func (p *literal) items(closing string, item func() error) error {
	for !p.accept(closing) {
		if err := item(); err != nil {
			return err
		}
		if !p.accept(",") && !strings.HasPrefix(p.rest, closing) {
			return p.unexpected()
		}
	}
	return nil
}

func (p *literal) list(closing string, depth int) (any, error) {
	list := []any{}
	err := p.items(closing, func() error {
		value, err := p.value(depth)
		list = append(list, value)
		return err
	})
	return list, err
}

func (p *literal) dict(depth int) (any, error) {
	dict := map[string]any{}
	err := p.items("}", func() error {
		key, err := p.value(depth)
		if err != nil {
			return err
		}
		name, ok := key.(string)
		if !ok || !p.accept(":") {
			return p.unexpected()
		}
		dict[name], err = p.value(depth)
		return err
	})
	return dict, err
}
