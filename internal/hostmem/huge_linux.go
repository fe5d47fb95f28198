package hostmem

import "golang.org/x/sys/unix"

// PreferHugePages asks for fewer, larger pages under memory that will be
// touched at random. It is only advice, so a refusal does not matter.
func PreferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
