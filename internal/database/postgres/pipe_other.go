//go:build !linux

package postgres

import "io"

// widen does nothing, since only Linux can resize a pipe.
func widen(io.Reader) {}
