//go:build !linux

package zmtp

import "syscall"

type loan struct{}

func newLoan([]byte) *loan                                { return nil }
func (*loan) covers([]byte) bool                          { return false }
func (*loan) write(syscall.RawConn, []byte, []byte) error { return nil }
func (*loan) end()                                        {}
