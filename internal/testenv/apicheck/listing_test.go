package apicheck

import (
	"fmt"
	"go/types"
	"strings"
)

// listing has a line for each exported name, with all that a user's code can
// depend on. The names of parameters are left out, since it cannot.
type listing struct {
	lines []string
	leaks []string // the lines with a type that is unexported or internal

	pkg     *types.Package
	leaking bool
}

func (l *listing) add(format string, arguments ...any) {
	line := strings.TrimPrefix(l.pkg.Path(), module) + ": " + fmt.Sprintf(format, arguments...)
	l.lines = append(l.lines, line)
	if l.leaking {
		l.leaks = append(l.leaks, line)
	}
	l.leaking = false
}

func (l *listing) addPackage(pkg *types.Package) {
	l.pkg = pkg
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.spell(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object.Signature()))
		case *types.TypeName:
			l.addType(name, object.Type())
		}
	}
}

func (l *listing) addType(name string, t types.Type) {
	if alias, ok := t.(*types.Alias); ok {
		l.add("type %s = %s", name, l.spell(alias.Rhs()))
		return
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct%s", name, map[bool]string{true: ", comparable"}[types.Comparable(t)])
		l.addFields(name, under)
	case *types.Interface:
		l.add("type %s interface of %d", name, under.NumMethods()) // one more method breaks those who implement it
	default:
		l.add("type %s %s", name, l.spell(under))
	}
	byValue := types.NewMethodSet(t)
	all := byValue
	if !types.IsInterface(t) {
		all = types.NewMethodSet(types.NewPointer(t))
	}
	for selection := range all.Methods() {
		method := selection.Obj().(*types.Func)
		if !method.Exported() {
			continue
		}
		receiver := name
		if byValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + name
		}
		l.add("method (%s) %s%s", receiver, method.Name(), l.signature(method.Signature()))
	}
}

func (l *listing) addFields(name string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field, kind := fields.Field(i), "field"
		if field.Embedded() {
			kind = "embedded"
		}
		if field.Exported() {
			l.add("%s %s.%s %s", kind, name, field.Name(), strings.TrimSpace(l.spell(field.Type())+" "+fields.Tag(i)))
		} else if inner := structOf(field.Type()); field.Embedded() && inner != nil {
			l.addFields(name, inner) // its exported fields show through
		}
	}
}

func structOf(t types.Type) *types.Struct {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	fields, _ := t.Underlying().(*types.Struct)
	return fields
}

func (l *listing) signature(s *types.Signature) string {
	text := ""
	for parameter := range s.TypeParams().TypeParams() {
		text += fmt.Sprintf("[%s %s]", parameter, parameter.Constraint())
	}
	text += "(" + l.tuple(s.Params(), s.Variadic()) + ")"
	if s.Results().Len() > 1 {
		return text + " (" + l.tuple(s.Results(), false) + ")"
	}
	return strings.TrimSpace(text + " " + l.tuple(s.Results(), false))
}

func (l *listing) tuple(t *types.Tuple, variadic bool) string {
	var parts []string
	for v := range t.Variables() {
		parts = append(parts, l.spell(v.Type()))
	}
	if last := len(parts) - 1; variadic {
		parts[last] = "..." + strings.TrimPrefix(parts[last], "[]")
	}
	return strings.Join(parts, ", ")
}

// spell writes a type, and notes whether it leaks.
func (l *listing) spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.Named:
		l.leaking = l.leaking || t.Obj().Pkg() != nil && !t.Obj().Exported()
	}
	return types.TypeString(t, func(pkg *types.Package) string {
		l.leaking = l.leaking || strings.Contains(pkg.Path(), "/internal/")
		if pkg.Path() == l.pkg.Path() {
			return ""
		}
		return pkg.Name()
	})
}
