package hostmem

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestAdviceOnAMappingSparesItsNeighbours(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("this kernel has no transparent huge pages")
	}
	all, err := unix.Mmap(-1, 0, 5*hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(all) }()
	base := int(uintptr(unsafe.Pointer(&all[0])))
	skip := -base&(hugePage-1) + hugePage/2
	PreferHugePagesInMapping(all[skip:][:2*hugePage])

	// The kernel lists advised memory as a mapping of its own.
	maps, err := os.ReadFile("/proc/self/maps")
	if want := fmt.Sprintf("%x-%x ", base+skip, base+skip+2*hugePage); err != nil || !strings.Contains(string(maps), want) {
		t.Errorf("no mapping is %s: %v\n%s", want, err, maps)
	}
}
