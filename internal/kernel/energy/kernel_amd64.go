//go:build amd64 && !noasm

package energy

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		fastConvert = convertAVX2
	}
}
