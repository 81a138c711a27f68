// Package proc finds and ends the processes that a worker started.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// Process is one process.
type Process struct {
	PID, Parent, Group, Session int

	name   string
	zombie bool
}

// Selector picks processes from the table of live ones. It never needs to exclude the caller.
type Selector func(table []Process) []int

// Family selects the processes for which belongs is true, with all their descendants.
func Family(belongs func(Process) bool) Selector {
	return func(table []Process) []int {
		var family []int
		children := map[int][]int{}
		for _, process := range table {
			if belongs(process) {
				family = append(family, process.PID)
			} else {
				children[process.Parent] = append(children[process.Parent], process.PID)
			}
		}
		for i := 0; i < len(family); i++ {
			family = append(family, children[family[i]]...)
		}
		return family
	}
}

// Marked selects the processes that have the variable (NAME=value) in their environment,
// those that share a session with one of them, and their descendants. Unlike a stored
// process id, the variable cannot come to mean a stranger's process.
func Marked(variable string) Selector {
	return func(table []Process) []int {
		sessions := map[int]bool{}
		for _, process := range table {
			if hasVariable(process.PID, variable) {
				sessions[process.Session] = true
			}
		}
		return Family(func(process Process) bool { return sessions[process.Session] })(table)
	}
}

func hasVariable(pid int, variable string) bool {
	return bytes.Contains(append([]byte{0}, environment(pid)...), []byte("\x00"+variable+"\x00"))
}

// Spared is a variable that keeps a process out of every selection. Such a process has to end by itself.
const Spared = "BELAY_SPARED=true"

// List returns the ids of the selected processes.
func (s Selector) List() []int {
	live := slices.DeleteFunc(table(), func(p Process) bool { return p.zombie })
	return slices.DeleteFunc(s(live), func(pid int) bool { return pid == os.Getpid() || hasVariable(pid, Spared) })
}

// Terminate asks the processes to end, and kills those that remain after grace.
func (s Selector) Terminate(grace time.Duration) {
	pids := s.List()
	if len(pids) == 0 {
		return
	}
	signal(pids, syscall.SIGTERM)
	if !await(grace, s.gone) {
		s.Kill()
	}
}

// Kill freezes all the processes before it kills any. So none forks away, and none
// sees the death of another as the end of its input.
func (s Selector) Kill() {
	frozen := map[int]bool{}
	for found := true; found; {
		found = false
		for _, pid := range s.List() {
			if !frozen[pid] {
				frozen[pid] = true
				found = true
				signal([]int{pid}, syscall.SIGSTOP)
			}
		}
	}
	for pid := range frozen {
		signal([]int{pid}, syscall.SIGKILL)
	}
	// A process that is stuck in the kernel may outlast this wait, but it will run no more of its own code.
	await(300*time.Millisecond, s.gone)
}

// Unkillable returns the ids of the selected processes that the caller may not signal, such as those that sudo has started.
func (s Selector) Unkillable() []int {
	return slices.DeleteFunc(s.List(), func(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.EPERM) })
}

func (s Selector) gone() bool { return len(s.List()) == 0 }

// Reap collects the caller's dead children, which until then look alive to others.
func Reap() {
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}

// AwaitReaped gives init some time to collect the dead processes of a name.
func AwaitReaped(name string, limit time.Duration) {
	await(limit, func() bool {
		return !slices.ContainsFunc(table(), func(p Process) bool { return p.zombie && p.name == name })
	})
}

func await(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func signal(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // it may be gone already
	}
}

// Describe says how a process ended.
func Describe(status syscall.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%s)", int(status.Signal()), status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
