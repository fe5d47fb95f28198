package main

import (
	"fmt"
	"strings"
)

// The rounding intrinsics are never fused.
var cudaForms = map[opcode]string{
	add: "__fadd_rn(%s, %s)", subtract: "__fsub_rn(%s, %s)", multiply: "__fmul_rn(%s, %s)", divide: "__fdiv_rn(%s, %s)",
	minimum: "%[1]s < %[2]s ? %[1]s : %[2]s", maximum: "%[1]s > %[2]s ? %[1]s : %[2]s", squareRoot: "__fsqrt_rn(%s)", choose: "%s ? %s : %s",
	addProduct: "__fmaf_rn(%s, %s, %s)", subtractProduct: "__fmaf_rn(-%s, %s, %s)", sameBits: "__float_as_uint(%s) == __float_as_uint(%s)",
	less: "%s < %s", lessOrEqual: "%s <= %s", equal: "%s == %s", unequal: "%s != %s", and: "%s & %s", or: "%s | %s",
}

// cuda returns a device function that takes both structs as arrays.
func (p *program) cuda(name string) string {
	names, declared := map[*operation]string{}, map[bool][]string{}
	var body, results strings.Builder
	for i, o := range p.operations {
		var operands []any
		for _, operand := range o.operands {
			if operand != nil {
				operands = append(operands, names[operand])
			}
		}
		switch o.code {
		case constant:
			names[o] = fmt.Sprintf("__uint_as_float(%#xu)", o.number)
		case fromModel:
			names[o] = fmt.Sprintf("model[%d]", o.number)
		case set:
			fmt.Fprintf(&body, "    carried%d = %s;\n", o.number, operands[0])
		case toTask:
			fmt.Fprintf(&results, "    task[%d] = %s;\n", o.number, operands[0])
		case beginLoop:
			fmt.Fprintf(&body, "#pragma unroll 1\n    for (int turn = 0; turn < %d; turn++) {\n", o.number)
		case endLoop:
			body.WriteString("    }\n")
		default:
			form := fmt.Sprintf(cudaForms[o.code], operands...)
			if named := map[opcode]string{fromTask: "task[%d]", get: "carried%d"}[o.code]; named != "" {
				form = fmt.Sprintf(named, o.number)
			}
			if o.code == get {
				declared[false] = append(declared[false], form)
			}
			names[o] = fmt.Sprint("v", i)
			declared[o.code.isTruth()] = append(declared[o.code.isTruth()], names[o])
			fmt.Fprintf(&body, "    %s = %s;\n", names[o], form)
		}
	}
	return fmt.Sprintf("\n__device__ __forceinline__ void %s(float (&task)[%d], const float *model) {\n    float %s;\n    bool %s;\n%s%s}\n",
		name, p.taskWords, strings.Join(declared[false], ", "), strings.Join(declared[true], ", "), &body, &results)
}
