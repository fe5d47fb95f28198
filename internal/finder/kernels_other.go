//go:build !amd64 || noasm

package finder

func simdKernels(r Rule) kernels { return plainKernels(r) }
