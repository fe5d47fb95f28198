//go:build !amd64 || noasm

package finder

func avx2Kernels(r Rule) kernels   { return plainKernels(r) }
func avx512Kernels(r Rule) kernels { return plainKernels(r) }
