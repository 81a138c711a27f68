package files

import "golang.org/x/sys/unix"

// Flush writes to the disks what the machine has cached of them.
func Flush(string) error { return unix.Sync() }
