package proc

import (
	"io"
	"os"
	"syscall"
)

const widePipe = 1 << 20

// WidenPipe enlarges a pipe where that is allowed, so that its writer waits less often.
func WidenPipe(pipe io.Closer) {
	file, ok := pipe.(*os.File)
	if !ok {
		return
	}
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _, _ = syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_SETPIPE_SZ, widePipe) })
	}
}
