package proc

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// Shed returns to the system the memory that a long-lived process has finished with: free heap, and the pages of code that has run,
// such as every library's init. Pages that are still in use come back from the page cache.
func Shed() {
	debug.FreeOSMemory()
	self, err := os.Executable()
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var rights string
		_, scanErr := fmt.Sscanf(line, "%x-%x %s", &start, &end, &rights)
		// In a position-independent build, read-only data has been relocated, and is not as in the file.
		code := rights == "r-xp" || rights == "r--p" && start < 1<<32
		if err == nil && scanErr == nil && code && strings.HasSuffix(line, " "+self+"\n") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
