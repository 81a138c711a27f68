package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes the caller the parent of descendants whose own parent ends.
func AdoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func table() []Process {
	entries, _ := os.ReadDir("/proc")
	var processes []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// After the name, which may hold anything: state, parent, group, session.
		open, closing := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
		fields := strings.Fields(string(stat[closing+1:]))
		if open < 0 || closing < open || len(fields) < 4 {
			continue
		}
		number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
		processes = append(processes, Process{
			PID: pid, Parent: number(1), Group: number(2), Session: number(3),
			name: string(stat[open+1 : closing]), zombie: fields[0] == "Z" || fields[0] == "X",
		})
	}
	return processes
}

func environment(pid int) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return data
}
