package proc

import "golang.org/x/sys/unix"

const zombie = 5 // SZOMB in sys/proc.h

// AdoptOrphans does nothing: on macOS, orphans are found by their session alone.
func AdoptOrphans() {}

func table() []Process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var processes []Process
	for _, info := range infos {
		pid := int(info.Proc.P_pid)
		session, err := unix.Getsid(pid)
		if err != nil || pid == 0 || info.Proc.P_stat == zombie {
			continue
		}
		processes = append(processes, Process{PID: pid, Parent: int(info.Eproc.Ppid), Group: int(info.Eproc.Pgid), Session: session})
	}
	return processes
}

func environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}

// Shed does nothing on macOS.
func Shed() {}
