package parallel

import "golang.org/x/sys/unix"

// yieldCore offers the core to another thread, which may be the awaited one.
func yieldCore() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
