package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// tracer runs a kernel on operations in place of numbers.
type tracer struct {
	*source
	*program
	locals     map[types.Object]*cell // kernels do not recurse
	conditions []*operation           // of the open branches, each with those before it
	entered    int                    // branches that were open when the present function was called
	changes    []change
	cells      int
}

func (s *source) trace(name string, n int) *program {
	t := &tracer{source: s, program: &program{known: map[operation]*operation{}}, locals: map[types.Object]*cell{}}
	kernel := s.scope.Lookup(name)
	var arguments []value
	for i, from := range []opcode{fromTask, fromModel} {
		c := t.newCell(kernel.Type().(*types.Signature).Params().At(i).Type().(*types.Pointer).Elem())
		for word, each := range words(c) {
			each.value = t.do(from, word)
		}
		arguments = append(arguments, c)
	}
	t.invoke(kernel, append(arguments, n))
	for word, each := range words(arguments[0].(*cell)) {
		if result := each.value.(*operation); result.code != fromTask || result.number != word {
			t.do(toTask, word, result)
		}
		t.taskWords++
	}
	t.prune()
	return t.program
}

// invoke takes a method's receiver as its first argument.
func (t *tracer) invoke(function types.Object, arguments []value) []value {
	signature := function.Type().(*types.Signature)
	parameters := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		parameters = slices.Insert(parameters, 0, signature.Recv())
	}
	for i, parameter := range parameters {
		t.locals[parameter] = t.holding(parameter.Type(), arguments[i])
	}
	for result := range signature.Results().Variables() {
		t.locals[result] = t.newCell(result.Type())
	}
	defer func(outer int) { t.entered = outer }(t.entered)
	t.entered = len(t.conditions)
	return t.run(t.functions[function].Body)
}

// run returns the results, if the statement returns any.
func (t *tracer) run(statement ast.Stmt) (results []value) {
	switch s := statement.(type) {
	case nil:
	case *ast.BlockStmt:
		for i := 0; i < len(s.List) && results == nil; i++ {
			results = t.run(s.List[i])
		}
	case *ast.ExprStmt:
		t.call(s.X.(*ast.CallExpr))
	case *ast.DeclStmt:
		t.declare(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		t.assign(s)
	case *ast.IncDecStmt:
		t.store(t.place(s.X), t.evaluate(s.X).(int)+map[token.Token]int{token.INC: 1, token.DEC: -1}[s.Tok])
	case *ast.ReturnStmt:
		if len(t.conditions) > t.entered {
			t.refuse(s, "a branch on a float32 cannot return")
		}
		return t.evaluateAll(s.Results)
	case *ast.IfStmt:
		return t.branch(s)
	case *ast.ForStmt:
		for t.run(s.Init); t.evaluate(s.Cond).(bool); t.run(s.Post) {
			t.run(s.Body)
		}
	case *ast.RangeStmt:
		t.loop(s)
	default:
		t.refuse(s, "this statement is not translated")
	}
	return results
}

func (t *tracer) declare(d *ast.GenDecl) {
	for i := 0; d.Tok == token.VAR && i < len(d.Specs); i++ {
		spec := d.Specs[i].(*ast.ValueSpec)
		for k, name := range spec.Names {
			if t.locals[t.Defs[name]] = t.newCell(t.Defs[name].Type()); spec.Values != nil {
				t.bind(name, t.evaluate(spec.Values[k]))
			}
		}
	}
}

func (t *tracer) assign(s *ast.AssignStmt) {
	if operator, ok := map[token.Token]token.Token{token.ADD_ASSIGN: token.ADD, token.SUB_ASSIGN: token.SUB}[s.Tok]; ok {
		t.store(t.place(s.Lhs[0]), t.binary(&ast.BinaryExpr{X: s.Lhs[0], Op: operator, Y: s.Rhs[0]}))
		return
	}
	for i, v := range t.evaluateAll(s.Rhs) {
		t.bind(s.Lhs[i], v)
	}
}

// bind gives a value to a variable, which may be new, blank or missing.
func (t *tracer) bind(to ast.Expr, v value) {
	name, isName := to.(*ast.Ident)
	switch {
	case to == nil || isName && name.Name == "_":
	case isName && t.Defs[name] != nil:
		t.locals[t.Defs[name]] = t.holding(t.Defs[name].Type(), v)
	default:
		t.store(t.place(to), v)
	}
}

func (t *tracer) branch(s *ast.IfStmt) []value {
	t.run(s.Init)
	condition := t.evaluate(s.Cond)
	switch known, isKnown := condition.(bool); {
	case known:
		return t.run(s.Body)
	case isKnown:
		return t.run(s.Else)
	case s.Else != nil:
		t.refuse(s, "a branch on a float32 cannot have an else")
	}
	holds := condition.(*operation)
	if open := len(t.conditions); open > 0 {
		holds = t.do(and, 0, t.conditions[open-1], holds)
	}
	t.conditions = append(t.conditions, holds)
	t.run(s.Body)
	t.conditions = t.conditions[:len(t.conditions)-1]
	return nil
}

func (t *tracer) loop(s *ast.RangeStmt) {
	over := t.evaluate(s.X)
	turns, counts := over.(int)
	if !counts {
		turns = len(parts(over))
	}
	if s.Key == nil {
		t.keepLoop(s.Body, turns)
		return
	}
	for i := range turns {
		if t.bind(s.Key, i); !counts {
			t.bind(s.Value, parts(over)[i].value)
		}
		t.run(s.Body)
	}
}

// keepLoop runs the body once on trial, to see which of the older cells need a variable.
func (t *tracer) keepLoop(body *ast.BlockStmt, turns int) {
	operations, changes, cells := len(t.operations), len(t.changes), t.cells
	t.run(body)
	var carried []*cell
	for _, c := range slices.Backward(t.changes[changes:]) {
		if c.value = c.before; c.born <= cells && !slices.Contains(carried, c.cell) {
			carried = append(carried, c.cell)
		}
	}
	t.undo(operations)
	t.changes = t.changes[:changes]

	first := t.variables
	t.variables += len(carried)
	setAll := func() {
		for i, c := range carried {
			t.do(set, first+i, c.value.(*operation))
		}
	}
	setAll()
	t.do(beginLoop, turns)
	for i, c := range carried {
		t.changes = append(t.changes, change{c, c.value})
		c.value = t.do(get, first+i)
	}
	t.run(body)
	setAll()
	t.do(endLoop, 0)
}
