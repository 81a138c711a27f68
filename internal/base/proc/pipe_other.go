//go:build !linux

package proc

import "io"

// WidenPipe does nothing, since only Linux can resize a pipe.
func WidenPipe(io.Closer) {}
