package main

import (
	"go/ast"
	exact "go/constant"
	"go/token"
	"go/types"
)

// evaluateAll returns copies, which an assignment cannot change on its way.
func (t *tracer) evaluateAll(expressions []ast.Expr) (values []value) {
	for _, e := range expressions {
		if _, several := t.TypeOf(e).(*types.Tuple); several {
			return t.call(e.(*ast.CallExpr))
		}
		values = append(values, t.holding(t.TypeOf(e), t.evaluate(e)).value)
	}
	return values
}

func (t *tracer) evaluate(expression ast.Expr) value {
	if known := t.Types[expression]; known.Value != nil {
		return t.literal(known)
	}
	switch e := expression.(type) {
	case *ast.ParenExpr:
		return t.evaluate(e.X)
	case *ast.BinaryExpr:
		return t.binary(e)
	case *ast.CallExpr:
		return t.call(e)[0]
	case *ast.CompositeLit:
		return t.composite(e)
	case *ast.SliceExpr:
		if e.Low == nil && e.High == nil {
			return t.place(e.X).value
		}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return t.place(e.X)
		}
	}
	return t.place(expression).value
}

func (t *tracer) literal(known types.TypeAndValue) value {
	switch kind := known.Type.Underlying().(*types.Basic).Info(); {
	case kind&types.IsBoolean != 0:
		return exact.BoolVal(known.Value)
	case kind&types.IsInteger != 0:
		whole, _ := exact.Int64Val(known.Value)
		return int(whole)
	}
	f, _ := exact.Float32Val(known.Value)
	return t.number(f)
}

func (t *tracer) place(expression ast.Expr) *cell {
	switch e := expression.(type) {
	case *ast.Ident:
		return t.locals[t.Uses[e]]
	case *ast.IndexExpr:
		return parts(t.evaluate(e.X))[t.evaluate(e.Index).(int)]
	case *ast.SelectorExpr:
		return parts(t.evaluate(e.X))[t.Selections[e].Index()[0]]
	}
	t.refuse(expression, "this expression is not translated")
	return nil
}

func (t *tracer) composite(e *ast.CompositeLit) value {
	all := parts(t.newCell(t.TypeOf(e)))
	for i, element := range e.Elts {
		if named, ok := element.(*ast.KeyValueExpr); ok {
			_, index, _ := types.LookupFieldOrMethod(t.TypeOf(e), false, t.Uses[named.Key.(*ast.Ident)].Pkg(), named.Key.(*ast.Ident).Name)
			i, element = index[0], named.Value
		}
		t.store(all[i], t.evaluate(element))
	}
	return all
}

var intrinsics = map[string]opcode{"mul": multiply, "least": minimum, "most": maximum, "root": squareRoot, "fma": addProduct, "fms": subtractProduct}

func (t *tracer) call(e *ast.CallExpr) []value {
	arguments := t.evaluateAll(e.Args)
	if method, ok := e.Fun.(*ast.SelectorExpr); ok {
		receiver := t.evaluate(method.X)
		if _, isPointer := receiver.(*cell); !isPointer {
			receiver = t.place(method.X)
		}
		return t.invoke(t.Uses[method.Sel], append([]value{receiver}, arguments...))
	}
	name := e.Fun.(*ast.Ident)
	if code, ok := intrinsics[name.Name]; ok {
		var operands []*operation
		for _, argument := range arguments {
			operands = append(operands, argument.(*operation))
		}
		return []value{t.do(code, 0, operands...)}
	}
	switch name.Name {
	case "isAbsent":
		return []value{t.do(sameBits, 0, arguments[0].(*operation), t.do(constant, 1<<31))}
	case "min":
		return []value{min(arguments[0].(int), arguments[1].(int))}
	case "max":
		return []value{max(arguments[0].(int), arguments[1].(int))}
	case "len":
		return []value{len(parts(arguments[0]))}
	case "float32":
		return []value{t.number(float32(arguments[0].(int)))}
	}
	return t.invoke(t.Uses[name], arguments)
}

func (t *tracer) binary(e *ast.BinaryExpr) value {
	left, right := t.evaluate(e.X), t.evaluate(e.Y)
	if a, ok := left.(int); ok {
		return ofIntegers(a, e.Op, right.(int))
	}
	if known, ok := left.(bool); ok {
		if known == (e.Op == token.LOR) {
			return known
		}
		return right
	}
	if known, ok := right.(bool); ok {
		if known == (e.Op == token.LOR) {
			return known
		}
		return left
	}
	a, b := left.(*operation), right.(*operation)
	switch e.Op {
	case token.GTR:
		return t.do(less, 0, b, a)
	case token.GEQ:
		return t.do(lessOrEqual, 0, b, a)
	case token.ADD, token.SUB:
		for _, term := range []ast.Expr{e.X, e.Y} {
			if product, ok := ast.Unparen(term).(*ast.BinaryExpr); ok && product.Op == token.MUL && t.Types[term].Value == nil {
				t.refuse(term, "Go may fuse this product with its sum; use mul")
			}
		}
	}
	code, ok := map[token.Token]opcode{token.ADD: add, token.SUB: subtract, token.MUL: multiply, token.QUO: divide,
		token.LSS: less, token.LEQ: lessOrEqual, token.EQL: equal, token.NEQ: unequal, token.LAND: and, token.LOR: or}[e.Op]
	if !ok {
		t.refuse(e, "this operator is not translated")
	}
	return t.do(code, 0, a, b)
}

func ofIntegers(a int, operator token.Token, b int) value {
	x, y := exact.MakeInt64(int64(a)), exact.MakeInt64(int64(b))
	switch operator {
	case token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ:
		return exact.Compare(x, operator, y)
	case token.QUO:
		return a / b
	}
	result, _ := exact.Int64Val(exact.BinaryOp(x, operator, y))
	return int(result)
}
