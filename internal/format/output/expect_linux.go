package output

import "golang.org/x/sys/unix"

// mapsQuickly says whether a file is on ext4 or XFS. Network file systems write mapped pages slowly.
func mapsQuickly(h Handle) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(h.Fd()), &system) == nil && (system.Type == unix.EXT4_SUPER_MAGIC || system.Type == unix.XFS_SUPER_MAGIC)
}
