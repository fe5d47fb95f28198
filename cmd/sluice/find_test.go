package main

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyARunWithoutAMaskAdvisesOne(t *testing.T) {
	t.Parallel()
	sh, random := newShell(t), rand.New(rand.NewPCG(1, 0))
	const pixels, frames, hot = 16 * 16, 400, 5*16 + 7
	for name, signal := range map[string]int{"dark.bin": 0, "data.bin": 1000} {
		var data []byte
		for i := range frames * pixels {
			value := 4000 + random.IntN(40)
			if i%pixels == hot && i/pixels%2 == 0 {
				value += signal
			}
			data = binary.LittleEndian.AppendUint16(data, uint16(value))
		}
		if err := os.WriteFile(filepath.Join(sh.dir, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, flag := range []string{"", "--write-mask bad.npy"} {
		said := string(sh.run("sluice find data.bin --dark dark.bin --shape 16x16 --dtype uint16 -o a.clust --force --threshold track 2>&1 " + flag))
		if !strings.Contains(said, "1 hot pixel at (x=7, y=5)") || strings.Contains(said, "--write-mask") != (flag == "") {
			t.Errorf("with %q:\n%s", flag, said)
		}
	}
	said := string(sh.run("sluice find data.bin --dark dark.bin --shape 16x16 --dtype uint16 -o a.clust --force 2>&1"))
	if !strings.Contains(said, "masked 1 hot pixel at (x=7, y=5)") || strings.Contains(said, "--write-mask") {
		t.Errorf("by default:\n%s", said)
	}
}
